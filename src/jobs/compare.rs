//! The match stage: one reconciliation, with its reports, its breaks and the outcome of each ledger row.

use std::{fs::File, io::BufWriter};

use anyhow::Result;
use tokio::task::block_in_place;

use super::{Run, archive, partner, result::RowOutcomes};
use crate::{
    closing::{self, Findings, Sink},
    config::Config,
    export,
    reconcile::{
        Field, Item, Job, Rules, Scope, Settings, Sides, Summary,
        stored::{Memory, Stored},
    },
    store,
    table::{Table, fold_name},
};

pub struct Compared {
    pub summary: Summary,
    pub rows: RowOutcomes,
}

/// Also keeps the outcome of each ledger row.
struct RowSink<'a> {
    inner: Sink<'a>,
    rows: RowOutcomes,
}

pub async fn compare(run: &Run<'_>, ledger: Table, chain: Option<Table>) -> Result<Compared> {
    let (settings, mut findings) =
        (Settings { every_row: true, brief_matches: true, ..Settings::new(&run.folder) }, Findings::begin());
    let (compared, memory) = match chain {
        Some(chain) => (block_in_place(|| with_table(run, ledger, chain, &settings, &mut findings))?, None),
        None => with_deposits(run, ledger, &settings, &mut findings).await?,
    };
    let mut tx = run.store.write().await?;
    run.check_still_ours(&mut tx).await?;
    let day = closing::record(&mut tx, &compared.summary, findings, memory.as_ref()).await?;
    store::days::set_job(&mut tx, day.id, &run.job.name, &run.report_folder()).await?;
    tx.commit().await.map(|()| compared)
}

async fn with_deposits(
    run: &Run<'_>,
    ledger: Table,
    settings: &Settings,
    findings: &mut Findings,
) -> Result<(Compared, Option<Memory>)> {
    let config = Config { time_zone: run.job.time_zone.clone(), ..run.config.clone() };
    let rules = oriented(&run.rules, &export::Column::names(), ledger.columns());
    let stored = Stored::open(run.store, &config, run.task.window(), rules).await?;
    stored.export(&mut BufWriter::new(File::create(run.chain_path())?)).await?;
    block_in_place(|| {
        let job = stored.job(vec![ledger], &settings.scratch)?;
        let mut sink = RowSink::new(run, job.fields(), findings)?;
        let (summary, memory) = stored.run(job, settings, |items| sink.add(items))?;
        Ok((sink.finish(summary)?, Some(memory)))
    })
}

fn with_table(
    run: &Run<'_>,
    ledger: Table,
    chain: Table,
    settings: &Settings,
    findings: &mut Findings,
) -> Result<Compared> {
    let rules = oriented(&run.rules, chain.columns(), ledger.columns());
    let scope = Scope { window: Some(run.task.window()), time_zone: run.job.time_zone.clone(), chains: Vec::new() };
    let job = Job::new(Sides { chain: vec![chain], ledger: vec![ledger], ..Sides::default() }, rules, scope)?;
    let mut sink = RowSink::new(run, job.fields(), findings)?;
    let mut summary = job.run(settings, None, |items| sink.add(items))?;
    if let Some(gathered) = partner::gathered(run)? {
        gathered.add_to(&mut summary, sink.inner.findings);
    }
    sink.finish(summary)
}

/// Turns round the pairs that fit the headers only that way. Data-Reconcile's manual and its code disagree on the order.
fn oriented(rules: &Rules, chain: &[String], ledger: &[String]) -> Rules {
    // An empty JSON array names no columns.
    let has = |columns: &[String], name: &str| {
        columns.is_empty() || columns.iter().any(|column| fold_name(column) == fold_name(name))
    };
    let fits = |left: &str, right: &str| has(chain, left) && has(ledger, right);
    let mut rules = rules.clone();
    for pair in rules.key.iter_mut().chain(&mut rules.compare) {
        if !fits(&pair.chain, &pair.ledger) && fits(&pair.ledger, &pair.chain) {
            std::mem::swap(&mut pair.chain, &mut pair.ledger);
        }
    }
    rules
}

impl<'a> RowSink<'a> {
    fn new(run: &Run<'_>, fields: &[Field], findings: &'a mut Findings) -> Result<Self> {
        let inner = Sink::new(&run.folder.join(archive::RESULTS), fields, findings)?;
        Ok(Self { inner, rows: RowOutcomes::new(&run.folder)? })
    }

    fn add(&mut self, items: Vec<Item>) -> Result<()> {
        self.rows.add(&items, &self.inner.fields)?;
        self.inner.add(items)
    }

    fn finish(self, summary: Summary) -> Result<Compared> {
        self.inner.finish(&summary)?;
        Ok(Compared { summary, rows: self.rows })
    }
}
