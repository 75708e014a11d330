//! Pairs the rows of the two sides.
//!
//! Records are shelved by key, so that a shelf can be matched alone and the rest may lie on disk. A key whose
//! rows have the same fingerprints on both sides is done with. The rows of any other are read again, and judged
//! on their values.

mod record;
mod resolve;
mod shelves;
mod suggest;

use std::sync::Mutex;

use anyhow::{Result, ensure};
use hashbrown::{HashTable, hash_table};
use rayon::prelude::*;

pub use record::{Finding, Pairing, Recorder, Records};
pub use resolve::differing_fields;
pub use suggest::Suggestions;

use self::{
    record::Record,
    shelves::{SHELVES, Shelves, Slot, Stocker},
};
use super::{
    Outcome, Side,
    mapping::Mapping,
    read::{Entry, RowReader, Source, Spot},
    settings::Settings,
};

/// The most rows that one key may have if they do not all pair off.
const MAX_ROWS_OF_A_KEY: usize = 1_000_000;
const END: u32 = u32::MAX;

pub struct Matcher<'a> {
    pub sources: &'a [Source],
    pub mapping: &'a Mapping,
    pub sum_by_key: bool,
    pub settings: &'a Settings,
}

pub struct Matches {
    /// Exact matches, unless every row's outcome was asked for: then they are among the findings.
    pub unlisted: u64,
    findings: Shelves,
    pub suggestions: Suggestions,
}

/// The records of one key, or of several that share a tag, as a list through `Worker::next`.
struct Group {
    tag: u32,
    head: u32,
    /// Whether it is two equal rows, one from each side.
    is_pair: bool,
}

struct Worker<'a> {
    matcher: &'a Matcher<'a>,
    readers: Vec<RowReader<'a>>,
    findings: Stocker<'a>,
    order: &'a Order,
    leftovers: &'a Mutex<suggest::Leftovers>,
    unlisted: u64,
}

/// Puts findings on shelves in the order of the ledger's rows, followed by the chain's that have no booking.
struct Order {
    starts: Vec<u64>,
    step: u64,
}

impl Matcher<'_> {
    pub fn run(&self, records: Records) -> Result<Matches> {
        let findings = Shelves::new(self.settings.memory_for_rows() / 8, &self.settings.scratch);
        let (order, leftovers) = (Order::new(self.sources), Mutex::default());
        let shelves = Mutex::new(0..SHELVES);
        let work = |_| {
            let readers = self.sources.iter().map(|source| RowReader::new(source, self.mapping)).collect();
            let mut worker = Worker {
                matcher: self,
                readers,
                findings: findings.stocker(),
                order: &order,
                leftovers: &leftovers,
                unlisted: 0,
            };
            let (mut slots, mut groups, mut next) = (Vec::new(), HashTable::new(), Vec::new());
            let next_shelf = || shelves.lock().expect("counting does not panic").next();
            while let Some(shelf) = next_shelf() {
                records.take(shelf, &mut slots)?;
                worker.match_shelf(&slots, &mut groups, &mut next)?;
            }
            worker.findings.finish().map(|()| worker.unlisted)
        };
        let unlisted =
            (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).map(work).sum::<Result<u64>>()?;
        let suggestions = leftovers.into_inner().expect("no worker panicked").suggest();
        Ok(Matches { unlisted, findings, suggestions })
    }

    fn side(&self, spot: Spot) -> Side {
        self.sources[usize::from(spot.source)].side
    }
}

