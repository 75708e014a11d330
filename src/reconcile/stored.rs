//! The chain side from the database: a window's deposits from one snapshot, and what earlier windows left open.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio::{
    runtime::Handle,
    sync::{Mutex, mpsc},
};

use super::{Elsewhere, Indexer, Item, Job, Known, Outcome, Rules, Scope, Sides, Summary, settings::Settings};
use crate::{
    catalog::Catalog,
    config::Config,
    export::{self, Column, Page, Pages},
    model::{Deposit, DepositId, Hash},
    store::{
        self, Store, Tx,
        cut_off::{Left, Run},
    },
    table::{self, Batch, Table},
    window::{self, Window},
};

pub const UNNAMED_SOURCE: &str = "ledger";

/// One window of one source. Its methods that are not `async` block, so call them from `spawn_blocking`.
pub struct Stored {
    runtime: Handle,
    tx: Arc<Mutex<Tx>>,
    catalog: Arc<Catalog>,
    rules: Rules,
    scope: Scope,
    run: Run,
    /// The source's runs for other windows, latest first.
    others: Vec<Run>,
    carried: Vec<DepositId>,
    booked_elsewhere: HashMap<DepositId, Timestamp>,
}

/// What a run leaves for the runs of other windows to know.
pub struct Memory {
    run: Run,
    left: HashMap<DepositId, Left>,
}

impl Stored {
    /// Fails with [`window::Undecided`] unless every chain is indexed and settled over the window.
    pub async fn open(store: &Store, config: &Config, window: Window, rules: Rules) -> Result<Self> {
        let (ran_at, mut tx) = (Timestamp::now(), store.read().await?);
        let chains = window::check(&mut tx, config, &window).await?;
        let catalog = Arc::new(Catalog::load(&mut tx, config).await?);
        let source = rules.name.as_deref().unwrap_or(UNNAMED_SOURCE).to_owned();
        let mut others = store::cut_off::runs(&mut tx, &source).await?;
        others.retain(|run| run.end <= window.start || run.start >= window.end);

        let mut carried = Vec::new();
        if let Some(previous) = others.iter().find(|run| run.end == window.start) {
            let ids = store::cut_off::in_transit(&mut tx, previous).await?;
            let deposits = store::deposits::by_ids(&mut tx, &ids).await?.into_iter();
            // A reorg may have moved one into this window.
            carried.extend(deposits.filter(|deposit| deposit.block_time < window.start).map(|deposit| deposit.id));
        }
        let run = Run { source, start: window.start, end: window.end, ran_at };
        let booked_elsewhere = store::cut_off::booked_elsewhere(&mut tx, &run).await?;
        let scope = Scope { window: Some(window), time_zone: config.time_zone.clone(), chains };
        Ok(Self {
            runtime: Handle::current(),
            tx: Arc::new(Mutex::new(tx)),
            catalog,
            rules,
            scope,
            run,
            others,
            carried,
            booked_elsewhere,
        })
    }

    /// Writes the window's deposits as CSV, from the snapshot that is compared.
    pub async fn export(&self, out: &mut (dyn std::io::Write + Send)) -> Result<()> {
        export::write(&mut *self.tx.lock().await, &self.catalog, self.run.start..self.run.end, export::Format::Csv, out)
            .await
    }

    /// The first page has every column, for the mapping to choose from. The rest have only those that it chose.
    pub fn job(&self, ledger: Vec<Table>, scratch: &Path) -> Result<Job> {
        let mut pages = Pages::new(self.run.start..self.run.end);
        let (first, carried) = self.runtime.block_on(async {
            let mut tx = self.tx.lock().await;
            anyhow::Ok((pages.next(&mut tx, Column::ALL).await?, Page::of(&mut tx, &self.carried).await?))
        })?;
        let chosen = Arc::new(OnceLock::new());
        let pages = first.map(Ok).into_iter().chain(self.read_ahead(pages, chosen.clone()));
        let mut sides = Sides { chain: vec![self.table("deposits", pages, scratch)?], carried: Vec::new(), ledger };
        if !self.carried.is_empty() {
            sides.carried.push(self.table("brought forward", [Ok(carried)].into_iter(), scratch)?);
        }
        let job = Job::new(sides, self.rules.clone(), self.scope.clone())?;
        chosen.get_or_init(|| job.sources[0].columns_read().into_iter().map(|index| Column::ALL[index]).collect());
        Ok(job)
    }

    /// It begins when its first page is asked for.
    fn read_ahead(
        &self,
        mut pages: Pages,
        chosen: Arc<OnceLock<Vec<Column>>>,
    ) -> impl Iterator<Item = Result<Page>> + use<> {
        let (tx, runtime) = (self.tx.clone(), self.runtime.clone());
        let begin = move || {
            let (sender, mut receiver) = mpsc::channel(8);
            let mut reading = Some(runtime.spawn(async move {
                let (mut tx, columns) = (tx.lock().await, chosen.get().map_or(Column::ALL, Vec::as_slice));
                while let Some(page) = pages.next(&mut tx, columns).await? {
                    sender.send(page).await?;
                }
                anyhow::Ok(())
            }));
            std::iter::from_fn(move || match receiver.blocking_recv() {
                Some(page) => Some(Ok(page)),
                None => {
                    runtime.block_on(reading.take()?).context("reading the deposits failed").flatten().err().map(Err)
                }
            })
        };
        std::iter::once_with(begin).flatten()
    }

