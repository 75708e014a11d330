//! Collects changes to deposits, then writes them with their history, ledger entries and events.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::{DepositView, states};
use crate::{
    catalog::Catalog,
    ledger,
    model::{Amount, ChainId, Deposit, DepositId, DepositState, Entry, Event},
    outbox,
    store::{self, Tx, deposits::Change, figures::CountChanges},
};

/// More versions than one deposit reaches, so that an epoch's are all above the last one's.
const VERSIONS_PER_EPOCH: u64 = 1_000_000;

pub struct Journal {
    now: Timestamp,
    version_floor: u64,
    /// Each deposit as it stood after each change, in order.
    changes: Vec<Deposit>,
    /// Where each deposit's last change is.
    latest: HashMap<DepositId, usize>,
    /// Those that are not stored yet.
    new: HashSet<DepositId>,
    entries: Vec<Entry>,
    counts: CountChanges,
}

impl Journal {
    pub async fn open(tx: &mut Tx) -> Result<Self> {
        let version_floor = store::outbox::epoch(tx).await? * VERSIONS_PER_EPOCH;
        let (changes, latest, new, entries, counts) = Default::default();
        Ok(Self { now: store::now(), version_floor, changes, latest, new, entries, counts })
    }

    /// Takes off the chain every deposit in this block or a later one.
    pub async fn unwind_from(&mut self, tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<()> {
        for deposit in store::deposits::from_block(tx, chain, block_number).await? {
            let reason = format!("a reorg removed block {}", deposit.block.number);
            self.retire(deposit, reason)?;
        }
        Ok(())
    }

    /// Save the chain's position first: events count confirmations from it.
    pub async fn write(self, tx: &mut Tx) -> Result<()> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let (catalog, changes, now) = (Catalog::stored(tx).await?, Arc::new(self.changes), self.now);
        // They are spelled out while the database is busy with the rest.
        let events = spawn_blocking({
            let changes = changes.clone();
            move || changes.iter().map(|deposit| event_of(deposit, &catalog, now)).collect::<Result<Vec<_>>>()
        });
        // In the order of their first change, which numbers new deposits as the chain ordered them.
        let mut unsaved = self.latest;
        let last_changes = changes.iter().filter_map(|deposit| unsaved.remove(&deposit.id)).map(|at| &changes[at]);
        let (new, changed): (Vec<_>, Vec<_>) = last_changes.partition(|deposit| self.new.contains(&deposit.id));
        let history: Vec<_> = changes.iter().map(|deposit| change_of(deposit, now)).collect();

        store::deposits::save(tx, &new, &changed).await?;
        store::figures::change_deposit_counts(tx, &self.counts).await?;
        store::deposits::add_history(tx, &history).await?;
        ledger::post(tx, &self.entries, now).await?;
        store::outbox::append(tx, &events.await??).await?;
        outbox::days::reopen_touched(tx, &changes).await
    }

    /// Makes `found` pending. `earlier` is its record from before it left the chain, if it has one.
    pub(super) fn detect(&mut self, mut found: Deposit, earlier: Option<&Deposit>) -> Result<()> {
        found.detected_at = self.now;
        found.state = DepositState::Orphaned;
        if let Some(earlier) = earlier {
            (found.state, found.version) = (earlier.state, earlier.version);
            found.verdict = found.verdict.or(earlier.verdict.filter(|_| earlier.amount == found.amount));
        } else {
            self.count(&found, 1);
            self.new.insert(found.id);
        }
        let reason = format!("mined in block {}", found.block.number);
        self.change(found, DepositState::Pending, reason).map(drop)
    }

    pub(super) fn credit(&mut self, deposit: Deposit, fee: Amount, reason: String) -> Result<&Deposit> {
        // Only a person credits what the fee would take whole, and means the user to get something.
        let fee = if fee < deposit.amount { fee } else { Amount::ZERO };
        let credited = Deposit { fee, credited_at: Some(self.now), ..deposit };
        self.change(credited, DepositState::Credited, reason)
    }

    /// Returns the deposit off the chain, with any credit taken back.
    pub(super) fn retire(&mut self, deposit: Deposit, reason: String) -> Result<Deposit> {
        match states::off_chain(deposit.state) {
            Some(state) => self.change(deposit, state, reason).cloned(),
            None => Ok(deposit),
        }
    }

    pub(super) fn change(&mut self, mut deposit: Deposit, state: DepositState, reason: String) -> Result<&Deposit> {
        let (id, from) = (deposit.id, deposit.state);
        ensure!(states::may_change(from, state), "{id} cannot go from {from} to {state}");
        let stale = self.current(id).is_some_and(|current| current.version != deposit.version);
        ensure!(!stale, "{id} was changed twice from one version");

        self.count(&deposit, -1);
        (deposit.state, deposit.reason) = (state, reason);
        self.count(&deposit, 1);
        deposit.version = deposit.version.max(self.version_floor) + 1;
        self.entries.extend(states::entries(from, &deposit));
        self.latest.insert(id, self.changes.len());
        Ok(self.changes.push_mut(deposit))
    }

    fn count(&mut self, deposit: &Deposit, by: i64) {
        *self.counts.entry((deposit.chain, deposit.state)).or_default() += by;
    }

    /// The deposit as this journal has left it, if it has changed it.
    pub(super) fn current(&self, id: DepositId) -> Option<&Deposit> {
        self.latest.get(&id).map(|at| &self.changes[*at])
    }

    /// The deposits that this journal has left pending, in order.
    pub(super) fn pending(&self) -> impl Iterator<Item = &Deposit> {
        let is_last = |at: usize, deposit: &Deposit| self.latest[&deposit.id] == at;
        let changes = self.changes.iter().enumerate();
        changes.filter(move |(at, d)| d.state == DepositState::Pending && is_last(*at, d)).map(|(_, deposit)| deposit)
    }
}

fn change_of(deposit: &Deposit, changed_at: Timestamp) -> Change {
    let Deposit { id, version, state, block, amount, .. } = *deposit;
    Change { id, version, state, reason: deposit.reason.clone(), block, amount, changed_at }
}

fn event_of(deposit: &Deposit, catalog: &Catalog, now: Timestamp) -> Result<Event> {
    let (Deposit { id, version, state, .. }, data) = (deposit, DepositView::new(deposit, catalog)?);
    outbox::event(format!("{id}_v{version}"), states::event_type(*state), id.to_string(), &data, now)
}
