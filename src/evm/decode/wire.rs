//! Blocks, transactions, receipts and logs as nodes send them.
//!
//! Unknown fields are skipped and a type is only a number, so that no chain's additions fail a block.
//! A field is required only where no transfer could be read without it.

use alloy::primitives::U256;
use serde::{Deserialize, de::IgnoredAny};

use super::hex::{Data, Hex};
use crate::model::{Address, BlockRef, Hash};

/// Transaction types.
pub(super) mod kind {
    pub const LEGACY: u64 = 0;
    pub const ACCESS_LIST: u64 = 1;
    pub const BLOB: u64 = 3;
    pub const SET_CODE: u64 = 4;
    pub const ARBITRUM_DEPOSIT: u64 = 0x64;
    pub const ARBITRUM_RETRY: u64 = 0x68;
    pub const ARBITRUM_SUBMIT_RETRYABLE: u64 = 0x69;
    pub const ARBITRUM_INTERNAL: u64 = 0x6a;
    pub const ARBITRUM_CLASSIC: u64 = 0x78;
    pub const OP_DEPOSIT: u64 = 0x7e;
    pub const POLYGON_STATE_SYNC: u64 = 0x7f;
}

/// A block asked for with or without its transactions, of which only the header is kept.
pub type Header<'a> = Block<'a, IgnoredAny>;

/// The result of `eth_getBlockByNumber` or `eth_getBlockByHash`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Block<'a, T = Transaction<'a>> {
    pub hash: Hex<Hash>,
    pub parent_hash: Hex<Hash>,
    pub number: Hex<u64>,
    pub timestamp: Hex<u64>,
    pub transactions: Vec<T>,
    pub(super) withdrawals: Option<Vec<Withdrawal>>,
    pub(super) transactions_root: Option<Hex<Hash>>,
    pub(super) receipts_root: Option<Hex<Hash>>,
    pub(super) withdrawals_root: Option<Hex<Hash>>,
    #[serde(borrow)]
    pub(super) sha3_uncles: Option<Data<'a>>,
    pub(super) miner: Option<Data<'a>>,
    pub(super) state_root: Option<Data<'a>>,
    pub(super) logs_bloom: Option<Data<'a>>,
    pub(super) difficulty: Option<Hex<U256>>,
    pub(super) gas_limit: Option<Hex<U256>>,
    pub(super) gas_used: Option<Hex<U256>>,
    pub(super) extra_data: Option<Data<'a>>,
    pub(super) mix_hash: Option<Data<'a>>,
    pub(super) nonce: Option<Hex<u64>>,
    pub(super) base_fee_per_gas: Option<Hex<U256>>,
    pub(super) blob_gas_used: Option<Hex<u64>>,
    pub(super) excess_blob_gas: Option<Hex<u64>>,
    pub(super) parent_beacon_block_root: Option<Data<'a>>,
    pub(super) requests_hash: Option<Data<'a>>,
    pub(super) block_access_list_hash: Option<Data<'a>>,
    pub(super) slot_number: Option<Hex<u64>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Withdrawal {
    pub index: Hex<u64>,
    pub validator_index: Hex<u64>,
    pub address: Hex<Address>,
    #[serde(rename = "amount")]
    pub amount_gwei: Hex<u64>,
}

