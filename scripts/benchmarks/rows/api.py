"""The API's latency during a catch-up, with a large database against a small one."""

import json
import math
import os
import random
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..chain import Chain, serve, sync
from ..harness import PEERS, Bench, BenchError, Command, expect, free_port, run, say

CONNECTIONS = 64
DEPOSITS_A_USER = 10
KINDS = ("balance", "deposit by hash", "feed page")
# Spreads consecutive numbers over an index, as hashes do.
SCATTER = 2_654_435_761

# Credited deposits of 1 ETH on a chain that is no longer followed, an event for each, and the users' balances.
FILL = """
INSERT INTO chain (chain_id, name) VALUES (5, 'archive');
INSERT INTO asset VALUES (5, 'native', 'ETH', 18);
CREATE TEMP VIEW numbers AS
    WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {deposits})
    SELECT n, n * {scatter} % 4294967296 AS scattered FROM up;
INSERT INTO deposit_record
    SELECT n, printf('dep_%08x%024x', scattered, n), 5, n / 5, printf('0x%064x', n / 5), n * 2400,
        printf('0x%08x%056x', scattered, n), 'native', printf('0x%040x', scattered), printf('0x%040x', n % {users}),
        'holder-' || (n % {users}), 'native', '1000000000000000000', '0', 'credited', 'confirmed', 2, NULL, {now}, {now},
        NULL, NULL
    FROM numbers;
INSERT INTO local_message (seq, id, type, subject, created_at, data)
    SELECT seq, id || '_v2', 'deposit.credited', id, {now}, printf('{{"id":"%s","chain":"archive","block_number":%d,'
        || '"block_hash":"%s","block_time":"2026-01-01T00:00:00Z","tx_hash":"%s","kind":"native","from":"%s",'
        || '"address":"%s","user_id":"%s","asset":"ETH","amount":"1","amount_raw":"%s","fee":"0","net":"1",'
        || '"status":"credited","credited_at":"2026-01-01T00:15:00Z","confirmations":64,"reason":"confirmed",'
        || '"version":2,"chain_id":5,"contract":null}}', id, block_number, block_hash, tx_hash, sender, address,
        user_id, amount)
    FROM deposit_record;
INSERT INTO user_account
    SELECT 'holder-' || (n - 1), 5, 'native', '{held}', '0', '{held}' FROM (SELECT n FROM numbers LIMIT {users});
"""


@dataclass(frozen=True)
class Books:
    folder: Path
    deposits: int
    port: int
    key: str


def api(bench: Bench) -> None:
    chain = serve(bench)
    compare(bench, chain, *(fill(bench, chain, bench.scaled(size)) for size in (10_000_000, 100_000)))


def compare(bench: Bench, chain: Chain, large: Books, small: Books) -> None:
    rounds = [[under_load(bench, chain, books) for books in (large, small)] for _ in range(bench.runs)]
    print(f"\napi: {CONNECTIONS} connections during a catch-up, {large.deposits:,} deposits against {small.deposits:,}")
    for kind in KINDS:
        ours, base = ([latencies[kind] for latencies in runs] for runs in zip(*rounds, strict=True))
        p50, p99, base_p99 = percentile(ours, 0.5), percentile(ours, 0.99), percentile(base, 0.99)
        figures = f"{sum(map(len, ours)):,} requests, p50 {p50:.1f} ms, p99 {p99:.1f} ms against {base_p99:.1f} ms"
        bench.goal(f"{kind}: {figures}, {p99 / base_p99:.2f}x; goal at most 2x", p99 <= 2 * base_p99)


def percentile(runs: list[list[float]], share: float) -> float:
    return statistics.median(sorted(latencies)[math.ceil(share * len(latencies)) - 1] for latencies in runs)


