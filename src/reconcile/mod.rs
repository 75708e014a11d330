//! Compares a ledger with the chain, or any table with another, and says why they differ.
//!
//! ```text
//! tables ─ mapping ─ read ────── matching ──── explain, cutoff ─ items ─► report, or the caller
//!          columns   values,     fingerprints, causes                     summary
//!                    totals      then values
//! ```
//!
//! [`open`] turns files into tables, and [`Table::from_rows`] anything else. [`Job::run`] compares them and streams
//! each [`Item`] to its caller, which [`Reports`] can write. [`stored`] supplies the chain side from the database.

mod cutoff;
mod decimal;
mod explain;
mod item;
mod mapping;
mod matching;
pub mod number;
mod read;
mod report;
mod roles;
mod rules;
mod settings;
pub mod stored;
mod summary;
pub mod time;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use rayon::prelude::*;

pub use cutoff::{Elsewhere, Indexer, Known};
pub use decimal::{Decimal, Total};
pub use item::{Cause, Item, Located, Outcome};
pub use mapping::Field;
pub use read::{Entry, Spot, Standing};
pub use report::{Reports, describe};
pub use rules::{Basis, DateOrder, DecimalMark, Kind, Pair, PerAsset, Rules, Side, SideRules};
pub use settings::{DEFAULT_MEMORY_LIMIT, Settings, Stopped, WORKING_MEMORY};
pub use summary::{AssetTotals, CauseCount, Counts, Input, Period, Summary, Verdict};

use self::{
    cutoff::CutOff,
    explain::Explainer,
    mapping::Mapping,
    matching::{Matcher, Records},
    read::{Source, Tally},
    roles::Role,
    summary::Running,
};
use crate::{
    model::ChainId,
    profile::Profile,
    table::Table,
    window::{ChainWindow, Window},
};

const MAX_FILES: usize = 400;
/// How many items are read again, looked up and handed on at a time.
const BATCH: usize = 1024;

/// Two sides with their columns mapped, ready to compare.
pub struct Job {
    sources: Vec<Source>,
    mapping: Mapping,
    rules: Rules,
    scope: Scope,
}

/// Each side is one table or several.
#[derive(Default)]
pub struct Sides {
    pub chain: Vec<Table>,
    /// Rows of the chain side that earlier windows left open, and this one should clear.
    pub carried: Vec<Table>,
    pub ledger: Vec<Table>,
}

/// What the chain side covers. The default is for two files that are compared whole.
#[derive(Clone)]
pub struct Scope {
    /// The chain side is known to be complete over it. Bookings dated outside it are set aside.
    pub window: Option<Window>,
    /// Of times that state none.
    pub time_zone: TimeZone,
    pub chains: Vec<ChainWindow>,
}

/// Opens the files of one side.
pub fn open(paths: &[PathBuf], side: Side, rules: &Rules, scratch: &Path) -> Result<Vec<Table>> {
    ensure!(paths.len() <= MAX_FILES, "a side may have {MAX_FILES} files at most: join some");
    let options = rules.of(side).table_options(scratch)?;
    let known: Vec<_> = rules.columns(side).chain(Role::all_names().map(|name| name as &str)).collect();
    paths.iter().map(|path| Table::open(path, &options, &known)).collect()
}

impl Job {
    pub fn new(mut sides: Sides, rules: Rules, scope: Scope) -> Result<Self> {
        ensure!(!sides.chain.is_empty() && !sides.ledger.is_empty(), "each side needs a table");
        lend_columns(&mut sides, &rules);
        let mapping = Mapping::new(&sides.chain, &sides.ledger, &rules)?;
        let mut sources = Vec::new();
        for (tables, side, carried) in
            [(sides.chain, Side::Chain, false), (sides.carried, Side::Chain, true), (sides.ledger, Side::Ledger, false)]
        {
            for table in tables {
                let place = (sources.len().try_into()?, side, carried);
                sources.push(Source::new(table, place, &mapping, &rules, scope.window.as_ref(), &scope.time_zone)?);
            }
        }
        Ok(Self { sources, mapping, rules, scope })
    }

    /// The key's fields, then the compared ones. An [`Entry`] has a cell for each.
    pub fn fields(&self) -> &[Field] {
        &self.mapping.fields
    }

    /// Hands `take` the items in the order of the ledger's rows, then the chain's rows that have no booking.
    /// It blocks, and works on the threads of the current rayon pool.
    pub fn run(
        mut self,
        settings: &Settings,
        indexer: Option<&mut dyn Indexer>,
        mut take: impl FnMut(Vec<Item>) -> Result<()>,
    ) -> Result<Summary> {
        let records = Records::new(settings);
        let tallies = read::scan(&mut self.sources, &self.mapping, &records, settings)?;
        let (sources, mapping) = (&self.sources[..], &self.mapping);
        let matches = Matcher { sources, mapping, sum_by_key: self.rules.sum_by_key, settings }.run(records)?;

        let names: Vec<Arc<str>> = sources.iter().map(|source| source.table.name().into()).collect();
        let review = indexer.zip(self.scope.window.clone());
        let mut cut_off =
            review.map(|(indexer, window)| CutOff::new(indexer, window, self.rules.cut_off, sources, mapping));
        let mut running = Running::new(sources, &tallies, matches.unlisted);
        matches.for_each_batch(BATCH, |findings| {
            settings.check_stop()?;
            let explainer = || Explainer::new(sources, &names, mapping, &matches.suggestions);
            let items = findings
                .par_iter()
                .with_min_len(64)
                .map_init(explainer, |explainer, finding| explainer.item(finding, settings.brief_matches));
            let mut items = items.collect::<Result<Vec<_>>>()?;
            if let Some(cut_off) = &mut cut_off {
                cut_off.review(&mut items)?;
            }
            for item in &mut items {
                item.link = self.scope.link(item);
                running.add(item);
            }
            take(items)
        })?;
        self.summarise(running, tallies, matches.suggestions.given_up)
    }

