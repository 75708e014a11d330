//! From transfers to movements of watched addresses, and from those to pending deposits.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::Journal;
use crate::{
    model::{
        Address, Amount, AssetId, Block, ChainId, Checkpoint, Deposit, DepositId, DepositState, Direction, Movement,
        TransferKind,
    },
    store::{self, Tx, addresses::WatchedAddress},
};

/// A movement, and the deposit that it is, if it is one.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub movement: Movement,
    pub deposit: Option<Deposit>,
}

/// What these confirmed blocks did to the owners' addresses, in order.
pub fn sight(
    chain: ChainId,
    house_senders: &[Address],
    blocks: &[Block],
    owners: &HashMap<Address, WatchedAddress>,
) -> Result<Vec<Sighting>> {
    let mut sightings = Vec::new();
    for block in blocks {
        let mined = Checkpoint { at: block.at, time: block.time.context("a confirmed block has no time")? };
        let mut counts = HashMap::new();
        for transfer in &block.transfers {
            let outward = if transfer.kind == TransferKind::Gas { Direction::Gas } else { Direction::Out };
            let ends = [(Direction::In, transfer.to, transfer.from), (outward, transfer.from, transfer.to)];
            for (direction, address, counterparty) in ends {
                let Some(owner) = address.and_then(|address| owners.get(&address)) else { continue };
                let (tx_hash, asset, address) = (transfer.tx_hash, transfer.asset, owner.address);
                let count = counts.entry((tx_hash, asset, address, direction)).or_insert(0);
                let ordinal = transfer.index.unwrap_or(*count);
                *count += 1;
                // A payment to oneself has its ordinal, and moves nothing.
                if counterparty == Some(address) {
                    continue;
                }
                let (block_number, kind, amount) = (block.at.number, transfer.kind, transfer.amount);
                let movement =
                    Movement { block_number, tx_hash, address, asset, direction, ordinal, kind, counterparty, amount };
                let is_top_up = asset == AssetId::Native && transfer.from.is_some_and(|a| house_senders.contains(&a));
                let deposit = (direction == Direction::In && !is_top_up).then(|| {
                    let id = DepositId::new(chain, tx_hash, asset, address, ordinal);
                    let spelling = owner.spelled_on(chain).spelling();
                    let vout = spelling.and(transfer.index);
                    Deposit { spelling, vout, ..new_deposit(id, chain, mined, &movement, &owner.user_id) }
                });
                sightings.push(Sighting { movement, deposit });
            }
        }
    }
    Ok(sightings)
}

/// Stores movements that are new, and makes their deposits pending. Returns how many deposits that is.
pub async fn record(tx: &mut Tx, journal: &mut Journal, chain: ChainId, sightings: Vec<Sighting>) -> Result<u64> {
    let movements: Vec<_> = sightings.iter().map(|sighting| sighting.movement).collect();
    store::movements::add(tx, chain, &movements).await?;

    let found: Vec<_> = sightings.into_iter().filter_map(|sighting| sighting.deposit).collect();
    let ids: Vec<_> = found.iter().map(|deposit| deposit.id).collect();
    let stored: HashMap<_, _> = store::deposits::by_ids(tx, &ids).await?.into_iter().map(|d| (d.id, d)).collect();
    let mut detected = 0;
    for deposit in found {
        match journal.current(deposit.id).or(stored.get(&deposit.id)).cloned() {
            // No chain runs a transaction twice. The audit will show whichever of the two was not real.
            Some(twin) if twin.state.is_on_chain() => tracing::error!(
                deposit = %twin.id, first = twin.block.number, again = deposit.block.number,
                "one transaction was reported in two blocks; only the first counts"
            ),
            mut earlier => {
                if let Some(earlier) = earlier.as_mut().filter(|earlier| earlier.verdict.is_some())
                    && fell_behind_cut_over(tx, earlier, deposit.block.number).await?
                {
                    earlier.verdict = None;
                }
                journal.detect(deposit, earlier.as_ref())?;
                detected += 1;
            }
        }
    }
    Ok(detected)
}

/// Then it has become the old system's to pay, which whoever judged it could not know.
async fn fell_behind_cut_over(tx: &mut Tx, earlier: &Deposit, new_block: u64) -> Result<bool> {
    let rows = store::addresses::find(tx, &[earlier.address]).await?;
    let cut_over = rows.iter().find(|row| row.chain == Some(earlier.chain)).and_then(|row| row.credit_from);
    Ok(cut_over.is_some_and(|cut_over| new_block < cut_over && cut_over <= earlier.block.number))
}

pub(super) fn new_deposit(
    id: DepositId,
    chain: ChainId,
    mined: Checkpoint,
    inflow: &Movement,
    user_id: &str,
) -> Deposit {
    Deposit {
        id,
        chain,
        block: mined.at,
        block_time: mined.time,
        tx_hash: inflow.tx_hash,
        kind: inflow.kind,
        from: inflow.counterparty,
        address: inflow.address,
        user_id: user_id.into(),
        asset: inflow.asset,
        amount: inflow.amount,
        fee: Amount::ZERO,
        state: DepositState::Pending,
        reason: String::new(),
        version: 0,
        verdict: None,
        detected_at: mined.time,
        credited_at: None,
        spelling: None,
        vout: None,
    }
}
