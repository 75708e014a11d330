//! What identifies chains, blocks and assets. Names from the configuration never do.

use std::{collections::BTreeSet, fmt, str::FromStr};

use alloy::hex::FromHexError;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChainId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct BlockRef {
    pub number: u64,
    pub hash: Hash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub at: BlockRef,
    pub parent: Hash,
    pub time: Timestamp,
}

/// A block and its time: as much of a header as is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub at: BlockRef,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AssetId {
    Native,
    Token(Address),
}

/// When a block's deposits count as confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finality {
    /// After this many confirmations, of which the block itself is the first.
    Depth(u64),
    /// Once the chain calls it final, and it has `min_depth` confirmations as well.
    Finalized { min_depth: u64 },
}

/// Where token transfers are read from, weakest guarantee first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SourceMode {
    Logs,
    #[default]
    Receipts,
}

/// What a scan can see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub assets: BTreeSet<AssetId>,
    /// Whether payments made by contracts are read from call traces.
    pub traces: bool,
    pub source: SourceMode,
}

impl AssetId {
    pub fn contract(self) -> Option<Address> {
        match self {
            Self::Native => None,
            Self::Token(contract) => Some(contract),
        }
    }

    /// For hashes and signatures, where the zero address stands for the native coin.
    pub fn contract_or_zero(self) -> Address {
        self.contract().unwrap_or(Address::ZERO)
    }
}

impl Finality {
    /// The confirmations that every deposit needs.
    pub fn depth(self) -> u64 {
        let (Self::Depth(depth) | Self::Finalized { min_depth: depth }) = self;
        depth
    }

    /// The last confirmed block of a chain with this head and this final block.
    pub fn last_confirmed(self, head: u64, finalized: Option<u64>) -> Option<u64> {
        let deep_enough = (head + 1).checked_sub(self.depth())?;
        match self {
            Self::Depth(_) => Some(deep_enough),
            Self::Finalized { .. } => Some(deep_enough.min(finalized?)),
        }
    }
}

impl From<Header> for Checkpoint {
    fn from(header: Header) -> Self {
        Self { at: header.at, time: header.time }
    }
}

impl fmt::Display for ChainId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for AssetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.write_str("native"),
            Self::Token(contract) => write!(f, "{contract:#x}"),
        }
    }
}

impl FromStr for AssetId {
    type Err = FromHexError;

    fn from_str(text: &str) -> Result<Self, FromHexError> {
        match text {
            "native" => Ok(Self::Native),
            contract => contract.parse().map(Self::Token),
        }
    }
}
