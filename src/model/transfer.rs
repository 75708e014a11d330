//! Value moving on a chain, as a source reports it.

use jiff::Timestamp;
use serde::Serialize;

use super::{Address, Amount, AssetId, BlockRef, Hash, Header, Spend};

/// Consecutive blocks that one endpoint served, each shown to be the child of the one before.
#[derive(Clone, Debug)]
pub struct Span {
    pub first: Header,
    pub last: Header,
    /// In order. A source that reads logs leaves out the blocks in which it found nothing.
    pub blocks: Vec<Block>,
    /// Everyone's inputs, in order. Only the Bitcoin family has them.
    pub spends: Vec<Spend>,
    /// The endpoint's position in the configuration.
    pub served_by: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub at: BlockRef,
    /// Unknown only while the block has been seen through its logs alone.
    pub time: Option<Timestamp>,
    /// In order of execution within each transaction and asset.
    pub transfers: Vec<Transfer>,
}

/// One successful, non-zero move of a listed asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// Absent where no transaction carries the value, as in a beacon withdrawal.
    pub tx_hash: Option<Hash>,
    pub kind: TransferKind,
    pub asset: AssetId,
    /// Absent where the value is new to the chain, and for an output, which has no one sender.
    pub from: Option<Address>,
    /// Absent for gas.
    pub to: Option<Address>,
    pub amount: Amount,
    /// The chain's own lasting number for it, where it has one: a withdrawal's index, an output's number.
    pub index: Option<u64>,
    /// Whether a recomputed root covers it. What is not proven needs a second endpoint.
    pub proven: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, utoipa::ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TransferKind {
    /// A transaction's own value, or an ordinary output.
    Native,
    Token,
    /// Native value paid by a contract.
    Internal,
    /// From the beacon chain.
    Withdrawal,
    /// Native value that a rollup's bridge delivered.
    Bridge,
    /// A transaction's fee, which a failed one pays too.
    Gas,
    /// Value that an audit found and no transfer accounts for.
    Unexplained,
    /// An output of a block's reward.
    Coinbase,
    /// An output that Litecoin's MWEB paid.
    PegOut,
}

impl TransferKind {
    /// The confirmations before which the chain lets nobody spend it.
    pub fn maturity(self) -> u64 {
        match self {
            Self::Coinbase => 100,
            Self::PegOut => 6,
            _ => 0,
        }
    }
}

impl Block {
    /// With only the transfers whose sender or recipient passes the test.
    pub fn touching(&self, is_watched: impl Fn(&Address) -> bool) -> Self {
        let transfers = self.transfers.iter().filter(|transfer| transfer.touches(&is_watched));
        Self { at: self.at, time: self.time, transfers: transfers.copied().collect() }
    }
}

impl Transfer {
    /// Whether its sender or its recipient passes the test.
    pub fn touches(&self, is_watched: impl Fn(&Address) -> bool) -> bool {
        self.to.iter().chain(&self.from).any(is_watched)
    }
}
