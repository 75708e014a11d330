//! The blocks that a chain was followed through. They always lie on one branch.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::{ChainId, Checkpoint};

pub async fn add(tx: &mut Tx, chain: ChainId, blocks: &[Checkpoint]) -> Result<()> {
    let rows = blocks.iter().map(|block| params![chain, block.at.number, block.at.hash, block.time]).collect();
    tx.insert("block (chain_id, number, hash, time)", rows, "ON CONFLICT DO NOTHING").await
}

/// The highest stored block that is not above this height.
pub async fn at_or_below(tx: &mut Tx, chain: ChainId, number: u64) -> Result<Option<Checkpoint>> {
    let sql = "SELECT number, hash, time FROM block WHERE chain_id = $1 AND number <= $2 ORDER BY number DESC LIMIT 1";
    tx.first(sql, params![chain, number]).await
}

pub async fn at(tx: &mut Tx, chain: ChainId, number: u64) -> Result<Option<Checkpoint>> {
    Ok(at_or_below(tx, chain, number).await?.filter(|block| block.at.number == number))
}

pub async fn remove_from(tx: &mut Tx, chain: ChainId, number: u64) -> Result<()> {
    tx.execute("DELETE FROM block WHERE chain_id = $1 AND number >= $2", params![chain, number]).await.map(drop)
}

/// The numbers of the first and last stored blocks that were mined in the window.
pub async fn within(tx: &mut Tx, chain: ChainId, window: &Range<Timestamp>) -> Result<Option<(u64, u64)>> {
    let sql = "SELECT MIN(number), MAX(number) FROM block WHERE chain_id = $1 AND time >= $2 AND time < $3";
    let (first, last): (Option<u64>, _) = tx.one(sql, params![chain, window.start, window.end]).await?;
    Ok(first.zip(last))
}

/// The block after the last one stored before the window, and the last one stored before its end.
pub async fn around(tx: &mut Tx, chain: ChainId, window: &Range<Timestamp>) -> Result<Option<(u64, u64)>> {
    let sql = "SELECT number FROM block WHERE chain_id = $1 AND time < $2 ORDER BY time DESC, number DESC LIMIT 1";
    let before = tx.first::<u64>(sql, params![chain, window.start]).await?;
    Ok(tx.first(sql, params![chain, window.end]).await?.map(|last| (before.map_or(0, |before| before + 1), last)))
}
