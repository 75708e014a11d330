//! Starts the tasks that are due, and makes up for those that go wrong.
//!
//! Each attempt is a process of its own, at low priority. So a time-out can really stop it, and neither its
//! appetite for CPU and memory nor its crash reaches crediting or the API.

use std::{
    collections::HashMap, ffi::OsString, os::unix::process::ExitStatusExt, path::PathBuf, process::Stdio, sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group, setpriority_pgrp};
use tokio::{
    process::Command,
    task::{self, JoinSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    archive, record, request,
    run::rules,
    states::{self, Ending},
};
use crate::{
    config::Config,
    model::Task,
    store::{self, Store},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Not the lowest, as an attempt takes its turn to write now and then.
const NICENESS: i32 = 10;

pub struct Worker {
    config: Config,
    store: Store,
    node: String,
    /// This program, and the arguments that make it run the attempt whose task and number follow them.
    program: PathBuf,
    arguments: Vec<OsString>,
}

#[derive(Default)]
struct Running {
    attempts: JoinSet<()>,
    task_ids: HashMap<task::Id, String>,
}

impl Worker {
    /// Fails now on rules that would fail a task in the night.
    pub fn new(config: Config, store: Store, arguments: Vec<OsString>) -> Result<Arc<Self>> {
        for job in &config.jobs {
            rules(job).with_context(|| format!("[jobs.{}]", job.name))?;
        }
        let node = format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id());
        Ok(Arc::new(Self { config, store, node, program: std::env::current_exe()?, arguments }))
    }

    /// Runs the timers and any task, until told to stop.
    pub async fn serve(self: Arc<Self>, stop: CancellationToken) {
        let (mut running, mut last_failure) = (Running::default(), None);
        while !stop.is_cancelled() && !self.config.jobs.is_empty() {
            let planned = self.plan().await;
            let started = self.start_due(&mut running, None, &stop).await;
            let failure = planned.and(started).err().map(|error| format!("{error:#}"));
            if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!("jobs wait: {failure}");
            }
            last_failure = failure;
            running.pause(&stop).await;
        }
        running.attempts.join_all().await;
    }

    /// Runs one task, or watches another instance do so, until it is over or `stop` is cancelled.
    pub async fn see_through(self: Arc<Self>, id: &str, stop: &CancellationToken) -> Result<Task> {
        let mut running = Running::default();
        loop {
            let task = record::find(&mut self.store.read().await?, id).await?;
            if task.state.is_final() || stop.is_cancelled() {
                running.attempts.join_all().await;
                return record::find(&mut self.store.read().await?, id).await;
            }
            self.start_due(&mut running, Some(id), stop).await?;
            running.pause(stop).await;
        }
    }

    async fn plan(&self) -> Result<()> {
        for job in self.config.jobs.iter().filter(|job| job.cron.is_some()) {
            request::plan(&self.store, job, store::now()).await.with_context(|| job.name.clone())?;
        }
        Ok(())
    }

    async fn start_due(
        self: &Arc<Self>,
        running: &mut Running,
        only: Option<&str>,
        stop: &CancellationToken,
    ) -> Result<()> {
        self.pick_up_abandoned(running).await?;
        while running.attempts.len() < self.config.tasks.parallel.get().into()
            && let Some(task) = self.claim(only).await?
        {
            let (worker, id, stop) = (self.clone(), task.id.clone(), stop.clone());
            let attempt = running.attempts.spawn(async move {
                if let Err(error) = worker.supervise(task, &stop).await {
                    tracing::warn!("cannot record how a task ended, so it will be picked up: {error:#}");
                }
            });
            running.task_ids.insert(attempt.id(), id);
        }
        Ok(())
    }

    async fn pick_up_abandoned(&self, running: &Running) -> Result<()> {
        let mut tx = self.store.read().await?;
        let (unfinished, now) = (store::tasks::unfinished(&mut tx).await?, store::leases::now(&mut tx).await?);
        drop(tx);
        // Our own are alive, even if a long write has held up their heartbeat.
        let is_ours = |task: &Task| running.task_ids.values().any(|id| *id == task.id);
        for task in unfinished.iter().filter(|task| states::is_abandoned(task, now) && !is_ours(task)) {
            let Ok(job) = self.config.job_named(&task.job) else { continue };
            let mut tx = self.store.write().await?;
            let mut task = record::find(&mut tx, &task.id).await?;
            if states::is_abandoned(&task, now) {
                record::end_within(&mut tx, &mut task, Ending::Abandoned, &job.limits).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }

    /// Writers take turns, so one instance alone gets each attempt.
    async fn claim(&self, only: Option<&str>) -> Result<Option<Task>> {
        let next = |unfinished: Vec<Task>| {
            let can_run = |task: &Task| only.is_none_or(|id| id == task.id) && self.can_run(task);
            states::next_to_start(&unfinished, store::now(), can_run).cloned()
        };
        if next(store::tasks::unfinished(&mut self.store.read().await?).await?).is_none() {
            return Ok(None);
        }
        let mut tx = self.store.write().await?;
        let Some(mut task) = next(store::tasks::unfinished(&mut tx).await?) else { return Ok(None) };
        states::start(&mut task, &self.node, store::leases::now(&mut tx).await?);
        store::tasks::save(&mut tx, &task).await?;
        tx.commit().await?;
        Ok(Some(task))
    }

    /// An upload is left to the instances that can see it, until the deadline makes its absence everyone's business.
    fn can_run(&self, task: &Task) -> bool {
        self.config.job_named(&task.job).is_ok_and(|job| {
            !task.uploaded
                || archive::upload(&self.config, task).exists()
                || store::now() > task.created_at + job.limits.deadline
        })
    }

    /// An attempt records its own ending. This one counts only if it did not get that far.
    async fn supervise(&self, task: Task, stop: &CancellationToken) -> Result<()> {
        let limits = self.config.job_named(&task.job)?.limits;
        let ending = self.run_process(&task, limits.timeout, stop).await;
        let ending = ending.unwrap_or_else(|error| Ending::Failed(format!("{error:#}")));
        record::end(&self.store, task, ending, &limits).await
    }

    async fn run_process(&self, task: &Task, timeout: Duration, stop: &CancellationToken) -> Result<Ending> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).arg(&task.id).arg(task.attempt.to_string());
        command.stdin(Stdio::piped()).stdout(std::io::stderr()).process_group(0).kill_on_drop(true);
        let mut process = command.spawn().with_context(|| format!("cannot start {}", self.program.display()))?;
        // The attempt ends itself when this closes, as it does if we are killed.
        let _lifeline = process.stdin.take();
        let group = process.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("it has no process id")?;
        // Refused only if we are nicer than that already, or if it has ended.
        let _ = setpriority_pgrp(Some(group), NICENESS);

        let ending = tokio::select! {
            status = process.wait() => return Ok(match status? {
                // A service manager signals the attempt along with us.
                status if status.signal() == Some(Signal::TERM.as_raw()) => Ending::Interrupted,
                status => Ending::Failed(format!("its process ended early ({status}): see the log of {}", self.node)),
            }),
            () = sleep(timeout) => Ending::TimedOut,
            () = stop.cancelled() => Ending::Interrupted,
            () = self.keep_lease(task) => Ending::Interrupted,
        };
        kill_process_group(group, Signal::KILL)?;
        process.wait().await?;
        Ok(ending)
    }

    /// Returns once the attempt is over, cancelled or taken over.
    async fn keep_lease(&self, task: &Task) {
        let renew = async || {
            let mut tx = self.store.write().await?;
            let holds = record::holds(&mut tx, task).await?;
            if holds {
                let due_at = store::leases::now(&mut tx).await? + states::LEASE;
                store::tasks::save(&mut tx, &Task { due_at, ..task.clone() }).await?;
            }
            tx.commit().await.map(|()| holds)
        };
        loop {
            sleep(HEARTBEAT).await;
            match renew().await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => tracing::warn!(task = task.id, "cannot renew a task's lease: {error:#}"),
            }
        }
    }
}

impl Running {
    /// Until it is time to look again.
    async fn pause(&mut self, stop: &CancellationToken) {
        tokio::select! {
            Some(ended) = self.attempts.join_next_with_id() => {
                self.task_ids.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            () = sleep(LOOK_EVERY) => {}
            () = stop.cancelled() => {}
        }
    }
}
