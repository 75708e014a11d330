//! Reconciled windows, their sign-offs, and their breaks.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Tx, tx::take_excluded};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct DayRun {
    pub id: u64,
    pub source: String,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub ran_at: Timestamp,
    pub of_deposits: bool,
    pub status: DayState,
    pub signed_by: Option<String>,
    pub reopened_because: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DayState {
    Open,
    Signed,
    Reopened,
    Superseded,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Break {
    pub id: u64,
    pub source: String,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
    #[serde(flatten)]
    pub finding: Finding,
    pub status: BreakState,
    pub note: String,
    #[schema(value_type = String, format = DateTime)]
    pub opened_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub due_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub closed_at: Option<Timestamp>,
    /// The start of the window whose run cleared it.
    #[serde(skip)]
    pub cleared_from: Option<Timestamp>,
}

/// What a run said of a row, or of a pair of rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = BreakFinding)]
pub struct Finding {
    pub outcome: String,
    pub explanation: String,
    pub deposit_id: Option<String>,
    pub chain: Option<FoundRow>,
    pub ledger: Option<FoundRow>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FoundRow {
    /// As written, each under the chain side's name for its column.
    pub cells: Vec<(String, String)>,
    /// Equal for two rows that match.
    pub digest: String,
    pub tx_hash: Option<String>,
    pub asset: String,
    pub amount: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BreakState {
    InTransit,
    Open,
    /// Its other side arrived.
    Cleared,
    /// A person accounted for it.
    Resolved,
    /// A later run of its window no longer found it.
    Superseded,
}

impl FoundRow {
    /// Empty if there is no such column.
    pub fn cell(&self, column: &str) -> &str {
        self.cells.iter().find(|(name, _)| name == column).map_or("", |(_, cell)| cell)
    }
}

text_columns!(DayState, BreakState);
column!(Text, text, Finding, |finding| serde_json::json!(finding).to_string(), serde_json::from_str::<Finding>);
from_row!(DayRun { id, source, from, to, name, ran_at, of_deposits, status, signed_by, reopened_because });
from_row!(Break { id, source, from, to, finding, status, note, opened_at, due_at, closed_at, cleared_from });

const RUN: &str =
    "SELECT seq, source, window_start, window_end, name, ran_at, of_deposits, status, signed_by, reopened_because
    FROM day_run";
pub(super) const UNSETTLED: &str = "status IN ('in_transit', 'open')";
pub(super) const BREAK: &str =
    "source, window_start, window_end, finding, status, note, opened_at, due_at, closed_at, cleared_from";

/// Returns the run's id, whatever its `id` says.
pub async fn add_run(tx: &mut Tx, run: &DayRun, summary: &str) -> Result<u64> {
    let sql = "INSERT INTO day_run (source, window_start, window_end, name, ran_at, of_deposits, status, reopened_because, summary)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING seq";
    let DayRun { source, from, to, name, ran_at, of_deposits, status, reopened_because, .. } = run;
    tx.one(sql, params![source, from, to, name, ran_at, of_deposits, status, reopened_because, summary]).await
}

pub async fn update_run(tx: &mut Tx, run: &DayRun) -> Result<()> {
    let sql = "UPDATE day_run SET status = $2, signed_by = $3, reopened_because = $4 WHERE seq = $1";
    tx.execute(sql, params![run.id, run.status, run.signed_by, run.reopened_because]).await.map(drop)
}

pub async fn run(tx: &mut Tx, id: u64) -> Result<Option<DayRun>> {
    tx.first(&format!("{RUN} WHERE seq = $1"), params![id]).await
}

/// Those whose windows overlap these times, oldest window first.
pub async fn runs(tx: &mut Tx, times: &Range<Timestamp>) -> Result<Vec<DayRun>> {
    let sql = format!("{RUN} WHERE window_end > $1 AND window_start < $2 ORDER BY window_start, source, seq");
    tx.all(&sql, params![times.start, times.end]).await
}

pub async fn reopened(tx: &mut Tx) -> Result<Vec<DayRun>> {
    tx.all(&format!("{RUN} WHERE status = 'reopened' ORDER BY window_start"), params![]).await
}

/// Whether a deposit that was mined in the run's window has changed since the run.
pub async fn is_outdated(tx: &mut Tx, run: &DayRun) -> Result<bool> {
    let sql =
        "SELECT d.seq FROM deposit_record d JOIN deposit_history h ON h.deposit_id = d.id AND h.version = d.version
        WHERE d.block_time >= $1 AND d.block_time < $2 AND h.changed_at > $3 LIMIT 1";
    Ok(tx.first::<u64>(sql, params![run.from, run.to, run.ran_at]).await?.is_some())
}

/// Inserts those whose `id` is 0, and updates the others.
pub async fn save_breaks(tx: &mut Tx, breaks: &[Break]) -> Result<()> {
    let row = |b: &Break| {
        params![b.source, b.from, b.to, b.finding, b.status, b.note, b.opened_at, b.due_at, b.closed_at, b.cleared_from]
    };
    let (new, stored): (Vec<_>, Vec<_>) = breaks.iter().partition(|item| item.id == 0);
    let with_id = |item: &Break| row(item).into_iter().chain(params![item.id]).collect();
    let on_conflict =
        format!("ON CONFLICT (seq) DO UPDATE SET {}", take_excluded("finding, status, note, closed_at, cleared_from"));
    tx.insert(&format!("day_break ({BREAK}, seq)"), stored.into_iter().map(with_id).collect(), &on_conflict).await?;
    tx.insert(&format!("day_break ({BREAK})"), new.into_iter().map(row).collect(), "").await
}

pub async fn find_break(tx: &mut Tx, id: u64) -> Result<Option<Break>> {
    tx.first(&format!("SELECT seq, {BREAK} FROM day_break WHERE seq = $1"), params![id]).await
}

/// Those that are open or in transit, oldest first.
pub async fn unsettled(tx: &mut Tx) -> Result<Vec<Break>> {
    let sql = format!("SELECT seq, {BREAK} FROM day_break WHERE {UNSETTLED} ORDER BY window_start, seq");
    tx.all(&sql, params![]).await
}

/// The breaks of windows that overlap these times, in any state.
pub async fn breaks_within(tx: &mut Tx, times: &Range<Timestamp>) -> Result<Vec<Break>> {
    let sql = format!(
        "SELECT seq, {BREAK} FROM day_break WHERE window_end > $1 AND window_start < $2 ORDER BY window_start, seq"
    );
    tx.all(&sql, params![times.start, times.end]).await
}

/// All that a run of this window can bear on: its own breaks and the previous window's, those that it cleared
/// before, and the unsettled.
pub async fn bearing_on(tx: &mut Tx, run: &DayRun) -> Result<Vec<Break>> {
    let sql = format!(
        "SELECT seq, {BREAK} FROM day_break WHERE source || '' = $1 AND status <> 'superseded' AND seq IN (
            SELECT seq FROM day_break WHERE {UNSETTLED}
            UNION SELECT seq FROM day_break WHERE window_end >= $2 AND window_start < $3
            UNION SELECT seq FROM day_break WHERE cleared_from >= $2 AND cleared_from < $3) ORDER BY seq"
    );
    tx.all(&sql, params![run.source, run.from, run.to]).await
}
