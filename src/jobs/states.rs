//! A task's life, as decisions over values.
//!
//! ```text
//!     ┌─ no file yet, window not final, instance gone ─┐
//!     ▼                                                │
//! waiting ─► running ──────────────────────────────────┴─► done
//!             ▲   ├─► terminated    time-out, file past its deadline, no retry left
//!             │   ▼
//!             failed
//! ```

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::{
    config::Limits,
    model::{Task, TaskState},
};

/// How long, by the database's clock, an instance may go without a sign of life before its task is taken over.
/// The attempt's number is the fence.
pub const LEASE: SignedDuration = SignedDuration::from_secs(10);
/// A task that takes down every instance that touches it must not go round for ever.
const MAX_PICKUPS: u64 = 5;

/// A stage returns this error to be tried again later, at no cost in retries.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Wait {
    /// Until the job's deadline, which terminates the task.
    #[error("{0}")]
    ForFile(String),
    /// Without end, and with an alert at the deadline.
    #[error("{0}")]
    ForWindow(String),
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    Waits(Wait),
    Failed(String),
    TimedOut,
    /// Its instance was asked to stop.
    Interrupted,
    /// Its instance gave no sign of life.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskAlert {
    FileLate,
    WindowLate,
    TimedOut,
    OutOfRetries,
}

/// The first task that may start. A job runs one at a time, since a day builds on the days before it.
pub fn next_to_start(unfinished: &[Task], now: Timestamp, can_run: impl Fn(&Task) -> bool) -> Option<&Task> {
    let busy: Vec<_> =
        unfinished.iter().filter(|task| task.state == TaskState::Running).map(|task| &task.job).collect();
    let ready = unfinished.iter().filter(|task| task.due_at <= now && !busy.contains(&&task.job) && can_run(task));
    // Longest due first, so that a backlog of missing files cannot starve one that is there.
    ready.min_by_key(|task| task.due_at)
}

pub fn is_abandoned(task: &Task, now: Timestamp) -> bool {
    task.state == TaskState::Running && task.due_at < now
}

pub fn start(task: &mut Task, node: &str, now: Timestamp) {
    task.retry_count += u64::from(task.state == TaskState::Failed);
    task.attempt += 1;
    (task.state, task.node) = (TaskState::Running, Some(node.into()));
    (task.started_at, task.ended_at, task.due_at) = (Some(now), None, now + LEASE);
}

pub fn end(task: &mut Task, ending: Ending, limits: &Limits, now: Timestamp) -> Option<TaskAlert> {
    use TaskState::*;
    let deadline = task.created_at + limits.deadline;
    let node = task.node.as_deref().unwrap_or_default();
    let (state, due_at, message, alert) = match ending {
        Ending::Done => (Done, now, None, None),
        Ending::Waits(wait) if now < deadline => {
            (Waiting, deadline.min(now + limits.poll), Some(wait.to_string()), None)
        }
        Ending::Waits(Wait::ForFile(reason)) => {
            task.overdue = true;
            let message = format!("{reason}, and the deadline has passed: run the job again once it is there");
            (Terminated, now, Some(message), Some(TaskAlert::FileLate))
        }
        Ending::Waits(Wait::ForWindow(reason)) => {
            let is_news = !std::mem::replace(&mut task.overdue, true);
            (Waiting, now + limits.poll, Some(reason), is_news.then_some(TaskAlert::WindowLate))
        }
        Ending::Failed(cause) if task.retry_count < limits.retries => {
            (Failed, now + limits.retry_interval, Some(cause), None)
        }
        Ending::Failed(cause) => (Terminated, now, Some(cause), Some(TaskAlert::OutOfRetries)),
        Ending::TimedOut => {
            let message = format!("it was stopped after its time-out of {} s", limits.timeout.as_secs());
            (Terminated, now, Some(message), Some(TaskAlert::TimedOut))
        }
        Ending::Interrupted => (Waiting, task.created_at, Some(format!("{node} was stopped")), None),
        Ending::Abandoned if task.pickup_count < MAX_PICKUPS => {
            task.pickup_count += 1;
            (Waiting, task.created_at, Some(format!("{node} died while running it")), None)
        }
        Ending::Abandoned => {
            let message = format!("{} instances died while running it, the last being {node}", MAX_PICKUPS + 1);
            (Terminated, now, Some(message), Some(TaskAlert::OutOfRetries))
        }
    };
    (task.state, task.due_at, task.message, task.ended_at) = (state, due_at, message, Some(now));
    alert
}

#[cfg(test)]
mod tests {
    use TaskState::*;

    use super::*;
    use crate::{
        jobs::{Request, tests::job},
        model::Trigger,
    };

    const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn task() -> Task {
        Request::default().task(&job(""), Trigger::Cli, START).unwrap()
    }

    /// Ends attempt after attempt this way, each when it is due, until the task is over or a day has passed.
    fn live(ending: Ending) -> (Task, Vec<TaskAlert>) {
        let (mut task, mut alerts, limits) = (task(), Vec::new(), job("").limits);
        while !task.state.is_final() && task.due_at < START + SignedDuration::from_hours(24) {
            let now = task.due_at;
            start(&mut task, "node", now);
            alerts.extend(end(&mut task, ending.clone(), &limits, now));
        }
        (task, alerts)
    }

    #[test]
    fn each_ending_leads_where_it_should() {
        let text = String::new;
        for (ending, state, retries, seconds, alert) in [
            (Ending::Done, Done, 0, 0, None),
            (Ending::Failed(text()), Terminated, 2, 120, Some(TaskAlert::OutOfRetries)),
            (Ending::TimedOut, Terminated, 0, 0, Some(TaskAlert::TimedOut)),
            (Ending::Abandoned, Terminated, 0, 0, Some(TaskAlert::OutOfRetries)),
            (Ending::Waits(Wait::ForFile(text())), Terminated, 0, 6 * 3600, Some(TaskAlert::FileLate)),
            (Ending::Waits(Wait::ForWindow(text())), Waiting, 0, 24 * 3600, Some(TaskAlert::WindowLate)),
        ] {
            let (task, alerts) = live(ending.clone());
            let lived = task.due_at.duration_since(START).as_secs();
            assert_eq!((task.state, task.retry_count, lived), (state, retries, seconds), "{ending:?}");
            assert_eq!(alerts, Vec::from_iter(alert), "{ending:?}");
        }
    }

    #[test]
    fn a_job_runs_one_task_at_a_time() {
        let mut tasks = [task(), task(), Task { job: "other".into(), ..task() }];
        assert_eq!(next_to_start(&tasks, START, |_| true), Some(&tasks[0]));
        start(&mut tasks[0], "node", START);
        assert_eq!(next_to_start(&tasks, START, |_| true), Some(&tasks[2]));
        assert_eq!(next_to_start(&tasks, START - LEASE, |_| true), None);
    }
}
