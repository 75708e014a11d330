//! What following and rescanning share: gathering spans, and finding our own transfers in them.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use futures_util::{StreamExt, stream::BoxStream};
use tokio::time::{Instant, timeout_at};

use super::{Follower, Station, watchlist};
use crate::{
    deposit::{self, Sighting},
    model::{Address, Block, Checkpoint, Header, Scope, Span},
    source::SourceError,
    store::{self, Tx, addresses::WatchedAddress, chains::ChainState},
    treasury,
};

/// Larger commits rewrite fewer index pages; these keep one short and its memory small.
const GATHER_FOR: Duration = Duration::from_millis(200);
const MAX_TRANSFERS_GATHERED: usize = 60_000;

/// Fetched spans, handed out a commit's worth at a time. Those of one batch are linked by their hashes.
pub(super) struct Batches {
    spans: BoxStream<'static, Result<Span, SourceError>>,
    /// What ended the last batch, and begins the next.
    held_over: Option<Result<Span, SourceError>>,
}

/// A batch's transfers that touch watched addresses, and the open transaction to store them in.
pub(super) struct Scanned {
    pub tx: Tx,
    pub state: ChainState,
    pub owners: HashMap<Address, WatchedAddress>,
    pub sightings: Vec<Sighting>,
}

impl Batches {
    pub fn new(spans: BoxStream<'static, Result<Span, SourceError>>) -> Self {
        Self { spans: spans.fuse().boxed(), held_over: None }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Span>>, SourceError> {
        let first = match self.held_over.take() {
            Some(held_over) => Some(held_over),
            None => self.spans.next().await,
        };
        let Some(first) = first.transpose()? else { return Ok(None) };
        let weight = |span: &Span| span.blocks.iter().map(|block| block.transfers.len() + 1).sum::<usize>();
        let (deadline, mut transfers, mut batch) = (Instant::now() + GATHER_FOR, weight(&first), vec![first]);
        while transfers < MAX_TRANSFERS_GATHERED
            && let Ok(Some(next)) = timeout_at(deadline, self.spans.next()).await
        {
            match next {
                Ok(span) if span.first.parent == ends(&batch).1.at.hash => transfers += weight(batch.push_mut(span)),
                broken => {
                    self.held_over = Some(broken);
                    break;
                }
            }
        }
        Ok(Some(batch))
    }
}

/// The first and last headers of a batch, which is never empty.
pub(super) fn ends(batch: &[Span]) -> (Header, Header) {
    (batch[0].first, batch[batch.len() - 1].last)
}

impl Follower {
    /// Fails unless the endpoints agree on the batch's last block, and so on all of it.
    pub(super) async fn check_agreed(&self, batch: &[Span]) -> Result<(), SourceError> {
        let span = &batch[batch.len() - 1];
        let agreed = self.station.source.agreed(span.last.at.number).await?;
        if agreed.at == span.last.at { Ok(()) } else { Err(self.disown(span)) }
    }

    pub(super) fn disown(&self, span: &Span) -> SourceError {
        let why = format!("served block {} from a branch that the endpoints do not agree on", span.last.at.number);
        self.station.source.distrust(span.served_by, &why);
        SourceError::Unavailable(format!("an endpoint {why}"))
    }

    /// Confirms the batch's transfers that touch watched addresses, and begins the write that stores them.
    pub(super) async fn scan(&self, chain_state: &ChainState, scope: &Scope, batch: &[Span]) -> Result<Scanned> {
        let Station { chain, store, source, .. } = &self.station;
        let mut watching = chain_state.clone();
        loop {
            let seq = self.watchlist.refresh(store, &watching).await?;
            let blocks = source.confirm(batch, scope, &|address| self.watchlist.may_contain(address)).await?;

            let mut tx = store.write().await?;
            let state = self.fenced(&mut tx).await?;
            if state.wallet != watching.wallet || watchlist::newcomer_appears(&mut tx, &state, seq, batch).await? {
                watching = state;
                continue;
            }
            let transfers = blocks.iter().flat_map(|block| &block.transfers);
            let parties = transfers.flat_map(|transfer| transfer.to.into_iter().chain(transfer.from));
            let parties: Vec<_> = parties.filter(|address| self.watchlist.may_contain(address)).collect();
            let owners = store::addresses::watched(&mut tx, &state, &parties).await?;
            let house_senders = treasury::house_senders(&mut tx, chain).await?;
            let sightings = deposit::sight(chain.id, &house_senders, &blocks, &owners)?;
            store::blocks::add(&mut tx, chain.id, &checkpoints(batch, &blocks)).await?;
            return Ok(Scanned { tx, state, owners, sightings });
        }
    }
}

/// Every block of the batch whose time is known, once and in order.
pub(super) fn checkpoints(batch: &[Span], confirmed: &[Block]) -> Vec<Checkpoint> {
    let blocks = batch.iter().flat_map(|span| &span.blocks).chain(confirmed);
    let timed = blocks.filter_map(|block| Some(Checkpoint { at: block.at, time: block.time? }));
    let mut all: Vec<_> = batch.iter().flat_map(|span| [span.first.into(), span.last.into()]).chain(timed).collect();
    all.sort_by_key(|block| block.at.number);
    all.dedup();
    all
}
