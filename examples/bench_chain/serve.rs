//! A JSON-RPC node that answers from bytes serialised in advance, so that it is not what a benchmark measures.

use std::{collections::HashMap, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use alloy::primitives::{Address, B256, U64};
use anyhow::Result;
use axum::{
    Router,
    body::Body,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
    serve::ListenerExt,
};
use bytes::Bytes;
use futures_util::stream;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    chain::Block,
    generate::{CHAIN_ID, TOKENS},
};

struct Node {
    blocks: Vec<Rendered>,
    numbers: HashMap<B256, usize>,
    /// Each transaction's block and position.
    places: HashMap<B256, (usize, usize)>,
}

/// Lone transactions, receipts and logs are slices of the block's bytes.
struct Rendered {
    header: Bytes,
    full: Bytes,
    receipts: Bytes,
    traces: Bytes,
    each_transaction: Vec<Bytes>,
    each_receipt: Vec<Bytes>,
    each_log: Vec<(Address, B256, Bytes)>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

#[derive(Deserialize)]
struct Request {
    id: Value,
    method: String,
    #[serde(default)]
    params: Value,
}

pub async fn start(blocks: Vec<Block>) -> Result<SocketAddr> {
    let numbers = blocks.iter().map(|block| block.hash).zip(0..).collect();
    let places = blocks.iter().enumerate().flat_map(|(number, block)| {
        block.tx_hashes.iter().enumerate().map(move |(position, &hash)| (hash, (number, position)))
    });
    let node = Node { numbers, places: places.collect(), blocks: blocks.into_par_iter().map(render).collect() };
    let routes = Router::new().route("/", post(respond)).route("/{latency_ms}", post(respond));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).expect("an open socket takes options"));
    tokio::spawn(axum::serve(listener, routes.with_state(Arc::new(node))).into_future());
    Ok(address)
}

fn render(block: Block) -> Rendered {
    let (full_json, receipts_json) = (block.json(true), block.receipts_json());
    let (full, receipts) = (serialised(&full_json), serialised(&receipts_json));
    let logs = block.body.transactions.iter().flat_map(|transaction| &transaction.logs);
    let logs_json = receipts_json.iter().flat_map(|receipt| items(&receipt["logs"]));
    Rendered {
        header: serialised(&block.json(false)),
        traces: serialised(&block.call_traces_json()),
        each_transaction: slices(&full, items(&full_json["transactions"])),
        each_receipt: slices(&receipts, &receipts_json),
        each_log: logs.zip(slices(&receipts, logs_json)).map(|(log, it)| (log.address, log.topics[0], it)).collect(),
        full,
        receipts,
    }
}

