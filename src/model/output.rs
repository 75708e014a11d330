//! Outputs, which are what an address holds in the Bitcoin family.

use std::fmt;

use super::{Address, Amount, Hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OutPoint {
    pub tx_hash: Hash,
    pub vout: u64,
}

/// A mined output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub at: OutPoint,
    pub block_number: u64,
    pub address: Address,
    pub amount: Amount,
}

/// An input of a mined transaction. Only the books can say whether it is ours, and what it was worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spend {
    pub block_number: u64,
    pub tx_hash: Hash,
    pub spent: OutPoint,
    /// The address that it came from, where the input shows that. Nothing proves it, so it may only hold a deposit.
    pub payer: Option<Address>,
}

impl fmt::Display for OutPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}:{}", self.tx_hash, self.vout)
    }
}
