//! The Bitcoin family's audit: our unspent outputs against the node's, one by one.
//!
//! Nothing is booked for a difference, as it names its output and its block, which a rescan can read.

use std::collections::HashMap;

use anyhow::Result;

use super::{Drift, Report, Wait, books::Booked};
use crate::{
    follow::Station,
    model::{Address, Amount, Balance, BlockRef, Output, ScriptAddress},
    store::{
        self,
        addresses::WatchedAddress,
        chains::ChainState,
        outputs::{Origin, OurOutput},
    },
};

/// Addresses in one scan. A node refuses a request of more than 32 MiB.
const PAGE: u64 = 250_000;

/// A page of addresses, as the books and the node have them after one block.
pub(super) struct Census {
    pub at: BlockRef,
    owners: HashMap<Address, WatchedAddress>,
    /// Spent or not.
    pub ours: Vec<OurOutput>,
    theirs: Vec<Output>,
}

pub(super) async fn audit(station: &Station, state: &ChainState, wait: Wait<'_>) -> Result<Report> {
    let mut report = Report::new(&station.chain, state.position.cursor);
    for census in censuses(station, state, wait).await? {
        report.block_number = Some(census.at.number);
        report.addresses += census.owners.len();
        report.assets[0].add(&census.booked(), census.on_chain());
        for (output, amount, to_block) in census.differences() {
            let owner = &census.owners[&output.address];
            report.drifts.push(Drift::of_output(&station.chain, owner, output, amount, to_block));
        }
    }
    Ok(report)
}

pub(super) async fn censuses(station: &Station, state: &ChainState, wait: Wait<'_>) -> Result<Vec<Census>> {
    let Station { store, source, .. } = station;
    let last_seq = store::addresses::last_seq(&mut store.read().await?).await?;
    let mut censuses = Vec::new();
    for after_seq in (0..last_seq).step_by(PAGE as usize) {
        let through_seq = last_seq.min(after_seq + PAGE);
        let owners = store::addresses::between(&mut store.read().await?, state, after_seq, through_seq).await?;
        if owners.is_empty() {
            continue;
        }
        let addresses: Vec<ScriptAddress> = owners.iter().filter_map(|owner| owner.spelling).collect();
        let (at, mut theirs) = source.unspent(&addresses).await?;
        loop {
            let cursor = station.followed_state(&mut store.read().await?).await?.position.cursor;
            if cursor.is_some_and(|cursor| cursor.at.number >= at.number) {
                break;
            }
            wait().await?;
        }
        let owners: HashMap<_, _> = owners.into_iter().map(|owner| (owner.address, owner)).collect();
        theirs.retain(|output| owners.contains_key(&output.address));
        let mut census = Census { at, owners, ours: Vec::new(), theirs };
        census.read_books(station).await?;
        censuses.push(census);
    }
    Ok(censuses)
}

impl Census {
    /// Outputs from before an imported address's cut-over become its opening, so that their spends are seen too.
    async fn read_books(&mut self, station: &Station) -> Result<()> {
        let (chain, anchor) = (station.chain.id, station.anchor(&[self.at]).await?);
        let keys: Vec<_> = self.owners.keys().copied().collect();
        let mut tx = station.store.read().await?;
        anchor.check(&mut tx).await?;
        self.ours = store::outputs::of_addresses(&mut tx, chain, &keys).await?;
        drop(tx);

        let is_old = |it: &Output| self.owners[&it.address].credit_from.is_some_and(|first| it.block_number < first);
        let unknown =
            self.differences().into_iter().filter(|(output, amount, _)| !amount.is_negative() && is_old(output));
        let openings: Vec<_> = unknown.map(|(output, ..)| OurOutput::unspent(output, Origin::Opening)).collect();
        if !openings.is_empty() {
            let mut tx = station.store.write().await?;
            anchor.check(&mut tx).await?;
            store::outputs::save(&mut tx, chain, &openings).await?;
            let state = station.followed_state(&mut tx).await?;
            store::rescans::add_for_spends(&mut tx, &state, self.at.number).await?;
            tx.commit().await?;
            self.ours.extend(openings);
        }
        Ok(())
    }

    pub fn booked(&self) -> Booked {
        let mut booked = Booked::default();
        for ours in self.ours.iter().filter(|ours| ours.output.block_number <= self.at.number) {
            let amount = Balance::from(ours.output.amount);
            *if ours.origin == Origin::Opening { &mut booked.opening } else { &mut booked.inflow } += amount;
            if !ours.is_unspent_after(self.at.number) {
                booked.outflow += amount;
            }
        }
        booked
    }

    pub fn on_chain(&self) -> Amount {
        self.theirs.iter().fold(Amount::ZERO, |sum, output| sum.saturating_add(output.amount))
    }

    /// Each output that only one side has, what that adds to the chain's side, and the last block that it concerns.
    fn differences(&self) -> Vec<(Output, Balance, u64)> {
        let unspent = self.ours.iter().filter(|ours| ours.is_unspent_after(self.at.number));
        let mut unseen: HashMap<_, _> = unspent.map(|ours| (ours.output.at, ours.output)).collect();
        let mut apart = Vec::new();
        for output in &self.theirs {
            if unseen.get(&output.at) == Some(output) {
                unseen.remove(&output.at);
            } else {
                apart.push((*output, Balance::from(output.amount), output.block_number));
            }
        }
        apart.extend(unseen.into_values().map(|output| (output, -Balance::from(output.amount), self.at.number)));
        apart.sort_by_key(|(output, ..)| (output.block_number, output.at));
        apart
    }
}
