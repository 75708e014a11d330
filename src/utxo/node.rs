//! One node: where it says the chain is, its blocks, and its unspent outputs.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use async_trait::async_trait;
use bitcoin::FeeRate;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::wire::{self, Coins};
use crate::{
    config,
    model::{BlockRef, Hash, Header, Network, OutPoint, Output, ScriptAddress, Span, TransferKind},
    rpc::{
        self, Call, Endpoint, Fault,
        FaultKind::{self, *},
        Http, Lane, Member, Response, Timing, Transport, View, off_thread,
    },
    source::Mined,
    watchdog,
};

/// A scan reads every unspent output of the chain, which takes minutes on Bitcoin.
const SCAN_TIMEOUT: Duration = Duration::from_hours(1);
/// How many of a transaction's outputs are tried, to find its block without `txindex`.
const OUTPUTS_TRIED: u64 = 50;

pub struct Node {
    pub endpoint: Arc<Endpoint>,
    /// The same node, with the patience for a scan.
    scanner: Arc<Endpoint>,
    network: Network,
}

#[derive(Clone, Copy, Debug)]
pub struct FeeRates {
    /// Absent until the node has watched enough transactions confirm.
    pub estimate: Option<FeeRate>,
    /// What it takes to enter the node's mempool.
    pub floor: FeeRate,
}

/// Before version 28 a node answers a lone call's error with status 500, and the same in a batch with 200.
struct ErrorsAsReplies(Http);

#[async_trait]
impl Transport for ErrorsAsReplies {
    async fn post(&self, body: Vec<u8>) -> Result<Response, String> {
        let response = self.0.post(body).await?;
        let is_reply = response.status == 500 && rpc::wire::errors(&response.body).next().is_some();
        Ok(if is_reply { Response { status: 200, ..response } } else { response })
    }
}

impl Node {
    pub fn new(chain: &str, position: usize, config: &config::Endpoint, network: Network) -> anyhow::Result<Self> {
        let transport = Arc::new(ErrorsAsReplies(Http::new(config)?));
        let with = |timeout| {
            let config = config::Endpoint { timeout, ..config.clone() };
            Endpoint::new(chain, position, &config, transport.clone(), Timing::default())
        };
        Ok(Self { endpoint: with(config.timeout), scanner: with(SCAN_TIMEOUT.max(config.timeout)), network })
    }

    /// Everyone's outputs and inputs in these blocks, and how many bytes it took to read them.
    pub async fn span(&self, range: RangeInclusive<u64>) -> Result<(Span, usize), Fault> {
        let calls: Vec<_> = range.clone().map(hash_call).collect();
        let hashes = self.endpoint.ask(&calls, Lane::Data).await.and_then(|replies| replies.parse::<Hash>());
        let hashes = hashes.map_err(|fault| self.endpoint.excuse(fault, Some(*range.end())))?;
        // From version 23 on, Bitcoin Core then adds each input's script. Earlier ones take 3 for 2.
        let verbosity = if self.network.is_litecoin() { 2 } else { 3 };
        let calls: Vec<_> = hashes.iter().map(|hash| Call::new("getblock", json!([bare(*hash), verbosity]))).collect();
        let (replies, served_by) = (self.endpoint.ask(&calls, Lane::Data).await?, self.endpoint.position);
        let bytes = replies.bytes();
        let asked: Vec<_> = range.zip(hashes).map(|(number, hash)| BlockRef { number, hash }).collect();
        let read = move || wire::span(&replies.parse::<wire::Block>()?, &asked, served_by);
        Ok((off_thread(bytes, read).await?, bytes))
    }

    pub async fn unspent(&self, addresses: &[ScriptAddress]) -> Result<(BlockRef, Vec<Output>), Fault> {
        let scripts: Vec<_> = addresses.iter().map(|it| format!("raw({})", it.script().to_hex_string())).collect();
        let scan = [Call::new("scantxoutset", json!(["start", scripts]))];
        let replies = watchdog::however_long(self.scanner.ask(&scan, Lane::Data)).await?;
        replies.parse::<wire::Scan>()?[0].outputs()
    }

    pub async fn are_unspent(&self, outputs: &[OutPoint]) -> Result<Vec<bool>, Fault> {
        let calls: Vec<_> = outputs.iter().map(|at| output_call(*at)).collect();
        let answers = self.endpoint.ask(&calls, Lane::Data).await?.parse_each::<IgnoredAny>()?;
        answers.into_iter().map(|answer| Ok(unless(Missing, answer)?.is_some())).collect()
    }

    /// Takes each transaction's hash, and its block's.
    pub async fn whole(&self, mined: &[(Hash, Hash)]) -> Result<Vec<Option<bitcoin::Transaction>>, Fault> {
        let call = |(hash, block): &(Hash, Hash)| Call::new("getrawtransaction", json!([bare(*hash), 1, bare(*block)]));
        let replies = self.endpoint.ask(&mined.iter().map(call).collect::<Vec<_>>(), Lane::Data).await?;
        let answers = replies.parse_each::<wire::Transaction>()?.into_iter().zip(mined);
        answers.map(|(answer, (hash, _))| unless(Pruned, answer)?.map(|it| it.rebuild_as(*hash)).transpose()).collect()
    }

