//! The EVM source, in process: against anvil for what nodes really answer, and against stand-ins for faults.

mod agreement;
mod answers;
mod doctor;
mod logs;
mod real_node;
mod stand_in;
mod throttling;
mod vouching;

use std::{path::Path, sync::Arc, time::Duration};

use alloy::primitives::{Address, U256};
use chaintally::{
    config::{Chain, Config},
    evm::EvmSource,
    model::{AlertKind, Scope, Span, Transfer, TransferKind},
    rpc::{Timing, Transport},
    source::{EndpointState, Source, SourceError},
};
use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use stand_in::StandIn;

use crate::chain::{BLOCK_SECONDS, Block, Body, Call, Transaction};

const ALICE: Address = Address::repeat_byte(0xa1);
const STRANGER: Address = Address::repeat_byte(0x55);
const WALLET: Address = Address::repeat_byte(0xcc);
const TOKEN: Address = Address::repeat_byte(0x70);

/// A source under test, with the configuration that it was made from.
struct Rig {
    source: Arc<EvmSource>,
    chain: Chain,
}

/// Ethereum with ETH and a token, as `settings` amend it.
fn configured(urls: Vec<Value>, settings: Value) -> Chain {
    let assets = json!({"ETH": {"decimals": 18}, "USD": {"contract": TOKEN, "decimals": 6}});
    let mut chain = json!({"chain_id": 1, "rpc": urls, "start_block": 1, "assets": assets});
    settings.as_object().unwrap().iter().for_each(|(key, value)| chain[key] = value.clone());
    let file = json!({"database": "sqlite://unused.db", "chains": {"test": chain}});
    Config::parse(&toml::to_string(&file).unwrap(), Path::new("")).unwrap().chains.remove(0)
}

/// Blocks up to `height`, the last of them mined just now. Each but the first pays Alice its number three
/// times: in ETH, in the token, and in ETH from a contract.
fn chain_of(height: u64) -> Vec<Block> {
    chain_with(1, height, Timestamp::now().as_second() as u64 - height * BLOCK_SECONDS)
}

fn chain_with(chain_id: u64, height: u64, genesis_time: u64) -> Vec<Block> {
    fork(&[Block::genesis(chain_id, genesis_time)], 1, height, 0)
}

/// The same blocks below `from`, and others from there up to `height`.
fn fork(blocks: &[Block], from: u64, height: u64, salt: u64) -> Vec<Block> {
    let mut blocks = blocks[..from as usize].to_vec();
    for number in from..=height {
        let amount = U256::from(number);
        let through_wallet = Call::new(STRANGER, WALLET, U256::ZERO).calling([Call::new(WALLET, ALICE, amount)]);
        let transactions = vec![
            Transaction::payment(number * 4, STRANGER, ALICE, amount),
            Transaction::token_transfer(number * 4 + 1, TOKEN, STRANGER, ALICE, amount),
            Transaction::new(number * 4 + 2, through_wallet),
            Transaction::payment(number * 4 + 3, STRANGER, ALICE, U256::from(999)).failed(),
        ];
        blocks.push(blocks.last().unwrap().child(Body { transactions, salt, ..Body::default() }));
    }
    blocks
}

/// What Alice gets in blocks 1 to `height`.
fn payments(height: u64, kinds: &[TransferKind]) -> Vec<(TransferKind, u64)> {
    (1..=height).flat_map(|number| kinds.iter().map(move |kind| (*kind, number))).collect()
}

fn all_payments(height: u64) -> Vec<(TransferKind, u64)> {
    payments(height, &[TransferKind::Native, TransferKind::Token, TransferKind::Internal])
}

impl Rig {
    fn of(nodes: &[&StandIn]) -> Self {
        Self::with(nodes, json!({}), Timing::immediate())
    }

    fn with(nodes: &[&StandIn], settings: Value, timing: Timing) -> Self {
        let urls = (0..nodes.len()).map(|at| json!(format!("http://127.0.0.1:1/secret-key-{at}")));
        let chain = configured(urls.collect(), settings);
        let transports = nodes.iter().map(|node| Arc::new((*node).clone()) as Arc<dyn Transport>);
        Self { source: EvmSource::with_transports(&chain, transports.collect(), timing), chain }
    }

    async fn scope(&self) -> Result<Scope, SourceError> {
        let assets = self.chain.assets.iter().map(|asset| asset.id).collect();
        Ok(Scope { assets, traces: self.source.prepare().await?.traces, source: self.chain.source })
    }

    async fn spans(&self, height: u64, scope: &Scope) -> Result<Vec<Span>, SourceError> {
        self.source.clone().fetch(1..=height, scope.clone()).try_collect().await
    }

    /// Alice's transfers up to the tip, by the follower's own steps.
    async fn follow(&self) -> Result<Vec<Transfer>, SourceError> {
        let scope = self.scope().await?;
        let tip = self.source.survey().await?.tip;
        let spans = self.spans(tip.at.number, &scope).await?;
        let blocks = self.source.confirm(&spans, &scope, &|address| *address == ALICE).await?;
        assert!(spans.windows(2).all(|pair| pair[1].first.parent == pair[0].last.at.hash));
        assert_eq!(spans.last().unwrap().last, self.source.agreed(tip.at.number).await?);
        assert!(blocks.iter().all(|block| block.time.is_some()));
        Ok(blocks.into_iter().flat_map(|block| block.transfers).collect())
    }

    async fn paid(&self) -> Result<Vec<(TransferKind, u64)>, SourceError> {
        Ok(self.follow().await?.iter().map(|transfer| (transfer.kind, transfer.amount.0.to())).collect())
    }

    async fn tip(&self) -> Result<u64, SourceError> {
        Ok(self.source.survey().await?.tip.at.number)
    }

    fn states(&self) -> Vec<EndpointState> {
        self.source.health().iter().map(|health| health.state).collect()
    }

    fn alerts(&self) -> Vec<(AlertKind, String)> {
        self.source.alerts().into_iter().map(|alert| (alert.kind, alert.subject)).collect()
    }
}

fn alert(kind: AlertKind, subject: &str) -> (AlertKind, String) {
    (kind, subject.into())
}

/// The message of an error of this variant.
#[track_caller]
fn failure<T: std::fmt::Debug>(outcome: Result<T, SourceError>, variant: fn(String) -> SourceError) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error, variant(error.to_string()));
    error.to_string()
}

/// Longer than any test may take.
const FOREVER: Duration = Duration::from_secs(3_600);
