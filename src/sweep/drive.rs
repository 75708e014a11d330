//! Gets each open sweep mined: top up, sign, store, send, send again, and raise fees up to the cap.
//!
//! A transaction is stored before it is sent, and no reply to sending it is believed. Only the follower says what was mined.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    fees::{self, Offer},
    flight::{Flight, Slot},
    signer::{Order, Role},
    sweeper::{Round, Sweeper},
};
use crate::{
    evm::{Estimate, Market},
    model::{Address, Amount, AssetId, Attempt, Payment, Sweep, SweepState},
    source::Source,
    store, treasury,
};

/// What a flight needs signed next.
#[derive(Clone, Copy)]
struct Need<'a> {
    flight: &'a Flight,
    role: Role,
    /// The transaction that has waited too long.
    replaces: Option<&'a Attempt>,
}

/// What all of a round's orders draw on.
struct Desk {
    market: Market,
    next_nonces: HashMap<Address, u64>,
    gas_wallet: Address,
    /// What the gas wallet holds beyond the top-ups on their way.
    gas_funds: Amount,
}

enum Decision {
    Sign(Order),
    Wait,
    LacksGas,
    End(SweepState, &'static str),
}

impl Sweeper {
    pub(super) async fn drive(&mut self, round: &Round) -> Result<()> {
        self.note_used_nonces(round).await?;
        let needs: Vec<_> = round.flights.iter().filter_map(|flight| self.need(round, flight)).collect();
        self.lacks_gas = false;
        let signed = if needs.is_empty() { Vec::new() } else { self.sign_and_store(round, &needs).await? };

        let replaced = |slot: &Slot| signed.iter().any(|new| (new.sender, new.nonce) == slot.key());
        let resend_after = self.chain.sweep.bump_after / 4;
        let is_due =
            |attempt: &&Attempt| self.sent_at.get(&attempt.hash).is_none_or(|then| then.elapsed() >= resend_after);
        let mut outgoing: Vec<_> =
            self.waiting(round).filter(|slot| !replaced(slot)).map(Slot::last).filter(is_due).chain(&signed).collect();
        outgoing.sort_by_key(|attempt| attempt.nonce);
        self.node.broadcast(&outgoing.iter().map(|attempt| attempt.bytes.clone()).collect::<Vec<_>>()).await?;
        self.sent_at.extend(outgoing.iter().map(|attempt| (attempt.hash, Instant::now())));
        Ok(())
    }