impl Worker<'_> {
    fn match_shelf(&mut self, slots: &[Slot], groups: &mut HashTable<Group>, next: &mut Vec<u32>) -> Result<()> {
        let matcher = self.matcher;
        matcher.settings.check_stop()?;
        let spread = |tag: u32| u64::from(tag) * 0x1_0000_0005;
        groups.clear();
        next.clear();
        for (slot, index) in slots.iter().zip(0..) {
            let record = Record::from(slot);
            match groups.entry(spread(record.tag), |group| group.tag == record.tag, |group| spread(group.tag)) {
                hash_table::Entry::Vacant(vacant) => {
                    vacant.insert(Group { tag: record.tag, head: index, is_pair: false });
                    next.push(END);
                }
                hash_table::Entry::Occupied(mut occupied) => {
                    let group = occupied.get_mut();
                    let other = Record::from(&slots[group.head as usize]);
                    group.is_pair = next[group.head as usize] == END
                        && record.equals(&other)
                        && matcher.side(record.spot) != matcher.side(other.spot);
                    next.push(std::mem::replace(&mut group.head, index));
                }
            }
        }
        let mut members = Vec::new();
        for group in groups.iter() {
            if group.is_pair && !matcher.settings.every_row {
                self.unlisted += 1;
                continue;
            }
            let indexes = std::iter::successors(Some(group.head), |&index| {
                Some(next[index as usize]).filter(|&index| index != END)
            });
            members.clear();
            members.extend(indexes.map(|index| Record::from(&slots[index as usize])));
            self.match_group(&mut members)?;
        }
        Ok(())
    }

    fn match_group(&mut self, records: &mut [Record]) -> Result<()> {
        let matcher = self.matcher;
        if records.iter().all(|record| record.pairing == Pairing::OnlyAsEvidence) {
            return Ok(());
        }
        records.sort_unstable_by_key(|record| {
            (matcher.side(record.spot) == Side::Ledger, record.fingerprint, record.spot)
        });
        let (chain, ledger) =
            records.split_at(records.partition_point(|record| matcher.side(record.spot) == Side::Chain));
        if chain.len() == ledger.len() && chain.iter().zip(ledger).all(|(deposit, booking)| deposit.equals(booking)) {
            let pair = |(deposit, booking): (&Record, &Record)| {
                Finding::new(Outcome::Matched, Some(deposit.spot), Some(booking.spot))
            };
            return chain.iter().zip(ledger).map(pair).try_for_each(|finding| self.keep(finding));
        }

        matcher.settings.check_stop()?;
        let first = records[0].spot;
        ensure!(
            records.len() <= MAX_ROWS_OF_A_KEY,
            "{}: its key is shared by more than the limit of a million rows: choose one that tells rows apart, with --key",
            matcher.sources[usize::from(first.source)].table.locate(first.line)
        );
        let read = |record: &Record| self.readers[usize::from(record.spot.source)].entry_at(record.spot);
        let mut entries = records.iter().map(read).collect::<Result<Vec<_>>>()?;
        let keys = matcher.mapping.keys;
        entries.sort_unstable_by(|a, b| (&a.values[..keys], a.spot).cmp(&(&b.values[..keys], b.spot)));
        for rows in entries.chunk_by(|a, b| a.values[..keys] == b.values[..keys] && a.has_key(matcher.mapping)) {
            let (chain, ledger) = rows.split_at(rows.partition_point(|entry| matcher.side(entry.spot) == Side::Chain));
            for finding in resolve::resolve(chain, ledger, matcher.mapping, matcher.sum_by_key) {
                self.offer_for_suggestion(&finding, rows);
                self.keep(finding)?;
            }
        }
        Ok(())
    }

    fn offer_for_suggestion(&self, finding: &Finding, rows: &[Entry]) {
        let (side, spot) = match (finding.outcome, finding.chain, finding.ledger) {
            (Outcome::MissingInLedger, Some(spot), None) => (Side::Chain, spot),
            (Outcome::MissingOnChain, None, Some(spot)) => (Side::Ledger, spot),
            _ => return,
        };
        let entry = &rows[rows.partition_point(|entry| entry.spot < spot)];
        self.leftovers.lock().expect("no worker panicked").add(side, entry, self.matcher.mapping);
    }

    fn keep(&mut self, finding: Finding) -> Result<()> {
        if finding.is_exact_match() && !self.matcher.settings.every_row {
            self.unlisted += 1;
            return Ok(());
        }
        self.findings.add(self.order.shelf(&finding), finding.into())
    }
}

impl Order {
    fn new(sources: &[Source]) -> Self {
        let (mut starts, mut end) = (vec![0; sources.len()], 0);
        for side in [Side::Ledger, Side::Chain] {
            for source in sources.iter().filter(|source| source.side == side) {
                starts[usize::from(source.index)] = end;
                end += source.table.extent();
            }
        }
        Self { starts, step: end / SHELVES as u64 + 1 }
    }

    fn shelf(&self, finding: &Finding) -> usize {
        let (_, spot) = finding.position();
        ((self.starts[usize::from(spot.source)] + spot.offset) / self.step) as usize
    }
}

impl Matches {
    /// Hands over the findings in order, at most `size` at a time.
    pub fn for_each_batch(&self, size: usize, mut take: impl FnMut(&[Finding]) -> Result<()>) -> Result<()> {
        let (mut slots, mut waiting) = (Vec::new(), Vec::new());
        for shelf in 0..SHELVES {
            self.findings.take(shelf, &mut slots)?;
            waiting.extend(slots.iter().map(Finding::from));
            if waiting.len() >= size || shelf + 1 == SHELVES {
                waiting.sort_unstable_by_key(Finding::position);
                waiting.chunks(size).try_for_each(&mut take)?;
                waiting.clear();
            }
        }
        Ok(())
    }
}
