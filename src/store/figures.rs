//! Figures for monitoring. No query here reads more rows as deposits, sweeps or settled breaks pile up.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::{Tx, closing::BreakState, tx::take_excluded};
use crate::model::{Amount, ChainId, DepositState};

/// By how much the number of deposits in each state changes.
pub type CountChanges = HashMap<(ChainId, DepositState), i64>;

#[derive(Clone, Copy, Debug)]
pub struct SweeperReport {
    pub gas_balance: Amount,
    /// Addresses that were due, and had no sweep yet.
    pub waiting: u64,
    /// The chain's credited deposits at the time.
    pub credited: u64,
    pub at: Timestamp,
}

from_row!(SweeperReport { gas_balance, waiting, credited, at });

const REPORT: &str = "gas_balance, waiting, credited, reported_at";

pub async fn change_deposit_counts(tx: &mut Tx, changes: &CountChanges) -> Result<()> {
    let changed = changes.iter().filter(|(_, by)| **by != 0);
    let rows = changed.map(|((chain, state), by)| params![chain, state, by.cast_unsigned()]).collect();
    let on_conflict =
        "ON CONFLICT (chain_id, status) DO UPDATE SET deposits = deposit_count.deposits + excluded.deposits";
    tx.insert("deposit_count (chain_id, status, deposits)", rows, on_conflict).await
}

/// States that no deposit is in are left out.
pub async fn deposit_counts(tx: &mut Tx, chain: ChainId) -> Result<HashMap<DepositState, u64>> {
    let sql = "SELECT status, deposits FROM deposit_count WHERE chain_id = $1 AND deposits > 0";
    Ok(tx.all(sql, params![chain]).await?.into_iter().collect())
}

pub async fn save_audit(tx: &mut Tx, chain: ChainId, drifts: usize) -> Result<()> {
    tx.execute("UPDATE chain SET audit_drifts = $2 WHERE chain_id = $1", params![chain, drifts as u64]).await.map(drop)
}

/// What the last audit left unexplained, and since when the chain has gone without one.
pub async fn last_audit(tx: &mut Tx, chain: ChainId) -> Result<(Option<u64>, Option<Timestamp>)> {
    let sql = "SELECT audit_drifts, unaudited_since FROM chain WHERE chain_id = $1";
    Ok(tx.first(sql, params![chain]).await?.unwrap_or_default())
}

pub async fn save_sweeper_report(tx: &mut Tx, chain: ChainId, gas_balance: Amount, waiting: usize) -> Result<()> {
    let credited = deposit_counts(tx, chain).await?.remove(&DepositState::Credited).unwrap_or(0);
    let row = params![chain, gas_balance, waiting as u64, credited, Timestamp::now()];
    let on_conflict = format!("ON CONFLICT (chain_id) DO UPDATE SET {}", take_excluded(REPORT));
    tx.insert(&format!("sweeper_report (chain_id, {REPORT})"), vec![row], &on_conflict).await
}

pub async fn sweeper_report(tx: &mut Tx, chain: ChainId) -> Result<Option<SweeperReport>> {
    tx.first(&format!("SELECT {REPORT} FROM sweeper_report WHERE chain_id = $1"), params![chain]).await
}

pub async fn open_sweeps(tx: &mut Tx, chain: ChainId) -> Result<u64> {
    tx.one("SELECT COUNT(*) FROM sweep WHERE status = 'open' AND chain_id = $1", params![chain]).await
}

/// Each source that has been reconciled, and when it last was.
pub async fn last_reconciliations(tx: &mut Tx) -> Result<Vec<(String, Timestamp)>> {
    tx.all("SELECT source, MAX(ran_at) FROM day_run GROUP BY source", params![]).await
}

pub async fn breaks(tx: &mut Tx, source: &str, state: BreakState) -> Result<u64> {
    tx.one("SELECT COUNT(*) FROM day_break WHERE status = $1 AND source = $2", params![state, source]).await
}
