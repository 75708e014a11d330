//! Sweeps, their transactions, and the mandates and set-up behind them.

use std::collections::HashMap;

use alloy::primitives::Bytes;
use anyhow::Result;
use jiff::Timestamp;

use super::{Keyset, Tx, listing::Listing};
use crate::model::{
    Address, Amount, AssetId, Attempt, ChainId, Committee, GasPrice, Hash, Sweep, SweepOutcome, SweepState,
};

/// `terms` and `signatures` are JSON, and anybody may have written them.
#[derive(Clone, Debug)]
pub struct StoredMandate {
    pub digest: Hash,
    pub terms: String,
    pub signatures: String,
    pub expires_at: Timestamp,
    pub revoked: bool,
}

text_columns!(SweepState, Bytes, u128);
from_row!(StoredMandate { digest, terms, signatures, expires_at, revoked });
from_row!(SweepOutcome { block_number, sent, received, gas, top_up, top_up_gas });
from_row!(Sweep {
    id,
    chain,
    address,
    index,
    asset,
    amount,
    treasury,
    state,
    reason,
    changed_at,
    outcome,
    spelling,
    treasury_spelling
});
from_row!(GasPrice { max, priority });
from_row!(Attempt { hash, sweep, sender, nonce, amount, gas_limit, price, bytes, signed_at });

const SWEEP: &str = "seq, chain_id, address, derivation_index, asset, amount, treasury, status, reason, changed_at,
    block_number, sent, received, gas, top_up, top_up_gas, spelling, treasury_spelling";
const ATTEMPT: &str =
    "hash, sweep_seq, sender, nonce, amount, gas_limit, max_fee, priority_fee, signed_bytes, signed_at";
const MANDATE: &str = "digest, terms, signatures, expires_at, revoked";

pub async fn save_setup(tx: &mut Tx, gas_wallet: Address, committee: &Committee) -> Result<()> {
    let row = params![gas_wallet, serde_json::to_string(committee)?, Timestamp::now()];
    let on_conflict =
        "ON CONFLICT (gas_wallet) DO UPDATE SET committee = excluded.committee, saved_at = excluded.saved_at";
    tx.insert("sweep_setup (gas_wallet, committee, saved_at)", vec![row], on_conflict).await
}

/// The present gas wallet and committee.
pub async fn setup(tx: &mut Tx) -> Result<Option<(Address, Committee)>> {
    let sql = "SELECT gas_wallet, committee FROM sweep_setup ORDER BY saved_at DESC LIMIT 1";
    let row: Option<(Address, String)> = tx.first(sql, params![]).await?;
    row.map(|(wallet, committee)| Ok((wallet, serde_json::from_str(&committee)?))).transpose()
}

/// Every gas wallet that there has been.
pub async fn gas_wallets(tx: &mut Tx) -> Result<Vec<Address>> {
    tx.all("SELECT gas_wallet FROM sweep_setup", params![]).await
}

pub async fn save_mandate(tx: &mut Tx, chain: ChainId, m: &StoredMandate) -> Result<()> {
    let row = params![chain, m.digest, m.terms, m.signatures, m.expires_at, m.revoked];
    let on_conflict = "ON CONFLICT (digest) DO UPDATE SET signatures = excluded.signatures";
    tx.insert(&format!("sweep_mandate (chain_id, {MANDATE})"), vec![row], on_conflict).await
}

/// Those that have not expired, the first to do so first.
pub async fn mandates(tx: &mut Tx, chain: ChainId) -> Result<Vec<StoredMandate>> {
    let sql = format!(
        "SELECT {MANDATE} FROM sweep_mandate WHERE chain_id = $1 AND expires_at > $2 ORDER BY expires_at, digest"
    );
    tx.all(&sql, params![chain, Timestamp::now()]).await
}

pub async fn revoke_mandate(tx: &mut Tx, digest: Hash) -> Result<bool> {
    Ok(tx.execute("UPDATE sweep_mandate SET revoked = 1 WHERE digest = $1", params![digest]).await? == 1)
}

/// The last sweep and transaction stored for the chain, by which a sweeper notices a second one.
pub async fn last_ids(tx: &mut Tx, chain: ChainId) -> Result<(u64, u64)> {
    let sql = "SELECT COALESCE((SELECT seq FROM sweep WHERE chain_id = $1 ORDER BY seq DESC LIMIT 1), 0),
        COALESCE((SELECT seq FROM sweep_transaction WHERE chain_id = $1 ORDER BY seq DESC LIMIT 1), 0)";
    tx.one(sql, params![chain]).await
}

