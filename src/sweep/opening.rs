//! Chooses which funds to sweep next: on their threshold, on the schedule, or because a batch names them.
//!
//! An address has one sweep at a time.

use std::collections::{HashMap, HashSet};

use alloy::primitives::U256;
use anyhow::Result;
use jiff::Timestamp;

use super::{
    fees::Offer,
    guard::Spend,
    holdings,
    mandate::Mandate,
    plan::{self, Lot, Obstacle, PAGE, Priced},
    sweeper::{Round, Sweeper},
};
use crate::{
    evm::Market,
    model::{Address, Amount, AssetId, Sweep, SweepOutcome, SweepState},
    store, treasury,
};

/// For each lot, the mandates that cover it, and what each still allows.
type Usable<'a> = HashMap<(Address, AssetId), Vec<(&'a Mandate, Spend)>>;

/// What sweeps that are open and not yet signed will take from each cap.
#[derive(Default)]
struct Reserved(HashMap<(Address, AssetId), Amount>);

impl Sweeper {
    /// Opens a page of the sweeps that are due. Returns whether it stored any.
    pub(super) async fn open_due(&mut self, round: &Round) -> Result<bool> {
        let mut tx = self.store.read().await?;
        let credited = plan::newly_credited(&mut tx, &self.chain, &mut self.queue.ledger_seq).await?;
        self.queue.refill(credited, &round.mandates, &self.chain.sweep);
        let under_way = round.flights.iter().filter(|flight| !self.is_stalled(round, flight));
        let busy: HashSet<_> = under_way.map(|flight| flight.sweep.address).collect();
        // One that only waits to be confirmed, or has waited too long to be mined, takes no other's place.
        let recently = Timestamp::now() - self.chain.sweep.bump_after * 10;
        let unmined = round.flights.iter().filter(|flight| flight.is_unmined());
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
        let (mut lots, mut mandates, mut sweeps) = (Vec::new(), HashMap::new(), Vec::new());
        let (mut blocked, mut resting) = (HashSet::new(), HashSet::new());
        for (&address, has_code) in page.iter().zip(self.node.have_code(&page).await?) {
            let Some(holding) = holdings.get(&address) else { continue };
            let is_parked = self.chain.assets.iter().any(|asset| parked.contains(&(address, asset.id)));
            resting.extend(is_parked.then_some(address));
            // Whatever its balance, since code that forwards deposits leaves none.
            if has_code {
                let lot = Lot { address, index: holding.index, asset: AssetId::Native, amount: Amount::ZERO };
                sweeps.extend((!is_parked).then(|| self.new_sweep(lot, Address::ZERO, Some(Obstacle::HasCode))));
                continue;
            }
            for (lot, asset) in plan::lots(&self.chain, address, holding, &parked) {
                let worth_it = lot.amount > asset.policy.dust;
                let is_due = worth_it
                    && (self.queue.due[&address] || asset.sweep_above.is_some_and(|above| lot.amount >= above));
                // A batch that names the lot or, if it is due, a policy.
                let usable = round.mandates.iter().filter(|mandate| is_due || mandate.is_batch());
                let usable: Vec<_> = usable.filter_map(|mandate| Some((mandate, self.room(mandate, &lot)?))).collect();
                if is_due || !usable.is_empty() {
                    blocked.insert(address);
                } else if worth_it {
                    resting.insert(address);
                }
                lots.extend(usable.first().map(|(mandate, _)| (lot, mandate.terms.treasury())));
                mandates.insert((address, lot.asset), usable);
            }
        }
        let priced =
            plan::price(&self.chain, &self.node, &market, Some(self.keys.gas_wallet()), &holdings, &lots).await?;
        sweeps.extend(self.choose(round, &market, priced, &mandates));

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

    fn room(&self, mandate: &Mandate, lot: &Lot) -> Option<Spend> {
        let room = self.keys.guard().room(mandate, self.chain.id, lot.address, lot.asset, Timestamp::now());
        room.filter(|room| !room.amount.is_zero())
    }

    /// One sweep for each address, under the first mandate whose caps it fits. One that cannot work is stored as
    /// failed, so that it is seen.
    fn choose(&self, round: &Round, market: &Market, priced: Vec<Priced>, mandates: &Usable<'_>) -> Vec<Sweep> {
        let (mut reserved, mut unsigned) = (Reserved::default(), 0u64);
        for flight in round.flights.iter().filter(|flight| flight.main_slot().is_none()) {
            reserved.add(flight.sweep.treasury, flight.sweep.asset, flight.sweep.amount);
            unsigned += 1;
        }
        let (mut sweeps, mut taken, mut charges) = (Vec::new(), HashSet::new(), Amount::ZERO);
        for Priced { lot, fee, charge, obstacle } in priced {
            let usable = &mandates[&(lot.address, lot.asset)];
            // Top-ups must not use up a fee cap that their sweeps still need.
            let needed = charges.saturating_add(Amount(charge.0.saturating_mul(U256::from(unsigned + 1))));
            let fit = |(mandate, room): &(&Mandate, Spend)| {
                let treasury = mandate.terms.treasury();
                let others = if mandate.is_batch() { Amount::ZERO } else { reserved.of(treasury, lot.asset) };
                let amount = lot.amount.min(Amount(room.amount).saturating_sub(others));
                let least = if lot.asset == AssetId::Native { fee.saturating_add(fee) } else { Amount::ZERO };
                let accepted = obstacle.is_none_or(|obstacle| obstacle.yields_to_batch() && mandate.is_batch());
                let affordable =
                    needed.0 <= room.fees && Offer::new(market, None, mandate.terms.max_fee_per_gas()).is_some();
                (accepted && affordable && amount > least).then_some((Lot { amount, ..lot }, treasury))
            };
            let failure = obstacle.filter(|obstacle| matches!(obstacle, Obstacle::HasCode | Obstacle::Reverts));
            let chosen =
                failure.map_or_else(|| usable.iter().find_map(fit), |_| Some((lot, usable[0].0.terms.treasury())));
            if let Some((lot, treasury)) = chosen.filter(|_| taken.insert(lot.address)) {
                if failure.is_none() {
                    reserved.add(treasury, lot.asset, lot.amount);
                    charges = charges.saturating_add(charge);
                }
                sweeps.push(self.new_sweep(lot, treasury, failure));
            }
        }
        sweeps
    }

    fn new_sweep(&self, lot: Lot, treasury: Address, failure: Option<Obstacle>) -> Sweep {
        let Lot { address, index, asset, amount } = lot;
        let (state, reason) =
            failure.map_or((SweepState::Open, String::new()), |why| (SweepState::Failed, why.to_string()));
        let (chain, changed_at, outcome) = (self.chain.id, store::now(), SweepOutcome::default());
        Sweep {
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
            spelling: None,
            treasury_spelling: None,
        }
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
