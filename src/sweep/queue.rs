//! Which addresses the sweeper looks at next.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

use super::mandate::{Mandate, Terms};
use crate::{
    config::Sweeping,
    model::{Address, Hash},
};

/// Addresses that may hold something to sweep, so that a round need not look at all that ever did.
/// The flag says that thresholds do not apply.
#[derive(Default)]
pub(super) struct Queue {
    pub(super) due: BTreeMap<Address, bool>,
    /// Waiting for lower fees, a mandate or room under its caps.
    pub(super) blocked: BTreeMap<Address, bool>,
    /// Waiting for the schedule.
    pub(super) resting: BTreeSet<Address>,
    pub(super) ledger_seq: u64,
    mandates: Vec<Hash>,
    scheduled_at: Option<Instant>,
    unblocked_at: Option<Instant>,
}

impl Queue {
    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// How many addresses wait for more than the schedule.
    pub fn waiting(&self) -> usize {
        self.due.len() + self.blocked.len()
    }

    /// Looks at the address again later, and not at once.
    pub fn defer(&mut self, address: Address) {
        let scheduled = self.due.remove(&address).unwrap_or(true);
        self.blocked.insert(address, scheduled);
    }

    fn add(&mut self, addresses: impl IntoIterator<Item = Address>, scheduled: bool) {
        addresses.into_iter().for_each(|address| *self.due.entry(address).or_default() |= scheduled);
    }

    pub(super) fn refill(&mut self, credited: BTreeSet<Address>, mandates: &[Mandate], settings: &Sweeping) {
        let passed = |since: Option<Instant>, time| since.is_none_or(|since| since.elapsed() >= time);
        self.add(credited, false);
        let digests: Vec<_> = mandates.iter().map(|mandate| mandate.digest).collect();
        if digests != self.mandates || passed(self.unblocked_at, settings.bump_after) {
            std::mem::take(&mut self.blocked)
                .into_iter()
                .for_each(|(address, scheduled)| self.add([address], scheduled));
            self.unblocked_at = Some(Instant::now());
        }
        for mandate in mandates {
            if let (Terms::Batch(batch), false) = (&mandate.terms, self.mandates.contains(&mandate.digest)) {
                self.add(batch.items.iter().map(|item| item.from), false);
            }
        }
        self.mandates = digests;
        if passed(self.scheduled_at, settings.interval) {
            self.due.values_mut().for_each(|scheduled| *scheduled = true);
            let resting = std::mem::take(&mut self.resting);
            self.add(resting, true);
            self.scheduled_at = Some(Instant::now());
        }
    }
}