    /// The nonces that are neither mined nor known to be used.
    fn waiting<'a>(&self, round: &'a Round) -> impl Iterator<Item = &'a Slot> {
        let live =
            |flight: &'a Flight| flight.top_ups().chain(flight.main_slot().filter(|_| !self.is_stalled(round, flight)));
        round.flights.iter().flat_map(live).filter(|slot| self.is_waiting(slot))
    }

    /// Whether its signed transaction must not be sent again: its funds have lost their credit, or its mandate
    /// has ended. It may yet be mined, so it stays open, and the address's next sweep takes its nonce.
    pub(super) fn is_stalled(&self, round: &Round, flight: &Flight) -> bool {
        let Flight { sweep, holding, .. } = flight;
        let unsendable =
            |slot: &Slot| slot.last().amount > holding.movable(sweep.asset) || self.price_cap(round, sweep).is_none();
        flight.main_slot().is_some_and(|slot| self.is_waiting(slot) && unsendable(slot))
    }

    fn is_waiting(&self, slot: &Slot) -> bool {
        slot.mined.is_none() && !self.used_by_block.contains_key(&slot.key())
    }

    fn is_overdue(&self, slot: &Slot) -> bool {
        slot.last().signed_at + self.chain.sweep.bump_after <= Timestamp::now()
    }

    /// An overdue transaction may be mined and not yet indexed, or have lost its nonce to another. Neither is bumped.
    async fn note_used_nonces(&mut self, round: &Round) -> Result<()> {
        let slots = round.flights.iter().flat_map(|flight| &flight.slots);
        let overdue: Vec<_> =
            slots.filter(|slot| slot.mined.is_none() && self.is_overdue(slot)).map(Slot::key).collect();
        if overdue.is_empty() {
            return Ok(());
        }
        let tip = self.node.survey().await?.tip.at;
        let counts = self.node.nonces(tip, &overdue.iter().map(|(sender, _)| *sender).collect::<Vec<_>>()).await?;
        for key @ (sender, nonce) in overdue {
            if counts[&sender] > nonce {
                self.used_by_block.entry(key).or_insert(tip.number);
            } else {
                self.used_by_block.remove(&key);
            }
        }
        Ok(())
    }

    fn need<'a>(&self, round: &Round, flight: &'a Flight) -> Option<Need<'a>> {
        let bump = |role, slot: &'a Slot| {
            (self.is_waiting(slot) && self.is_overdue(slot)).then_some(Need {
                flight,
                role,
                replaces: Some(slot.last()),
            })
        };
        // Until a top-up is in the books, the address's gas is not known.
        if let Some(top_up) = flight.top_ups().find(|slot| slot.mined.is_none() && !self.is_lost(round, slot)) {
            return bump(Role::TopUp, top_up);
        }
        match flight.main_slot() {
            Some(_) if self.is_stalled(round, flight) => None,
            Some(slot) => bump(Role::Sweep, slot),
            None => Some(Need { flight, role: Role::Sweep, replaces: None }),
        }
    }

    async fn sign_and_store(&mut self, round: &Round, needs: &[Need<'_>]) -> Result<Vec<Attempt>> {
        let mut desk = self.desk(round, needs).await?;
        let sweep = |Need { flight: Flight { sweep, holding, .. }, .. }: &Need| {
            let amount = sweep.amount.min(holding.movable(sweep.asset));
            Payment { from: sweep.address, to: sweep.treasury, asset: sweep.asset, amount }
        };
        let top_up = |need: &Need| Payment::probe(desk.gas_wallet, need.flight.sweep.address);
        let (sweeps, top_ups): (Vec<_>, Vec<_>) =
            (needs.iter().map(sweep).collect(), needs.iter().map(top_up).collect());
        let (sweep_gas, top_up_gas) = tokio::try_join!(self.node.estimate(&sweeps), self.node.estimate(&top_ups))?;

        let (mut signed, mut ended) = (Vec::new(), Vec::new());
        for (at, need) in needs.iter().enumerate() {
            let sweep = &need.flight.sweep;
            let any_cap = || round.mandates.iter().map(|mandate| mandate.terms.max_fee_per_gas()).max();
            let decision = match if need.role == Role::TopUp { any_cap() } else { self.price_cap(round, sweep) } {
                _ if !self.keys.controls(sweep) => {
                    Decision::End(SweepState::Failed, "the seed has no key for this address")
                }
                Some(cap) => decide(need, sweeps[at].amount, (sweep_gas[at], top_up_gas[at]), cap, &desk),
                None => Decision::End(SweepState::Cancelled, "no approved mandate covers it"),
            };
            let decision = match decision {
                Decision::Sign(order) => match self.keys.sign(&round.mandates, sweep, order)? {
                    Some(attempt) => {
                        desk.take(need, &order, &attempt);
                        signed.push(attempt);
                        continue;
                    }
                    None => Decision::End(SweepState::Cancelled, "the mandate's caps are used up"),
                },
                other => other,
            };
            match decision {
                // What is signed may still be mined, so only a sweep with nothing outstanding can end here.
                Decision::End(state, reason) if need.replaces.is_none() => ended.push((need.flight, state, reason)),
                Decision::LacksGas => self.lacks_gas = true,
                _ => {}
            }
        }

        let mut given_up = Vec::new();
        for (flight, state, reason) in ended {
            if let Some(outcome) = self.outcome(round, flight).await? {
                given_up.push(Sweep {
                    state,
                    reason: reason.into(),
                    changed_at: store::now(),
                    outcome,
                    ..flight.sweep.clone()
                });
                self.queue.defer(flight.sweep.address);
            }
        }
        if !(signed.is_empty() && given_up.is_empty()) {
            self.keys.guard().flush()?;
            let mut tx = self.write(round).await?;
            store::sweeps::add_attempts(&mut tx, self.chain.id, &signed).await?;
            Self::check_unreorged(&mut tx, round).await?;
            treasury::end(&mut tx, &given_up).await?;
            tx.commit().await?;
        }
        Ok(signed)
    }

    /// The highest gas price that a mandate for this sweep allows.
    fn price_cap(&self, round: &Round, sweep: &Sweep) -> Option<u128> {
        let terms = round.mandates.iter().map(|mandate| &mandate.terms);
        let covering =
            terms.filter(|terms| terms.treasury() == sweep.treasury && terms.cap(sweep.address, sweep.asset).is_some());
        covering.map(|terms| terms.max_fee_per_gas()).max()
    }

    async fn desk(&self, round: &Round, needs: &[Need<'_>]) -> Result<Desk> {
        let (gas_wallet, market) = (self.keys.gas_wallet(), self.market().await?);
        let senders: Vec<_> = needs.iter().map(|need| need.flight.sweep.address).chain([gas_wallet]).collect();
        let counts = self.node.nonces(self.node.survey().await?.tip.at, &senders).await?;
        let mut next_nonces = counts.clone();
        // A node that lags would repeat a nonce.
        for (sender, last) in store::sweeps::last_nonces(&mut self.store.read().await?, self.chain.id, &senders).await?
        {
            next_nonces.entry(sender).and_modify(|next| *next = (last + 1).max(*next));
        }
        let stalled =
            round.flights.iter().filter(|flight| self.is_stalled(round, flight)).filter_map(Flight::main_slot);
        for (sender, nonce) in stalled.map(Slot::key) {
            if counts.get(&sender) == Some(&nonce) {
                next_nonces.insert(sender, nonce);
            }
        }
        let on_their_way = self.waiting(round).map(Slot::last).filter(|attempt| attempt.sender == gas_wallet);
        let promised = on_their_way.fold(Amount::ZERO, |sum, attempt| sum.saturating_add(outlay(attempt, &market)));
        Ok(Desk {
            market,
            next_nonces,
            gas_wallet,
            gas_funds: self.gas_wallet_balance().await?.saturating_sub(promised),
        })
    }
}

impl Desk {
    fn take(&mut self, need: &Need, order: &Order, attempt: &Attempt) {
        self.next_nonces.entry(attempt.sender).and_modify(|next| *next = (attempt.nonce + 1).max(*next));
        if order.role == Role::TopUp {
            let replaced = need.replaces.filter(|_| need.role == Role::TopUp).map(|old| outlay(old, &self.market));
            self.gas_funds = self
                .gas_funds
                .saturating_add(replaced.unwrap_or_default())
                .saturating_sub(outlay(attempt, &self.market));
        }
    }
}

/// `amount` is what may leave the address; the estimates are the sweep's and a top-up's.
fn decide(need: &Need, amount: Amount, estimates: (Estimate, Estimate), cap: u128, desk: &Desk) -> Decision {
    let (Flight { sweep, holding, .. }, market) = (need.flight, &desk.market);
    let Some(offer) = Offer::new(market, need.replaces.map(|old| old.price), cap) else { return Decision::Wait };
    let order = |role, nonce, amount, gas_limit, price| {
        Decision::Sign(Order { role, nonce, amount, gas_limit, price, rollup_fee: market.rollup_fee(gas_limit) })
    };
    if let (Role::TopUp, Some(old)) = (need.role, need.replaces) {
        let more = fees::cost(old.gas_limit, offer.wanted.max - old.price.max, market);
        return if more > desk.gas_funds {
            Decision::LacksGas
        } else {
            order(Role::TopUp, old.nonce, old.amount, old.gas_limit, offer.wanted)
        };
    }
    if amount.is_zero() {
        return Decision::End(SweepState::Cancelled, "its funds are no longer credited");
    }
    let estimate = match estimates.0 {
        Estimate::Gas(gas) => gas,
        Estimate::Reverts => return Decision::End(SweepState::Failed, "the transfer reverts"),
        Estimate::Unknown => return Decision::Wait,
    };
    let gas_limit = fees::gas_limit(estimate, sweep.asset);
    let nonce = need.replaces.map_or(desk.next_nonces[&sweep.address], |old| old.nonce);

    if sweep.asset == AssetId::Native {
        let price = offer.exact(market);
        return match amount.saturating_sub(fees::cost(gas_limit, price.max, market)) {
            value if value <= amount.saturating_sub(value) => {
                Decision::End(SweepState::Cancelled, "the fee would take half of it")
            }
            value => order(Role::Sweep, nonce, value, gas_limit, price),
        };
    }
    let gas_held = holding.movable(AssetId::Native);
    if let Some(price) = offer.within(gas_held, gas_limit, market) {
        return order(Role::Sweep, nonce, amount, gas_limit, price);
    }
    let (estimate, plain) = match (estimates.1, Offer::new(market, None, cap)) {
        (Estimate::Gas(gas), Some(plain)) => (gas, plain),
        _ if desk.gas_funds.is_zero() => return Decision::LacksGas,
        (Estimate::Reverts, _) => return Decision::End(SweepState::Failed, "the address refuses gas"),
        _ => return Decision::Wait,
    };
    let (value, top_up_limit) = (
        fees::cost(gas_limit, offer.wanted.max, market).saturating_sub(gas_held),
        fees::gas_limit(estimate, AssetId::Native),
    );
    if value.saturating_add(fees::cost(top_up_limit, plain.wanted.max, market)) > desk.gas_funds {
        return Decision::LacksGas;
    }
    order(Role::TopUp, desk.next_nonces[&desk.gas_wallet], value, top_up_limit, plain.wanted)
}

/// The most that a top-up takes from the gas wallet.
fn outlay(top_up: &Attempt, market: &Market) -> Amount {
    top_up.amount.saturating_add(fees::cost(top_up.gas_limit, top_up.price.max, market))
}
