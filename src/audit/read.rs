//! Reads on-chain balances, a page of addresses at a time.
//!
//! The block is the last settled one if an endpoint still has its state. Otherwise it is the head, and
//! the audit concludes once that has settled. A long audit on a pruned node moves on to a new head.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::books::Holding;
use crate::{
    follow::Station,
    model::{Amount, Checkpoint},
    progress::Progress,
    source::SourceError,
    store::{self, Tx, addresses::WatchedAddress, chains::ChainState, movements::Opening},
};

const PAGE: u64 = 5_000;

pub(super) struct Reading {
    pub at: Checkpoint,
    after_seq: u64,
    through_seq: u64,
    /// Most are zero, and left out.
    balances: HashMap<Holding, Amount>,
}

impl Reading {
    pub fn balance(&self, holding: Holding) -> Amount {
        self.balances.get(&holding).copied().unwrap_or_default()
    }

    pub async fn owners(&self, tx: &mut Tx, state: &ChainState) -> Result<Vec<WatchedAddress>> {
        store::addresses::between(tx, state, self.after_seq, self.through_seq).await
    }
}

pub(super) async fn balances(station: &Station, state: &ChainState) -> Result<Vec<Reading>> {
    let Station { chain, store, source, .. } = station;
    let last_seq = store::addresses::last_seq(&mut store.read().await?).await?;
    let head = || async { source.survey().await.map(|survey| Checkpoint::from(survey.tip)) };
    let mut at = match state.position.settled {
        Some(settled) => settled,
        None => head().await?,
    };
    let progress = Progress::new(&format!("audit {}", chain.name), "addresses", last_seq);
    let mut readings = Vec::new();
    for after_seq in (0..last_seq).step_by(PAGE as usize) {
        let through_seq = last_seq.min(after_seq + PAGE);
        let addresses = store::addresses::bare_between(&mut store.read().await?, state, after_seq, through_seq).await?;
        let holdings: Vec<_> = chain.assets.iter().flat_map(|asset| addresses.iter().map(|a| (*a, asset.id))).collect();
        if holdings.is_empty() {
            continue;
        }
        let amounts = match source.balances(at.at, &holdings).await {
            Err(SourceError::Pruned(_)) => {
                at = head().await?;
                source.balances(at.at, &holdings).await?
            }
            amounts => amounts?,
        };
        let balances = holdings.into_iter().zip(amounts).filter(|(_, amount)| !amount.is_zero()).collect();
        readings.push(Reading { at, after_seq, through_seq, balances });
        progress.set(through_seq);
    }
    Ok(readings)
}

/// Gives imported addresses their opening balances: those just before the cut-over or, where no endpoint
/// has that state, this reading's. A cut-over that is still to come is waited for, since blocks before it may
/// never have been scanned for the address. Returns how many balances this audit cannot check for either reason.
pub(super) async fn open_imported(station: &Station, reading: &Reading, owners: &[WatchedAddress]) -> Result<usize> {
    let Station { chain, store, source, .. } = station;
    let imported: Vec<_> = owners.iter().filter_map(|owner| Some((owner.address, owner.credit_from?))).collect();
    let addresses: Vec<_> = imported.iter().map(|(address, _)| *address).collect();
    let stored = store::movements::openings(&mut store.read().await?, chain.id, &addresses).await?;
    let opened: HashSet<_> = stored.iter().map(|opening| (opening.address, opening.asset)).collect();

    let mut unopened: BTreeMap<u64, Vec<Holding>> = BTreeMap::new();
    for (address, credit_from) in imported {
        let holdings = chain.assets.iter().map(|asset| (address, asset.id)).filter(|holding| !opened.contains(holding));
        holdings.for_each(|holding| unopened.entry(credit_from.saturating_sub(1)).or_default().push(holding));
    }

    let (mut openings, mut read, mut unchecked) = (Vec::new(), Vec::new(), 0);
    for (number, holdings) in unopened {
        if number > reading.at.at.number {
            unchecked += holdings.len();
            continue;
        }
        let before_cut_over = source.agreed(number).await?.at;
        let (at, amounts) = match source.balances(before_cut_over, &holdings).await {
            Err(SourceError::Pruned(_)) => {
                unchecked += holdings.len();
                (reading.at.at, holdings.iter().map(|holding| reading.balance(*holding)).collect())
            }
            amounts => (before_cut_over, amounts?),
        };
        read.push(at);
        let opening = |((address, asset), amount)| Opening { address, asset, block_number: at.number, amount };
        openings.extend(holdings.into_iter().zip(amounts).map(opening));
    }
    if !openings.is_empty() {
        let anchor = station.anchor(&read).await?;
        let mut tx = store.write().await?;
        anchor.check(&mut tx).await?;
        store::movements::add_openings(&mut tx, chain.id, &openings).await?;
        tx.commit().await?;
    }
    Ok(unchecked)
}
