//! One attempt at a task: what its stages share, and how it obtains the two sides.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{archive, files, query, record};
use crate::{
    config::{Config, Job},
    model::Task,
    reconcile::Rules,
    store::{Store, Tx},
    transfer::matched,
};

const TABLE_EXTENSIONS: [&str; 9] = ["csv", "tsv", "txt", "json", "jsonl", "ndjson", "xlsx", "xls", "gz"];

pub struct Inputs {
    pub ledger: PathBuf,
    /// `None` stands for our own deposits, which are exported from the snapshot that is compared.
    pub chain: Option<PathBuf>,
}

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

    pub(super) async fn obtain_ledger(&self) -> Result<PathBuf> {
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

    pub(super) async fn obtain_chain(&self) -> Result<Option<PathBuf>> {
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
    let pairs = |given: &[String]| given.iter().map(|pair| pair.parse()).collect::<Result<Vec<_>>>();
    let mut rules = Rules::overridden(job.rules.as_deref(), &pairs(&job.key)?, &pairs(&job.compare)?)?;
    rules.name.get_or_insert_with(|| job.name.clone());
    Ok(rules)
}

pub(super) fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
