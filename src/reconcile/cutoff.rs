//! Looks again at the rows that found no partner, with what the indexer knows beyond the window.

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::{
    Cause, Item, Outcome,
    explain::uncredited,
    mapping::Mapping,
    matching::differing_fields,
    read::{Entry, RowReader, Source, Standing},
};
use crate::{
    model::{Deposit, DepositId, DepositState, Hash},
    table::Batch,
    window::Window,
};

/// Longer than finality takes on Ethereum and its rollups.
const USUAL_CUT_OFF: SignedDuration = SignedDuration::from_mins(30);

pub trait Indexer: Send {
    /// The deposits with these ids or in these transactions, whenever they were mined.
    fn recall(&mut self, ids: &[DepositId], transactions: &[Hash]) -> Result<Vec<Known>>;

    /// For a deposit of this window, the start of another window whose ledger has booked it.
    fn booked_elsewhere(&self, id: DepositId) -> Option<Timestamp>;
}

pub struct Known {
    pub deposit: Deposit,
    /// The deposit as a row of the chain side's first table, which must be one made of batches.
    pub cells: Vec<String>,
    pub elsewhere: Elsewhere,
    /// Whether the event of its credit still waits for an acknowledgement.
    pub unacknowledged: bool,
}

/// What the runs for other windows found of a deposit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Elsewhere {
    /// Its own window has not been reconciled.
    Unchecked,
    Unbooked,
    /// The ledger of this window booked it.
    Booked(Window),
}

pub struct CutOff<'a> {
    indexer: &'a mut dyn Indexer,
    window: Window,
    grace: SignedDuration,
    sources: &'a [Source],
    mapping: &'a Mapping,
    /// The deposits of other windows that a booking has been put down to, and its line.
    claimed: HashMap<DepositId, u32>,
}

impl<'a> CutOff<'a> {
    pub fn new(
        indexer: &'a mut dyn Indexer,
        window: Window,
        grace: Option<SignedDuration>,
        sources: &'a [Source],
        mapping: &'a Mapping,
    ) -> Self {
        // Or nothing could be missing from a short window.
        let grace = grace.unwrap_or(USUAL_CUT_OFF.min(window.end.duration_since(window.start) / 4));
        Self { indexer, window, grace, sources, mapping, claimed: HashMap::new() }
    }

