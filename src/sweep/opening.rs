//! Chooses which funds to sweep next: on their threshold, on the schedule, or because a batch names them.
//!
//! An address has one sweep at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    fees::Offer,
    guard::Spend,
    holdings,
    mandate::{Mandate, Terms},
    plan::{self, Lot, Obstacle, PAGE, Priced},
    sweeper::{Round, Sweeper},
};
use crate::{
    config::Sweeping,
    evm::Market,
    model::{Address, Amount, AssetId, Hash, Sweep, SweepOutcome, SweepState},
    outbox, store, treasury,
};

/// Addresses that may hold something to sweep, so that a round need not look at all that ever did.
/// The flag says that thresholds do not apply.
#[derive(Default)]
pub(super) struct Queue {
    due: BTreeMap<Address, bool>,
    /// Waiting for lower fees, a mandate or room under its caps.
    blocked: BTreeMap<Address, bool>,
    /// Waiting for the schedule.
    resting: BTreeSet<Address>,
    ledger_seq: u64,
    mandates: Vec<Hash>,
    scheduled_at: Option<Instant>,
    unblocked_at: Option<Instant>,
}

/// What sweeps that are open and not yet signed will take from each cap.
#[derive(Default)]
struct Reserved(HashMap<(Address, AssetId), Amount>);

impl Queue {
    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Looks at the address again later, and not at once.
    pub fn defer(&mut self, address: Address) {
        let scheduled = self.due.remove(&address).unwrap_or(true);
        self.blocked.insert(address, scheduled);
    }

    fn add(&mut self, addresses: impl IntoIterator<Item = Address>, scheduled: bool) {
        addresses.into_iter().for_each(|address| *self.due.entry(address).or_default() |= scheduled);
    }

