//! Whole blocks from one node, checked against their receipts, their roots and each other.

use std::ops::RangeInclusive;

use serde_json::json;

use super::{
    decode::{self, CallTrace, Checks, DecodeError, Decoder, FlatTrace, Receipt, Traces},
    node::{Node, Tracer, block_call, quantity, receipt_call},
};
use crate::{
    model::{Block, Hash, Header},
    rpc::{Call, Fault, FaultKind::*, Lane, Replies, off_thread},
};

pub const BLOCK_RECEIPTS: &str = "eth_getBlockReceipts";

/// What is read beside the blocks themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Nothing, so the transfers are only candidates.
    Bodies,
    Receipts,
    Traces,
}

pub struct Reading {
    pub blocks: Vec<(Header, Block)>,
    /// What failed to recompute, and was then left out of the checks.
    pub unproven: Option<Fault>,
    pub bytes: usize,
}

/// What a node sent for a range, not yet parsed.
struct Download {
    range: RangeInclusive<u64>,
    blocks: Replies,
    receipts: Receipts,
    traces: Option<(Tracer, Replies)>,
}

enum Receipts {
    NotAsked,
    ByBlock(Replies),
    ByTransaction(Replies),
}

pub async fn read(node: &Node, range: RangeInclusive<u64>, depth: Depth, decoder: &Decoder) -> Result<Reading, Fault> {
    let decoder = decoder.clone();
    with_download(node, range, depth, move |download| download.decode(&decoder)).await
}

/// The checks that one block passes, and whether it has transactions to make that mean something.
pub async fn self_test(node: &Node, number: u64) -> Result<(Checks, bool), Fault> {
    let test = |download: &Download| {
        let blocks = blocks_in(&download.blocks)?;
        let receipts = download.receipts.of_each(&blocks)?;
        Ok((Decoder::self_test(&blocks[0], &receipts[0])?, !blocks[0].transactions.is_empty()))
    };
    with_download(node, number..=number, Depth::Receipts, test).await
}

/// Falls back to a receipt at a time where a block's receipts are refused.
async fn with_download<T: Send + 'static>(
    node: &Node,
    range: RangeInclusive<u64>,
    depth: Depth,
    read: impl Fn(&Download) -> Result<T, Fault> + Clone + Send + 'static,
) -> Result<T, Fault> {
    let tracer = match depth {
        Depth::Traces => Some(node.tracer().await?.ok_or_else(|| Fault::new(Unsupported, "serves no traces"))?),
        _ => None,
    };
    let mut by_block = node.has_block_receipts();
    loop {
        let read = read.clone();
        let outcome = match download(node, range.clone(), depth, by_block, tracer).await {
            Ok(download) => off_thread(download.bytes(), move || read(&download)).await,
            Err(fault) => Err(fault),
        };
        let Err(fault) = outcome else { return outcome };
        match (fault.method, fault.kind) {
            (Some(BLOCK_RECEIPTS), Unsupported) => node.note_no_block_receipts(),
            (Some(BLOCK_RECEIPTS), TooLarge | Refused) => {}
            (_, Unsupported) => {
                node.forget_methods();
                return Err(fault);
            }
            _ => return Err(node.endpoint.excuse(fault, Some(*range.end()))),
        }
        by_block = false;
    }
}

/// Asks for everything at once, but for what must be asked by hash.
async fn download(
    node: &Node,
    range: RangeInclusive<u64>,
    depth: Depth,
    receipts_by_block: bool,
    tracer: Option<Tracer>,
) -> Result<Download, Fault> {
    let ask = |calls: Vec<Call>| async move { node.endpoint.ask(&calls, Lane::Data).await };
    let ask_if = |calls: Option<Vec<Call>>| async move {
        let Some(calls) = calls else { return Ok(None) };
        ask(calls).await.map(Some)
    };
    let numbers = || range.clone().map(quantity);
    let wants_receipts = depth != Depth::Bodies;
    let receipts_by_hash = wants_receipts && !receipts_by_block;
    let traces_by_hash = tracer == Some(Tracer::Geth) && node.is_recent(*range.end());

    let receipt_calls = (wants_receipts && receipts_by_block)
        .then(|| numbers().map(|number| Call::new(BLOCK_RECEIPTS, json!([number]))).collect());
    let trace_calls =
        tracer.filter(|_| !traces_by_hash).map(|tracer| numbers().map(|number| tracer.call(number, None)).collect());
    let block_calls = numbers().map(|number| block_call(number, true)).collect();
    let (mut blocks, receipts, mut traces) =
        tokio::try_join!(ask(block_calls), ask_if(receipt_calls), ask_if(trace_calls))?;
    let mut receipts = receipts.map_or(Receipts::NotAsked, Receipts::ByBlock);

    if receipts_by_hash || traces_by_hash {
        let hashes;
        (hashes, blocks) = off_thread(blocks.bytes(), move || (hashes_in(&blocks), blocks)).await;
        let (block_hashes, tx_hashes) = hashes?;
        let by_hash = |hash: &Hash| Tracer::Geth.call((), Some(*hash));
        let (late_receipts, late_traces) = tokio::try_join!(
            ask_if(receipts_by_hash.then(|| tx_hashes.iter().map(receipt_call).collect())),
            ask_if(traces_by_hash.then(|| block_hashes.iter().map(by_hash).collect())),
        )?;
        receipts = late_receipts.map_or(receipts, Receipts::ByTransaction);
        traces = traces.or(late_traces);
    }
    Ok(Download { range, blocks, receipts, traces: tracer.zip(traces) })
}