    pub fn review(&mut self, items: &mut [Item]) -> Result<()> {
        for item in items.iter_mut().filter(|item| item.outcome == Outcome::Matched) {
            if let Some(start) = id_of(item).and_then(|id| self.indexer.booked_elsewhere(id)) {
                let text = format!("Credited twice: it is booked in the window from {start} too.");
                set(item, Outcome::Duplicate, Cause::BookedInAnotherWindow, text);
            }
        }
        let is_open = |item: &&mut Item| {
            matches!(item.outcome, Outcome::MissingInLedger | Outcome::MissingOnChain | Outcome::NotCredited)
        };
        let items: Vec<_> = items.iter_mut().filter(is_open).collect();
        let ids: Vec<_> = items.iter().filter_map(|item| id_of(item)).collect();
        let transactions: Vec<_> = items.iter().filter_map(|item| transaction_of(item)).collect();
        let known = self.indexer.recall(&ids, &transactions)?;
        let by_id: HashMap<_, _> = known.iter().map(|known| (known.deposit.id, known)).collect();
        let mut by_transaction: HashMap<_, Vec<_>> = HashMap::new();
        let mut seen = HashSet::new();
        for known in known.iter().filter(|known| seen.insert(known.deposit.id)) {
            by_transaction.entry(known.deposit.tx_hash).or_default().push((known, self.entry(known)?));
        }

        for item in items {
            let own = id_of(item).and_then(|id| by_id.get(&id));
            match (&item.chain, &item.ledger, own) {
                (Some(_), None, Some(known)) if item.outcome == Outcome::MissingInLedger => self.unbooked(item, known),
                (Some(row), _, Some(known))
                    if row.entry.standing != Standing::Counted && !known.deposit.reason.is_empty() =>
                {
                    item.explanation += &format!(" Reason: {}.", known.deposit.reason);
                }
                (None, Some(_), _) => {
                    let transaction = own.map(|known| known.deposit.tx_hash).or(transaction_of(item).map(Some));
                    self.stray(item, transaction.and_then(|hash| by_transaction.get(&hash)).map_or(&[], Vec::as_slice));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A credited deposit that the ledger lacks.
    fn unbooked(&self, item: &mut Item, known: &Known) {
        let (deposit, end) = (&known.deposit, self.window.end);
        let (mined, credited) = (deposit.block_time, deposit.credited_at.unwrap_or(end));
        // A credit that is late only because the chain was indexed afterwards excuses nothing.
        let credited_later = deposit.detected_at < end && credited >= end;
        let times = format!("mined at {mined} and credited at {credited:.0}");
        if end.duration_since(mined) <= self.grace || credited_later {
            set(
                item,
                Outcome::InTransit,
                Cause::CutOff,
                format!("Across the cut-off: {times}. The next window should book it."),
            );
        } else if known.unacknowledged {
            let text = format!("Event not yet acknowledged: {times}, but the platform has not taken its event.");
            set(item, Outcome::MissingInLedger, Cause::EventNotAcknowledged, text);
        } else if mined < self.window.start {
            set(
                item,
                Outcome::MissingInLedger,
                Cause::Overdue,
                format!("It was in transit and did not clear: {times}."),
            );
        } else if item.cause == Some(Cause::NotBooked) {
            item.explanation = format!("The ledger has no booking for it: {times}.");
        }
    }

    /// A booking for which the window has no deposit.
    fn stray(&mut self, item: &mut Item, candidates: &[(&Known, Entry)]) {
        let Some(booking) = item.ledger.as_ref().map(|row| &row.entry) else { return };
        let outside = candidates.iter().filter(|(known, entry)| {
            !self.window.contains(&known.deposit.block_time) && entry.standing != Standing::Excluded
        });
        let ranked = outside.map(|(known, entry)| {
            let is_taken =
                self.claimed.contains_key(&known.deposit.id) || matches!(known.elsewhere, Elsewhere::Booked(_));
            (
                (
                    differing_fields(entry, booking, self.mapping).count(),
                    known.deposit.state != DepositState::Credited,
                    is_taken,
                ),
                *known,
            )
        });
        let Some(((differences, ..), known)) = ranked.min_by_key(|&(rank, _)| rank) else { return };
        let (deposit, start, line) = (&known.deposit, self.window.start, booking.spot.line);
        let mined = deposit.block_time;
        let other_day = |text: &str| {
            (Outcome::MissingOnChain, Cause::OtherDay, format!("Mined at {mined}, outside this window{text}."))
        };
        let twice =
            |text| (Outcome::Duplicate, Cause::CreditedTwice, format!("Credited twice: mined at {mined}, and {text}."));
        let across = |text| (Outcome::InTransit, Cause::CutOff, format!("Across the cut-off: mined at {mined}{text}."));
        let credited_here =
            deposit.detected_at < start && deposit.credited_at.is_some_and(|time| self.window.contains(&time));

        let (outcome, cause, text) = match (&known.elsewhere, self.claimed.get(&deposit.id)) {
            _ if deposit.state != DepositState::Credited => {
                let (cause, text) = uncredited(deposit.state, true);
                (Outcome::MissingOnChain, cause, format!("{text} It was mined at {mined}."))
            }
            _ if differences > 0 => other_day(", with other values"),
            _ if mined >= start => other_day(""),
            (Elsewhere::Booked(window), _) => twice(format!("already booked in the window from {}", window.start)),
            (_, Some(line)) => twice(format!("already booked on line {line}")),
            (Elsewhere::Unbooked, None) => across(" and left open then; this booking clears it"),
            (Elsewhere::Unchecked, None) if start.duration_since(mined) <= self.grace || credited_here => {
                across(". Reconcile its own window first, to be sure that it is not booked there too")
            }
            (Elsewhere::Unchecked, None) => other_day(". If it was booked late, reconcile its own window first"),
        };
        if outcome == Outcome::InTransit {
            self.claimed.insert(deposit.id, line);
        }
        item.deposit_id = Some(deposit.id.to_string());
        item.suggestion = None;
        set(item, outcome, cause, text);
    }

    fn entry(&self, known: &Known) -> Result<Entry> {
        let (source, mut batch) = (&self.sources[0], Batch::default());
        batch.push(1, &known.cells);
        let mut block = batch.into_block();
        let mut rows = source.table.rows(&mut block);
        let row = rows.next_row()?.ok_or_else(|| anyhow::anyhow!("deposit {} has no cells", known.deposit.id))?;
        RowReader::new(source, self.mapping).entry(&row)
    }
}

fn set(item: &mut Item, outcome: Outcome, cause: Cause, explanation: String) {
    (item.outcome, item.cause, item.explanation) = (outcome, Some(cause), explanation);
}

fn id_of(item: &Item) -> Option<DepositId> {
    item.deposit_id.as_ref()?.to_ascii_lowercase().parse().ok()
}

/// Of a booking without a deposit.
fn transaction_of(item: &Item) -> Option<Hash> {
    item.ledger.as_ref().filter(|_| item.chain.is_none())?.entry.tx_hash.as_ref()?.parse().ok()
}
