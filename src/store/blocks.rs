//! The blocks that a chain was followed through. They always lie on one branch.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::{ChainId, Checkpoint};

/// Blocks looked at in one write, which other writers wait for.
const THIN_BATCH: u64 = 10_000;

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

pub async fn since(tx: &mut Tx, chain: ChainId, number: u64) -> Result<Vec<Checkpoint>> {
    let sql = "SELECT number, hash, time FROM block WHERE chain_id = $1 AND number >= $2 ORDER BY number";
    tx.all(sql, params![chain, number]).await
}

pub async fn remove_from(tx: &mut Tx, chain: ChainId, number: u64) -> Result<()> {
    thin_again_from(tx, chain, number).await?;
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
    let before = last_before(tx, chain, window.start).await?;
    Ok(last_before(tx, chain, window.end).await?.map(|last| (before.map_or(0, |before| before + 1), last)))
}

/// Like `within`, but wide enough for the window's blocks that are not stored.
pub async fn at_most_within(tx: &mut Tx, chain: ChainId, window: &Range<Timestamp>) -> Result<Option<(u64, u64)>> {
    let sql = "SELECT number FROM block WHERE chain_id = $1 AND time >= $2 ORDER BY time, number LIMIT 1";
    let after = tx.first::<u64>(sql, params![chain, window.end]).await?;
    let before = last_before(tx, chain, window.start).await?;
    let widen = |(first, last): (u64, u64)| {
        (before.map_or(first, |before| first.min(before + 1)), last.max(after.unwrap_or(0).saturating_sub(1)))
    };
    Ok(within(tx, chain, window).await?.map(widen))
}

/// The number of the last stored block that was mined before this time.
pub async fn last_before(tx: &mut Tx, chain: ChainId, time: Timestamp) -> Result<Option<u64>> {
    let sql = "SELECT number FROM block WHERE chain_id = $1 AND time < $2 ORDER BY time DESC, number DESC LIMIT 1";
    tx.first(sql, params![chain, time]).await
}

/// Thins out the next stretch of blocks up to `through`, and returns how many it deleted, or nothing when none is left.
///
/// It keeps the blocks that the books refer to, and the first and last of each quarter of an hour, at which
/// a day begins in every time zone.
pub async fn thin_next(tx: &mut Tx, chain: ChainId, through: u64) -> Result<Option<u64>> {
    let first: u64 = tx.one("SELECT thinned_below FROM chain WHERE chain_id = $1", params![chain]).await?;
    let sql = "SELECT MAX(number) FROM (
        SELECT number FROM block WHERE chain_id = $1 AND number BETWEEN $2 AND $3 ORDER BY number LIMIT $4) stretch";
    let Some(last) = tx.one::<Option<u64>>(sql, params![chain, first, through, THIN_BATCH]).await? else {
        return Ok(None);
    };
    tx.execute("UPDATE chain SET thinned_below = $2 WHERE chain_id = $1", params![chain, last + 1]).await?;
    let sql = "DELETE FROM block WHERE chain_id = $1 AND number BETWEEN $2 AND $3 AND number IN (
        SELECT number FROM (
            SELECT number, time / 900000 AS quarter,
                   LAG(time / 900000) OVER in_order AS earlier, LEAD(time / 900000) OVER in_order AS later
            FROM block WHERE chain_id = $1 AND number BETWEEN $2 AND $3 WINDOW in_order AS (ORDER BY number)
        ) stretch WHERE earlier = quarter AND later = quarter
        EXCEPT SELECT block_number FROM movement WHERE chain_id = $1 AND block_number BETWEEN $2 AND $3
        EXCEPT SELECT block_number FROM opening_balance WHERE chain_id = $1 AND block_number BETWEEN $2 AND $3)";
    tx.execute(sql, params![chain, first, last]).await.map(Some)
}

/// Has the blocks from this one on thinned out again, as some are stored anew.
pub async fn thin_again_from(tx: &mut Tx, chain: ChainId, number: u64) -> Result<()> {
    let sql = "UPDATE chain SET thinned_below = $2 WHERE chain_id = $1 AND thinned_below > $2";
    tx.execute(sql, params![chain, number]).await.map(drop)
}
