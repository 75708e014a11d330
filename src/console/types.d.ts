// The parts of the API's answers that the console reads. /openapi.json describes each field.

declare namespace Api {
  type Page<T> = { data: T[]; next: string | null };
  type Session = { name: string; role: string; csrf_token: string; time_zone: string };
  type Document = { paths: Record<string, Record<string, { security?: { key: string[] }[] }>> };

  type Alert = { kind: string; subject: string; message: string };
  type Endpoint = {
    name: string;
    state: string;
    head: number | null;
    latency_ms: number | null;
    last_error: string | null;
  };
  type Lag = { lag_blocks: number | null; lag_seconds: number | null };
  type LagSample = Lag & { time: string };
  type Chain = Lag & {
    chain: string;
    following: boolean;
    followed_by: string | null;
    halted: boolean;
    lag_estimated: boolean;
    head: number | null;
    head_age_seconds: number | null;
    cursor: number | null;
    settled: number | null;
    pending_deposits: number;
    endpoints: Endpoint[];
    alerts: Alert[];
  };
  type Rescan = {
    id: number;
    chain: string;
    from_block: number;
    to_block: number;
    next_block: number;
    done: boolean;
    limited: boolean;
    deposits_found: number;
  };

  type Deposit = {
    id: string;
    chain: string;
    block_number: number;
    block_hash: string;
    block_time: string;
    tx_hash: string | null;
    vout?: number;
    kind: string;
    from: string | null;
    address: string;
    user_id: string;
    asset: string;
    amount: string;
    fee: string;
    net: string;
    status: string;
    reason: string;
    confirmations: number;
  };
  type Change = { version: number; status: string; reason: string; block_number: number; changed_at: string };
  type Delivery = { destination: string; state: string; last_error: string | null };
  type Event = { seq: number; id: string; type: string; timestamp: string; deliveries: Delivery[] };
  type Hit = { kind: "deposit" | "transaction" | "address" | "user"; id: string };
  type Finding = { chain: string; block_number: number; outcome: string; explanation: string; deposit: Deposit | null };
  type Lookup = { outcome: string; explanation: string; findings: Finding[]; unchecked_chains: string[] };
  type Address = { address: string; user_id: string; chain: string; index: number | null };
  type Balance = { chain: string; asset: string; available: string; frozen: string; total: string };
  type Account = { frozen: boolean; reason: string | null };

  type Destination = {
    name: string;
    backlog: number;
    oldest_seconds: number;
    dead_letters: number;
    failing_since: string | null;
    last_error: string | null;
  };
  type DeadLetter = {
    destination: string;
    seq: number;
    id: string;
    type: string;
    attempts: number;
    last_error: string | null;
  };

  type Sweep = {
    chain: string;
    address: string;
    asset: string;
    status: string;
    reason: string;
    amount: string;
    received: string;
    gas: string;
    changed_at: string;
  };
  type Mandate = {
    mandate: string;
    chain: string;
    kind: string;
    state: string;
    treasury: string;
    expires: string;
    signers: string;
  };
  type Transfer = {
    id: string | null;
    channel: string;
    direction: "in" | "out";
    user_id: string;
    partner_account: string;
    payer_serial: string;
    asset: string;
    amount: string;
    status: string;
    refusal: string | null;
    time: string;
    last_error: string | null;
  };
  type Channel = {
    channel: string;
    asset: string;
    owed: string;
    max_owed: string;
    max_amount: string;
    recovery: "paused" | "applied" | "resumed";
  };

  type Job = { name: string; alerting: boolean; last_task: Task | null };
  type Task = {
    id: string;
    job: string;
    state: string;
    window_start: string;
    window_end: string;
    file_name: string;
    created_at: string;
    message: string | null;
    balanced: boolean | null;
    report: { run?: number | null; verdict?: string } | null;
  };
  type Day = {
    id: number;
    source: string;
    from: string;
    to: string;
    name: string;
    ran_at: string;
    status: string;
    signed_by: string | null;
    reopened_because: string | null;
    open_breaks: number | null;
    in_transit: number | null;
  };
  type Total = { count: number; sum: string };
  type Summary = {
    verdict: string;
    counts: Record<string, number>;
    totals: { asset: string; chain: Total; carried: Total; ledger: Total; difference: string }[];
    inputs: { side: string; name: string; rows: number; excluded: number; outside_window: number; blake3: string }[];
    mapping: { chain: string; ledger: string; key: boolean }[];
    notes: string[];
  };
  type Report = Day & { summary: Summary; reports: string[]; job: string | null };
  type Row = { cells: [string, string][]; tx_hash: string | null; asset: string; amount: string | null };
  type Break = {
    id: number;
    source: string;
    from: string;
    to: string;
    outcome: string;
    explanation: string;
    deposit_id: string | null;
    chain: Row | null;
    ledger: Row | null;
    status: string;
    note: string;
  };
  type Act = { actor: string; action: string; subject: string; reason: string; acted_at: string };
}

/** What an element may hold. A string is always text. */
type Child = Node | string | null | undefined | false | Child[];
type Tone = "good" | "warn" | "bad" | "info" | "calm";
/** The query of the console's own address. */
type Query = Record<string, string | undefined>;