async fn respond(State(node): State<Arc<Node>>, latency_ms: Option<Path<u64>>, body: Bytes) -> Response {
    if let Some(Path(latency_ms @ 1..)) = latency_ms {
        tokio::time::sleep(Duration::from_millis(latency_ms)).await;
    }
    let (requests, open, close) = match serde_json::from_slice::<OneOrMany<Request>>(&body) {
        Ok(OneOrMany::One(request)) => (vec![request], "", ""),
        Ok(OneOrMany::Many(requests)) => (requests, "[", "]"),
        Err(_) => return StatusCode::BAD_REQUEST.into_response(),
    };
    let mut chunks = Vec::new();
    for (position, request) in requests.iter().enumerate() {
        let (key, value) = match node.answer(request) {
            Ok(result) => ("result", result.unwrap_or(Bytes::from_static(b"null"))),
            Err(error) => ("error", serialised(&error)),
        };
        let before = if position == 0 { open } else { "}," };
        chunks.extend([format!(r#"{before}{{"jsonrpc":"2.0","id":{},"{key}":"#, request.id).into(), value]);
    }
    chunks.push(format!("}}{close}").into());
    let length = chunks.iter().map(Bytes::len).sum::<usize>().to_string();
    let body = Body::from_stream(stream::iter(chunks.into_iter().map(Ok::<_, Infallible>)));
    ([(header::CONTENT_TYPE, "application/json"), (header::CONTENT_LENGTH, &length)], body).into_response()
}

impl Node {
    fn answer(&self, request: &Request) -> Result<Option<Bytes>, Value> {
        let first = &request.params[0];
        let block = || self.blocks.get(self.number(first)?);
        let place = || self.places.get(&B256::deserialize(first).ok()?);
        Ok(match request.method.as_str() {
            "eth_chainId" => Some(serialised(&U64::from(CHAIN_ID))),
            "eth_blockNumber" => Some(serialised(&U64::from(self.blocks.len() - 1))),
            "eth_getBlockByNumber" | "eth_getBlockByHash" if request.params[1] == true => {
                block().map(|it| it.full.clone())
            }
            "eth_getBlockByNumber" | "eth_getBlockByHash" => block().map(|it| it.header.clone()),
            "eth_getBlockReceipts" => block().map(|it| it.receipts.clone()),
            "debug_traceBlockByNumber" | "debug_traceBlockByHash" => block().map(|it| it.traces.clone()),
            "eth_getTransactionByHash" => place().map(|&(number, at)| self.blocks[number].each_transaction[at].clone()),
            "eth_getTransactionReceipt" => place().map(|&(number, at)| self.blocks[number].each_receipt[at].clone()),
            "eth_getLogs" => Some(self.logs(first).ok_or(json!({ "code": -32602, "message": "invalid filter" }))?),
            "eth_call" if asks_decimals(first) => Some(serialised(&B256::with_last_byte(6))),
            method => return Err(json!({ "code": -32601, "message": format!("the method {method} does not exist") })),
        })
    }

    /// Every block is final.
    fn number(&self, block: &Value) -> Option<usize> {
        match block.get("blockHash").unwrap_or(block).as_str().unwrap_or("latest") {
            "latest" | "safe" | "finalized" => Some(self.blocks.len() - 1),
            hash if hash.len() == 66 => self.numbers.get(&hash.parse::<B256>().ok()?).copied(),
            number => number.parse::<U64>().ok().map(|number| number.to()),
        }
    }

    /// Filters by address and first topic.
    fn logs(&self, filter: &Value) -> Option<Bytes> {
        let bound = |key| self.number(filter.get("blockHash").unwrap_or(&filter[key]));
        let (addresses, topics) = (choices::<Address>(&filter["address"])?, choices::<B256>(&filter["topics"][0])?);
        let logs = self.blocks.get(bound("fromBlock")?..=bound("toBlock")?)?.iter().flat_map(|block| &block.each_log);
        let found = logs.filter(|(address, topic, _)| {
            (addresses.is_empty() || addresses.contains(address)) && (topics.is_empty() || topics.contains(topic))
        });
        let found: Vec<&[u8]> = found.map(|(.., log)| log.as_ref()).collect();
        Some([b"[", found.join(&b',').as_slice(), b"]"].concat().into())
    }
}

fn asks_decimals(call: &Value) -> bool {
    let listed = Address::deserialize(&call["to"]).is_ok_and(|to| TOKENS.iter().any(|token| token.1 == to));
    listed && (call["data"] == "0x313ce567" || call["input"] == "0x313ce567")
}

fn choices<T: for<'de> Deserialize<'de>>(value: &Value) -> Option<Vec<T>> {
    Some(match Option::<OneOrMany<T>>::deserialize(value).ok()? {
        Some(OneOrMany::One(choice)) => vec![choice],
        Some(OneOrMany::Many(choices)) => choices,
        None => Vec::new(),
    })
}

/// Where each of these values lies in the bytes that hold them all, in order.
fn slices<'a>(whole: &Bytes, parts: impl IntoIterator<Item = &'a Value>) -> Vec<Bytes> {
    let mut rest = whole.clone();
    let next = |part| {
        let part = serialised(part);
        let start = memchr::memmem::find(&rest, &part).expect("a value serialises the same way twice");
        rest.split_to(start + part.len()).slice(start..)
    };
    parts.into_iter().map(next).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().expect("it was built as a list")
}

fn serialised(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("JSON values serialise").into_boxed_slice().into()
}
