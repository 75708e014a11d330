//! `job` and `task`: scheduled reconciliation.

use std::{ffi::OsString, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result, bail};
use clap::ValueEnum;
use jiff::tz::TimeZone;

use super::{
    Context, Reason,
    context::stop_signal,
    output::{BREAKS, or_dash, table},
};
use crate::{
    config::Config,
    jobs::{self, JobStatus, Request, Worker},
    model::{Task, TaskState, Trigger},
    store::{self, Keyset, Store, tasks::Filter},
};

#[derive(clap::Subcommand)]
pub enum JobCommand {
    /// Show each job's next run and last task
    List,
    /// Run a job now. Exits 0 when balanced, 1 with breaks, 2 when it could not decide
    Run {
        #[command(flatten)]
        request: Request,
        /// Read this file, and not the one that the job would fetch
        #[arg(long, value_name = "FILE")]
        ledger: Option<PathBuf>,
        /// Leave the task to the service, and print its id
        #[arg(long)]
        no_wait: bool,
    },
    /// Print the configuration that stands for Data-Reconcile's .properties files
    Convert {
        /// The files, or their folder
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// That of the server on which Data-Reconcile ran [default: this machine's]
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
    },
}

#[derive(clap::Subcommand)]
pub enum TaskCommand {
    /// List tasks, newest first
    List {
        #[arg(long)]
        job: Option<String>,
        #[arg(long)]
        state: Option<TaskState>,
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Show a task, with its files
    Show { id: String },
    /// Terminate a task that is not over
    Cancel {
        id: String,
        #[command(flatten)]
        reason: Reason,
    },
    #[command(hide = true)]
    Attempt { id: String, number: u64 },
}

pub async fn job(command: JobCommand, context: &Context) -> Result<ExitCode> {
    match command {
        JobCommand::List => {
            let (config, store) = context.open().await?;
            let jobs = jobs::status(&mut store.read().await?, &config).await?;
            let row = |JobStatus { name, next_run, last_task, .. }: &JobStatus| {
                let last = last_task.as_ref();
                [name.clone(), or_dash(*next_run), or_dash(last.map(|task| &task.id)), or_dash(last.map(outcome))]
            };
            context.print(&jobs, || table(["job", "next run", "last task", "state"], jobs.iter().map(row)))?;
        }
        JobCommand::Run { request, ledger, no_wait } => return run(&request, ledger, no_wait, context).await,
        JobCommand::Convert { paths, time_zone } => {
            let zone = time_zone.map_or_else(|| Ok(TimeZone::system()), |name| TimeZone::get(&name))?;
            let zone = zone.iana_name().context("this machine's time zone has no name: give --time-zone")?;
            let converted = jobs::properties::convert(&paths, zone)?;
            converted.notes.iter().for_each(|note| tracing::warn!("{note}"));
            context.print(&converted, || converted.configuration.clone())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn run(request: &Request, ledger: Option<PathBuf>, no_wait: bool, context: &Context) -> Result<ExitCode> {
    let (config, store) = context.open().await?;
    let task = jobs::submit(&config, &store, request, Trigger::Cli, ledger.as_deref()).await?;
    if no_wait {
        return context.print(&task, || task.id.clone()).map(|()| ExitCode::SUCCESS);
    }
    let task = worker(context, &config, &store)?.see_through(&task.id, &stop_signal()?).await?;
    context.print(&task, || describe(&task, &config))?;
    match task.balanced {
        Some(true) => Ok(ExitCode::SUCCESS),
        Some(false) => Ok(ExitCode::from(BREAKS)),
        None => bail!("task {} is {}: {}", task.id, task.state, or_dash(task.message.as_ref())),
    }
}

pub async fn task(command: TaskCommand, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    let task = match command {
        TaskCommand::List { job, state, limit } => {
            let newest = Keyset { after: None, limit: limit.into(), descending: true };
            let tasks =
                store::tasks::page(&mut store.read().await?, &Filter { job, state, file_name: None }, newest).await?;
            let tasks: Vec<_> = tasks.into_iter().map(|(_, task)| task).collect();
            let row = |task: &Task| {
                let Task { id, job, trigger, file_name, retry_count, message, .. } = task.clone();
                let (trigger, retries) = (trigger.to_string(), retry_count.to_string());
                [id, job, file_name.to_string(), trigger, outcome(task), retries, message.unwrap_or_default()]
            };
            let header = ["task", "job", "file", "trigger", "state", "retries", "message"];
            return context.print(&tasks, || table(header, tasks.iter().map(row)));
        }
        TaskCommand::Show { id } => jobs::find(&mut store.read().await?, &id).await?,
        TaskCommand::Cancel { id, reason } => jobs::cancel(&store, &id, &reason.act()?).await?,
        TaskCommand::Attempt { id, number } => {
            return jobs::attempt(&config, &store, &*context.stages, &id, number).await;
        }
    };
    context.print(&task, || describe(&task, &config))
}

/// A worker whose attempts are this very program, with this configuration and its stages.
pub(super) fn worker(context: &Context, config: &Config, store: &Store) -> Result<Arc<Worker>> {
    let log_format = context.log_format.to_possible_value().expect("no format is hidden");
    let mut arguments = ["--log-format", log_format.get_name(), "--config"].map(OsString::from).to_vec();
    arguments.extend([context.config_path.clone().into(), "task".into(), "attempt".into()]);
    Worker::new(config.clone(), store.clone(), arguments)
}

fn outcome(task: &Task) -> String {
    match task.balanced {
        Some(true) => "done, balanced".into(),
        Some(false) => "done, with breaks".into(),
        None => task.state.to_string(),
    }
}

fn describe(task: &Task, config: &Config) -> String {
    let in_archive = |path: &Option<String>| Some(config.tasks.archive.join(path.as_ref()?).display().to_string());
    let counts = task.report.as_ref().and_then(|report| report["counts"].as_object()).map(|counts| {
        counts.iter().map(|(name, count)| format!("{count} {}", name.replace('_', " "))).collect::<Vec<_>>().join(", ")
    });
    let lines = [
        ("task", Some(task.id.clone())),
        ("job", Some(format!("{}, by {}", task.job, task.trigger))),
        ("window", Some(format!("{} to {}", task.window_start, task.window_end))),
        ("state", Some(outcome(task))),
        ("message", task.message.clone()),
        ("counts", counts),
        ("node", task.node.clone()),
        ("started", task.started_at.map(|time| time.to_string())),
        ("ended", task.ended_at.map(|time| time.to_string())),
        ("retries", Some(task.retry_count.to_string())),
        ("ledger", in_archive(&task.ledger_path).or(Some(task.file_name.to_string()))),
        ("chain", in_archive(&task.chain_path)),
        ("result", in_archive(&task.result_path)),
    ];
    lines.into_iter().filter_map(|(name, value)| Some(format!("{name:8} {}\n", value?))).collect()
}
