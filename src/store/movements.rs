//! What moved in and out of watched addresses, and what imported ones held before.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Tx;
use crate::model::{Address, Amount, AssetId, ChainId, Movement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    pub address: Address,
    pub asset: AssetId,
    /// Movements count from the block after this one.
    pub block_number: u64,
    pub amount: Amount,
}

from_row!(Opening { address, asset, block_number, amount });
from_row!(Movement { block_number, tx_hash, address, asset, direction, ordinal, kind, counterparty, amount });

const COLUMNS: &str = "block_number, tx_hash, address, asset, direction, ordinal, kind, counterparty, amount";

pub async fn add(tx: &mut Tx, chain: ChainId, movements: &[Movement]) -> Result<()> {
    let row = |m: &Movement| {
        params![
            chain,
            m.block_number,
            m.tx_hash,
            m.address,
            m.asset,
            m.direction,
            m.ordinal,
            m.kind,
            m.counterparty,
            m.amount
        ]
    };
    tx.insert(&format!("movement (chain_id, {COLUMNS})"), movements.iter().map(row).collect(), "").await
}

pub async fn in_blocks(tx: &mut Tx, chain: ChainId, blocks: RangeInclusive<u64>) -> Result<Vec<Movement>> {
    let sql = format!("SELECT {COLUMNS} FROM movement WHERE chain_id = $1 AND block_number BETWEEN $2 AND $3");
    tx.all(&sql, params![chain, blocks.start(), blocks.end()]).await
}

/// In block order. (`+ 0` keeps the planner off the index by block.)
pub async fn of_addresses(tx: &mut Tx, chain: ChainId, addresses: &[Address]) -> Result<Vec<Movement>> {
    let sql =
        format!("SELECT {COLUMNS} FROM movement WHERE address = ANY($2) AND chain_id + 0 = $1 ORDER BY block_number");
    tx.all(&sql, params![chain, addresses]).await
}

pub async fn remove_from(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<()> {
    for table in ["movement", "opening_balance"] {
        let sql = format!("DELETE FROM {table} WHERE chain_id = $1 AND block_number >= $2");
        tx.execute(&sql, params![chain, block_number]).await?;
    }
    Ok(())
}

pub async fn remove_unexplained(tx: &mut Tx, chain: ChainId, inflow: &Movement) -> Result<()> {
    let sql = "DELETE FROM movement
        WHERE chain_id = $1 AND block_number = $2 AND address = $3 AND asset = $4 AND kind = 'unexplained'";
    tx.execute(sql, params![chain, inflow.block_number, inflow.address, inflow.asset]).await.map(drop)
}

pub async fn openings(tx: &mut Tx, chain: ChainId, addresses: &[Address]) -> Result<Vec<Opening>> {
    let sql = "SELECT address, asset, block_number, amount FROM opening_balance
        WHERE address = ANY($2) AND chain_id + 0 = $1";
    tx.all(sql, params![chain, addresses]).await
}

pub async fn add_openings(tx: &mut Tx, chain: ChainId, openings: &[Opening]) -> Result<()> {
    let rows = openings.iter().map(|o| params![o.address, chain, o.asset, o.block_number, o.amount]).collect();
    tx.insert("opening_balance (address, chain_id, asset, block_number, amount)", rows, "ON CONFLICT DO NOTHING").await
}
