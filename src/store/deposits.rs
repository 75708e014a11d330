//! Deposits, and every state that each has been in.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;

use super::{Tx, tx::take_excluded};
use crate::model::{Amount, BlockRef, ChainId, Deposit, DepositId, DepositState, Hash};

/// A deposit as it stood after one change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub id: DepositId,
    pub version: u64,
    pub state: DepositState,
    pub reason: String,
    pub block: BlockRef,
    pub amount: Amount,
    pub changed_at: Timestamp,
}

from_row!(Change { id, version, state, reason, block, amount, changed_at });
from_row!(Deposit {
    id,
    chain,
    block,
    block_time,
    tx_hash,
    kind,
    from,
    address,
    user_id,
    asset,
    amount,
    fee,
    state,
    reason,
    version,
    verdict,
    detected_at,
    credited_at,
    spelling,
    vout,
});

/// In the order in which a `Deposit` is read.
pub(super) const COLUMNS: &str = "id, chain_id, block_number, block_hash, block_time, tx_hash, kind, sender, address,
    user_id, asset, amount, fee, status, reason, version, verdict, detected_at, credited_at, spelling, vout";
const CHANGEABLE: &str = "block_number, block_hash, block_time, kind, sender, amount, fee, status, reason, version,
    verdict, detected_at, credited_at";
const HISTORY: &str = "deposit_id, version, status, reason, block_number, block_hash, amount, changed_at";

/// Each deposit may appear once.
pub async fn save(tx: &mut Tx, new: &[&Deposit], changed: &[&Deposit]) -> Result<()> {
    #[rustfmt::skip]
    let row = |d: &&Deposit| params![
        d.id, d.chain, d.block.number, d.block.hash, d.block_time, d.tx_hash, d.kind, d.from, d.address,
        d.user_id, d.asset, d.amount, d.fee, d.state, d.reason, d.version, d.verdict, d.detected_at, d.credited_at,
        d.spelling, d.vout,
    ];
    let on_conflict = format!("ON CONFLICT (id) DO UPDATE SET {}", take_excluded(CHANGEABLE));
    let into = format!("deposit_record ({COLUMNS})");
    tx.insert(&into, new.iter().map(row).collect(), "").await?;
    tx.insert(&into, changed.iter().map(row).collect(), &on_conflict).await
}

pub async fn add_history(tx: &mut Tx, changes: &[Change]) -> Result<()> {
    let row =
        |c: &Change| params![c.id, c.version, c.state, c.reason, c.block.number, c.block.hash, c.amount, c.changed_at];
    tx.insert(&format!("deposit_history ({HISTORY})"), changes.iter().map(row).collect(), "").await
}

pub async fn history(tx: &mut Tx, id: DepositId) -> Result<Vec<Change>> {
    tx.all(&format!("SELECT {HISTORY} FROM deposit_history WHERE deposit_id = $1 ORDER BY version"), params![id]).await
}

pub async fn by_ids(tx: &mut Tx, ids: &[DepositId]) -> Result<Vec<Deposit>> {
    tx.all(&format!("SELECT {COLUMNS} FROM deposit_record WHERE id = ANY($1)"), params![ids]).await
}

pub async fn by_id(tx: &mut Tx, id: DepositId) -> Result<Option<Deposit>> {
    Ok(by_ids(tx, &[id]).await?.pop())
}

pub async fn by_transactions(tx: &mut Tx, hashes: &[Hash]) -> Result<Vec<Deposit>> {
    tx.all(&format!("SELECT {COLUMNS} FROM deposit_record WHERE tx_hash = ANY($1) ORDER BY seq"), params![hashes]).await
}

/// Oldest first. (`+ 0` keeps the planner on the index by status, as few deposits are pending.)
pub async fn pending_through(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<Vec<Deposit>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM deposit_record WHERE status = 'pending' AND chain_id + 0 = $1 AND block_number <= $2
        ORDER BY block_number, seq"
    );
    tx.all(&sql, params![chain, block_number]).await
}

/// How many of the chain's deposits are pending, and since when the oldest has been.
pub async fn backlog(tx: &mut Tx, chain: ChainId) -> Result<(u64, Option<Timestamp>)> {
    let sql = "SELECT COUNT(*), MIN(detected_at) FROM deposit_record WHERE status = 'pending' AND chain_id + 0 = $1";
    tx.one(sql, params![chain]).await
}

/// Deposits in this block or a later one, newest first.
pub async fn from_block(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<Vec<Deposit>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM deposit_record WHERE chain_id = $1 AND block_number >= $2
        ORDER BY block_number DESC, seq DESC"
    );
    tx.all(&sql, params![chain, block_number]).await
}

/// The next deposits by block time, each with its `seq`. `after` is the last one's time and `seq`.
pub async fn page_by_time(
    tx: &mut Tx,
    window: &Range<Timestamp>,
    after: Option<(Timestamp, u64)>,
    limit: u64,
) -> Result<Vec<(u64, Deposit)>> {
    let (time, seq) = after.unwrap_or((window.start, 0));
    let sql = format!(
        "SELECT seq, {COLUMNS} FROM deposit_record WHERE (block_time, seq) > ($1, $2) AND block_time < $3
        ORDER BY block_time, seq LIMIT $4"
    );
    tx.all(&sql, params![time, seq, window.end, limit]).await
}

/// The review queue, oldest first.
pub async fn held(tx: &mut Tx) -> Result<Vec<Deposit>> {
    tx.all(&format!("SELECT {COLUMNS} FROM deposit_record WHERE status = 'held' ORDER BY seq"), params![]).await
}
