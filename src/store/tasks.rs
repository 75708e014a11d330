//! `task_info`, and how far each job's timer has come.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{Keyset, Tx, listing::Listing, tx::take_excluded, value::Value};
use crate::model::{FileName, Task, TaskState, Trigger};

/// What a list is limited to. The default is everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub job: Option<String>,
    pub state: Option<TaskState>,
    pub file_name: Option<String>,
}

const COLUMNS: &str =
    "task_id, job, triggered, status, window_start, window_end, business_file_name, uploaded, node_id,
    attempt, retry_count, pickup_count, created_at, started_at, ended_at, due_at, overdue, message,
    business_file_path, bc_file_path, result_file_path, balanced, report";

text_columns!(FileName, serde_json::Value);
column!(Integer, integer, TaskState, |state: &TaskState| *state as i64, |n| TaskState::from_repr(n).context("status"));
column!(Integer, integer, Trigger, |trigger: &Trigger| *trigger as i64, |n| Trigger::from_repr(n).context("trigger"));
#[rustfmt::skip]
from_row!(Task {
    id, job, trigger, state, window_start, window_end, file_name, uploaded, node,
    attempt, retry_count, pickup_count, created_at, started_at, ended_at, due_at, overdue, message,
    ledger_path, chain_path, result_path, balanced, report,
});

#[rustfmt::skip]
fn values(t: &Task) -> Vec<Value> {
    let message = t.message.as_ref().map(|message| message.replace('\0', ""));
    params![
        t.id, t.job, t.trigger, t.state, t.window_start, t.window_end, t.file_name, t.uploaded, t.node,
        t.attempt, t.retry_count, t.pickup_count, t.created_at, t.started_at, t.ended_at, t.due_at, t.overdue, message,
        t.ledger_path, t.chain_path, t.result_path, t.balanced, t.report,
    ]
}

pub async fn add(tx: &mut Tx, task: &Task, request_key: Option<String>) -> Result<()> {
    let row = values(task).into_iter().chain(params![request_key]).collect();
    tx.insert(&format!("task_info ({COLUMNS}, request_key)"), vec![row], "").await
}

pub async fn save(tx: &mut Tx, task: &Task) -> Result<()> {
    let on_conflict = format!("ON CONFLICT (task_id) DO UPDATE SET {}", take_excluded(COLUMNS));
    tx.insert(&format!("task_info ({COLUMNS})"), vec![values(task)], &on_conflict).await
}

pub async fn find(tx: &mut Tx, id: &str) -> Result<Option<Task>> {
    tx.first(&format!("SELECT {COLUMNS} FROM task_info WHERE task_id = $1"), params![id]).await
}

pub async fn requested_as(tx: &mut Tx, request_key: &str) -> Result<Option<Task>> {
    tx.first(&format!("SELECT {COLUMNS} FROM task_info WHERE request_key = $1"), params![request_key]).await
}

/// Those that wait, run or will be retried, earliest window first.
pub async fn unfinished(tx: &mut Tx) -> Result<Vec<Task>> {
    let sql = format!("SELECT {COLUMNS} FROM task_info WHERE status IN (0, 1, 3) ORDER BY window_start, seq");
    tx.all(&sql, params![]).await
}

pub async fn page(tx: &mut Tx, filter: &Filter, keyset: Keyset) -> Result<Vec<(u64, Task)>> {
    let listing = Listing::of("task_info", "seq").along("business_file_name", filter.file_name.as_ref());
    listing.along("job", filter.job.as_ref()).filter("status =", filter.state).page(tx, COLUMNS, keyset).await
}

pub async fn planned_through(tx: &mut Tx, job: &str) -> Result<Option<Timestamp>> {
    tx.first("SELECT planned_through FROM job_timer WHERE job = $1", params![job]).await
}

pub async fn set_planned_through(tx: &mut Tx, job: &str, time: Timestamp) -> Result<()> {
    let on_conflict = "ON CONFLICT (job) DO UPDATE SET planned_through = excluded.planned_through";
    tx.insert("job_timer (job, planned_through)", vec![params![job, time]], on_conflict).await
}
