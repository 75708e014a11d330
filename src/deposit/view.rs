//! A deposit as exports, the API and events show it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    catalog::Catalog,
    model::{Deposit, DepositState, TransferKind},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[schema(as = Deposit)]
pub struct DepositView {
    /// The same in whichever block the transaction lands.
    pub id: String,
    pub chain: String,
    pub block_number: u64,
    pub block_hash: String,
    #[schema(value_type = String, format = DateTime)]
    pub block_time: Timestamp,
    /// Null for a beacon withdrawal or an unexplained inflow.
    pub tx_hash: Option<String>,
    pub kind: TransferKind,
    /// Null on Bitcoin and Litecoin, where a payment has no one sender.
    pub from: Option<String>,
    pub address: String,
    pub user_id: String,
    pub asset: String,
    /// Gross, in whole units.
    pub amount: String,
    /// Gross, in base units.
    pub amount_raw: String,
    pub fee: String,
    /// What the user is credited.
    pub net: String,
    pub status: DepositState,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub credited_at: Option<Timestamp>,
    /// Its own block is the first. Zero once it has left the chain.
    pub confirmations: u64,
    /// Why it has this status.
    pub reason: String,
    /// Rises with every change of status.
    pub version: u64,
    /// With `contract`, identifies the asset whatever the configuration calls it.
    pub chain_id: u64,
    /// Null for the native coin.
    pub contract: Option<String>,
    /// The output's number in its transaction. Only on Bitcoin and Litecoin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vout: Option<u64>,
}

impl DepositView {
    pub fn new(deposit: &Deposit, catalog: &Catalog) -> Result<Self> {
        let (chain, asset) = (catalog.chain(deposit.chain)?, catalog.asset(deposit.chain, deposit.asset)?);
        Ok(Self {
            id: deposit.id.to_string(),
            chain: chain.name.clone(),
            block_number: deposit.block.number,
            block_hash: deposit.chain.spell(deposit.block.hash),
            block_time: deposit.block_time,
            tx_hash: deposit.tx_hash.map(|hash| deposit.chain.spell(hash)),
            kind: deposit.kind,
            from: deposit.from.map(|sender| sender.to_string()),
            address: deposit.spelled_address().to_string(),
            user_id: deposit.user_id.clone(),
            asset: asset.symbol.clone(),
            amount: deposit.amount.to_decimal(asset.decimals),
            amount_raw: deposit.amount.to_string(),
            fee: deposit.fee.to_decimal(asset.decimals),
            net: deposit.net().to_decimal(asset.decimals),
            status: deposit.state,
            credited_at: deposit.credited_at,
            confirmations: chain.position.cursor.map_or(0, |cursor| deposit.confirmations(cursor.at.number)),
            reason: deposit.reason.clone(),
            version: deposit.version,
            chain_id: deposit.chain.0,
            contract: deposit.asset.contract().map(|contract| contract.to_string()),
            vout: deposit.vout,
        })
    }
}