/// One of a block's transactions, or the result of `eth_getTransactionByHash`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction<'a> {
    pub hash: Hex<Hash>,
    #[serde(rename = "type")]
    pub(super) kind: Option<Hex<u64>>,
    pub(super) from: Hex<Address>,
    pub(super) to: Option<Hex<Address>>,
    pub(super) value: Option<Hex<U256>>,
    #[serde(borrow)]
    pub(super) input: Option<Data<'a>>,
    pub(super) chain_id: Option<Hex<U256>>,
    pub(super) nonce: Option<Hex<U256>>,
    pub(super) gas: Option<Hex<u64>>,
    pub(super) gas_price: Option<Hex<U256>>,
    pub(super) max_priority_fee_per_gas: Option<Hex<U256>>,
    pub(super) max_fee_per_gas: Option<Hex<U256>>,
    pub(super) access_list: Option<Vec<Access<'a>>>,
    pub(super) max_fee_per_blob_gas: Option<Hex<U256>>,
    pub(super) blob_versioned_hashes: Option<Vec<Data<'a>>>,
    pub(super) authorization_list: Option<Vec<Authorization<'a>>>,
    pub(super) y_parity: Option<Hex<u64>>,
    pub(super) v: Option<Hex<U256>>,
    pub(super) r: Option<Hex<U256>>,
    pub(super) s: Option<Hex<U256>>,
    pub(super) source_hash: Option<Data<'a>>,
    pub(super) mint: Option<Hex<U256>>,
    pub(super) is_system_tx: Option<bool>,
    /// On Celo, the token that pays for gas in place of the native coin.
    pub(super) fee_currency: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Access<'a> {
    #[serde(borrow)]
    pub address: Data<'a>,
    pub storage_keys: Option<Vec<Data<'a>>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Authorization<'a> {
    pub chain_id: Option<Hex<U256>>,
    #[serde(borrow)]
    pub address: Option<Data<'a>>,
    pub nonce: Option<Hex<U256>>,
    pub y_parity: Option<Hex<U256>>,
    pub r: Option<Hex<U256>>,
    pub s: Option<Hex<U256>>,
}

/// An item of `eth_getBlockReceipts`, or the result of `eth_getTransactionReceipt`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt<'a> {
    pub transaction_hash: Hex<Hash>,
    pub block_hash: Hex<Hash>,
    pub block_number: Hex<u64>,
    #[serde(rename = "type")]
    pub(super) kind: Option<Hex<u64>>,
    pub(super) status: Option<Hex<u64>>,
    /// The state root that stood in place of `status` before Byzantium.
    #[serde(borrow)]
    pub(super) root: Option<Data<'a>>,
    pub(super) cumulative_gas_used: Option<Hex<u64>>,
    pub(super) logs_bloom: Option<Data<'a>>,
    pub(super) logs: Vec<Log<'a>>,
    pub(super) contract_address: Option<Hex<Address>>,
    pub(super) gas_used: Hex<u64>,
    pub(super) effective_gas_price: Option<Hex<U256>>,
    pub(super) blob_gas_used: Option<Hex<u64>>,
    pub(super) blob_gas_price: Option<Hex<U256>>,
    pub(super) l1_fee: Option<Hex<U256>>,
    pub(super) operator_fee_scalar: Option<Hex<u64>>,
    pub(super) operator_fee_constant: Option<Hex<u64>>,
    pub(super) da_footprint_gas_scalar: Option<IgnoredAny>,
    pub(super) deposit_nonce: Option<Hex<u64>>,
    pub(super) deposit_receipt_version: Option<Hex<u64>>,
}

/// A receipt's log. Its place is the receipt's, whatever it says itself.
#[derive(Debug, Deserialize)]
pub(super) struct Log<'a> {
    pub address: Hex<Address>,
    pub topics: Vec<Hex<Hash>>,
    #[serde(borrow)]
    pub data: Data<'a>,
}

/// An item of `eth_getLogs`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoneLog<'a> {
    pub block_number: Hex<u64>,
    pub block_hash: Hex<Hash>,
    pub transaction_hash: Hex<Hash>,
    pub(super) transaction_index: Option<Hex<u64>>,
    pub(super) log_index: Hex<u64>,
    pub(super) removed: Option<bool>,
    pub(super) address: Hex<Address>,
    pub(super) topics: Vec<Hex<Hash>>,
    #[serde(borrow)]
    pub(super) data: Data<'a>,
}

impl<T> Block<'_, T> {
    pub fn at(&self) -> BlockRef {
        BlockRef { number: self.number.0, hash: self.hash.0 }
    }

    pub(super) fn withdrawals(&self) -> &[Withdrawal] {
        self.withdrawals.as_deref().unwrap_or_default()
    }
}

impl Transaction<'_> {
    pub(super) fn kind(&self) -> u64 {
        self.kind.unwrap_or_default().0
    }

    pub(super) fn value(&self) -> U256 {
        self.value.unwrap_or_default().0
    }

    /// Whether it is of one of Ethereum's own types, which every client treats alike.
    pub(super) fn is_ordinary(&self) -> bool {
        self.kind() <= kind::SET_CODE
    }
}

impl Receipt<'_> {
    pub fn at(&self) -> BlockRef {
        BlockRef { number: self.block_number.0, hash: self.block_hash.0 }
    }
}
