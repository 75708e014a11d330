//! Scanning blocks behind the cursor again, beside the follower. What is already stored is left alone.

use std::collections::HashSet;

use anyhow::Result;

use super::{
    Follower, Station,
    scan::{Batches, Scanned, ends},
};
use crate::{
    deposit::{self, Journal, unexplained},
    model::{Movement, Scope, Span, TransferKind},
    store::{
        self,
        rescans::{Only, Rescan},
    },
};

/// Between stretches, a shorter rescan gets its turn.
const BLOCKS_A_STRETCH: u64 = 20_000;

impl Follower {
    /// Scans one stretch of the shortest rescan that can go on. Returns whether there was one.
    pub async fn rescan_step(&self) -> Result<bool> {
        let Station { chain, store, source, .. } = &self.station;
        let mut tx = store.read().await?;
        let state = self.fenced(&mut tx).await?;
        let rescans = store::rescans::unfinished(&mut tx, chain.id).await?;
        drop(tx);
        let (Some(cursor), None) = (state.position.cursor, &state.halted_because) else { return Ok(false) };
        let Some(rescan) = rescans.iter().find(|rescan| rescan.next_block <= cursor.at.number) else {
            return Ok(false);
        };

        if rescan.has_yet_to_seek_spends() && self.pass_unless_spent(rescan).await? {
            return Ok(true);
        }

        let last = cursor.at.number.min(*rescan.blocks.end()).min(rescan.next_block + BLOCKS_A_STRETCH - 1);
        let mut batches = Batches::new(source.clone().fetch(rescan.next_block..=last, self.scope_of(rescan)));
        while let Some(batch) = batches.next().await? {
            if !self.commit_rescanned(rescan, &batch).await? {
                break;
            }
        }
        Ok(true)
    }

    /// Asking after the outputs takes a moment, where reading every block since an old deposit takes hours.
    async fn pass_unless_spent(&self, rescan: &Rescan) -> Result<bool> {
        let (Station { chain, store, source, .. }, last) = (&self.station, *rescan.blocks.end());
        let outputs = store::outputs::unspent_before(&mut store.read().await?, chain.id, rescan.next_block).await?;
        if !source.are_unspent(&outputs, last).await? {
            return Ok(false);
        }
        let mut tx = store.write().await?;
        self.fenced(&mut tx).await?;
        store::rescans::advance(&mut tx, rescan.id, rescan.next_block, last + 1, 0).await?;
        tx.commit().await.map(|()| true)
    }

    fn scope_of(&self, rescan: &Rescan) -> Scope {
        Scope { traces: self.scope.traces && !rescan.only.without_traces, ..self.scope.clone() }
    }

    /// Returns false if the rescan was cancelled meanwhile.
    async fn commit_rescanned(&self, rescan: &Rescan, batch: &[Span]) -> Result<bool> {
        let Station { chain, store, .. } = &self.station;
        let ((first, last), scope) = (ends(batch), self.scope_of(rescan));
        let before = self.fenced(&mut store.read().await?).await?;
        self.check_agreed(batch).await?;
        let anchor = self.station.anchor(&[last.at]).await?;

        let Scanned { mut tx, state, owners, mut sightings } = self.scan(&before, &scope, batch).await?;
        anchor.check(&mut tx).await?;
        store::blocks::thin_again_from(&mut tx, chain.id, first.at.number).await?;
        let stored = store::movements::in_blocks(&mut tx, chain.id, first.at.number..=last.at.number).await?;
        // A stand-in has no transaction either, and could pass for a withdrawal.
        let real = stored.iter().filter(|movement| movement.kind != TransferKind::Unexplained);
        let known: HashSet<_> = real.map(Movement::identity).collect();
        let Only { tx_hash, addresses, .. } = &rescan.only;
        sightings.retain(|deposit::Sighting { movement, .. }| {
            tx_hash.is_none_or(|hash| movement.tx_hash == Some(hash))
                && addresses.as_ref().is_none_or(|seqs| seqs.contains(&owners[&movement.address].seq))
                && !known.contains(&movement.identity())
        });

        deposit::outputs::track(&mut tx, chain.id, batch, &mut sightings).await?;
        let mut journal = Journal::open(&mut tx).await?;
        unexplained::explain(&mut tx, &mut journal, chain.id, &mut sightings).await?;
        let found = deposit::record(&mut tx, &mut journal, chain.id, sightings).await?;
        if !store::rescans::advance(&mut tx, rescan.id, first.at.number, last.at.number + 1, found).await? {
            return Ok(false);
        }
        // What it found may have been spent in later blocks, which the follower passed without knowing it.
        if chain.id.network().is_some()
            && let Some(done) = store::rescans::find(&mut tx, chain.id, rescan.id).await?.filter(Rescan::is_done)
            && done.deposits_found > 0
        {
            store::rescans::add_for_spends(&mut tx, &state, last.at.number).await?;
        }
        if tx_hash.is_none() && addresses.is_none() {
            store::coverage::add(&mut tx, chain.id, &scope, first.into(), last.into()).await?;
        }
        self.station.settle_and_commit(tx, journal, &state).await?;
        Ok(true)
    }
}