/// Stores a new sweep, whatever its `id` says, and returns its real one.
pub async fn add(tx: &mut Tx, s: &Sweep) -> Result<u64> {
    let sql =
        "INSERT INTO sweep (chain_id, address, derivation_index, asset, amount, treasury, status, reason, changed_at,
        spelling, treasury_spelling, sent, received, gas, top_up, top_up_gas)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, '0', '0', '0', '0', '0') RETURNING seq";
    #[rustfmt::skip]
    let row = params![
        s.chain, s.address, s.index, s.asset, s.amount, s.treasury, s.state, s.reason, s.changed_at, s.spelling,
        s.treasury_spelling,
    ];
    tx.one(sql, row).await
}

/// Returns false, and changes nothing, unless the sweep is stored as `was`.
pub async fn update(tx: &mut Tx, s: &Sweep, was: SweepState) -> Result<bool> {
    let sql = "UPDATE sweep SET status = $3, reason = $4, changed_at = $5, block_number = $6, sent = $7, received = $8,
        gas = $9, top_up = $10, top_up_gas = $11 WHERE seq = $1 AND status = $2";
    let SweepOutcome { block_number, sent, received, gas, top_up, top_up_gas } = s.outcome;
    let params =
        params![s.id, was, s.state, s.reason, s.changed_at, block_number, sent, received, gas, top_up, top_up_gas];
    Ok(tx.execute(sql, params).await? == 1)
}

/// Those that have been in this state since `since` or later, oldest first.
pub async fn in_state(tx: &mut Tx, chain: ChainId, state: SweepState, since: Timestamp) -> Result<Vec<Sweep>> {
    let sql =
        format!("SELECT {SWEEP} FROM sweep WHERE status = $1 AND chain_id = $2 AND changed_at >= $3 ORDER BY seq");
    tx.all(&sql, params![state, chain, since]).await
}

pub async fn open(tx: &mut Tx, chain: ChainId) -> Result<Vec<Sweep>> {
    in_state(tx, chain, SweepState::Open, Timestamp::UNIX_EPOCH).await
}

pub async fn page(tx: &mut Tx, state: Option<SweepState>, keyset: Keyset) -> Result<Vec<(u64, Sweep)>> {
    Listing::of("sweep", "seq").along("status", state).page(tx, SWEEP, keyset).await
}

/// Ended sweeps that rest on this block or a later one.
pub async fn from_block(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<Vec<Sweep>> {
    let sql = format!("SELECT {SWEEP} FROM sweep WHERE chain_id = $1 AND block_number >= $2 ORDER BY seq");
    tx.all(&sql, params![chain, block_number]).await
}

pub async fn add_attempts(tx: &mut Tx, chain: ChainId, attempts: &[Attempt]) -> Result<()> {
    #[rustfmt::skip]
    let row = |a: &Attempt| params![
        chain, a.hash, a.sweep, a.sender, a.nonce, a.amount, a.gas_limit, a.price.max, a.price.priority, a.bytes, a.signed_at,
    ];
    tx.insert(&format!("sweep_transaction (chain_id, {ATTEMPT})"), attempts.iter().map(row).collect(), "").await
}

/// Those of the chain's open sweeps, in the order of signing.
pub async fn open_attempts(tx: &mut Tx, chain: ChainId) -> Result<Vec<Attempt>> {
    let sql = format!(
        "SELECT {ATTEMPT} FROM sweep_transaction
        WHERE sweep_seq IN (SELECT seq FROM sweep WHERE status = 'open' AND chain_id = $1) ORDER BY seq"
    );
    tx.all(&sql, params![chain]).await
}

/// The highest nonce that each of these senders has signed, where it has signed any.
pub async fn last_nonces(tx: &mut Tx, chain: ChainId, senders: &[Address]) -> Result<HashMap<Address, u64>> {
    let sql =
        "SELECT sender, MAX(nonce) FROM sweep_transaction WHERE sender = ANY($2) AND chain_id = $1 GROUP BY sender";
    Ok(tx.all(sql, params![chain, senders]).await?.into_iter().collect())
}

/// The addresses that ledger entries after `seq` credited, a page at a time, with each entry's `seq`.
pub async fn credited_after(tx: &mut Tx, chain: ChainId, seq: u64, limit: u64) -> Result<Vec<(u64, Option<Address>)>> {
    let sql = "SELECT e.seq, d.address FROM ledger_entry e
        LEFT JOIN deposit_record d ON d.id = e.reference AND d.chain_id + 0 = $1 AND e.credit = 'available'
        WHERE e.seq > $2 ORDER BY e.seq LIMIT $3";
    tx.all(sql, params![chain, seq, limit]).await
}

/// These users' deposits that are on the chain without a credit.
pub async fn uncredited(tx: &mut Tx, chain: ChainId, user_ids: &[&str]) -> Result<Vec<(Address, AssetId, Amount)>> {
    let sql = "SELECT address, asset, amount FROM deposit_record
        WHERE user_id = ANY($2) AND chain_id + 0 = $1 AND status NOT IN ('credited', 'orphaned', 'reversed')";
    tx.all(sql, params![chain, user_ids]).await
}
