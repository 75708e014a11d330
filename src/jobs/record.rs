//! Writes a task's changes of state, each with the events that tell of it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::states::{self, Ending, TaskAlert};
use crate::{
    config::Limits,
    model::{Act, Refusal, Task, TaskState},
    outbox,
    store::{self, Store, Tx},
};

#[derive(Serialize)]
struct Data<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<TaskAlert>,
    #[serde(flatten)]
    task: &'a Task,
}

pub async fn find(tx: &mut Tx, id: &str) -> Result<Task> {
    Ok(store::tasks::find(tx, id).await?.ok_or_else(|| Refusal::NotFound(format!("there is no task {id:.80?}")))?)
}

/// Whether this attempt still is the task's running one.
pub(super) async fn holds(tx: &mut Tx, attempt: &Task) -> Result<bool> {
    let stored = find(tx, &attempt.id).await?;
    Ok(stored.state == TaskState::Running && stored.attempt == attempt.attempt)
}

/// Ends an attempt, unless someone else has.
pub(super) async fn end(store: &Store, mut task: Task, ending: Ending, limits: &Limits) -> Result<()> {
    let mut tx = store.write().await?;
    if holds(&mut tx, &task).await? {
        end_within(&mut tx, &mut task, ending, limits).await?;
    }
    tx.commit().await
}

pub(super) async fn end_within(tx: &mut Tx, task: &mut Task, ending: Ending, limits: &Limits) -> Result<()> {
    let (now, told) = (store::now(), task.message.clone());
    let alert = states::end(task, ending, limits, now);
    let (id, job, message) = (&task.id, &task.job, task.message.as_deref().unwrap_or_default());
    match task.state {
        TaskState::Done => tracing::info!(job, task = id, balanced = task.balanced, "done"),
        TaskState::Waiting if alert.is_none() && told == task.message => {}
        TaskState::Waiting if alert.is_none() => tracing::info!(job, task = id, "waiting: {message}"),
        state => tracing::warn!(job, task = id, alert = alert.map(<&str>::from), "{state}: {message}"),
    }
    save(tx, task, alert, now).await
}

/// Terminates a task. If it runs, its instance stops it within seconds.
pub async fn cancel(store: &Store, id: &str, act: &Act) -> Result<Task> {
    let (mut tx, now) = (store.write().await?, store::now());
    let mut task = find(&mut tx, id).await?;
    if task.state.is_final() {
        Err(Refusal::Conflict(format!("task {id} is {} already", task.state)))?;
    }
    let message = format!("cancelled by {}: {}", act.actor(), act.reason());
    (task.state, task.ended_at, task.message) = (TaskState::Terminated, Some(now), Some(message));
    store::acts::record(&mut tx, act, "task.cancel", id).await?;
    save(&mut tx, &task, None, now).await?;
    tx.commit().await?;
    Ok(task)
}

async fn save(tx: &mut Tx, task: &Task, alert: Option<TaskAlert>, now: Timestamp) -> Result<()> {
    let event = |name: &str, kind| {
        let id = format!("task_{}_{}_{name}", task.id, task.attempt);
        outbox::event(id, &format!("task.{name}"), task.id.clone(), &Data { kind, task }, now)
    };
    let mut events = Vec::new();
    if alert.is_some() {
        events.push(event("alert", alert)?);
    }
    if task.state.is_final() {
        events.push(event(&task.state.to_string(), None)?);
    }
    store::tasks::save(tx, task).await?;
    store::outbox::append(tx, &events).await
}
