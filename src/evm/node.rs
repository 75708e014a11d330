//! One EVM endpoint: where it says the chain is, and which optional methods it has.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::decode::{self, Checks, DecodeError, Decoder, Hex};
use crate::{
    model::{ChainId, Hash, Header},
    rpc::{Call, Endpoint, Fault, FaultKind::*, Lane, Limit, Member, Replies, View, off_thread},
};

/// Blocks this near the head may be replaced between two requests, or be missing behind a load balancer.
const RECENT_BLOCKS: u64 = 64;
const MOST_LOG_BLOCKS: usize = 10_000;
/// The balance reader's answer may be no longer than a contract's code.
pub const MOST_HOLDERS: usize = 744;

pub struct Node {
    pub endpoint: Arc<Endpoint>,
    /// Blocks in one `eth_getLogs`.
    pub log_blocks: Limit,
    /// Holders in one call of the balance reader.
    pub holders: Limit,
    chain: ChainId,
    /// Takes headers as they are reported: votes compare endpoints, also where a hard fork defeats recomputation.
    decoder: Decoder,
    logs_native_moves: AtomicBool,
    lacked_block_receipts_at: Mutex<Option<Instant>>,
    tracer: tokio::sync::Mutex<Option<(Option<Tracer>, Instant)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    Geth,
    Parity,
}

impl Node {
    pub fn new(endpoint: Arc<Endpoint>, chain: ChainId) -> Self {
        Self {
            endpoint,
            log_blocks: Limit::new(MOST_LOG_BLOCKS),
            holders: Limit::new(MOST_HOLDERS),
            chain,
            decoder: Decoder::of_any_asset(chain, Checks::NONE),
            logs_native_moves: false.into(),
            lacked_block_receipts_at: Mutex::default(),
            tracer: None.into(),
        }
    }

    /// The headers at these heights.
    pub async fn headers(&self, numbers: &[u64], lane: Lane) -> Result<Vec<Header>, Fault> {
        let calls: Vec<_> = numbers.iter().map(|number| block_call(quantity(*number), false)).collect();
        let (replies, decoder) = (self.endpoint.ask(&calls, lane).await?, self.decoder.clone());
        let headers = parse(replies, move |replies| {
            replies.parse::<decode::Header>()?.iter().map(|header| Ok(decoder.header(header)?)).collect()
        });
        let headers: Vec<Header> =
            headers.await.map_err(|fault| self.endpoint.excuse(fault, numbers.iter().copied().max()))?;
        if !headers.iter().map(|header| &header.at.number).eq(numbers) {
            return Err(Fault::new(Invalid, "answered with a block of another height"));
        }
        Ok(headers)
    }

    pub fn is_recent(&self, number: u64) -> bool {
        self.endpoint.head().is_none_or(|head| number + RECENT_BLOCKS > head)
    }

    /// As of the last head that it showed.
    pub fn logs_native_moves(&self) -> bool {
        self.logs_native_moves.load(Relaxed)
    }

    pub fn has_block_receipts(&self) -> bool {
        self.lacked_block_receipts_at.lock().unwrap().is_none_or(|at| at.elapsed() > self.endpoint.timing.relearn)
    }

    pub fn note_no_block_receipts(&self) {
        *self.lacked_block_receipts_at.lock().unwrap() = Some(Instant::now());
    }

    /// The kind of traces that it serves, found by trying. An error means that it could not be found out.
    pub async fn tracer(&self) -> Result<Option<Tracer>, Fault> {
        let mut known = self.tracer.lock().await;
        if let Some((tracer, at)) = *known
            && (tracer.is_some() || at.elapsed() < self.endpoint.timing.relearn)
        {
            return Ok(tracer);
        }
        let tracer = match self.serves(Tracer::Geth).await {
            Ok(true) => Some(Tracer::Geth),
            geth => match self.serves(Tracer::Parity).await? {
                true => Some(Tracer::Parity),
                false => geth.map(|_| None)?,
            },
        };
        *known = Some((tracer, Instant::now()));
        Ok(tracer)
    }

