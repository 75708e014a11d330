//! Call traces in either format, reduced to the payments that took effect.

mod flat;
mod nested;

use alloy::primitives::U256;
pub use flat::FlatTrace;
pub use nested::CallTrace;

use super::{DecodeError, mismatch, wire::Transaction};
use crate::model::{Address, BlockRef, Hash};

/// The traces of a block, or of one transaction.
#[derive(Clone, Copy, Debug)]
pub enum Traces<'a> {
    /// From `debug_traceBlockByHash` with `callTracer`. A lone frame converts into a `CallTrace`.
    Nested(&'a [CallTrace]),
    /// From `trace_block` or `trace_transaction`.
    Flat(&'a [FlatTrace]),
}

/// What one transaction did.
#[derive(Clone, Debug, Default)]
pub(super) struct Execution {
    tx_hash: Option<Hash>,
    sender: Option<Address>,
    pub failed: bool,
    /// The outermost frame's, which repeats the transaction's own value.
    outer: Option<Payment>,
    /// Those of inner frames that neither failed nor lie under a failed one, in order.
    inner: Vec<Payment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Payment {
    pub from: Address,
    pub to: Address,
    pub value: U256,
    self_destruct: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum FrameKind {
    Call,
    Create,
    SelfDestruct,
    Reward,
    /// Moves nothing: DELEGATECALL shows its parent's value, and CALLCODE's stays with the caller.
    #[default]
    Other,
}

impl Traces<'_> {
    /// Each transaction's execution. Only a chain's own system transactions may have none.
    pub(super) fn of_each(
        self,
        block: BlockRef,
        transactions: &[Transaction<'_>],
    ) -> Result<Vec<Option<Execution>>, DecodeError> {
        let executions = match self {
            Self::Nested(traces) => nested::executions(traces, block)?,
            Self::Flat(traces) => flat::executions(traces, block)?,
        };
        let mut executions = executions.into_iter().peekable();
        let mut paired = Vec::with_capacity(transactions.len());
        for transaction in transactions {
            let hash = transaction.hash.0;
            let execution = executions.next_if(|next| next.tx_hash.is_none_or(|traced| traced == hash));
            if transaction.is_ordinary() && !execution.as_ref().is_some_and(|execution| execution.fits(transaction)) {
                return mismatch!("the traces of block {} lack that of {hash}", block.number);
            }
            paired.push(execution);
        }
        match executions.next() {
            Some(_) => mismatch!("the traces of block {} hold a transaction that it does not", block.number),
            None => Ok(paired),
        }
    }
}

impl Execution {
    /// The payments that contracts made.
    ///
    /// Tracers built on revm can report a self-destruct that moved nothing as a copy of the payment before it.
    /// A real one of that shape cannot be told apart, and is left for an audit to find by balance.
    pub fn payments(&self) -> impl Iterator<Item = &Payment> {
        let earlier = std::iter::once(self.outer.as_ref()).chain(self.inner.iter().map(Some));
        let repeats = |a: &Payment, b: &Payment| a.self_destruct && (a.from, a.to, a.value) == (b.from, b.to, b.value);
        (self.inner.iter().zip(earlier))
            .filter(move |(payment, earlier)| !earlier.is_some_and(|earlier| repeats(payment, earlier)))
            .map(|(payment, _)| payment)
    }

    fn fits(&self, transaction: &Transaction<'_>) -> bool {
        let value = self.outer.map_or(U256::ZERO, |outer| outer.value);
        self.failed || (self.sender == Some(transaction.from.0) && value == transaction.value())
    }
}

impl FrameKind {
    fn named(name: &str) -> Self {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        match () {
            () if is("call") => Self::Call,
            () if is("create") || is("create2") => Self::Create,
            () if is("selfdestruct") || is("suicide") => Self::SelfDestruct,
            () if is("reward") => Self::Reward,
            () => Self::Other,
        }
    }

    /// A frame that names no parties, as some tracers' self-destructs do, is left for an audit to find.
    fn payment(self, from: Option<Address>, to: Option<Address>, value: Option<U256>) -> Option<Payment> {
        let value = value.filter(|value| !value.is_zero() && !matches!(self, Self::Other | Self::Reward))?;
        Some(Payment { from: from?, to: to?, value, self_destruct: self == Self::SelfDestruct })
    }
}

impl<'de> serde::Deserialize<'de> for FrameKind {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&str>::deserialize(deserializer).map(Self::named)
    }
}
