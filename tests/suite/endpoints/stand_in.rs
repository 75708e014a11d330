//! A node in the test's own process, whose every answer can be spoilt.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use alloy::primitives::{B256, U64};
use async_trait::async_trait;
use chaintally::rpc::{Response, Transport};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::chain::Block;

#[derive(Clone)]
pub struct StandIn(Arc<Mutex<State>>);

type Rewrite = Box<dyn FnMut(&Value, &mut Value) + Send>;
type Intercept = Box<dyn FnMut(&[Value], &mut Value) -> Option<Response> + Send>;

#[derive(Default)]
pub struct State {
    pub blocks: Vec<Block>,
    pub finalized: Option<u64>,
    pub down: bool,
    pub delay: Duration,
    /// Every call so far, and when it came.
    pub calls: Vec<(Instant, Value)>,
    rewrites: Vec<(&'static str, Rewrite)>,
    intercept: Option<Intercept>,
}

impl StandIn {
    pub fn new(blocks: &[Block]) -> Self {
        Self(Arc::new(State { blocks: blocks.to_vec(), ..State::default() }.into()))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Lets `rewrite(params, reply)` change the replies of the methods that start with `prefix`.
    pub fn rewrite(&self, prefix: &'static str, rewrite: impl FnMut(&Value, &mut Value) + Send + 'static) {
        self.state().rewrites.push((prefix, Box::new(rewrite)));
    }

    pub fn fail(&self, prefix: &'static str, code: i64, message: &'static str) {
        self.rewrite(prefix, move |_, reply| set_error(reply, code, message));
    }

    pub fn without_traces(self) -> Self {
        self.fail("debug_", -32601, "method not found");
        self.fail("trace_", -32601, "method not found");
        self
    }

    /// Lets `intercept(calls, body)` change a whole reply, or answer in its place.
    pub fn intercept(&self, intercept: impl FnMut(&[Value], &mut Value) -> Option<Response> + Send + 'static) {
        self.state().intercept = Some(Box::new(intercept));
    }

    pub fn behave(&self) {
        let mut state = self.state();
        (state.rewrites, state.intercept, state.down) = (Vec::new(), None, false);
    }

    /// How often a method was called since that was last asked of any.
    pub fn take_calls(&self, method: &str) -> usize {
        std::mem::take(&mut self.state().calls).iter().filter(|(_, call)| call["method"] == method).count()
    }
}

#[async_trait]
impl Transport for StandIn {
    async fn post(&self, body: Vec<u8>) -> Result<Response, String> {
        let delay = self.state().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let request: Value = serde_json::from_slice(&body).unwrap();
        let calls = request.as_array().map_or(std::slice::from_ref(&request), Vec::as_slice);
        let mut state = self.state();
        if state.down {
            return Err("connection refused".into());
        }
        let mut replies: Vec<_> = calls.iter().map(|call| state.reply(call)).collect();
        let mut body = if request.is_array() { replies.into() } else { replies.remove(0) };
        Ok(state.intercept.as_mut().and_then(|it| it(calls, &mut body)).unwrap_or_else(|| http(200, &body)))
    }
}

impl State {
    fn reply(&mut self, call: &Value) -> Value {
        self.calls.push((Instant::now(), call.clone()));
        let (method, params) = (call["method"].as_str().unwrap(), &call["params"]);
        let mut reply = json!({"jsonrpc": "2.0", "id": call["id"], "result": self.result(method, params)});
        if method == "eth_getLogs" && reply["result"].is_null() {
            set_error(&mut reply, -32000, "unknown block");
        }
        for (_, rewrite) in self.rewrites.iter_mut().filter(|(prefix, _)| method.starts_with(prefix)) {
            rewrite(params, &mut reply);
        }
        reply
    }

    fn result(&self, method: &str, params: &Value) -> Option<Value> {
        let block = || self.block(&params[0]);
        let place = || {
            let position = |block: &Block| block.tx_hashes.iter().position(|hash| json!(hash) == params[0]);
            self.blocks.iter().find_map(|block| Some((block, position(block)?)))
        };
        Some(match method {
            "eth_chainId" => json!(U64::from(self.blocks[0].chain_id)),
            "eth_call" => json!(B256::with_last_byte(6)),
            "eth_getBlockByNumber" => block()?.json(params[1] == true),
            "eth_getBlockReceipts" => block()?.receipts_json().into(),
            "debug_traceBlockByNumber" | "debug_traceBlockByHash" => block()?.call_traces_json().into(),
            "trace_block" => block()?.flat_traces_json().into(),
            "eth_getTransactionByHash" => place().map(|(block, at)| block.transaction_json(at))?,
            "eth_getTransactionReceipt" => place().map(|(block, at)| block.receipts_json().swap_remove(at))?,
            "eth_getLogs" => self.logs(&params[0])?,
            _ => panic!("{method} was not expected"),
        })
    }

    /// Like many real nodes, it answers for the part of a range that it has.
    fn logs(&self, filter: &Value) -> Option<Value> {
        let range = match filter.get("blockHash") {
            Some(hash) => self.block(hash).map(|block| block.number..=block.number)?,
            None => number(&filter["fromBlock"])?..=number(&filter["toBlock"])?,
        };
        let receipts = self.blocks.iter().filter(|block| range.contains(&block.number)).flat_map(Block::receipts_json);
        Some(receipts.flat_map(|receipt| receipt["logs"].as_array().unwrap().clone()).collect())
    }

    fn block(&self, id: &Value) -> Option<&Block> {
        match id.as_str()? {
            "latest" => self.blocks.last(),
            "finalized" => self.blocks.get(self.finalized? as usize),
            hash if hash.len() == 66 => self.blocks.iter().find(|block| json!(block.hash) == *id),
            _ => self.blocks.get(number(id)? as usize),
        }
    }
}

pub fn number(quantity: &Value) -> Option<u64> {
    u64::from_str_radix(quantity.as_str()?.strip_prefix("0x")?, 16).ok()
}

pub fn set_error(reply: &mut Value, code: i64, message: &str) {
    *reply = json!({"jsonrpc": "2.0", "id": reply["id"], "error": {"code": code, "message": message}});
}

pub fn http(status: u16, body: &Value) -> Response {
    Response { status, retry_after: None, body: body.to_string().into() }
}

pub fn items(list: &mut Value) -> &mut Vec<Value> {
    list.as_array_mut().unwrap()
}