    fn summarise(self, running: Running, tallies: Vec<Tally>, gave_up_suggesting: bool) -> Result<Summary> {
        let counts = running.counts();
        let verdict = match (counts.breaks(), counts.matched + counts.in_transit) {
            (0, 0) => Verdict::NoActivity,
            (0, _) => Verdict::Balanced,
            _ => Verdict::Breaks,
        };
        ensure!(
            verdict != Verdict::NoActivity || self.scope.window.is_some(),
            "nothing was compared: neither side has a row that counts, so this cannot be called balanced"
        );
        let mut notes = self.mapping.notes;
        let mut inputs = Vec::new();
        for (source, tally) in self.sources.iter().zip(tallies) {
            let (name, format) = (source.table.name().to_owned(), source.table.format().to_owned());
            if let (Some(column), outside @ 1..) = (source.dated_by(), tally.outside_window) {
                notes.push(format!(
                    "{name}: the rows that {column:?} dates outside the window ({outside}) were set aside. \
                     To count them, set time_column = \"\" under [ledger] in the rules."
                ));
            }
            let (rows, digest) = (tally.rows(), source.table.digest()?);
            let twin =
                inputs.iter().find(|input: &&Input| input.side == source.side && input.digest == digest && rows > 0);
            notes.extend(twin.map(|twin| format!("{name} is the same file as {}.", twin.name)));
            let Tally { excluded, outside_window, footer, .. } = tally;
            inputs.push(Input { side: source.side, name, format, rows, excluded, outside_window, footer, digest });
        }
        if gave_up_suggesting {
            notes.push(
                "So many rows found no partner that no pairs are suggested. Are the files and the key the right ones?"
                    .into(),
            );
        }
        Ok(Summary {
            verdict,
            window: self.scope.period(),
            counts,
            not_credited: running.count(Outcome::NotCredited),
            causes: running.causes(),
            totals: running.totals()?,
            mapping: self.mapping.fields,
            inputs,
            chains: self.scope.chains,
            rules: self.rules,
            notes,
            version: env!("CARGO_PKG_VERSION"),
        })
    }
}

/// An empty JSON array has no way to name its columns, so it is taken to have those of the other tables.
fn lend_columns(sides: &mut Sides, rules: &Rules) {
    let has_columns = |table: &&Table| !table.columns().is_empty();
    let usual = || ["tx_hash", "amount"].map(String::from).to_vec();
    let [chain, ledger] = [&sides.chain, &sides.ledger]
        .map(|tables| tables.iter().find(has_columns).map(|table| table.columns().to_vec()));
    for (tables, side, own, other) in
        [(&mut sides.chain, Side::Chain, &chain, &ledger), (&mut sides.ledger, Side::Ledger, &ledger, &chain)]
    {
        let mut columns = own.clone().or(other.clone()).unwrap_or_else(usual);
        for named in rules.columns(side) {
            if !columns.iter().any(|column| column == named) {
                columns.push(named.into());
            }
        }
        tables.iter_mut().for_each(|table| table.assume_columns(columns.clone()));
    }
}

impl Scope {
    fn link(&self, item: &Item) -> Option<String> {
        let entry = &item.chain.as_ref().or(item.ledger.as_ref())?.entry;
        let profile = match (&self.chains[..], &entry.chain) {
            ([], Some(name)) => Profile::named(&name.to_lowercase()),
            ([only], _) => Profile::of(ChainId(only.chain_id)),
            (chains, name) => {
                let chain = chains
                    .iter()
                    .find(|chain| name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&chain.chain)))?;
                Profile::of(ChainId(chain.chain_id))
            }
        };
        profile?.transaction_url(entry.tx_hash.as_ref()?.parse().ok()?)
    }

    fn period(&self) -> Option<Period> {
        let window = self.window.as_ref()?;
        let [from, to] = [window.start, window.end].map(|time| self.time_zone.to_datetime(time));
        let zone = self.time_zone.iana_name().unwrap_or("local time");
        let name = match crate::window::day(from.date(), &self.time_zone) {
            Ok(day) if day == *window => format!("{} ({zone})", from.date()),
            _ => format!("{} to {} ({zone})", from.strftime("%F %T"), to.strftime("%F %T")),
        };
        Some(Period { from: window.start, to: window.end, name })
    }
}

impl Default for Scope {
    fn default() -> Self {
        Self { window: None, time_zone: TimeZone::UTC, chains: Vec::new() }
    }
}
