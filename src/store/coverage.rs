//! Which blocks were scanned for which asset, and how.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::Tx;
use crate::model::{AssetId, ChainId, Checkpoint, Scope, SourceMode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Covered {
    pub asset: AssetId,
    pub first_block: u64,
    pub first_time: Timestamp,
    pub last_block: u64,
    pub last_time: Timestamp,
    pub traces: bool,
    pub source: SourceMode,
}

from_row!(Covered { asset, first_block, first_time, last_block, last_time, traces, source });

const COLUMNS: &str = "asset, first_block, first_time, last_block, last_time, traces, source";

/// Ordered by asset, then by first block.
pub async fn of(tx: &mut Tx, chain: ChainId) -> Result<Vec<Covered>> {
    tx.all(&format!("SELECT {COLUMNS} FROM coverage WHERE chain_id = $1 ORDER BY asset, first_block"), params![chain])
        .await
}

/// Lengthens the range that ends just before `first`, where there is one like it.
pub async fn add(tx: &mut Tx, chain: ChainId, scope: &Scope, first: Checkpoint, last: Checkpoint) -> Result<()> {
    let lengthen = "UPDATE coverage SET last_block = $1, last_time = $2
        WHERE chain_id = $3 AND asset = $4 AND traces = $5 AND source = $6 AND last_block + 1 = $7";
    let (from, to, Scope { traces, source, .. }) = (first.at.number, last.at.number, scope);
    for asset in &scope.assets {
        if tx.execute(lengthen, params![to, last.time, chain, asset, traces, source, from]).await? == 0 {
            let row = params![chain, asset, from, first.time, to, last.time, traces, source];
            tx.insert(&format!("coverage (chain_id, {COLUMNS})"), vec![row], "").await?;
        }
    }
    Ok(())
}

/// Forgets what lay past `kept`, or everything.
pub async fn cut_after(tx: &mut Tx, chain: ChainId, kept: Option<Checkpoint>) -> Result<()> {
    let first_lost = kept.map_or(0, |kept| kept.at.number + 1);
    tx.execute("DELETE FROM coverage WHERE chain_id = $1 AND first_block >= $2", params![chain, first_lost]).await?;
    if let Some(kept) = kept {
        let sql = "UPDATE coverage SET last_block = $2, last_time = $3 WHERE chain_id = $1 AND last_block > $2";
        tx.execute(sql, params![chain, kept.at.number, kept.time]).await?;
    }
    Ok(())
}
