//! Each chain's row: how far it is followed, by whom, and which assets it has had.

use anyhow::Result;
use jiff::Timestamp;

use super::{
    Tx,
    value::{FromRow, Row},
};
use crate::{
    model::{Address, AssetId, BlockRef, ChainId, Checkpoint, Scope},
    source::EndpointHealth,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChainState {
    pub id: ChainId,
    pub name: String,
    /// The fingerprint of the xpub whose addresses it watches.
    pub wallet: Option<Address>,
    /// The head when `init` ran: no address that we issue was paid before it.
    pub founded_at_block: Option<u64>,
    /// Where following began, or will begin.
    pub first_block: Option<u64>,
    pub scope: Option<Scope>,
    pub position: Position,
    pub halted_because: Option<String>,
    /// The holder of its lease, while that is live. `save` leaves it alone.
    pub followed_by: Option<String>,
    pub head_number: Option<u64>,
    pub endpoints: Vec<EndpointHealth>,
    pub unaudited_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The last block scanned.
    pub cursor: Option<Checkpoint>,
    /// The last block whose deposits are confirmed.
    pub settled: Option<Checkpoint>,
    /// The last block scanned that the chain called final.
    pub finalized: Option<BlockRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownAsset {
    pub chain: ChainId,
    pub id: AssetId,
    pub symbol: String,
    pub decimals: u8,
}

const SELECT: &str = "SELECT chain_id, name, wallet, founded_at_block, first_block, scope,
    cursor_number, cursor_hash, cursor_time, settled_number, settled_hash, settled_time, finalized_number, finalized_hash,
    halted_because, (SELECT holder FROM live_lease WHERE kind = 'chain' AND subject = CAST(chain_id AS TEXT)),
    head_number, endpoints, unaudited_since FROM chain";

impl ChainState {
    /// The first block that the follower has yet to scan.
    pub fn next_block(&self, start_block: u64) -> u64 {
        self.position.cursor.map_or(self.first_block.unwrap_or(start_block), |cursor| cursor.at.number + 1)
    }

    pub fn is_leased(&self) -> bool {
        self.followed_by.is_some()
    }
}

pub async fn all(tx: &mut Tx) -> Result<Vec<ChainState>> {
    tx.all(&format!("{SELECT} ORDER BY name"), params![]).await
}

pub async fn find(tx: &mut Tx, chain: ChainId) -> Result<Option<ChainState>> {
    tx.first(&format!("{SELECT} WHERE chain_id = $1"), params![chain]).await
}

/// The state of a chain that is known to be registered.
pub async fn get(tx: &mut Tx, chain: ChainId) -> Result<ChainState> {
    tx.one(&format!("{SELECT} WHERE chain_id = $1"), params![chain]).await
}

pub async fn register(tx: &mut Tx, chain: ChainId, name: &str, wallet: Option<Address>) -> Result<()> {
    let on_conflict = "ON CONFLICT (chain_id) DO UPDATE SET name = excluded.name, wallet = excluded.wallet";
    tx.insert("chain (chain_id, name, wallet)", vec![params![chain, name, wallet]], on_conflict).await
}

/// Writes back everything that may change after registration.
pub async fn save(tx: &mut Tx, state: &ChainState) -> Result<()> {
    let Position { cursor, settled, finalized } = state.position;
    let sql = "UPDATE chain SET founded_at_block = $2, first_block = $3, scope = $4,
        cursor_number = $5, cursor_hash = $6, cursor_time = $7, settled_number = $8, settled_hash = $9, settled_time = $10,
        finalized_number = $11, finalized_hash = $12, halted_because = $13,
        head_number = $14, endpoints = $15, unaudited_since = $16,
        head_moved_at = CASE WHEN head_number IS DISTINCT FROM $14 THEN $17 ELSE head_moved_at END WHERE chain_id = $1";
    let params = params![
        state.id,
        state.founded_at_block,
        state.first_block,
        state.scope.as_ref().map(serde_json::to_string).transpose()?,
        cursor.map(|block| block.at.number),
        cursor.map(|block| block.at.hash),
        cursor.map(|block| block.time),
        settled.map(|block| block.at.number),
        settled.map(|block| block.at.hash),
        settled.map(|block| block.time),
        finalized.map(|block| block.number),
        finalized.map(|block| block.hash),
        state.halted_because,
        state.head_number,
        serde_json::to_string(&state.endpoints)?,
        state.unaudited_since,
        Timestamp::now(),
    ];
    tx.execute(sql, params).await.map(drop)
}

pub async fn assets(tx: &mut Tx) -> Result<Vec<KnownAsset>> {
    tx.all("SELECT chain_id, asset, symbol, decimals FROM asset", params![]).await
}

/// Whether it was checked against its chain. Until then its decimals may be mistyped.
pub async fn knows_asset(tx: &mut Tx, chain: ChainId, asset: AssetId) -> Result<bool> {
    Ok(assets(tx).await?.iter().any(|known| (known.chain, known.id) == (chain, asset)))
}

pub async fn register_assets(tx: &mut Tx, assets: &[KnownAsset]) -> Result<()> {
    let rows = assets.iter().map(|asset| params![asset.chain, asset.id, asset.symbol, asset.decimals]).collect();
    let on_conflict = "ON CONFLICT (chain_id, asset) DO UPDATE SET symbol = excluded.symbol";
    tx.insert("asset (chain_id, asset, symbol, decimals)", rows, on_conflict).await
}

from_row!(KnownAsset { chain, id, symbol, decimals });

impl FromRow for ChainState {
    fn from_row(row: &mut Row) -> Result<Self> {
        fn block(row: &mut Row) -> Result<Option<BlockRef>> {
            Ok(row.take::<Option<_>>()?.zip(row.take()?).map(|(number, hash)| BlockRef { number, hash }))
        }
        fn checkpoint(row: &mut Row) -> Result<Option<Checkpoint>> {
            Ok(block(row)?.zip(row.take()?).map(|(at, time)| Checkpoint { at, time }))
        }
        Ok(Self {
            id: row.take()?,
            name: row.take()?,
            wallet: row.take()?,
            founded_at_block: row.take()?,
            first_block: row.take()?,
            scope: row.text()?.map(serde_json::from_str).transpose()?,
            position: Position { cursor: checkpoint(row)?, settled: checkpoint(row)?, finalized: block(row)? },
            halted_because: row.take()?,
            followed_by: row.take()?,
            head_number: row.take()?,
            endpoints: serde_json::from_str(&row.take::<String>()?)?,
            unaudited_since: row.take()?,
        })
    }
}
