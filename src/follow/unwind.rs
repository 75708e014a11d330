//! Taking back the blocks that a reorg removed.
//!
//! ```text
//!                 ┌─ 8 ─ 9          stored: unwound
//! stored  5 ─ 6 ─ 7
//!                 └─ 8'─ 9'─ 10'    agreed: the next step follows it
//! ```

use anyhow::{Result, ensure};

use super::{Follower, Station};
use crate::{
    deposit::Journal,
    model::{Alert, AlertKind, Checkpoint},
    outbox,
    store::{self, chains::ChainState},
    treasury,
};

struct Fork {
    /// The highest stored block that is still on the chain, if any is.
    kept: Option<Checkpoint>,
    /// The lowest stored block that is not.
    lost: u64,
}

impl Follower {
    /// Unwinds to the fork, if the stored blocks up to `tip` have one. Past finality it also halts the chain.
    pub(super) async fn unwind(&self, before: &ChainState, tip: u64) -> Result<bool> {
        let Some(fork) = self.find_fork(tip).await? else { return Ok(false) };
        self.unwind_to(before, fork).await
    }

    /// Where few blocks are stored, unwinding can leave the cursor below the final block. No stored block would then
    /// show that a later reorg has taken it.
    pub(super) async fn halt_if_final_is_gone(&self, state: &ChainState, tip: u64) -> Result<bool> {
        let Station { chain, store, source, .. } = &self.station;
        let next = state.next_block(chain.start_block);
        match state.position.finalized.filter(|block| (next..=tip).contains(&block.number)) {
            Some(block) if source.agreed(block.number).await?.at != block => {
                let kept = store::blocks::at_or_below(&mut store.read().await?, chain.id, tip).await?;
                let fork = self.find_fork(tip).await?;
                self.unwind_to(state, fork.unwrap_or(Fork { kept, lost: next })).await
            }
            _ => Ok(false),
        }
    }

    async fn unwind_to(&self, before: &ChainState, Fork { kept, lost }: Fork) -> Result<bool> {
        let Station { chain, store, source, .. } = &self.station;
        let first_unwound = kept.map_or(0, |kept| kept.at.number + 1);
        let mut broken_final = before.position.finalized.filter(|block| block.number >= first_unwound);
        // Not every block is stored, so the fork may lie above a final block that is unwound with the rest.
        if let Some(block) = broken_final.filter(|block| block.number < lost)
            && source.agreed(block.number).await?.at == block
        {
            broken_final = None;
        }

        let mut tx = store.write().await?;
        let mut state = self.fenced(&mut tx).await?;
        ensure!(state.position == before.position, "the cursor moved while the fork was sought");
        let depth = state.next_block(lost).saturating_sub(lost);
        // The blocks before the first one followed are for rescans to read again, as only they were asked to.
        let first_followed = state.first_block.unwrap_or(chain.start_block);
        let cursor = kept.filter(|kept| kept.at.number >= first_followed);
        store::rescans::rewind(&mut tx, chain.id, first_unwound..first_followed).await?;
        state.position.cursor = cursor;
        if state.position.settled.is_some_and(|settled| settled.at.number >= first_unwound) {
            state.position.settled = cursor;
        }
        if let Some(block) = broken_final {
            let reason = format!(
                "a reorg removed the finalized block {}, and its deposits were taken back: find out whether the chain \
                 or the endpoints are at fault, then run `chaintally chain resume {} --reason …`",
                block.number, chain.name
            );
            let halted = [Alert::new(AlertKind::Halted, "", &reason)];
            outbox::alerts::update(&mut tx, chain, |kind| kind == AlertKind::Halted, &halted).await?;
            (state.halted_because, state.position.finalized) = (Some(reason), cursor.map(|block| block.at));
        }
        store::chains::save(&mut tx, &state).await?;
        store::blocks::remove_from(&mut tx, chain.id, first_unwound).await?;
        store::movements::remove_from(&mut tx, chain.id, first_unwound).await?;
        store::outputs::remove_from(&mut tx, chain.id, first_unwound).await?;
        store::coverage::cut_after(&mut tx, chain.id, kept).await?;
        treasury::reopen_from(&mut tx, chain.id, first_unwound).await?;
        let mut journal = Journal::open(&mut tx).await?;
        journal.unwind_from(&mut tx, chain.id, first_unwound).await?;
        journal.write(&mut tx).await?;
        tx.commit().await?;

        tracing::warn!(chain = chain.name, from_block = lost, depth, "unwound a reorg");
        metrics::counter!("chaintally_reorgs_total", "chain" => chain.name.clone()).increment(1);
        metrics::histogram!("chaintally_reorg_depth_blocks", "chain" => chain.name.clone()).record(depth as f64);
        Ok(true)
    }

    /// Steps back in doubling strides until a stored block is on the agreed chain, then bisects.
    async fn find_fork(&self, tip: u64) -> Result<Option<Fork>> {
        let Station { chain, store, source, .. } = &self.station;
        let (mut kept, mut lost) = (None, None);
        // Heights below `floor` are known to be kept, or hold no stored block.
        let (mut floor, mut probe, mut stride) = (0, tip, 1u64);
        loop {
            let stored = store::blocks::at_or_below(&mut store.read().await?, chain.id, probe).await?;
            match stored.filter(|block| block.at.number >= floor) {
                Some(block) if source.agreed(block.at.number).await?.at != block.at => lost = Some(block.at.number),
                on_chain => (kept, floor) = (on_chain.or(kept), probe + 1),
            }
            let Some(lost) = lost else { return Ok(None) };
            if floor >= lost {
                return Ok(Some(Fork { kept, lost }));
            }
            probe = lost.saturating_sub(stride).max(floor.midpoint(lost - 1));
            stride = stride.saturating_mul(2);
        }
    }
}
