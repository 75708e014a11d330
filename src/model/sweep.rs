//! Moving one asset from one deposit address to the treasury.

use std::collections::BTreeMap;

use alloy::primitives::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Amount, AssetId, ChainId, Hash, ScriptAddress};

/// Who approves sweeps. The copy that counts is sealed with the seed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Committee {
    /// Random, and part of all that they sign, so that no signature serves another deployment.
    pub deployment: Hash,
    pub threshold: usize,
    pub approvers: BTreeMap<String, Address>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub id: u64,
    pub chain: ChainId,
    pub address: Address,
    pub index: u64,
    pub asset: AssetId,
    /// The most that may leave the address. For the native coin that includes the gas.
    pub amount: Amount,
    pub treasury: Address,
    pub state: SweepState,
    pub reason: String,
    pub changed_at: Timestamp,
    pub outcome: SweepOutcome,
    /// In the Bitcoin family, its address and its treasury as they are written.
    pub spelling: Option<ScriptAddress>,
    pub treasury_spelling: Option<ScriptAddress>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SweepState {
    Open,
    Done,
    /// The asset stays at this address for a while before it is tried again.
    Failed,
    /// Given up before anything could go wrong.
    Cancelled,
}

/// What a sweep's transactions did, once they are confirmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SweepOutcome {
    /// The last block that holds one of them.
    pub block_number: Option<u64>,
    pub sent: Amount,
    /// Less than was sent if the token takes a fee.
    pub received: Amount,
    pub gas: Amount,
    pub top_up: Amount,
    pub top_up_gas: Amount,
}

/// Prices of one unit of gas, in the native coin's base units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GasPrice {
    pub max: u128,
    pub priority: u128,
}

/// A signed transaction of a sweep: the sweep itself, or a top-up from the gas wallet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub hash: Hash,
    pub sweep: u64,
    pub sender: Address,
    pub nonce: u64,
    pub amount: Amount,
    pub gas_limit: u64,
    pub price: GasPrice,
    pub bytes: Bytes,
    pub signed_at: Timestamp,
}

/// A plain transfer of the native coin or of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payment {
    pub from: Address,
    pub to: Address,
    pub asset: AssetId,
    pub amount: Amount,
}

impl Payment {
    /// The smallest payment of the native coin, for estimating a top-up whose size is not yet known.
    pub fn probe(from: Address, to: Address) -> Self {
        Self { from, to, asset: AssetId::Native, amount: 1.into() }
    }
}
