//! A transfer as one watched address saw it.

use super::{Address, Amount, AssetId, Hash, TransferKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Movement {
    pub block_number: u64,
    pub tx_hash: Option<Hash>,
    pub address: Address,
    pub asset: AssetId,
    pub direction: Direction,
    /// Counts the transaction's earlier movements with this address, asset and direction. A withdrawal
    /// has its index here, and an unexplained inflow the first block in which it may have arrived.
    pub ordinal: u64,
    pub kind: TransferKind,
    pub counterparty: Option<Address>,
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    In,
    Out,
    Gas,
}

impl Movement {
    /// What stays the same when its block is scanned again.
    pub fn identity(&self) -> impl std::hash::Hash + Eq + use<> {
        (self.block_number, self.tx_hash, self.address, self.asset, self.direction, self.ordinal)
    }
}