    pub async fn transaction(&self, hash: Hash) -> Result<Option<Mined>, Fault> {
        let Some(block) = self.block_of(hash).await? else { return Ok(None) };
        let whole = self.whole(&[(hash, block.hash)]).await?.remove(0);
        let whole = whole.ok_or_else(|| Fault::new(Pruned, format!("has pruned block {}", block.number)))?;
        let transfers = wire::transfers(&whole, hash, TransferKind::Native).collect();
        Ok(Some(Mined { block, succeeded: true, transfers }))
    }

    pub async fn fee_rates(&self, within_blocks: u16) -> Result<FeeRates, Fault> {
        /// In coins for 1,000 virtual bytes.
        #[derive(Deserialize)]
        struct Rate {
            #[serde(alias = "mempoolminfee")]
            feerate: Option<Coins>,
        }
        let calls = [Call::new("estimatesmartfee", json!([within_blocks])), Call::new("getmempoolinfo", json!([]))];
        let mut rates = self.endpoint.ask(&calls, Lane::Data).await?.parse_each::<Rate>()?;
        let rate = |rate: Rate| rate.feerate.map(|Coins(rate)| FeeRate::from_sat_per_kwu(rate.div_ceil(4)));
        let floor = rate(rates.remove(1)?).ok_or_else(|| Fault::new(Invalid, "named no minimum fee"))?;
        // With `-blocksonly`, Bitcoin Core refuses to estimate.
        Ok(FeeRates { estimate: rates.remove(0).ok().and_then(rate), floor })
    }

    /// `txindex` tells, where there is one. So does any output that is unspent.
    async fn block_of(&self, hash: Hash) -> Result<Option<BlockRef>, Fault> {
        /// An output counts its confirmations up to the best block, and a transaction names its own.
        #[derive(Deserialize)]
        struct Trace {
            blockhash: Option<Hash>,
            bestblock: Option<Hash>,
            #[serde(default)]
            confirmations: u64,
        }
        let mut calls: Vec<_> = (0..OUTPUTS_TRIED).map(|vout| output_call(OutPoint { tx_hash: hash, vout })).collect();
        calls.push(Call::new("getrawtransaction", json!([bare(hash), 1])));
        let mut answers = self.endpoint.ask(&calls, Lane::Data).await?.parse_each::<Trace>()?;
        let indexed = answers.pop().and_then(Result::ok).filter(|trace| trace.confirmations > 0);
        if let Some(block) = indexed.and_then(|trace| trace.blockhash) {
            return Ok(Some(self.header_of(block).await?.at));
        }
        for answer in answers {
            if let Some(Trace { bestblock: Some(best), confirmations, .. }) = unless(Missing, answer)? {
                let number = (self.header_of(best).await?.at.number + 1).saturating_sub(confirmations);
                return Ok(Some(self.header(number).await?.at));
            }
        }
        Ok(None)
    }

    async fn header_of(&self, hash: Hash) -> Result<Header, Fault> {
        let replies = self.endpoint.ask(&[Call::new("getblockheader", json!([bare(hash)]))], Lane::Header).await?;
        let header = replies.parse::<wire::Block>()?[0].header()?;
        if header.at.hash == hash { Ok(header) } else { Err(Fault::new(Invalid, "answered with another block")) }
    }
}

#[async_trait]
impl Member for Node {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    async fn view(&self) -> Result<View, Fault> {
        let calls = [genesis_call(), Call::new("getbestblockhash", json!([]))];
        let hashes = self.endpoint.ask(&calls, Lane::Header).await?.parse::<Hash>()?;
        if hashes[0] != self.network.genesis() {
            let served = Network::with_genesis(hashes[0]).map_or("an unknown network".into(), |it| it.to_string());
            return Err(Fault::new(WrongChain, format!("serves {served}, not {}", self.network)));
        }
        Ok(View { latest: self.header_of(hashes[1]).await?, finalized: None })
    }

    async fn header(&self, number: u64) -> Result<Header, Fault> {
        let hash = self.endpoint.call::<Hash>(hash_call(number), Lane::Header).await;
        let header = self.header_of(hash.map_err(|fault| self.endpoint.excuse(fault, Some(number)))?).await?;
        if header.at.number != number {
            return Err(Fault::new(Invalid, "answered with a block of another height"));
        }
        Ok(header)
    }
}

pub fn genesis_call() -> Call {
    hash_call(0)
}

fn hash_call(number: u64) -> Call {
    Call::new("getblockhash", json!([number]))
}

/// It is answered with null if the output is spent in a block, or never was in one.
fn output_call(at: OutPoint) -> Call {
    Call::new("gettxout", json!([bare(at.tx_hash), at.vout, false]))
}

fn bare(hash: Hash) -> Value {
    alloy::hex::encode(hash).into()
}

/// Takes one kind of fault for "there is none".
fn unless<T>(absent: FaultKind, answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    answer.map(Some).or_else(|fault| if fault.kind == absent { Ok(None) } else { Err(fault) })
}
