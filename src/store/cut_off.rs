//! Which windows have been reconciled, and which deposits each left open or cleared.

use std::{collections::HashMap, ops::Range};

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::DepositId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub source: String,
    pub start: Timestamp,
    pub end: Timestamp,
    pub ran_at: Timestamp,
}

/// How a run left a deposit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Left {
    /// The next window must book it.
    InTransit,
    Unbooked,
    /// It was mined in an earlier window.
    Booked,
}

from_row!(Run { source, start, end, ran_at });
text_columns!(Left);

const OF_RUN: &str = "source = $1 AND window_start = $2 AND window_end = $3";

/// Latest first.
pub async fn runs(tx: &mut Tx, source: &str) -> Result<Vec<Run>> {
    let sql =
        "SELECT source, window_start, window_end, ran_at FROM cut_off_window WHERE source = $1 ORDER BY ran_at DESC";
    tx.all(sql, params![source]).await
}

pub async fn in_transit(tx: &mut Tx, run: &Run) -> Result<Vec<DepositId>> {
    let sql = format!("SELECT deposit_id FROM cut_off_item WHERE {OF_RUN} AND state = $4");
    tx.all(&sql, params![run.source, run.start, run.end, Left::InTransit]).await
}

/// The deposits mined in this window that the ledgers of other windows have booked, and where those begin.
pub async fn booked_elsewhere(tx: &mut Tx, run: &Run) -> Result<HashMap<DepositId, Timestamp>> {
    let sql = "SELECT i.deposit_id, i.window_start FROM cut_off_item i JOIN deposit_record d ON d.id = i.deposit_id
        WHERE i.source = $1 AND i.state = $4 AND (i.window_start >= $3 OR i.window_end <= $2)
        AND d.block_time + 0 >= $2 AND d.block_time + 0 < $3";
    Ok(tx.all(sql, params![run.source, run.start, run.end, Left::Booked]).await?.into_iter().collect())
}

/// For each of these deposits, the windows whose runs noted it.
pub async fn noted(
    tx: &mut Tx,
    source: &str,
    ids: &[DepositId],
) -> Result<HashMap<DepositId, Vec<(Range<Timestamp>, Left)>>> {
    // (`|| ''` keeps the planner on the index by deposit.)
    let sql = "SELECT deposit_id, window_start, window_end, state FROM cut_off_item
               WHERE deposit_id = ANY($1) AND source || '' = $2 ORDER BY window_start";
    let mut noted: HashMap<_, Vec<_>> = HashMap::new();
    for (id, start, end, left) in tx.all::<(DepositId, Timestamp, Timestamp, Left)>(sql, params![ids, source]).await? {
        noted.entry(id).or_default().push((start..end, left));
    }
    Ok(noted)
}

pub async fn replace(tx: &mut Tx, run: &Run, left: &HashMap<DepositId, Left>) -> Result<()> {
    for table in ["cut_off_window", "cut_off_item"] {
        tx.execute(&format!("DELETE FROM {table} WHERE {OF_RUN}"), params![run.source, run.start, run.end]).await?;
    }
    let window = params![run.source, run.start, run.end, run.ran_at];
    tx.insert("cut_off_window (source, window_start, window_end, ran_at)", vec![window], "").await?;
    let items = left.iter().map(|(id, left)| params![run.source, run.start, run.end, id, left]).collect();
    tx.insert("cut_off_item (source, window_start, window_end, deposit_id, state)", items, "").await
}

/// Notes that the ledger of the window which begins at `start` has booked the deposit after all.
pub async fn note_booked(tx: &mut Tx, source: &str, start: Timestamp, id: DepositId) -> Result<()> {
    let sql = "INSERT INTO cut_off_item (source, window_start, window_end, deposit_id, state)
        SELECT source, window_start, window_end, $3, $4 FROM cut_off_window WHERE source = $1 AND window_start = $2
        ON CONFLICT (source, window_start, window_end, deposit_id) DO UPDATE SET state = excluded.state";
    tx.execute(sql, params![source, start, id, Left::Booked]).await.map(drop)
}
