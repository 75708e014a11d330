//! Moving the cursor forward, and confirming what lies far enough behind it.

use anyhow::{Result, ensure};

use super::{
    Follower, Station, Step,
    scan::{Batches, Scanned, checkpoints, ends},
};
use crate::{
    deposit::{self, Journal},
    model::{Checkpoint, SourceMode, Span},
    progress::Progress,
    source::{SourceError, Survey},
    store::{
        self, Tx,
        chains::{ChainState, Position},
    },
};

/// A long catch-up looks at the head again after this many.
const MAX_BLOCKS_A_STEP: u64 = 100_000;
/// A start further ahead than this is more likely another network's height than a plan.
const MAX_BLOCKS_TO_START: u64 = 1_000;

impl Follower {
    pub(super) async fn advance(&self, mut state: ChainState, survey: &Survey) -> Result<Step> {
        let Station { chain, source, .. } = &self.station;
        let (next, tip) = (state.next_block(chain.start_block), survey.tip.at.number);
        if state.position.cursor.is_none() && next > tip + MAX_BLOCKS_TO_START {
            let message = format!("start_block is {next}, but the chain is at block {tip}: correct it, or wait");
            return Err(SourceError::Unavailable(message).into());
        }
        if next > tip {
            self.settle_in_place(&state, survey).await?;
            return Ok(Step::CaughtUp);
        }
        if self.halt_if_final_is_gone(&state, tip).await? {
            return Ok(Step::Unfinished);
        }
        let last = tip.min(next + MAX_BLOCKS_A_STEP - 1);
        let progress = Progress::new(&chain.name, "blocks", tip + 1 - next);
        let mut batches = Batches::new(source.clone().fetch(next..=last, self.scope.clone()));
        let (mut upcoming, loaded) =
            tokio::join!(self.next_agreed(&mut batches, survey), self.watchlist.refresh(&self.station.store, &state));
        loaded?;

        while let Some(batch) = upcoming? {
            let (first, last) = ends(&batch);
            match state.position.cursor {
                Some(cursor) if cursor.at.hash == first.parent => {}
                // Without a cursor there may still be earlier blocks that a rescan stored.
                _ if self.unwind(&state, tip).await? => return Ok(Step::Unfinished),
                // Ours are on the agreed chain, so the new ones are not.
                Some(_) => return Err(self.disown(&batch[0]).into()),
                None => {}
            }
            (state, upcoming) = tokio::try_join!(self.commit(&state, survey, &batch), async {
                Ok(self.next_agreed(&mut batches, survey).await)
            })?;
            progress.set(last.at.number + 1 - next);
        }
        Ok(if state.next_block(next) > tip { Step::CaughtUp } else { Step::Unfinished })
    }

    async fn next_agreed(&self, batches: &mut Batches, survey: &Survey) -> Result<Option<Vec<Span>>, SourceError> {
        let Some(batch) = batches.next().await? else { return Ok(None) };
        let (first, last) = ends(&batch);
        // Logs are asked for by height, so they are of this branch only if it is still the chain afterwards.
        let read_by_height = self.scope.source == SourceMode::Logs && first.at != last.at;
        if last.at != survey.tip.at || read_by_height {
            self.check_agreed(&batch).await?;
        }
        Ok(Some(batch))
    }

    async fn commit(&self, before: &ChainState, survey: &Survey, batch: &[Span]) -> Result<ChainState> {
        let chain = &self.station.chain;
        let (first, last) = ends(batch);
        ensure!(
            first.at.number == before.next_block(chain.start_block),
            "the source skipped to block {}",
            first.at.number
        );
        let position = self.position_at(last.into(), before, survey, &checkpoints(batch, &[])).await?;

        let Scanned { mut tx, mut state, mut sightings, .. } = self.scan(before, &self.scope, batch).await?;
        let unmoved = state.position == before.position && state.next_block(chain.start_block) == first.at.number;
        ensure!(unmoved, "the cursor moved while blocks were fetched");
        state.first_block.get_or_insert(first.at.number);
        (state.position, state.head_number) = (position, self.condition().head_number);
        store::coverage::add(&mut tx, chain.id, &self.scope, first.into(), last.into()).await?;

        deposit::outputs::track(&mut tx, chain.id, batch, &mut sightings).await?;
        let mut journal = Journal::open(&mut tx).await?;
        let found = deposit::record(&mut tx, &mut journal, chain.id, sightings).await?;
        self.conclude(tx, journal, &state).await?;
        tracing::debug!(chain = chain.name, first = first.at.number, last = last.at.number, found, "committed");
        Ok(state)
    }

    /// Finality can move while the head stands still.
    async fn settle_in_place(&self, before: &ChainState, survey: &Survey) -> Result<()> {
        let Some(cursor) = before.position.cursor else { return Ok(()) };
        let position = self.position_at(cursor, before, survey, &[]).await?;
        if position == before.position {
            return Ok(());
        }
        let mut tx = self.station.store.write().await?;
        let state = ChainState { position, ..self.fenced(&mut tx).await? };
        let journal = Journal::open(&mut tx).await?;
        self.conclude(tx, journal, &state).await
    }

    async fn conclude(&self, mut tx: Tx, journal: Journal, state: &ChainState) -> Result<()> {
        store::chains::save(&mut tx, state).await?;
        self.station.settle_and_commit(tx, journal, state).await
    }

    /// What is final and confirmed once the cursor is here. `fresh` are the blocks not yet stored.
    async fn position_at(
        &self,
        cursor: Checkpoint,
        before: &ChainState,
        survey: &Survey,
        fresh: &[Checkpoint],
    ) -> Result<Position> {
        let Station { chain, store, source, .. } = &self.station;
        let ours_at = async |number: u64| match fresh.iter().rfind(|block| block.at.number == number) {
            Some(block) => Ok(Some(*block)),
            None => store::blocks::at(&mut store.read().await?, chain.id, number).await,
        };
        let Position { mut settled, mut finalized, .. } = before.position;

        let called_final =
            survey.finalized.map(|block| if block.at.number > cursor.at.number { cursor } else { block.into() });
        if let Some(Checkpoint { at, .. }) =
            called_final.filter(|new| finalized.is_none_or(|old| new.at.number > old.number))
        {
            if ours_at(at.number).await?.is_some_and(|ours| ours.at != at) {
                let message =
                    format!("the endpoints' finalized block {} is not on the branch of their head", at.number);
                return Err(SourceError::Disagreement(message).into());
            }
            finalized = Some(at);
        }

        let first_unsettled = settled.map_or(before.first_block.unwrap_or(chain.start_block), |old| old.at.number + 1);
        let confirmed = chain.finality.last_confirmed(cursor.at.number, finalized.map(|block| block.number));
        if let Some(number) = confirmed.filter(|number| *number >= first_unsettled) {
            settled = Some(match ours_at(number).await?.or(called_final.filter(|block| block.at.number == number)) {
                Some(block) => block,
                None => source.agreed(number).await?.into(),
            });
        }
        Ok(Position { cursor: Some(cursor), settled, finalized })
    }
}