fn blocks_in(replies: &Replies) -> Result<Vec<decode::Block<'_>>, Fault> {
    replies.parse_bulk()?.into_iter().collect()
}

/// Those of the blocks, and those of all their transactions.
fn hashes_in(blocks: &Replies) -> Result<(Vec<Hash>, Vec<Hash>), Fault> {
    let blocks = blocks_in(blocks)?;
    let transactions = blocks.iter().flat_map(|block| &block.transactions);
    Ok((blocks.iter().map(|block| block.hash.0).collect(), transactions.map(|it| it.hash.0).collect()))
}

impl Download {
    fn bytes(&self) -> usize {
        let receipts = match &self.receipts {
            Receipts::NotAsked => 0,
            Receipts::ByBlock(replies) | Receipts::ByTransaction(replies) => replies.bytes(),
        };
        self.blocks.bytes() + receipts + self.traces.as_ref().map_or(0, |(_, replies)| replies.bytes())
    }

    fn decode(&self, decoder: &Decoder) -> Result<Reading, Fault> {
        let blocks = blocks_in(&self.blocks)?;
        if !blocks.iter().map(|block| block.number.0).eq(self.range.clone()) {
            return Err(Fault::new(Invalid, "answered with a block of another height"));
        }
        if let Some(pair) = blocks.windows(2).find(|pair| pair[1].parent_hash != pair[0].hash) {
            return Err(Fault::new(Invalid, format!("block {} does not follow from the one before", pair[1].number.0)));
        }
        let receipts = self.receipts.of_each(&blocks)?;
        let (nested, flat): (Vec<Vec<CallTrace>>, Vec<Vec<FlatTrace>>) = match &self.traces {
            Some((Tracer::Geth, replies)) => (lists(replies.parse_each()?, &blocks)?, Vec::new()),
            Some((Tracer::Parity, replies)) => (Vec::new(), lists(replies.parse_each()?, &blocks)?),
            None => Default::default(),
        };

        let mut reading = Reading { blocks: Vec::with_capacity(blocks.len()), unproven: None, bytes: self.bytes() };
        for (at, block) in blocks.iter().enumerate() {
            let traces = nested.get(at).map(|it| Traces::Nested(it)).or(flat.get(at).map(|it| Traces::Flat(it)));
            let decode = |decoder: &Decoder| match receipts.get(at) {
                Some(receipts) => decoder.block(block, receipts, traces),
                None => decoder.candidates(block),
            };
            reading.blocks.push(match decode(decoder) {
                Err(error @ DecodeError::DoesNotRecompute { failed, .. }) => {
                    reading.unproven.get_or_insert(error.into());
                    decode(&decoder.without(failed))?
                }
                decoded => decoded?,
            });
        }
        Ok(reading)
    }
}

impl Receipts {
    /// A list for each block, or no lists if none was asked for.
    fn of_each(&self, blocks: &[decode::Block<'_>]) -> Result<Vec<Vec<Receipt<'_>>>, Fault> {
        match self {
            Self::NotAsked => Ok(Vec::new()),
            Self::ByBlock(replies) => lists(replies.parse_bulk()?, blocks),
            Self::ByTransaction(replies) => {
                let mut receipts = replies.parse()?.into_iter();
                Ok(blocks.iter().map(|block| receipts.by_ref().take(block.transactions.len()).collect()).collect())
            }
        }
    }
}

/// Some nodes have a null for a block without transactions, and geth will not trace the genesis block.
fn lists<T>(outcomes: Vec<Result<Vec<T>, Fault>>, blocks: &[decode::Block<'_>]) -> Result<Vec<Vec<T>>, Fault> {
    let each = outcomes.into_iter().zip(blocks).map(|(outcome, block)| match outcome {
        Err(fault) if fault.kind == Missing && block.transactions.is_empty() => Ok(Vec::new()),
        outcome => outcome,
    });
    each.collect()
}
