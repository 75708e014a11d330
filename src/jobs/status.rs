//! How each job stands: its next run, its last task, and whether it needs a person.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::schedule;
use crate::{
    config::Config,
    model::{Task, TaskState},
    store::{self, Keyset, Tx, tasks::Filter},
};

#[derive(Serialize, utoipa::ToSchema)]
pub struct JobStatus {
    pub name: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_run: Option<Timestamp>,
    /// Whether its last task was terminated, or one has waited past its deadline.
    pub alerting: bool,
    pub last_task: Option<Task>,
}

pub async fn status(tx: &mut Tx, config: &Config) -> Result<Vec<JobStatus>> {
    let (unfinished, mut statuses) = (store::tasks::unfinished(tx).await?, Vec::new());
    for job in &config.jobs {
        let filter = Filter { job: Some(job.name.clone()), ..Filter::default() };
        let last_task = latest(tx, &filter).await?;
        let alerting = last_task.as_ref().is_some_and(|task| task.state == TaskState::Terminated)
            || unfinished.iter().any(|task| task.job == job.name && task.overdue);
        let next_run = schedule::next_run(job, Timestamp::now());
        statuses.push(JobStatus { name: job.name.clone(), next_run, alerting, last_task });
    }
    Ok(statuses)
}

pub async fn latest(tx: &mut Tx, filter: &Filter) -> Result<Option<Task>> {
    let newest = Keyset { after: None, limit: 1, descending: true };
    Ok(store::tasks::page(tx, filter, newest).await?.pop().map(|(_, task)| task))
}
