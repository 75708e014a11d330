//! What a task does, stage by stage. A program replaces any of them by implementing [`Stages`] and passing that
//! to [`crate::cli::main_with`]; a stage of its own can still call that of [`Standard`].

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::{archive, compare, files, partner, query, record, result};
pub use super::{
    compare::Compared,
    result::{RowOutcome, RowOutcomes},
};
use crate::{
    config::{Config, Job},
    model::Task,
    reconcile::{self, Reports, Rules, Side},
    store::{Store, Tx},
    table::Table,
    transfer::matched,
    window,
};

const TABLE_EXTENSIONS: [&str; 9] = ["csv", "tsv", "txt", "json", "jsonl", "ndjson", "xlsx", "xls", "gz"];

/// One attempt at a task. It has its process to itself, so a stage may block.
pub struct Run<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub job: &'a Job,
    pub task: Task,
    pub rules: Rules,
    /// In the archive. What a stage leaves in its [`archive::LEDGER`], [`archive::CHAIN`] and [`archive::RESULTS`] is kept.
    pub folder: PathBuf,
}

pub struct Inputs {
    pub ledger: PathBuf,
    /// `None` stands for our own deposits, which are exported from the snapshot that is compared.
    pub chain: Option<PathBuf>,
}

/// A file to deliver, and the name to give it.
pub struct Output {
    pub path: PathBuf,
    pub name: String,
}

/// An error fails the attempt, unless it is a [`super::Wait`]. Any stage may run again, in a retry.
#[async_trait(?Send)]
pub trait Stages: Send + Sync {
    /// Puts the two sides in the archive.
    async fn obtain(&self, run: &Run<'_>) -> Result<Inputs> {
        if run.job.chain_sql.is_none() && run.job.channel.is_none() {
            window::check(&mut run.store.read().await?, run.config, &run.task.window()).await?;
        }
        // A query over a window that is still open would miss its last rows.
        ensure!(
            run.task.window_end <= jiff::Timestamp::now(),
            super::Wait::ForWindow(format!("the window is open until {}", run.task.window_end))
        );
        if let Some(channel) = &run.job.channel {
            let has_file = run.task.uploaded || run.job.fetch.is_some();
            let statement = if has_file { Some(run.obtain_ledger().await?) } else { None };
            return partner::obtain(run, channel, statement).await;
        }
        Ok(Inputs { ledger: run.obtain_ledger().await?, chain: run.obtain_chain().await? })
    }

    /// Opens one side's file. [`Table::from_rows`] makes a table of anything.
    async fn parse(&self, run: &Run<'_>, path: &Path, side: Side) -> Result<Table> {
        Ok(reconcile::open(&[path.into()], side, &run.rules, &run.folder)?.remove(0))
    }

    /// Matches the sides, writes our reports and records the breaks.
    async fn compare(&self, run: &Run<'_>, ledger: Table, chain: Option<Table>) -> Result<Compared> {
        compare::compare(run, ledger, chain).await
    }

    /// Writes the result file, and says what to deliver. The result comes last, so that it can signal the rest.
    async fn export(&self, run: &Run<'_>, inputs: &Inputs, compared: &Compared) -> Result<Vec<Output>> {
        let received = inputs.ledger.file_name().filter(|_| run.job.ledger_sql.is_none() || run.task.uploaded);
        let input = received.map_or_else(|| run.task.file_name.to_string(), |name| name.display().to_string());
        let (results, name) = (run.folder.join(archive::RESULTS), result::name(&input, run.job.result_format));
        let ledger = self.parse(run, &inputs.ledger, Side::Ledger).await?;
        result::write(&results.join(&name), run.job.result_format, &ledger, compared)?;

        let report = |file: &&str| Output {
            path: results.join(file),
            name: file.replacen('.', &format!("_{}.", stem(&input)), 1),
        };
        let reports = Reports::FILES.iter().filter(|_| run.job.deliver_reports).map(report);
        Ok(reports.chain([Output { path: results.join(&name), name }]).collect())
    }

    async fn deliver(&self, run: &Run<'_>, outputs: &[Output]) -> Result<()> {
        match &run.job.deliver {
            Some(place) => files::deliver(place, outputs).await,
            None => Ok(()),
        }
    }