def fill(bench: Bench, chain: Chain, deposits: int) -> Books:
    """The project of `catch-up` before its sync, with earlier deposits, and the requests to make of it."""
    say(f"storing {deposits:,} deposits")
    folder, port, users = bench.folder(), free_port(), max(1, deposits // DEPOSITS_A_USER)
    sync(bench, chain).prepare(folder)
    with (folder / "chaintally.toml").open("a") as configuration:
        # The earlier deposits have no ledger entries, which an audit would report.
        configuration.write(f'audit_interval_seconds = 0\n[api]\nlisten = "127.0.0.1:{port}"\n')
    key = run([bench.binary(), "key", "create", "bench", "--role=platform"], folder).strip()

    with closing(sqlite3.connect(folder / "chaintally.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        # Indexes are built once, afterwards. The triggers would keep `Snapshot` from deleting.
        parts = "SELECT type, name, sql FROM sqlite_schema WHERE type IN ('index', 'trigger') AND sql IS NOT NULL"
        dropped = database.execute(parts).fetchall()
        database.executescript("".join(f"DROP {kind} {name};" for kind, name, _ in dropped))
        now, held = round(time.time() * 1000), DEPOSITS_A_USER * 10**18
        database.executescript(FILL.format(deposits=deposits, users=users, scatter=SCATTER, now=now, held=held))
        database.executescript("".join(f"{sql};" for kind, _, sql in dropped if kind == "index"))
    # Or the first commit would wait for gigabytes that this has left unwritten.
    os.sync()

    pick = random.Random(bench.seed).randrange
    with (folder / "requests").open("w") as requests:
        for _ in range(30_000):
            paid, read = pick(deposits) + 1, pick(deposits)
            tx_hash = f"0x{paid * SCATTER % 2**32:08x}{paid:056x}"
            asked = [
                (f"/v1/users/holder-{pick(users)}/balances", f'"available":"{DEPOSITS_A_USER}"'),
                (f"/v1/deposits?tx_hash={tx_hash}", f'"user_id":"holder-{paid % users}"'),
                (f"/v1/events?after={read}", f'{read + 1:024x}_v2"'),
            ]
            requests.writelines(f"{kind}\t{path}\t{text}\n" for kind, (path, text) in zip(KINDS, asked, strict=True))
    return Books(folder, deposits, port, key)


def under_load(bench: Bench, chain: Chain, books: Books) -> dict[str, list[float]]:
    """Milliseconds for each kind of request, from the service's start until it has caught up."""
    load: Command = ["node", PEERS / "api_load.cjs", str(books.port), books.key, str(CONNECTIONS), "requests"]
    pipe, folder = subprocess.PIPE, books.folder
    with closing(sqlite3.connect(folder / "chaintally.db", isolation_level=None)) as database:
        before = Snapshot(database)
        with (
            subprocess.Popen(load, cwd=folder, stdin=pipe, stdout=pipe, text=True) as client,
            subprocess.Popen([bench.binary(), "run"], cwd=folder, stderr=pipe, text=True) as service,
        ):
            try:
                next(iter(client.stdout or []))
                next(line for line in service.stderr or [] if "listening" in line)
                print("go", file=client.stdin, flush=True)
                settled = "SELECT 1 FROM chain WHERE chain_id = 1 AND settled_number = ?"
                while not database.execute(settled, [chain.blocks]).fetchall():
                    if service.poll() is not None or client.poll() is not None:
                        raise BenchError("the service stopped, or gave a wrong answer")
                    time.sleep(0.05)
                latencies: dict[str, list[float]] = json.loads(client.communicate()[0])
            finally:
                service.terminate()
        found = "SELECT tx_hash, address, asset, amount FROM deposit_record WHERE seq > ? AND status || '' = 'credited'"
        expect("deposits", database.execute(found, [books.deposits]), chain.planted(["token", "native"]))
        before.restore()
    return latencies


class Snapshot:
    """Undoes a catch-up, which adds rows and changes only `chain`. That is far quicker than copying the database."""

    def __init__(self, database: sqlite3.Connection) -> None:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        self.last_rows = {
            table: database.execute(f"SELECT COALESCE(MAX(rowid), 0) FROM {table}").fetchone()[0]
            for (table,) in tables.fetchall()
        }
        self.database = database
        database.execute("CREATE TEMP TABLE chain_before AS SELECT * FROM chain")

    def restore(self) -> None:
        deletions = "".join(f"DELETE FROM {table} WHERE rowid > {last};" for table, last in self.last_rows.items())
        self.database.executescript(f"BEGIN; {deletions} REPLACE INTO chain SELECT * FROM chain_before; COMMIT")


ROWS = {"api": api}
