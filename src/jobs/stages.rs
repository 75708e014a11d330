//! What a task does, stage by stage. A program replaces any of them by implementing [`Stages`] and passing that
//! to [`crate::cli::main_with`]; a stage of its own can still call that of [`Standard`].

use std::path::Path;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::{archive, compare, files, partner, result, run::stem};
pub use super::{
    compare::Compared,
    files::Output,
    result::{RowOutcome, RowOutcomes},
    run::{Inputs, Run},
};
use crate::{
    reconcile::{self, Reports, Side},
    table::Table,
    window,
};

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
        result::write(&results.join(&name), run.job.result_format, &ledger, &compared.summary, &compared.rows)?;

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