    /// Tells whoever should know. What it returns is the `report` of the task, and so of the event `task.done`.
    async fn notify(&self, _run: &Run<'_>, compared: &Compared) -> Result<Map<String, Value>> {
        let summary = &compared.summary;
        let set_aside: u64 = summary.inputs.iter().map(|input| input.outside_window).sum();
        let report = [
            ("verdict", json!(summary.verdict)),
            ("counts", json!(summary.counts)),
            ("outside_window", json!(set_aside)),
        ];
        Ok(report.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

/// Every stage as it comes.
pub struct Standard;

impl Stages for Standard {}

impl<'a> Run<'a> {
    pub(super) fn new(config: &'a Config, store: &'a Store, job: &'a Job, task: Task) -> Result<Self> {
        Ok(Self { config, store, job, rules: rules(job)?, folder: archive::begin(config, &task)?, task })
    }

    /// Where the chain side's export belongs.
    pub fn chain_path(&self) -> PathBuf {
        let stem = stem(self.task.file_name.as_str());
        self.folder.join(archive::CHAIN).join(format!("BC_{}.csv", stem.split_once('_').map_or(stem, |(_, rest)| rest)))
    }

    /// Relative to the archive.
    pub(super) fn report_folder(&self) -> String {
        archive::relative(self.config, &self.folder.join(archive::RESULTS))
    }

    /// An instance that was paused or cut off must not write over the work of the one that took its place.
    pub(super) async fn check_still_ours(&self, tx: &mut Tx) -> Result<()> {
        ensure!(record::holds(tx, &self.task).await?, "the task was taken over");
        Ok(())
    }

    async fn obtain_ledger(&self) -> Result<PathBuf> {
        let (Self { job, task, .. }, folder) = (self, self.folder.join(archive::LEDGER));
        if task.uploaded {
            let (upload, path) = (archive::upload(self.config, task), folder.join(task.file_name.as_str()));
            std::fs::copy(&upload, &path).with_context(|| format!("cannot read {}", upload.display()))?;
            return Ok(path);
        }
        if let Some(query) = &job.ledger_sql {
            let path = folder.join(format!("{}.csv", stem(task.file_name.as_str())));
            query::export(query, &task.window(), job.limits.timeout, &path).await.context("ledger_sql")?;
            return Ok(path);
        }
        // The folder may hold more than ledgers, and a failed task's message quotes its file's first line.
        let (name, usual) = (task.file_name.as_str().to_lowercase(), job.file.name(Default::default())?);
        let extension = |name: &str| name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        let is_table =
            |found: String| TABLE_EXTENSIONS.contains(&found.as_str()) || Some(found) == extension(usual.as_str());
        let extension = extension(&name).filter(|found| found.contains(char::is_alphabetic));
        ensure!(extension.is_none_or(is_table), "{} is not named like a table, so it is not fetched", task.file_name);
        let place = job.fetch.as_ref().context("the job has neither `fetch` nor `ledger_sql`: give it a file")?;
        files::fetch(place, job, &task.file_name, &folder).await
    }

    async fn obtain_chain(&self) -> Result<Option<PathBuf>> {
        let (Some(query), path) = (&self.job.chain_sql, self.chain_path()) else { return Ok(None) };
        query::export(query, &self.task.window(), self.job.limits.timeout, &path).await.context("chain_sql")?;
        Ok(Some(path))
    }
}

/// Those of the job's file, overridden by its `key` and `compare`.
pub fn rules(job: &Job) -> Result<Rules> {
    if job.channel.is_some() {
        return Ok(Rules { name: Some(job.name.clone()), ..matched::rules() });
    }
    let mut rules = job.rules.as_deref().map(Rules::load).transpose()?.unwrap_or_default();
    for (given, pairs) in [(&job.key, &mut rules.key), (&job.compare, &mut rules.compare)] {
        if !given.is_empty() {
            *pairs = given.iter().map(|pair| pair.parse()).collect::<Result<_>>()?;
        }
    }
    rules.name.get_or_insert_with(|| job.name.clone());
    Ok(rules)
}

pub(super) fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
