//! Questions that an operator asks of endpoints, outside the work of following.

use std::{sync::Arc, time::Instant};

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    EvmSource, balances,
    blocks::BLOCK_RECEIPTS,
    decode::{Hex, TRANSFER_TOPIC},
    node::{Node, Tracer, chain_id_call, quantity},
    prepare::self_test,
};
use crate::{
    config,
    model::{Address, AssetId, ChainId},
    rpc::{Call, Endpoint, Fault, Http, Lane, Member, Timing},
    source::EndpointReport,
};

const BATCH_TRIED_CALLS: usize = 100;
const LOG_RANGES_TRIED: [u64; 8] = [10_000, 5_000, 2_000, 1_000, 500, 100, 10, 1];
const STATE_DEPTHS_TRIED: [u64; 6] = [1_000_000, 10_000, 1_000, 100, 10, 0];

/// The chain that a URL serves, and its height.
pub async fn identify(config: &config::Endpoint) -> Result<(ChainId, u64)> {
    let endpoint = Endpoint::new("", 0, config, Arc::new(Http::new(config)?), Timing::default());
    let height = number(&endpoint, Call::new("eth_blockNumber", json!([])));
    let (chain, height) = tokio::try_join!(number(&endpoint, chain_id_call()), height).map_err(|fault| {
        anyhow!("cannot reach {}: check that the node is up, and the URL", endpoint.describe(&fault))
    })?;
    Ok((ChainId(chain), height))
}

/// Tries out every endpoint, in a few dozen requests each.
pub(super) async fn each(source: &EvmSource) -> Vec<EndpointReport> {
    let each = source.pool.members.iter().zip(&source.chain.endpoints).map(|(node, config)| async move {
        let mut report = EndpointReport::of(config);
        report.error = fill(node, &mut report).await.err().map(|fault| node.endpoint.describe(&fault));
        report
    });
    join_all(each).await
}

async fn fill(node: &Node, report: &mut EndpointReport) -> Result<(), Fault> {
    let endpoint = &node.endpoint;
    report.chain_id = Some(ChainId(number(endpoint, chain_id_call()).await?));
    // On a connection that is open by now.
    let asked = Instant::now();
    number(endpoint, chain_id_call()).await?;
    report.latency_ms = Some(asked.elapsed().as_millis() as u64);

    let view = endpoint.insist(|| node.view()).await?;
    let head = view.latest.at.number;
    (report.head, report.head_time) = (Some(head), Some(view.latest.time));
    report.finalized = view.finalized.map(|header| header.at.number);

    let batch = vec![chain_id_call(); BATCH_TRIED_CALLS.min(endpoint.batch_calls())];
    endpoint.insist(|| async { endpoint.ask(&batch, Lane::Data).await?.parse::<IgnoredAny>() }).await?;
    report.batch_calls = Some(endpoint.batch_calls());
    report.log_range_blocks = widest_log_range(endpoint, head).await;
    report.state_depth_blocks = deepest_state(node, head).await;

    let tracer = node.tracer().await?;
    let methods = [
        (BLOCK_RECEIPTS, accepts(endpoint, Call::new(BLOCK_RECEIPTS, json!([quantity(head)]))).await),
        ("eth_getLogs", report.log_range_blocks.is_some()),
        ("eth_call", report.state_depth_blocks.is_some()),
        ("debug_traceBlockByNumber", tracer == Some(Tracer::Geth)),
        ("trace_block", tracer == Some(Tracer::Parity)),
    ];
    report.methods = methods.into_iter().filter_map(|(method, served)| served.then_some(method)).collect();
    report.recomputes = Some(self_test(node).await?.to_string());
    Ok(())
}

/// Asks for the logs of an address that has none, so that only the range can be too large.
async fn widest_log_range(endpoint: &Arc<Endpoint>, head: u64) -> Option<u64> {
    for blocks in LOG_RANGES_TRIED.map(|blocks| blocks.min(head + 1)) {
        let (from, to) = (quantity(head + 1 - blocks), quantity(head));
        let filter = json!({"fromBlock": from, "toBlock": to, "address": [Address::ZERO], "topics": [TRANSFER_TOPIC]});
        if accepts(endpoint, Call::new("eth_getLogs", json!([filter]))).await {
            return Some(blocks);
        }
    }
    None
}

async fn deepest_state(node: &Node, head: u64) -> Option<u64> {
    for depth in STATE_DEPTHS_TRIED.map(|depth| depth.min(head)) {
        let read = || async move {
            let at = node.header(head - depth).await?.at;
            balances::ask(node, at, AssetId::Native, &[Address::ZERO]).await
        };
        if node.endpoint.insist(read).await.is_ok() {
            return Some(depth);
        }
    }
    None
}

async fn accepts(endpoint: &Arc<Endpoint>, call: Call) -> bool {
    endpoint.insist(|| endpoint.call::<IgnoredAny>(call.clone(), Lane::Data)).await.is_ok()
}

async fn number(endpoint: &Arc<Endpoint>, call: Call) -> Result<u64, Fault> {
    Ok(endpoint.insist(|| endpoint.call::<Hex<u64>>(call.clone(), Lane::Header)).await?.0)
}
