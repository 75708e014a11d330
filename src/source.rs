//! The seam between a chain family and the stages that follow it.
//!
//! A source answers only with what it has checked, and a failed read is an error, never an empty answer.

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::config;
use crate::model::{
    Address, Alert, Amount, AssetId, Block, BlockRef, ChainId, Hash, Header, OutPoint, Output, Scope, ScriptAddress,
    Span, Transfer,
};

/// Whether an address may be one of ours.
pub type Watched<'a> = &'a (dyn Fn(&Address) -> bool + Sync);

#[async_trait]
pub trait Source: Send + Sync {
    /// Checks the endpoints and assets against the configuration, and learns what they can serve.
    async fn prepare(&self) -> Result<Abilities, SourceError>;

    /// Tries out each endpoint, for an operator.
    async fn inspect(&self) -> Vec<EndpointReport>;

    /// Asks every endpoint where the chain is, which is also their health check.
    async fn survey(&self) -> Result<Survey, SourceError>;

    /// The block at this height on which a quorum agrees, asked afresh.
    async fn agreed(&self, number: u64) -> Result<Header, SourceError>;

    /// Spans that cover the range in order, with everyone's transfers. They are fetched ahead, within
    /// bounded memory, while the caller is busy; dropping the stream stops that. An error ends it.
    fn fetch(
        self: Arc<Self>,
        range: RangeInclusive<u64>,
        scope: Scope,
    ) -> BoxStream<'static, Result<Span, SourceError>>;

    /// The spans' blocks with only the transfers that touch a watched address, each established as
    /// far as the endpoints allow. Every block returned has its time; an empty one may be left out.
    async fn confirm(&self, spans: &[Span], scope: &Scope, watched: Watched<'_>) -> Result<Vec<Block>, SourceError>;

    /// Benches an endpoint whose span turned out not to lie on the agreed chain.
    fn distrust(&self, served_by: usize, why: &str);

    /// What each address holds of each asset after this block, in the order asked. For chains with accounts.
    async fn balances(&self, _at: BlockRef, _holdings: &[(Address, AssetId)]) -> Result<Vec<Amount>, SourceError> {
        Err(SourceError::Misconfigured("this chain has outputs, and no balances".into()))
    }

    /// The addresses' unspent outputs after a recent block, and that block. For chains with outputs.
    async fn unspent(&self, _addresses: &[ScriptAddress]) -> Result<(BlockRef, Vec<Output>), SourceError> {
        Err(has_no_outputs())
    }

    /// Whether a node that has reached this height has them all unspent in its blocks. For chains with outputs.
    async fn are_unspent(&self, _outputs: &[OutPoint], _height: u64) -> Result<bool, SourceError> {
        Err(has_no_outputs())
    }

    /// Where a transaction was mined and what it did, unless no endpoint knows it.
    async fn transaction(&self, hash: Hash) -> Result<Option<Mined>, SourceError>;

    fn health(&self) -> Vec<EndpointHealth>;

    /// The conditions that hold now.
    fn alerts(&self) -> Vec<Alert>;
}

fn has_no_outputs() -> SourceError {
    SourceError::Misconfigured("this chain has balances, and no outputs".into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities {
    /// Whether the configuration allows traces and an endpoint serves them.
    pub traces: bool,
    /// Whether payments made by contracts can be seen without traces.
    pub logs_native_moves: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Survey {
    /// The highest block on which a quorum agrees.
    pub tip: Header,
    /// The highest block that a quorum calls final. Never a stand-in for a missing tag.
    pub finalized: Option<Header>,
}

/// A mined transaction, with its transfers of any asset, listed or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mined {
    pub block: BlockRef,
    pub succeeded: bool,
    pub transfers: Vec<Transfer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct EndpointHealth {
    /// Safe to show, unlike the URL.
    pub name: String,
    pub state: EndpointState,
    pub head: Option<u64>,
    pub latency_ms: Option<u64>,
    pub last_error: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EndpointState {
    Healthy,
    /// Passed over for data until it is probed again. It still votes.
    Benched,
    Stale,
    Down,
    WrongChain,
}

/// What one endpoint is and can do. All but its name is absent if it does not answer for this chain.
#[derive(Debug, Default, Serialize)]
pub struct EndpointReport {
    pub name: String,
    pub error: Option<String>,
    pub chain_id: Option<ChainId>,
    pub latency_ms: Option<u64>,
    pub head: Option<u64>,
    pub head_time: Option<jiff::Timestamp>,
    pub finalized: Option<u64>,
    /// The optional methods that it serves.
    pub methods: Vec<&'static str>,
    /// The checks that its newest block passes.
    pub recomputes: Option<String>,
    /// The largest that it accepted of those tried.
    pub batch_calls: Option<usize>,
    pub log_range_blocks: Option<u64>,
    pub state_depth_blocks: Option<u64>,
    /// As configured.
    pub requests_per_second: Option<u32>,
}

impl EndpointReport {
    /// Before it is asked anything.
    pub fn of(endpoint: &config::Endpoint) -> Self {
        let requests_per_second = endpoint.requests_per_second.map(Into::into);
        Self { name: endpoint.name.clone(), requests_per_second, ..Self::default() }
    }
}

/// Named by what the caller does next. The text says why, and what an operator can do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    /// Try again later.
    #[error("{0}")]
    Unavailable(String),
    /// Endpoints contradict each other and no majority settles it: pause, and ask again.
    #[error("{0}")]
    Disagreement(String),
    /// No endpoint still has the state that was asked for: ask about a later block.
    #[error("{0}")]
    Pruned(String),
    /// The data fails its checks and nothing vouches for it: the chain cannot pass this block.
    #[error("{0}")]
    Unverifiable(String),
    /// The configuration does not fit the chain: asking again will not help.
    #[error("{0}")]
    Misconfigured(String),
}
