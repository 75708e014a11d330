//! Bitcoin and Litecoin as a source, through Bitcoin Core's JSON-RPC. It needs no wallet and no `txindex`.
//!
//! ```text
//! mod, inspect    the questions that a source answers, and an operator's
//! node            how to ask one node
//! wire            what its answers mean, and whether they recompute
//! payer           whose output an input spends
//! ```
//!
//! Only mined blocks are read, so a transaction that was replaced or double-spent is never seen.

mod inspect;
mod node;
mod payer;
mod wire;

use std::{ops::RangeInclusive, sync::Arc};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::stream::BoxStream;
pub use inspect::identify;
pub use node::FeeRates;
use node::Node;
pub use wire::digest;

use crate::{
    config,
    model::{Alert, Block, BlockRef, Hash, Header, OutPoint, Output, Scope, ScriptAddress, Span},
    rpc::{Appetite, Fault, FaultKind, Pool, Timing, prefetch},
    source::{Abilities, EndpointHealth, EndpointReport, Mined, Source, SourceError, Survey, Watched},
};

/// Half as many pieces are read at once. A node has four threads by default, and refuses a queue of more than 16.
const WINDOW_REQUESTS: usize = 8;

pub struct UtxoSource {
    chain: config::Chain,
    pool: Pool<Node>,
}

impl UtxoSource {
    pub fn new(chain: &config::Chain) -> Result<Arc<Self>> {
        let network = chain.id.network().with_context(|| format!("{} is an EVM chain", chain.name))?;
        let node = |(position, endpoint)| Node::new(&chain.name, position, endpoint, network).map(Arc::new);
        let nodes = chain.endpoints.iter().enumerate().map(node).collect::<Result<_>>()?;
        // Of two blocks at one height a node keeps the first that it saw, until the next block.
        let timing = Timing { race: chain.stale_after, ..Timing::default() };
        Ok(Arc::new(Self { chain: chain.clone(), pool: Pool::new(chain, nodes, timing) }))
    }

    pub async fn fee_rates(&self, within_blocks: u16) -> Result<FeeRates, SourceError> {
        self.ask("the fee rate", 0, |node| async move { node.fee_rates(within_blocks).await }).await
    }

    /// The transactions with these hashes, in these blocks. One is absent if its block is pruned.
    pub async fn whole(&self, mined: &[(Hash, Hash)]) -> Result<Vec<Option<bitcoin::Transaction>>, SourceError> {
        self.ask("the deposits' transactions", 0, |node| async move { node.whole(mined).await }).await
    }

    async fn span(&self, range: RangeInclusive<u64>, appetite: &Appetite) -> Result<Span, SourceError> {
        let (first, last) = range.clone().into_inner();
        let read = |node: Arc<Node>| async move { node.span(first..=last).await };
        let (span, bytes) = self.ask(&format!("blocks {first} to {last}"), last, read).await?;
        appetite.observe(bytes, &range);
        Ok(span)
    }

    async fn ask<T, F>(&self, what: &str, height: u64, ask: impl Fn(Arc<Node>) -> F) -> Result<T, SourceError>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        self.ready().await?;
        match self.pool.serve(height, ask).await {
            Ok((_, answer)) => Ok(answer),
            Err(failures) if failures.all(&[FaultKind::Unproven]) => {
                Err(SourceError::Unverifiable(format!("cannot verify {what}: {failures}; repair or replace the node")))
            }
            Err(failures) => Err(failures.unavailable(what)),
        }
    }

    /// No endpoint is used before its network is checked.
    async fn ready(&self) -> Result<(), SourceError> {
        if self.pool.ranked(0).next().is_none() {
            self.prepare().await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Source for UtxoSource {
    async fn prepare(&self) -> Result<Abilities, SourceError> {
        let (found, absent) = self.pool.admit(|_| std::future::ready(()), |found| !found.is_empty()).await;
        if found.is_empty() {
            return Err(absent.none_admitted(&self.chain));
        }
        Ok(Abilities { traces: false, logs_native_moves: true })
    }

    async fn inspect(&self) -> Vec<EndpointReport> {
        inspect::each(self).await
    }

    async fn survey(&self) -> Result<Survey, SourceError> {
        self.pool.survey().await
    }

    async fn agreed(&self, number: u64) -> Result<Header, SourceError> {
        self.ready().await?;
        self.pool.agreed(number).await
    }

    fn fetch(self: Arc<Self>, range: RangeInclusive<u64>, _: Scope) -> BoxStream<'static, Result<Span, SourceError>> {
        let appetite = Arc::new(Appetite::new(2 << 20, 128 << 10));
        let observed = appetite.clone();
        let read = move |piece: RangeInclusive<u64>| {
            let (source, appetite) = (self.clone(), observed.clone());
            async move { vec![source.span(piece, &appetite).await] }
        };
        prefetch(range, appetite, || WINDOW_REQUESTS, read)
    }

    /// The Merkle root has proven every output already.
    async fn confirm(&self, spans: &[Span], _: &Scope, watched: Watched<'_>) -> Result<Vec<Block>, SourceError> {
        Ok(spans.iter().flat_map(|span| &span.blocks).map(|block| block.touching(watched)).collect())
    }

    fn distrust(&self, served_by: usize, why: &str) {
        self.pool.members[served_by].endpoint.bench(why);
    }

    async fn unspent(&self, addresses: &[ScriptAddress]) -> Result<(BlockRef, Vec<Output>), SourceError> {
        let height = self.survey().await?.tip.at.number;
        self.ask("the unspent outputs", height, |node| async move { node.unspent(addresses).await }).await
    }

    async fn are_unspent(&self, outputs: &[OutPoint], height: u64) -> Result<bool, SourceError> {
        let each = self.ask("the outputs", height, |node| async move { node.are_unspent(outputs).await }).await?;
        Ok(each.into_iter().all(|unspent| unspent))
    }

    async fn transaction(&self, hash: Hash) -> Result<Option<Mined>, SourceError> {
        self.ask("the transaction", 0, |node| async move { node.transaction(hash).await }).await
    }

    fn health(&self) -> Vec<EndpointHealth> {
        self.pool.health()
    }

    fn alerts(&self) -> Vec<Alert> {
        self.pool.alerts()
    }
}
