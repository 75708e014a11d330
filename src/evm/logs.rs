//! Token transfers from one node's `eth_getLogs`. The filter names contracts and never recipients, so the
//! number of calls does not depend on how many addresses are watched.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::{
    blocks::{self, Depth},
    decode::{Decoder, LoneLog, TRANSFER_TOPIC},
    node::{Node, parse, quantity},
};
use crate::{
    model::{Address, AssetId, Block, Hash, Header, Transfer},
    rpc::{Call, Fault, FaultKind::*, Lane},
};

/// geth takes no more in a filter. With more listed, every contract's transfers are read.
const MOST_CONTRACTS: usize = 1_000;
/// Providers that cut an answer short without saying so do it at a multiple of this.
const ROUND_COUNT: usize = 1_000;

/// What two honest endpoints say alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logged {
    pub first: Header,
    pub last: Header,
    pub blocks: Vec<Block>,
}

pub struct Query<'a> {
    pub range: RangeInclusive<u64>,
    pub contracts: &'a [Address],
    pub decoder: &'a Decoder,
}

impl Query<'_> {
    /// Also returns how many bytes that took.
    pub async fn ask(&self, node: &Node) -> Result<(Logged, usize), Fault> {
        let (start, end) = self.range.clone().into_inner();
        let ends = if start == end { vec![end] } else { vec![start, end] };
        let (headers, (blocks, bytes)) = if node.is_recent(end) {
            // The last block is pinned first. If it is still on the chain afterwards, so is what was read meanwhile.
            let last = node.headers(&[end], Lane::Data).await?[0];
            let first = node.headers(&ends[..ends.len() - 1], Lane::Data);
            let (mut headers, logged) = tokio::try_join!(first, self.transfers(node, Some(last.at.hash)))?;
            headers.push(last);
            (headers, logged)
        } else {
            tokio::try_join!(node.headers(&ends, Lane::Data), self.transfers(node, None))?
        };
        let (first, last) = (headers[0], headers[headers.len() - 1]);
        let is_stray = |Block { at, .. }: &Block| {
            !self.range.contains(&at.number) || headers.iter().any(|end| end.at.number == at.number && end.at != *at)
        };
        if let Some(block) = blocks.iter().find(|block| is_stray(block)) {
            return Err(Fault::new(
                Invalid,
                format!("sent logs of a block {} that was not asked for", block.at.number),
            ));
        }
        Ok((Logged { first, last, blocks }, bytes))
    }

    /// Splits the range for as long as the node finds it too large.
    async fn transfers(&self, node: &Node, pin: Option<Hash>) -> Result<(Vec<Block>, usize), Fault> {
        let (mut from, end) = self.range.clone().into_inner();
        let (mut found, mut bytes) = (Vec::new(), 0);
        while from <= end {
            let size = node.log_blocks.get().min((end - from + 1) as usize);
            let to = from + size as u64 - 1;
            let (blocks, taken) = match self.request(node, from, to, pin.filter(|_| to == end)).await {
                Ok(answer) => answer,
                // Starting the range over would raise the limit again, and trip on it at the same place.
                Err(fault) if fault.kind == Adapted => continue,
                Err(fault) if fault.kind == TooLarge && size == 1 => self.by_receipts(node, from).await?,
                Err(fault) if fault.kind == TooLarge => {
                    node.log_blocks.refused(size);
                    continue;
                }
                Err(fault) => return Err(node.endpoint.excuse(fault, Some(to))),
            };
            node.log_blocks.accepted(size);
            found.extend(blocks);
            (from, bytes) = (to + 1, bytes + taken);
        }
        Ok((found, bytes))
    }

    /// A lagging node behind a load balancer answers a range with `[]`, but a hash with an error. So a
    /// pinned block is asked for by hash, in one request with the range before it.
    async fn request(&self, node: &Node, from: u64, to: u64, pin: Option<Hash>) -> Result<(Vec<Block>, usize), Fault> {
        let ranged = |to| self.call(json!({"fromBlock": quantity(from), "toBlock": quantity(to)}));
        let calls = match pin.map(|hash| self.call(json!({"blockHash": hash}))) {
            None => vec![ranged(to)],
            Some(pinned) if from == to => vec![pinned],
            Some(pinned) => vec![ranged(to - 1), pinned],
        };
        let decoder = self.decoder.clone();
        parse(node.endpoint.ask(&calls, Lane::Data).await?, move |replies| {
            let mut blocks = Vec::new();
            for logs in replies.parse_bulk::<Vec<LoneLog>>()? {
                let logs = logs?;
                if !logs.is_empty() && logs.len().is_multiple_of(ROUND_COUNT) {
                    return Err(Fault::new(TooLarge, format!("eth_getLogs may have stopped at {} logs", logs.len())));
                }
                blocks.extend(decoder.logs(&logs)?);
            }
            Ok((blocks, replies.bytes()))
        })
        .await
    }

    /// The same as the logs would have given.
    async fn by_receipts(&self, node: &Node, number: u64) -> Result<(Vec<Block>, usize), Fault> {
        let mut reading = blocks::read(node, number..=number, Depth::Receipts, self.decoder).await?;
        if let Some(fault) = reading.unproven {
            return Err(fault);
        }
        let Block { at, transfers, .. } = reading.blocks.remove(0).1;
        let tokens = transfers.into_iter().filter(|transfer| transfer.asset != AssetId::Native);
        let transfers: Vec<_> = tokens.map(|transfer| Transfer { proven: false, ..transfer }).collect();
        let block = (!transfers.is_empty()).then_some(Block { at, time: None, transfers });
        Ok((block.into_iter().collect(), reading.bytes))
    }

    fn call(&self, mut filter: Value) -> Call {
        filter["topics"] = json!([TRANSFER_TOPIC]);
        if self.contracts.len() <= MOST_CONTRACTS {
            filter["address"] = json!(self.contracts);
        }
        Call::new("eth_getLogs", json!([filter]))
    }
}
