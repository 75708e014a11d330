//! A transfer to a user's address, and where it stands.

use alloy::primitives::{FixedBytes, Keccak256};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Amount, AnyAddress, AssetId, BlockRef, ChainId, Hash, ScriptAddress, TransferKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deposit {
    pub id: DepositId,
    pub chain: ChainId,
    pub block: BlockRef,
    pub block_time: Timestamp,
    pub tx_hash: Option<Hash>,
    pub kind: TransferKind,
    pub from: Option<Address>,
    pub address: Address,
    pub user_id: String,
    pub asset: AssetId,
    /// Gross, as it arrived.
    pub amount: Amount,
    pub fee: Amount,
    pub state: DepositState,
    /// Why it is in that state.
    pub reason: String,
    /// Rises with every change of state.
    pub version: u64,
    /// A person's decision on this amount, which outlasts a reorg.
    pub verdict: Option<Verdict>,
    pub detected_at: Timestamp,
    pub credited_at: Option<Timestamp>,
    /// In the Bitcoin family, its address as it is written, and its output's number.
    pub spelling: Option<ScriptAddress>,
    pub vout: Option<u64>,
}

/// The same in whichever block the transaction lands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DepositId(pub FixedBytes<16>);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DepositState {
    /// On the chain, not yet confirmed.
    Pending,
    Credited,
    /// Confirmed, and waiting for a person.
    Held,
    Rejected,
    /// Below the minimum.
    Ignored,
    /// Before its imported address's cut-over block.
    Historical,
    /// Left the chain without having a credit.
    Orphaned,
    /// Left the chain after its credit, which was taken back.
    Reversed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Approved,
    Rejected,
    /// A person rejected the audit's finding that it explains, and should look again.
    Doubted,
}

impl Deposit {
    pub fn spelled_address(&self) -> AnyAddress {
        AnyAddress::new(self.address, self.spelling)
    }

    pub fn net(&self) -> Amount {
        self.amount.saturating_sub(self.fee)
    }

    /// With the chain followed up to `head`. Its own block is the first.
    pub fn confirmations(&self, head: u64) -> u64 {
        if self.state.is_on_chain() { (head + 1).saturating_sub(self.block.number) } else { 0 }
    }
}

impl DepositState {
    pub fn is_on_chain(self) -> bool {
        !matches!(self, Self::Orphaned | Self::Reversed)
    }
}

impl DepositId {
    /// `ordinal` counts the transaction's earlier transfers of this asset to this recipient.
    pub fn new(chain: ChainId, tx_hash: Option<Hash>, asset: AssetId, recipient: Address, ordinal: u64) -> Self {
        let mut hasher = Keccak256::new();
        hasher.update(chain.0.to_be_bytes());
        hasher.update(tx_hash.unwrap_or_default());
        hasher.update(asset.contract_or_zero());
        hasher.update(recipient);
        hasher.update(ordinal.to_be_bytes());
        Self(FixedBytes::from_slice(&hasher.finalize()[..16]))
    }
}

/// Prefixed, so that no spreadsheet takes it for a number.
impl std::fmt::Display for DepositId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "dep_{:x}", self.0)
    }
}

impl std::str::FromStr for DepositId {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let bytes = text.strip_prefix("dep_").and_then(|digits| digits.parse().ok());
        bytes.map(Self).ok_or_else(|| anyhow::anyhow!("{text:?} is not a deposit id (dep_ and 32 hex digits)"))
    }
}
