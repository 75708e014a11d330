//! Value that an audit found at an address with no transfer to show for it.
//!
//! It is booked as a stand-in: a held deposit, with a movement that makes the address balance. When a
//! rescan finds the real transfer, the stand-in shrinks by that amount in the same transaction, and the
//! real deposit takes over any verdict. So the value is in the books once, before and after.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{Journal, Sighting, arrival::new_deposit};
use crate::{
    model::{Amount, AssetId, ChainId, Checkpoint, Deposit, DepositId, Direction, Movement, TransferKind, Verdict},
    store::{self, Tx, addresses::WatchedAddress},
};

pub struct Inflow {
    pub asset: AssetId,
    pub amount: Amount,
    /// It arrived between this block and `by`, both included.
    pub since_block: u64,
    pub by: Checkpoint,
}

/// Books the inflow as a pending deposit, which settling will hold.
pub async fn book(
    tx: &mut Tx,
    journal: &mut Journal,
    chain: ChainId,
    owner: &WatchedAddress,
    inflow: &Inflow,
) -> Result<DepositId> {
    let mut movement = Movement {
        block_number: inflow.by.at.number,
        tx_hash: None,
        address: owner.address,
        asset: inflow.asset,
        direction: Direction::In,
        ordinal: inflow.since_block,
        kind: TransferKind::Unexplained,
        counterparty: None,
        amount: inflow.amount,
    };
    let id = id_of(chain, inflow.by, &movement);
    if let Some(booked) = store::deposits::by_id(tx, id).await?.filter(|booked| booked.state.is_on_chain()) {
        movement.amount = booked.amount.checked_add(inflow.amount).context("more than any address can hold")?;
    }
    replace(tx, journal, new_deposit(id, chain, inflow.by, &movement, &owner.user_id), movement).await?;
    Ok(id)
}

/// Shrinks the stand-ins that these newly found movements account for, the earliest first.
///
/// An inflow may be part of any later one: an unseen outflow can hide it from one audit, and once that is found,
/// the next audit takes it for new. Taking too much is harmless, as an audit books the rest again.
pub async fn explain(tx: &mut Tx, journal: &mut Journal, chain: ChainId, found: &mut [Sighting]) -> Result<()> {
    let mut inflows: HashMap<_, Vec<&mut Sighting>> = HashMap::new();
    for sighting in found.iter_mut().filter(|sighting| sighting.movement.direction == Direction::In) {
        inflows.entry((sighting.movement.address, sighting.movement.asset)).or_default().push(sighting);
    }
    let addresses: Vec<_> = inflows.keys().map(|(address, _)| *address).collect();
    let mut unclaimed: HashMap<_, Amount> = HashMap::new();

    let openings = store::movements::openings(tx, chain, &addresses).await?;
    let opened_at: HashMap<_, _> = openings.iter().map(|it| ((it.address, it.asset), it.block_number)).collect();

    let stored = store::movements::of_addresses(tx, chain, &addresses).await?;
    for stand_in in stored.into_iter().filter(|movement| movement.kind == TransferKind::Unexplained) {
        let Some(inflows) = inflows.get_mut(&(stand_in.address, stand_in.asset)) else { continue };
        let by = store::blocks::at(tx, chain, stand_in.block_number).await?.context("a stand-in has no block")?;
        let booked =
            store::deposits::by_id(tx, id_of(chain, by, &stand_in)).await?.context("a stand-in has no deposit")?;

        let audited = opened_at.get(&(stand_in.address, stand_in.asset)).map_or(0, |at| at + 1)..=stand_in.block_number;
        let mut left = stand_in.amount;
        for Sighting { movement, deposit } in inflows.iter_mut().map(|sighting| &mut **sighting) {
            let unclaimed = unclaimed.entry(movement.identity()).or_insert(movement.amount);
            let claimed = left.min(*unclaimed);
            if claimed.is_zero() || !audited.contains(&movement.block_number) {
                continue;
            }
            (left, *unclaimed) = (left.saturating_sub(claimed), unclaimed.saturating_sub(claimed));
            // A verdict covers no more than the amount and the blocks that the person saw.
            let was_judged = claimed == movement.amount && movement.block_number >= stand_in.ordinal;
            if let Some(deposit) = deposit.as_mut().filter(|_| was_judged) {
                deposit.verdict =
                    booked.verdict.map(|verdict| if verdict == Verdict::Rejected { Verdict::Doubted } else { verdict });
            }
        }
        if left != stand_in.amount {
            let rest = Movement { amount: left, ..stand_in };
            let deposit =
                Deposit { verdict: booked.verdict, ..new_deposit(booked.id, chain, by, &rest, &booked.user_id) };
            replace(tx, journal, deposit, rest).await?;
        }
    }
    Ok(())
}

/// Retires the stand-in with this id, if there is one, and books this one unless it is for nothing.
async fn replace(tx: &mut Tx, journal: &mut Journal, deposit: Deposit, movement: Movement) -> Result<()> {
    let chain = deposit.chain;
    let earlier = store::deposits::by_id(tx, deposit.id).await?;
    let reason = if movement.amount.is_zero() { "a rescan found its transfers" } else { "its amount was corrected" };
    let earlier = earlier.map(|earlier| journal.retire(earlier, reason.into())).transpose()?;
    store::movements::remove_unexplained(tx, chain, &movement).await?;
    if movement.amount.is_zero() {
        return Ok(());
    }
    store::blocks::add(tx, chain, &[Checkpoint { at: deposit.block, time: deposit.block_time }]).await?;
    store::movements::add(tx, chain, &[movement]).await?;
    journal.detect(deposit, earlier.as_ref())
}

/// The block's hash stands in for a transaction's.
fn id_of(chain: ChainId, by: Checkpoint, movement: &Movement) -> DepositId {
    DepositId::new(chain, Some(by.at.hash), movement.asset, movement.address, 0)
}
