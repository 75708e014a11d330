//! Questions that an operator asks of nodes, outside the work of following.

use std::{sync::Arc, time::Instant};

use anyhow::{Context, Result, anyhow};
use futures_util::future::join_all;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    UtxoSource,
    node::{Node, genesis_call},
};
use crate::{
    config,
    model::{ChainId, Hash, Network},
    rpc::{Call, Endpoint, Fault, FaultKind, Http, Lane, Member, Timing},
    source::EndpointReport,
};

/// The network that a node serves, and its height.
pub async fn identify(config: &config::Endpoint) -> Result<(ChainId, u64)> {
    let endpoint = Endpoint::new("", 0, config, Arc::new(Http::new(config)?), Timing::default());
    let genesis = endpoint.insist(|| endpoint.call::<Hash>(genesis_call(), Lane::Header));
    let height = endpoint.insist(|| endpoint.call::<u64>(Call::new("getblockcount", json!([])), Lane::Header));
    let (genesis, height) = tokio::try_join!(genesis, height).map_err(|fault| {
        anyhow!("cannot reach {}: check that the node is up, and the URL and --cookie", endpoint.describe(&fault))
    })?;
    let network = Network::with_genesis(genesis).context("the node's genesis block is not Bitcoin's or Litecoin's")?;
    Ok((network.chain_id(), height))
}

pub(super) async fn each(source: &UtxoSource) -> Vec<EndpointReport> {
    let chain = source.chain.id;
    let each = source.pool.members.iter().zip(&source.chain.endpoints).map(|(node, config)| async move {
        let mut report = EndpointReport::of(config);
        report.error = fill(node, chain, &mut report).await.err().map(|fault| node.endpoint.describe(&fault));
        report
    });
    join_all(each).await
}

async fn fill(node: &Node, chain: ChainId, report: &mut EndpointReport) -> Result<(), Fault> {
    let endpoint = &node.endpoint;
    let latest = endpoint.insist(|| node.view()).await?.latest;
    let (head, asked) = (latest.at.number, Instant::now());
    endpoint.call::<Hash>(genesis_call(), Lane::Header).await?;
    report.latency_ms = Some(asked.elapsed().as_millis() as u64);
    (report.chain_id, report.head, report.head_time) = (Some(chain), Some(head), Some(latest.time));

    endpoint.insist(|| node.span(head..=head)).await?;
    report.methods.push("getblock");
    report.recomputes = Some("header hash, Merkle root, transaction hashes".into());
    for (method, params) in [("scantxoutset", json!(["status"])), ("estimatesmartfee", json!([6]))] {
        // With no scan under way, its status is null.
        let outcome = endpoint.call::<IgnoredAny>(Call::new(method, params), Lane::Data).await;
        if outcome.err().is_none_or(|fault| fault.kind == FaultKind::Missing) {
            report.methods.push(method);
        }
    }
    Ok(())
}
