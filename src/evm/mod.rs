//! EVM chains as a source.
//!
//! ```text
//! prepare, fetch, confirm, balances, transaction    the questions that a source answers
//! vouch                                             which endpoints to believe
//! blocks, logs                                      what one node says
//! node                                              how to ask it
//! decode                                            what its answers mean
//! ```

mod balances;
mod blocks;
mod confirm;
pub mod decode;
mod fetch;
mod inspect;
mod logs;
mod node;
mod payment;
mod prepare;
mod send;
mod transaction;
mod vouch;

use std::{
    ops::RangeInclusive,
    sync::{Arc, Mutex, OnceLock},
};

use anyhow::Result;
use async_trait::async_trait;
use decode::{Checks, Decoder};
use futures_util::stream::BoxStream;
pub use inspect::identify;
use node::Node;
pub use payment::Transaction;
pub use send::{Estimate, Market};

use crate::{
    config,
    model::{Address, Alert, Amount, AssetId, Block, BlockRef, Hash, Header, Scope, Span},
    rpc::{Endpoint, Http, Pool, Timing, Transport},
    source::{Abilities, EndpointHealth, EndpointReport, Mined, Source, SourceError, Survey, Watched},
};

pub struct EvmSource {
    chain: config::Chain,
    pool: Pool<Node>,
    /// What is recomputed: the profile's choice, or the self-test's.
    checks: OnceLock<Checks>,
    /// Set once a block has been taken on the endpoints' word. Only a newer program can end that.
    unverified: Mutex<Option<Alert>>,
}

impl EvmSource {
    pub fn new(chain: &config::Chain) -> Result<Arc<Self>> {
        let transports = chain.endpoints.iter().map(|endpoint| Ok(Arc::new(Http::new(endpoint)?) as _));
        Ok(Self::with_transports(chain, transports.collect::<Result<_>>()?, Timing::default()))
    }

    /// Takes a transport for each of the chain's endpoints, in their order.
    pub fn with_transports(chain: &config::Chain, transports: Vec<Arc<dyn Transport>>, timing: Timing) -> Arc<Self> {
        assert_eq!(transports.len(), chain.endpoints.len(), "each endpoint needs one transport");
        let nodes = chain.endpoints.iter().zip(transports).enumerate().map(|(position, (config, transport))| {
            Arc::new(Node::new(Endpoint::new(&chain.name, position, config, transport, timing), chain.id))
        });
        Arc::new(Self {
            chain: chain.clone(),
            pool: Pool::new(chain, nodes.collect(), timing),
            checks: chain.profile.and_then(|profile| profile.checks).map_or_else(OnceLock::new, OnceLock::from),
            unverified: Mutex::default(),
        })
    }

    /// Lets a command that only reads go without `prepare`: no endpoint is used before its chain is checked.
    async fn ready(&self) -> Result<Checks, SourceError> {
        if self.checks.get().is_none() {
            self.prepare().await?;
        } else if self.pool.ranked(0).next().is_none() {
            self.pool.survey().await?;
        }
        Ok(*self.checks.get().expect("`prepare` settles the checks"))
    }

    async fn decoder(&self, scope: &Scope) -> Result<Decoder, SourceError> {
        Ok(Decoder::new(self.chain.id, self.ready().await?, scope))
    }
}

#[async_trait]
impl Source for EvmSource {
    async fn prepare(&self) -> Result<Abilities, SourceError> {
        prepare::prepare(self).await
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

    fn fetch(
        self: Arc<Self>,
        range: RangeInclusive<u64>,
        scope: Scope,
    ) -> BoxStream<'static, Result<Span, SourceError>> {
        fetch::spans(self, range, scope)
    }

    async fn confirm(&self, spans: &[Span], scope: &Scope, watched: Watched<'_>) -> Result<Vec<Block>, SourceError> {
        confirm::confirm(self, spans, scope, watched).await
    }

    fn distrust(&self, served_by: usize, why: &str) {
        self.pool.members[served_by].endpoint.bench(why);
    }

    async fn balances(&self, at: BlockRef, holdings: &[(Address, AssetId)]) -> Result<Vec<Amount>, SourceError> {
        balances::read(self, at, holdings).await
    }

    async fn transaction(&self, hash: Hash) -> Result<Option<Mined>, SourceError> {
        transaction::find(self, hash).await
    }

    fn health(&self) -> Vec<EndpointHealth> {
        self.pool.health()
    }

    fn alerts(&self) -> Vec<Alert> {
        let mut alerts = self.pool.alerts();
        alerts.extend(self.unverified.lock().unwrap().clone());
        alerts
    }
}
