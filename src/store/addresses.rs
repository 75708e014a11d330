//! Watched addresses, their owners, and each wallet's sequence of indexes.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::{Tx, chains::ChainState};
use crate::model::{Address, AnyAddress, ChainId, ScriptAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchedAddress {
    pub seq: u64,
    pub address: Address,
    pub user_id: String,
    /// The fingerprint of the xpub that it was issued from.
    pub wallet: Option<Address>,
    pub index: Option<u64>,
    /// The chain that it was imported for.
    pub chain: Option<ChainId>,
    /// Its cut-over block there.
    pub credit_from: Option<u64>,
    pub spelling: Option<ScriptAddress>,
}

from_row!(WatchedAddress { seq, address, user_id, wallet, index, chain, credit_from, spelling });

const SELECT: &str =
    "SELECT seq, address, user_id, wallet, derivation_index, chain_id, credit_from, spelling FROM deposit_address";

impl WatchedAddress {
    pub fn spelled_on(&self, chain: ChainId) -> AnyAddress {
        AnyAddress::new(self.address, self.spelling.map(|spelling| spelling.on(chain)))
    }

    pub fn is_watched_on(&self, chain: &ChainState) -> bool {
        self.chain == Some(chain.id) || (self.wallet.is_some() && self.wallet == chain.wallet)
    }
}

/// Every row of these addresses, on any chain.
pub async fn find(tx: &mut Tx, addresses: &[Address]) -> Result<Vec<WatchedAddress>> {
    tx.all(&format!("{SELECT} WHERE address = ANY($1)"), params![addresses]).await
}

/// Those of these addresses that the chain watches.
pub async fn watched(
    tx: &mut Tx,
    chain: &ChainState,
    addresses: &[Address],
) -> Result<HashMap<Address, WatchedAddress>> {
    let mut rows = find(tx, addresses).await?;
    // Where an address is both issued and imported, the cut-over must win.
    rows.sort_by_key(|row| row.credit_from);
    Ok(rows.into_iter().filter(|row| row.is_watched_on(chain)).map(|row| (row.address, row)).collect())
}

pub async fn of_users(tx: &mut Tx, user_ids: &[String]) -> Result<Vec<WatchedAddress>> {
    tx.all(&format!("{SELECT} WHERE user_id = ANY($1)"), params![user_ids]).await
}

pub async fn last_seq(tx: &mut Tx) -> Result<u64> {
    tx.one("SELECT COALESCE(MAX(seq), 0) FROM deposit_address", params![]).await
}

/// The chain's addresses with `after < seq <= through`.
pub async fn between(tx: &mut Tx, chain: &ChainState, after: u64, through: u64) -> Result<Vec<WatchedAddress>> {
    let sql = format!("{SELECT} WHERE seq > $1 AND seq <= $2 AND (chain_id = $3 OR wallet = $4) ORDER BY seq");
    tx.all(&sql, params![after, through, chain.id, chain.wallet]).await
}

/// Like `between`, for the addresses alone. They come as one string, many times faster than a row each.
pub async fn bare_between(tx: &mut Tx, chain: &ChainState, after: u64, through: u64) -> Result<Vec<Address>> {
    let sql = "SELECT string_agg(address, ' ') FROM deposit_address
        WHERE seq > $1 AND seq <= $2 AND (chain_id = $3 OR wallet = $4)";
    let joined: Option<String> = tx.one(sql, params![after, through, chain.id, chain.wallet]).await?;
    Ok(joined.unwrap_or_default().split_terminator(' ').map(str::parse).collect::<Result<_, _>>()?)
}

pub async fn add_issued(tx: &mut Tx, wallet: Address, issued: &[(&str, u64, AnyAddress)]) -> Result<()> {
    let now = Timestamp::now();
    let rows = issued
        .iter()
        .map(|(user_id, index, address)| params![address.key(), address.spelling(), user_id, wallet, index, now])
        .collect();
    tx.insert("deposit_address (address, spelling, user_id, wallet, derivation_index, created_at)", rows, "").await
}

pub async fn add_imported(tx: &mut Tx, chain: ChainId, credit_from: u64, owned: &[(&str, AnyAddress)]) -> Result<()> {
    let now = Timestamp::now();
    let rows = owned
        .iter()
        .map(|(user_id, address)| params![address.key(), address.spelling(), user_id, chain, credit_from, now])
        .collect();
    tx.insert("deposit_address (address, spelling, user_id, chain_id, credit_from, created_at)", rows, "").await
}

/// The index that the wallet issues next, unless it has issued none.
pub async fn next_index(tx: &mut Tx, wallet: Address) -> Result<Option<u64>> {
    tx.first("SELECT next_index FROM wallet WHERE fingerprint = $1", params![wallet]).await
}

pub async fn set_next_index(tx: &mut Tx, wallet: Address, index: u64) -> Result<()> {
    let on_conflict = "ON CONFLICT (fingerprint) DO UPDATE SET next_index = excluded.next_index";
    tx.insert("wallet (fingerprint, next_index)", vec![params![wallet, index]], on_conflict).await
}
