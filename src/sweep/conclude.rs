//! Ends the sweeps whose transactions are confirmed. They are judged by the movements that the follower
//! proved, never by a receipt's status or a token's return value.

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    flight::{Flight, Slot},
    sweeper::{Round, Sweeper},
};
use crate::{
    model::{Amount, AssetId, Direction, Hash, Sweep, SweepOutcome, SweepState, TransferKind},
    source::Source,
    store::{self, Tx},
    treasury,
};

const LOOKUPS_AT_ONCE: usize = 16;

impl Sweeper {
    /// Returns whether any ended.
    pub(super) async fn conclude(&self, round: &Round) -> Result<bool> {
        let signed = round.flights.iter().filter(|flight| flight.main_slot().is_some());
        let lookups: Vec<_> = signed.map(|flight| self.verdict(round, flight)).collect();
        let ended: Vec<_> = stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        let ended: Vec<Sweep> = ended.into_iter().flatten().collect();
        if ended.is_empty() {
            return Ok(false);
        }
        let mut tx = self.write(round).await?;
        Self::check_unreorged(&mut tx, round).await?;
        treasury::end(&mut tx, &ended).await?;
        tx.commit().await?;
        tracing::info!("{} sweeps ended", ended.len());
        Ok(true)
    }

    async fn verdict(&self, round: &Round, flight: &Flight) -> Result<Option<Sweep>> {
        let Some(outcome) = self.outcome(round, flight).await? else { return Ok(None) };
        let (state, reason) = match flight.main_slot().and_then(|slot| slot.mined) {
            Some((hash, _)) if outcome.received.is_zero() => {
                (SweepState::Failed, format!("{hash} moved nothing to the treasury"))
            }
            Some((hash, _)) => (SweepState::Done, format!("confirmed as {hash}")),
            None => (SweepState::Cancelled, "another transaction took its nonce".into()),
        };
        Ok(Some(Sweep { state, reason, changed_at: store::now(), outcome, ..flight.sweep.clone() }))
    }

    /// What the flight's transactions did, once each is confirmed or can no longer be mined.
    pub(super) async fn outcome(&self, round: &Round, flight: &Flight) -> Result<Option<SweepOutcome>> {
        let is_over = |slot: &Slot| slot.mined.map_or(self.is_lost(round, slot), |(_, block)| is_settled(round, block));
        if !flight.slots.iter().all(is_over) {
            return Ok(None);
        }
        let block_number = flight.slots.iter().filter_map(|slot| Some(slot.mined?.1)).max();
        let mut outcome = SweepOutcome { block_number, ..SweepOutcome::default() };
        let add = |total: &mut Amount, more| *total = total.saturating_add(more);
        for (hash, _) in flight.top_ups().filter_map(|slot| slot.mined) {
            flight.movements_of(hash).for_each(|movement| add(&mut outcome.top_up, movement.amount));
            add(&mut outcome.top_up_gas, self.gas_paid(hash).await?);
        }
        let mined = flight.main_slot().and_then(|slot| slot.mined);
        for movement in mined.into_iter().flat_map(|(hash, _)| flight.movements_of(hash)) {
            match movement.direction {
                Direction::Gas => add(&mut outcome.gas, movement.amount),
                Direction::Out if movement.asset == flight.sweep.asset => {
                    add(&mut outcome.sent, movement.amount);
                    if movement.counterparty == Some(flight.sweep.treasury) {
                        add(&mut outcome.received, movement.amount);
                    }
                }
                Direction::Out | Direction::In => {}
            }
        }
        Ok(Some(outcome))
    }

    /// Whether the nonce was used in a block that is confirmed, and not by any transaction of ours that the follower saw.
    pub(super) fn is_lost(&self, round: &Round, slot: &Slot) -> bool {
        self.used_by_block.get(&slot.key()).is_some_and(|block| is_settled(round, *block))
    }

    /// Fails if a reorg has been unwound since the round read the books.
    pub(super) async fn check_unreorged(tx: &mut Tx, round: &Round) -> Result<()> {
        let Some(cursor) = round.state.position.cursor else { return Ok(()) };
        let intact = store::blocks::at(tx, round.state.id, cursor.at.number).await? == Some(cursor);
        ensure!(intact, "a reorg removed block {} during this round", cursor.at.number);
        Ok(())
    }

    /// The gas wallet is not a watched address, so its fees are not among the movements.
    async fn gas_paid(&self, hash: Hash) -> Result<Amount> {
        let mined =
            self.node.transaction(hash).await?.with_context(|| format!("no endpoint knows the top-up {hash}"))?;
        let fees = mined
            .transfers
            .iter()
            .filter(|transfer| (transfer.kind, transfer.asset) == (TransferKind::Gas, AssetId::Native));
        Ok(fees.fold(Amount::ZERO, |sum, fee| sum.saturating_add(fee.amount)))
    }
}

fn is_settled(round: &Round, block_number: u64) -> bool {
    round.state.position.settled.is_some_and(|settled| block_number <= settled.at.number)
}