    /// What comes back after an outage may be another node.
    pub fn forget_methods(&self) {
        *self.lacked_block_receipts_at.lock().unwrap() = None;
        if let Ok(mut known) = self.tracer.try_lock() {
            *known = None;
        }
    }

    async fn serves(&self, tracer: Tracer) -> Result<bool, Fault> {
        let trace = || self.endpoint.call::<Vec<IgnoredAny>>(tracer.call("latest", None), Lane::Data);
        match self.endpoint.insist(trace).await {
            Ok(_) => Ok(true),
            Err(fault) if fault.kind == TooLarge || fault.text.contains("genesis") => Ok(true),
            Err(fault) if matches!(fault.kind, Unreachable | Throttled | Invalid) => Err(fault),
            Err(_) => Ok(false),
        }
    }

    async fn latest(&self) -> Result<Header, Fault> {
        let calls = [chain_id_call(), block_call("latest", false)];
        let replies = self.endpoint.ask(&calls, Lane::Header).await?;
        let results = replies.parse::<&RawValue>()?;
        let Hex::<u64>(chain) = reread(results[0])?;
        if ChainId(chain) != self.chain {
            return Err(Fault::new(WrongChain, format!("serves chain {chain}, not {}", self.chain)));
        }
        let header: decode::Header = reread(results[1])?;
        self.logs_native_moves.store(self.decoder.logs_native_moves(&header), Relaxed);
        Ok(self.decoder.header(&header)?)
    }

    /// Nodes refuse a tag that they lack in many ways, so any refusal means that.
    async fn finalized(&self) -> Result<Option<Header>, Fault> {
        let replies = match self.endpoint.ask(&[block_call("finalized", false)], Lane::Header).await {
            Err(fault) if !matches!(fault.kind, Unreachable | Throttled | Adapted) => return Ok(None),
            replies => replies?,
        };
        match replies.parse::<decode::Header>() {
            Ok(headers) => Ok(Some(self.decoder.header(&headers[0])?)),
            Err(fault) if fault.kind == Adapted => Err(fault),
            Err(_) => Ok(None),
        }
    }
}

#[async_trait]
impl Member for Node {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    async fn view(&self) -> Result<View, Fault> {
        let view = tokio::try_join!(self.latest(), self.finalized());
        if view.as_ref().is_err_and(|fault| matches!(fault.kind, Unreachable | WrongChain)) {
            self.forget_methods();
        }
        view.map(|(latest, finalized)| View { latest, finalized })
    }

    async fn header(&self, number: u64) -> Result<Header, Fault> {
        Ok(self.headers(&[number], Lane::Header).await?[0])
    }
}

impl Tracer {
    /// geth's traces do not name their block, so they are asked for by hash where it could change.
    pub fn call(self, number: impl Serialize, hash: Option<Hash>) -> Call {
        let options = json!({"tracer": "callTracer"});
        match (self, hash) {
            (Self::Geth, Some(hash)) => Call::new("debug_traceBlockByHash", json!([hash, options])),
            (Self::Geth, None) => Call::new("debug_traceBlockByNumber", json!([number, options])),
            (Self::Parity, _) => Call::new("trace_block", json!([number])),
        }
    }
}

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        let kind = if matches!(error, DecodeError::Mismatched(_)) { Invalid } else { Unproven };
        Self::new(kind, error.to_string())
    }
}

pub fn quantity(number: u64) -> Value {
    format!("{number:#x}").into()
}

pub fn chain_id_call() -> Call {
    Call::new("eth_chainId", json!([]))
}

pub fn block_call(number: impl Serialize, with_transactions: bool) -> Call {
    Call::new("eth_getBlockByNumber", json!([number, with_transactions]))
}

pub fn receipt_call(hash: &Hash) -> Call {
    Call::new("eth_getTransactionReceipt", json!([hash]))
}

/// Reads replies off the async threads.
pub async fn parse<T: Send + 'static>(
    replies: Replies,
    read: impl FnOnce(&Replies) -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    off_thread(replies.bytes(), move || read(&replies)).await
}

fn reread<'a, T: Deserialize<'a>>(result: &'a RawValue) -> Result<T, Fault> {
    serde_json::from_str(result.get()).map_err(|error| Fault::new(Invalid, format!("sent a malformed head: {error}")))
}