    fn refill(&mut self, credited: BTreeSet<Address>, mandates: &[Mandate], settings: &Sweeping) {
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

impl Sweeper {
    /// Opens a page of the sweeps that are due. Returns whether it stored any.
    pub(super) async fn open_due(&mut self, round: &Round) -> Result<bool> {
        let mut tx = self.store.read().await?;
        let credited = plan::newly_credited(&mut tx, &self.chain, &mut self.queue.ledger_seq).await?;
        self.queue.refill(credited, &round.mandates, &self.chain.sweep);
        let busy: HashSet<_> = round.flights.iter().map(|flight| flight.sweep.address).collect();
        // One that only waits to be confirmed, or has waited too long to be mined, takes no other's place.
        let recently = Timestamp::now() - self.chain.sweep.bump_after * 10;
        let unmined = round.flights.iter().filter(|flight| flight.main_slot().is_none_or(|slot| slot.mined.is_none()));
        let room =
            self.chain.sweep.max_in_flight.saturating_sub(unmined.filter(|f| f.sweep.changed_at > recently).count());
        let page: Vec<_> =
            self.queue.due.keys().filter(|address| !busy.contains(*address)).take(room.min(PAGE)).copied().collect();
        if page.is_empty() {
            return Ok(false);
        }
        let holdings = holdings::load(&mut tx, &round.state, &page).await?;
        let parked = plan::parked(&mut tx, &self.chain).await?;
        drop(tx);

        let market = self.market().await?;
        let mut wanted = Vec::new();
        let (mut blocked, mut resting) = (HashSet::new(), HashSet::new());
        for (address, holding) in page.iter().filter_map(|address| Some((*address, holdings.get(address)?))) {
            if self.chain.assets.iter().any(|asset| parked.contains(&(address, asset.id))) {
                resting.insert(address);
            }
            for (lot, asset) in plan::lots(&self.chain, address, holding, &parked) {
                let worth_it = lot.amount > asset.policy.dust;
                let is_due = worth_it
                    && (self.queue.due[&address] || asset.sweep_above.is_some_and(|above| lot.amount >= above));
                let mandate = self.mandate_for(round, &lot, is_due, &market);
                wanted.extend(mandate.map(|(mandate, room)| (lot, mandate, room)));
                let in_batch = round.mandates.iter().any(|m| is_batch(m) && self.room(m, &lot).is_some());
                if is_due || in_batch {
                    blocked.insert(address);
                } else if worth_it {
                    resting.insert(address);
                }
            }
        }
        let lots: Vec<_> = wanted.iter().map(|(lot, mandate, _)| (*lot, mandate.terms.treasury())).collect();
        let priced =
            plan::price(&self.chain, &self.node, &market, Some(self.keys.gas_wallet()), &holdings, &lots).await?;
        let terms: HashMap<_, _> =
            wanted.iter().map(|(lot, mandate, room)| ((lot.address, lot.asset), (*mandate, *room))).collect();
        let sweeps = self.choose(round, priced, &terms);

        let opened: HashSet<_> = sweeps.iter().map(|sweep| sweep.address).collect();
        self.store_new(round, sweeps).await?;
        // One that has a sweep stays due, for its other assets.
        for address in page.into_iter().filter(|address| !opened.contains(address)) {
            let scheduled = self.queue.due.remove(&address).unwrap_or_default();
            self.queue.blocked.extend(blocked.contains(&address).then_some((address, scheduled)));
            self.queue.resting.extend(resting.take(&address));
        }
        Ok(!opened.is_empty())
    }

    /// A batch that names the lot or else, if it is due, a policy.
    fn mandate_for<'a>(
        &self,
        round: &'a Round,
        lot: &Lot,
        is_due: bool,
        market: &Market,
    ) -> Option<(&'a Mandate, Spend)> {
        let affordable =
            round.mandates.iter().filter(|m| Offer::new(market, None, m.terms.max_fee_per_gas()).is_some());
        let usable = affordable.filter(|m| is_due || is_batch(m)).filter_map(|m| Some((m, self.room(m, lot)?)));
        usable.min_by_key(|(mandate, _)| !is_batch(mandate))
    }

    fn room(&self, mandate: &Mandate, lot: &Lot) -> Option<Spend> {
        let room = self.keys.guard().room(mandate, self.chain.id, lot.address, lot.asset, Timestamp::now());
        room.filter(|room| !room.amount.is_zero())
    }

    /// One sweep for each address, within the caps. One that cannot work is stored as failed, so that it is seen.
    fn choose(
        &self,
        round: &Round,
        priced: Vec<Priced>,
        terms: &HashMap<(Address, AssetId), (&Mandate, Spend)>,
    ) -> Vec<Sweep> {
        let mut reserved = Reserved::default();
        for flight in round.flights.iter().filter(|flight| flight.main_slot().is_none()) {
            reserved.add(flight.sweep.treasury, flight.sweep.asset, flight.sweep.amount);
        }
        let (mut sweeps, mut taken, mut fees) = (Vec::new(), HashSet::new(), Amount::ZERO);
        for Priced { lot: Lot { address, index, asset, amount }, fee, obstacle } in priced {
            let (mandate, room) = terms[&(address, asset)];
            let treasury = mandate.terms.treasury();
            let others = if is_batch(mandate) { Amount::ZERO } else { reserved.of(treasury, asset) };
            let amount = amount.min(Amount(room.amount).saturating_sub(others));
            let (state, reason) = match obstacle {
                Some(obstacle @ (Obstacle::HasCode | Obstacle::Reverts)) => (SweepState::Failed, obstacle.to_string()),
                // Approvers who name a lot have accepted its fee.
                Some(Obstacle::TooDear) if is_batch(mandate) => (SweepState::Open, String::new()),
                Some(Obstacle::TooDear | Obstacle::WorthLessThanFee) => continue,
                None => (SweepState::Open, String::new()),
            };
            let capped_to_nothing = amount.is_zero() || (asset == AssetId::Native && amount <= fee.saturating_add(fee));
            let fits = !capped_to_nothing && fees.saturating_add(fee) <= Amount(room.fees);
            if (fits || state == SweepState::Failed) && taken.insert(address) {
                if state == SweepState::Open {
                    reserved.add(treasury, asset, amount);
                    fees = fees.saturating_add(fee);
                }
                let (chain, changed_at, outcome) = (self.chain.id, outbox::now(), SweepOutcome::default());
                sweeps.push(Sweep {
                    id: 0,
                    chain,
                    address,
                    index,
                    asset,
                    amount,
                    treasury,
                    state,
                    reason,
                    changed_at,
                    outcome,
                });
            }
        }
        sweeps
    }

    async fn store_new(&self, round: &Round, sweeps: Vec<Sweep>) -> Result<()> {
        if sweeps.is_empty() {
            return Ok(());
        }
        let (mut tx, mut failed) = (self.write(round).await?, Vec::new());
        for sweep in sweeps {
            let id = store::sweeps::add(&mut tx, &Sweep { state: SweepState::Open, ..sweep.clone() }).await?;
            failed.extend((sweep.state == SweepState::Failed).then_some(Sweep { id, ..sweep }));
        }
        treasury::end(&mut tx, &failed).await?;
        tx.commit().await
    }
}

impl Reserved {
    fn of(&self, treasury: Address, asset: AssetId) -> Amount {
        self.0.get(&(treasury, asset)).copied().unwrap_or_default()
    }

    fn add(&mut self, treasury: Address, asset: AssetId, amount: Amount) {
        self.0.insert((treasury, asset), self.of(treasury, asset).saturating_add(amount));
    }
}

fn is_batch(mandate: &Mandate) -> bool {
    matches!(mandate.terms, Terms::Batch(_))
}
