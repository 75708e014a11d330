//! What people look up about reconciled windows. No query here reads more than a window's breaks, or the unsettled.

use anyhow::Result;
use jiff::Timestamp;

use super::{
    Keyset, Tx,
    closing::{self, BREAK, Break, BreakState, DayRun, UNSETTLED},
    listing::Listing,
};

/// How many breaks of one source and window are in one state.
pub struct BreakCount {
    pub source: String,
    pub from: Timestamp,
    pub to: Timestamp,
    pub status: BreakState,
    pub count: u64,
}

from_row!(BreakCount { source, from, to, status, count });

pub async fn count_unsettled(tx: &mut Tx) -> Result<Vec<BreakCount>> {
    let columns = "source, window_start, window_end, status";
    tx.all(&format!("SELECT {columns}, COUNT(*) FROM day_break WHERE {UNSETTLED} GROUP BY {columns}"), params![]).await
}

/// Those that concern the run, or without one the unsettled. (`+ 0` keeps the planner off the primary key.)
pub async fn breaks(
    tx: &mut Tx,
    run: Option<&DayRun>,
    status: Option<BreakState>,
    keyset: Keyset,
) -> Result<Vec<(u64, Break)>> {
    let listing = Listing::of("day_break", "seq + 0").filter("status || '' =", status);
    let listing = match run {
        None => listing.only(UNSETTLED),
        Some(run) => {
            // Each break has the window of some run, which bounds the walk along the index on both sides.
            let earliest = closing::runs(tx, &(run.from..run.to)).await?.first().map(|first| first.from);
            let listing = listing.filter("source =", Some(&run.source)).filter("window_start >=", earliest);
            listing.filter("window_start <", Some(run.to)).filter("window_end >", Some(run.from))
        }
    };
    listing.page(tx, &format!("seq, {BREAK}"), keyset).await
}

/// The run's `summary.json`.
pub async fn summary(tx: &mut Tx, run: u64) -> Result<serde_json::Value> {
    tx.one("SELECT summary FROM day_run WHERE seq = $1", params![run]).await
}

pub async fn report_folder(tx: &mut Tx, run: u64) -> Result<Option<String>> {
    tx.one("SELECT report_folder FROM day_run WHERE seq = $1", params![run]).await
}

pub async fn job(tx: &mut Tx, run: u64) -> Result<Option<String>> {
    tx.one("SELECT job FROM day_run WHERE seq = $1", params![run]).await
}

pub async fn set_job(tx: &mut Tx, run: u64, job: &str, report_folder: &str) -> Result<()> {
    let sql = "UPDATE day_run SET job = $2, report_folder = $3 WHERE seq = $1";
    tx.execute(sql, params![run, job, report_folder]).await.map(drop)
}

/// The run whose reports are in this folder. Its window's end is what finds it quickly.
pub async fn run_with_reports(tx: &mut Tx, window_end: Timestamp, folder: &str) -> Result<Option<u64>> {
    tx.first("SELECT seq FROM day_run WHERE window_end = $1 AND report_folder = $2", params![window_end, folder]).await
}
