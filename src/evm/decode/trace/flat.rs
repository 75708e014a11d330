//! Parity's traces: one list of frames, each with its path from the outermost.

use alloy::primitives::U256;
use serde::Deserialize;

use super::{Execution, FrameKind, Payment};
use crate::{
    evm::decode::{DecodeError, hex::Hex, mismatch},
    model::{Address, BlockRef, Hash},
};

/// An item of `trace_block` or `trace_transaction`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FlatTrace {
    #[serde(rename = "type")]
    kind: FrameKind,
    action: Action,
    result: Option<Created>,
    error: Option<String>,
    trace_address: Vec<u32>,
    subtraces: u32,
    transaction_hash: Option<Hex<Hash>>,
    block_hash: Option<Hex<Hash>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    call_type: Option<FrameKind>,
    from: Option<Hex<Address>>,
    to: Option<Hex<Address>>,
    value: Option<Hex<U256>>,
    address: Option<Hex<Address>>,
    refund_address: Option<Hex<Address>>,
    balance: Option<Hex<U256>>,
}

#[derive(Debug, Deserialize)]
struct Created {
    address: Option<Hex<Address>>,
}

pub(super) fn executions(traces: &[FlatTrace], block: BlockRef) -> Result<Vec<Execution>, DecodeError> {
    // These traces are asked for by number, so a reorg can put another block's in their place.
    if traces.iter().any(|trace| trace.block_hash.is_some_and(|hash| hash.0 != block.hash)) {
        return mismatch!("the traces of block {} are those of another block", block.number);
    }
    // Rewards are in one format only, so they are left for an audit to find whichever is served.
    let mut frames: Vec<_> = traces.iter().filter(|trace| trace.kind != FrameKind::Reward).collect();
    let of_transactions = frames.chunk_by_mut(|_, next| !next.trace_address.is_empty());
    let complete = |frames: &mut [&FlatTrace]| match execution(frames) {
        Some(execution) => Ok(execution),
        None => mismatch!("frames are missing from the traces of block {}", block.number),
    };
    of_transactions.map(complete).collect()
}

fn execution(frames: &mut [&FlatTrace]) -> Option<Execution> {
    // Some nodes list a self-destruct before the calls that preceded it.
    frames.sort_by_key(|frame| &frame.trace_address);
    let announced: u64 = frames.iter().map(|frame| u64::from(frame.subtraces)).sum();
    let (outer, inner) = frames.split_first()?;
    if !outer.trace_address.is_empty() || announced != inner.len() as u64 {
        return None;
    }
    let mut payments = Vec::new();
    let mut failed_at = outer.failed().then_some(&outer.trace_address);
    for frame in inner {
        if failed_at.is_some_and(|path| frame.trace_address.starts_with(path)) {
            continue;
        }
        if frame.failed() {
            failed_at = Some(&frame.trace_address);
        } else {
            payments.extend(frame.payment());
        }
    }
    Some(Execution {
        tx_hash: outer.transaction_hash.map(|hash| hash.0),
        sender: outer.action.from.map(|from| from.0),
        failed: outer.failed(),
        outer: outer.payment(),
        inner: payments,
    })
}

impl FlatTrace {
    fn failed(&self) -> bool {
        self.error.as_ref().is_some_and(|error| !error.is_empty())
    }

    fn payment(&self) -> Option<Payment> {
        let action = &self.action;
        let (kind, from, to, value) = match self.kind {
            FrameKind::Call => (action.call_type?, action.from, action.to, action.value),
            FrameKind::Create => (self.kind, action.from, self.result.as_ref()?.address, action.value),
            _ => (self.kind, action.address, action.refund_address, action.balance),
        };
        kind.payment(from.map(|from| from.0), to.map(|to| to.0), value.map(|value| value.0))
    }
}
