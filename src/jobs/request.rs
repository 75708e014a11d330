//! Makes tasks: of what someone asks for, and of what the timer finds due.

use std::path::Path;

use anyhow::Result;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
};
use serde::Deserialize;

use super::{archive, schedule};
use crate::{
    config::{Config, Job},
    model::{FileName, Refusal, Task, TaskState, Trigger},
    store::{self, Store},
    window::{self, Window},
};

/// A run of a job. The window is `from` and `to`, or starts on `date` or on the date in `file_name`;
/// with none of them, it is the one that the timer would take now.
#[derive(Clone, Debug, Default, Deserialize, clap::Args, utoipa::ToSchema, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[schema(as = TaskRequest)]
pub struct Request {
    /// The job's name in the configuration
    pub job: String,
    /// The window's first day, in the job's time zone
    #[arg(long, value_name = "YYYY-MM-DD")]
    #[schema(value_type = Option<String>)]
    #[param(value_type = Option<String>)]
    pub date: Option<Date>,
    /// The window's start: a local time, or one with an offset
    #[arg(long, value_name = "TIME")]
    pub from: Option<String>,
    /// The first instant past the window
    #[arg(long, value_name = "TIME")]
    pub to: Option<String>,
    /// The file's name [default: by the job's pattern]
    #[arg(long, value_name = "NAME")]
    #[schema(value_type = Option<String>)]
    #[param(value_type = Option<String>)]
    pub file_name: Option<FileName>,
    /// Asking again with the same id gives the same task
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
}

const MAX_REQUEST_ID_BYTES: usize = 200;

/// Adds a task. An `upload` is read in place of the job's own ledger.
pub async fn submit(
    config: &Config,
    store: &Store,
    request: &Request,
    trigger: Trigger,
    upload: Option<&Path>,
) -> Result<Task> {
    let job = config.job_named(&request.job)?;
    let task = Task { uploaded: upload.is_some(), ..request.task(job, trigger, store::now())? };
    let key = request.key()?;
    let Some(upload) = upload else { return add(store, &task, key).await };
    archive::keep_upload(config, &task, upload).await?;
    let added = add(store, &task, key).await;
    if !added.as_ref().is_ok_and(|added| added.id == task.id) {
        tokio::fs::remove_dir_all(archive::task_folder(config, &task)).await?;
    }
    added
}

async fn add(store: &Store, task: &Task, key: Option<String>) -> Result<Task> {
    let mut tx = store.write().await?;
    if let Some(key) = &key
        && let Some(earlier) = store::tasks::requested_as(&mut tx, key).await?
    {
        return Ok(earlier);
    }
    if let Some(twin) = store::tasks::unfinished(&mut tx).await?.iter().find(|other| is_twin(task, other)) {
        let Task { id, state, file_name, .. } = twin;
        Err(Refusal::Conflict(format!("task {id} for {file_name} is {state}: wait for it, or cancel it")))?;
    }
    store::tasks::add(&mut tx, task, key).await?;
    tx.commit().await?;
    Ok(task.clone())
}

/// Adds a task for each run that has come due since any instance last looked, however long ago that was.
pub(super) async fn plan(store: &Store, job: &Job, now: Timestamp) -> Result<()> {
    if let Some(since) = store::tasks::planned_through(&mut store.read().await?, &job.name).await?
        && schedule::next_run(job, since).is_none_or(|next| next > now)
    {
        return Ok(());
    }
    let mut tx = store.write().await?;
    // A new job has missed nothing.
    let since = store::tasks::planned_through(&mut tx, &job.name).await?.unwrap_or(now);
    let unfinished = store::tasks::unfinished(&mut tx).await?;
    for window in schedule::due(job, since, now)? {
        let key = format!("timer {} {} {}", job.name, window.start, window.end);
        let task = new_task(job, Trigger::Timer, window, None, now)?;
        // Today so far ends later with each run, which must not pile up behind a missing file.
        let is_queued = unfinished.iter().any(|other| other.trigger == Trigger::Timer && is_twin(&task, other));
        if !is_queued && store::tasks::requested_as(&mut tx, &key).await?.is_none() {
            store::tasks::add(&mut tx, &task, Some(key)).await?;
        }
    }
    store::tasks::set_planned_through(&mut tx, &job.name, now.max(since)).await?;
    tx.commit().await
}

/// Whatever their files are called: an older task that is retried would supersede the correction.
fn is_twin(a: &Task, b: &Task) -> bool {
    (&a.job, a.window_start) == (&b.job, b.window_start)
}

impl Request {
    pub(super) fn task(&self, job: &Job, trigger: Trigger, now: Timestamp) -> Result<Task, Refusal> {
        let task = || new_task(job, trigger, self.window(job, now)?, self.file_name.clone(), now);
        task().map_err(|error| Refusal::Invalid(format!("{error:#}")))
    }

    fn window(&self, job: &Job, now: Timestamp) -> Result<Window> {
        let window = match (self.date, &self.from, &self.to, &self.file_name) {
            (None, Some(from), Some(to), _) => window::between(from, to, &job.time_zone)?,
            (Some(date), None, None, _) => schedule::window_from(job, date.into(), now)?,
            (None, None, None, Some(name)) => schedule::window_from(job, start_in(job, name)?, now)?,
            (None, None, None, None) => schedule::window_at(job, now)?,
            _ => anyhow::bail!("give a date, or both the start and the end of the window"),
        };
        anyhow::ensure!(!window.is_empty(), "the window must end after it starts");
        Ok(window)
    }

    fn key(&self) -> Result<Option<String>, Refusal> {
        let Some(id) = &self.request_id else { return Ok(None) };
        Refusal::unless((1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && !id.contains('\0'), || {
            format!("request_id takes 1 to {MAX_REQUEST_ID_BYTES} bytes of text")
        })?;
        Ok(Some(format!("request {}/{id}", self.job)))
    }
}

/// By the job's pattern or, as Data-Reconcile's manual has it, after the first `_`.
fn start_in(job: &Job, name: &FileName) -> Result<DateTime> {
    let after_underscore = || Some(name.as_str().split_once('_')?.1.get(..10)?.parse::<Date>().ok()?.into());
    let start = job.file.start(name).or_else(after_underscore);
    start.ok_or_else(|| anyhow::anyhow!("the name {name} holds no date: say which window it is for"))
}

fn new_task(job: &Job, trigger: Trigger, window: Window, name: Option<FileName>, now: Timestamp) -> Result<Task> {
    Ok(Task {
        id: uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string(),
        job: job.name.clone(),
        trigger,
        state: TaskState::Waiting,
        window_start: window.start,
        window_end: window.end,
        file_name: name.map_or_else(|| job.file.name(job.time_zone.to_datetime(window.start)), Ok)?,
        uploaded: false,
        node: None,
        attempt: 0,
        retry_count: 0,
        pickup_count: 0,
        created_at: now,
        started_at: None,
        ended_at: None,
        due_at: now,
        overdue: false,
        message: None,
        ledger_path: None,
        chain_path: None,
        result_path: None,
        balanced: None,
        report: None,
    })
}