    /// As [`Job::run`], with the indexer's knowledge of each break.
    pub fn run(
        mut self,
        job: Job,
        settings: &Settings,
        mut take: impl FnMut(Vec<Item>) -> Result<()>,
    ) -> Result<(Summary, Memory)> {
        let mut left: HashMap<_, _> = self.carried.iter().map(|&id| (id, Left::Booked)).collect();
        // A match is a second booking if another window has made the first, so then matches must be looked at too.
        let whole = Settings { every_row: true, brief_matches: false, ..settings.clone() };
        let settings = if self.booked_elsewhere.is_empty() { settings } else { &whole };
        let summary = job.run(settings, Some(&mut self), |items| {
            left.extend(
                items
                    .iter()
                    .filter_map(|item| Some((item.deposit_id.as_ref()?.parse::<DepositId>().ok()?, leaves(item)?))),
            );
            take(items)
        })?;
        Ok((summary, Memory { run: self.run, left }))
    }

    /// Numbered as the lines of the window's export are.
    fn table(
        &self,
        name: &str,
        pages: impl Iterator<Item = Result<Page>> + Send + 'static,
        scratch: &Path,
    ) -> Result<Table> {
        let (catalog, mut line) = (self.catalog.clone(), 1);
        let batches = pages.map(move |page| {
            let mut batch = Batch::default();
            page?.for_each_row(&catalog, |cells| {
                cells.iter_mut().for_each(export::guard);
                line += 1;
                batch.push(line, cells);
                Ok(())
            })?;
            Ok(batch)
        });
        let options = table::Options { scratch: Some(scratch.into()), ..Default::default() };
        Table::from_rows(name, Column::names(), batches, &options)
    }

    fn elsewhere(&self, deposit: &Deposit, noted: &[(Window, Left)]) -> Elsewhere {
        let is_other = |window: &Window| self.others.iter().any(|run| (run.start..run.end) == *window);
        if let Some((window, _)) = noted.iter().find(|(window, left)| *left == Left::Booked && is_other(window)) {
            return Elsewhere::Booked(window.clone());
        }
        match self.others.iter().find(|run| (run.start..run.end).contains(&deposit.block_time)) {
            None => Elsewhere::Unchecked,
            Some(run)
                if deposit.detected_at > run.ran_at
                    || noted.iter().any(|(window, _)| *window == (run.start..run.end)) =>
            {
                Elsewhere::Unbooked
            }
            Some(run) => Elsewhere::Booked(run.start..run.end),
        }
    }
}

impl Indexer for Stored {
    fn booked_elsewhere(&self, id: DepositId) -> Option<Timestamp> {
        self.booked_elsewhere.get(&id).copied()
    }

    fn recall(&mut self, ids: &[DepositId], transactions: &[Hash]) -> Result<Vec<Known>> {
        let (deposits, page, unacknowledged, mut noted) = self.runtime.block_on(async {
            let mut tx = self.tx.lock().await;
            let mut deposits = store::deposits::by_ids(&mut tx, ids).await?;
            deposits.extend(store::deposits::by_transactions(&mut tx, transactions).await?);
            let ids: Vec<_> = deposits.iter().map(|deposit| deposit.id).collect();
            let unacknowledged: HashSet<_> = store::outbox::unacknowledged(&mut tx, &ids).await?.into_iter().collect();
            let noted = store::cut_off::noted(&mut tx, &self.run.source, &ids).await?;
            anyhow::Ok((deposits, Page::of(&mut tx, &ids).await?, unacknowledged, noted))
        })?;
        let mut rows = HashMap::new();
        page.for_each_row(&self.catalog, |cells| {
            rows.insert(cells[Column::Id as usize].parse::<DepositId>()?, cells.clone().map(export::as_text));
            Ok(())
        })?;
        let known = |deposit: Deposit| {
            Ok(Known {
                cells: rows.get(&deposit.id).context("a deposit is missing from its snapshot")?.to_vec(),
                elsewhere: self.elsewhere(&deposit, noted.entry(deposit.id).or_default()),
                unacknowledged: unacknowledged.contains(&deposit.id),
                deposit,
            })
        };
        deposits.into_iter().map(known).collect()
    }
}

fn leaves(item: &Item) -> Option<Left> {
    match (item.outcome, &item.chain) {
        (Outcome::InTransit, None) => Some(Left::Booked),
        (Outcome::InTransit, Some(_)) => Some(Left::InTransit),
        (Outcome::MissingInLedger | Outcome::NotCredited, _) => Some(Left::Unbooked),
        _ => None,
    }
}

impl Memory {
    /// Replaces what an earlier run for the same window left.
    pub async fn save(&self, tx: &mut Tx) -> Result<()> {
        store::cut_off::replace(tx, &self.run, &self.left).await
    }
}
