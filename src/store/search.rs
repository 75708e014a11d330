//! Pages of deposits and of statements. Every combination of filters walks an index.

use anyhow::Result;
use jiff::Timestamp;
use strum::IntoEnumIterator;

use super::{Keyset, Tx, addresses, chains, deposits, ledger, listing::Listing};
use crate::model::{Address, AssetId, ChainId, Deposit, DepositState, Entry, Funds, Hash};

#[derive(Clone, Copy, Debug, Default)]
pub struct DepositFilter<'a> {
    pub tx_hash: Option<Hash>,
    pub user_id: Option<&'a str>,
    pub address: Option<Address>,
    pub state: Option<DepositState>,
    pub chain: Option<ChainId>,
}

#[derive(Clone, Copy, Debug)]
pub struct StatementFilter<'a> {
    pub user_id: &'a str,
    pub chain: Option<ChainId>,
    pub asset: Option<AssetId>,
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

/// An entry, with the user's funds after it.
#[derive(Clone, Debug)]
pub struct Posted {
    pub entry: Entry,
    pub after: Funds,
    pub posted_at: Timestamp,
}

from_row!(Posted { entry, after, posted_at });

/// In the order in which they were first detected.
pub async fn deposits(tx: &mut Tx, filter: DepositFilter<'_>, keyset: Keyset) -> Result<Vec<(u64, Deposit)>> {
    let all = || Listing::of("deposit_record", "seq");
    let DepositFilter { tx_hash, mut user_id, address, state, chain } = filter;
    // An address has one owner, whose index stands in for its own.
    let owner;
    if let (None, Some(address)) = (user_id, address) {
        let Some(watched) = addresses::find(tx, &[address]).await?.pop() else { return Ok(Vec::new()) };
        owner = watched.user_id;
        user_id = Some(&owner);
    }
    if tx_hash.is_some() || user_id.is_some() || (state.is_none() && chain.is_none()) {
        let listing = all().along("tx_hash", tx_hash).along("user_id", user_id);
        let listing = listing.along("address", address).along("status", state).filter("chain_id + 0 =", chain);
        return listing.page(tx, deposits::COLUMNS, keyset).await;
    }

    // The index by status is in order within each status and chain, so their pages are merged.
    let chains = match chain {
        Some(chain) => vec![chain],
        None => chains::all(tx).await?.iter().map(|chain| chain.id).collect(),
    };
    let mut merged: Vec<(u64, Deposit)> = Vec::new();
    for state in state.map_or_else(|| DepositState::iter().collect(), |state| vec![state]) {
        for chain in &chains {
            let listing = all().along("status", Some(state)).filter("chain_id =", Some(chain));
            merged.extend(listing.page(tx, deposits::COLUMNS, keyset).await?);
        }
    }
    merged.sort_unstable_by_key(|(seq, _)| if keyset.descending { !seq } else { *seq });
    merged.truncate(keyset.limit.try_into()?);
    Ok(merged)
}

/// Whether the user has an address or an account.
pub async fn knows_user(tx: &mut Tx, user_id: &str) -> Result<bool> {
    let sql = "SELECT user_id FROM deposit_address WHERE user_id = $1
        UNION ALL SELECT user_id FROM user_account WHERE user_id = $1 LIMIT 1";
    Ok(tx.first::<String>(sql, params![user_id]).await?.is_some())
}

/// The entries that changed the user's funds.
pub async fn statement(tx: &mut Tx, filter: StatementFilter<'_>, keyset: Keyset) -> Result<Vec<(u64, Posted)>> {
    let listing = Listing::of("ledger_entry", "seq")
        .along("user_id", Some(filter.user_id))
        .only("debit IN ('available', 'frozen') OR credit IN ('available', 'frozen')")
        .filter("chain_id =", filter.chain)
        .filter("asset =", filter.asset)
        .filter("posted_at >=", filter.from)
        .filter("posted_at <", filter.before);
    listing.page(tx, &format!("{}, available_after, frozen_after, posted_at", ledger::ENTRY), keyset).await
}
