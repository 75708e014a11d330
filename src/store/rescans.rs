//! Requests to scan blocks again, and how far each has come.

use std::ops::{Range, RangeInclusive};

use anyhow::Result;

use super::{
    Keyset, Tx,
    chains::ChainState,
    listing::Listing,
    value::{FromRow, Row},
};
use crate::model::{ChainId, Hash};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rescan {
    pub id: u64,
    pub blocks: RangeInclusive<u64>,
    pub next_block: u64,
    pub only: Only,
    pub deposits_found: u64,
}

/// What a rescan is limited to. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Only {
    pub tx_hash: Option<Hash>,
    /// By their `seq`.
    pub addresses: Option<RangeInclusive<u64>>,
    /// For blocks that are too old for any endpoint to trace.
    pub without_traces: bool,
}

const COLUMNS: &str = "seq, first_block, last_block, next_block, tx_hash, first_address_seq, last_address_seq,
    without_traces, deposits_found";

const NO_ADDRESS: RangeInclusive<u64> = 0..=0;

impl Rescan {
    /// Whether it only looks for spends, and has not begun.
    pub fn has_yet_to_seek_spends(&self) -> bool {
        self.only.addresses == Some(NO_ADDRESS) && self.next_block == *self.blocks.start()
    }

    pub fn is_done(&self) -> bool {
        self.next_block > *self.blocks.end()
    }
}

pub async fn add(tx: &mut Tx, chain: ChainId, blocks: RangeInclusive<u64>, only: &Only) -> Result<u64> {
    let sql = "INSERT INTO rescan
        (chain_id, first_block, last_block, next_block, tx_hash, first_address_seq, last_address_seq, without_traces,
        deposits_found) VALUES ($1, $2, $3, $2, $4, $5, $6, $7, 0) RETURNING seq";
    let (first, last) = only.addresses.clone().map(RangeInclusive::into_inner).unzip();
    tx.one(sql, params![chain, blocks.start(), blocks.end(), only.tx_hash, first, last, only.without_traces]).await
}

/// Queues the blocks that were followed after this one, for no address: any rescan notes the spends of our outputs.
pub async fn add_for_spends(tx: &mut Tx, chain: &ChainState, after: u64) -> Result<()> {
    if let Some(cursor) = chain.position.cursor.filter(|cursor| cursor.at.number > after) {
        add(tx, chain.id, after + 1..=cursor.at.number, &Only { addresses: Some(NO_ADDRESS), ..Only::default() })
            .await?;
    }
    Ok(())
}

pub async fn find(tx: &mut Tx, chain: ChainId, id: u64) -> Result<Option<Rescan>> {
    tx.first(&format!("SELECT {COLUMNS} FROM rescan WHERE chain_id = $1 AND seq = $2"), params![chain, id]).await
}

/// The shortest first, so that one transaction does not wait behind a year of history.
pub async fn unfinished(tx: &mut Tx, chain: ChainId) -> Result<Vec<Rescan>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM rescan WHERE chain_id = $1 AND next_block <= last_block ORDER BY last_block - next_block, seq"
    );
    tx.all(&sql, params![chain]).await
}

pub async fn page(tx: &mut Tx, keyset: Keyset) -> Result<Vec<(u64, (ChainId, Rescan))>> {
    Listing::of("rescan", "seq").page(tx, &format!("chain_id, {COLUMNS}"), keyset).await
}

/// Moves it on, unless it is no longer where the caller read it.
pub async fn advance(tx: &mut Tx, id: u64, from: u64, next_block: u64, found: u64) -> Result<bool> {
    let sql = "UPDATE rescan SET next_block = $3, deposits_found = deposits_found + $4
        WHERE seq = $1 AND next_block = $2 AND next_block <= last_block";
    Ok(tx.execute(sql, params![id, from, next_block, found]).await? == 1)
}

/// Has every rescan that went into these blocks read them again.
pub async fn rewind(tx: &mut Tx, chain: ChainId, blocks: Range<u64>) -> Result<()> {
    let sql = "UPDATE rescan SET next_block = CASE WHEN first_block > $2 THEN first_block ELSE $2 END
        WHERE chain_id = $1 AND next_block > $2 AND first_block < $3 AND $2 < $3";
    tx.execute(sql, params![chain, blocks.start, blocks.end]).await.map(drop)
}

/// Ends it at the last block that it scanned.
pub async fn cancel(tx: &mut Tx, id: u64) -> Result<()> {
    let sql = "UPDATE rescan SET last_block = next_block - 1 WHERE seq = $1 AND next_block <= last_block";
    tx.execute(sql, params![id]).await.map(drop)
}

impl FromRow for Rescan {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, first_block, last_block, next_block) = row.take()?;
        let tx_hash = row.take()?;
        let addresses = row.take::<Option<u64>>()?.zip(row.take()?).map(|(first, last)| first..=last);
        let only = Only { tx_hash, addresses, without_traces: row.take()? };
        Ok(Self { id, blocks: first_block..=last_block, next_block, only, deposits_found: row.take()? })
    }
}
