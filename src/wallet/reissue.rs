//! Gives users back the addresses that were issued after a restored backup was taken.
//!
//! Unlike imported ones they keep their index, so they are swept, and watched on every chain of their xpub.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::{Claim, issue::derive};
use crate::{
    config::Chain,
    model::{AnyAddress, Xpub},
    progress::Progress,
    store::{self, Store},
};

const INDEXES_AT_ONCE: u64 = 20_000;

/// Stores all of them or none. Returns how many were new.
pub async fn reissue(store: &Store, chain: &Chain, claims: &[Claim]) -> Result<usize> {
    let xpub = chain.xpub.as_ref().with_context(|| format!("{} has no xpub: import its addresses", chain.name))?;
    let wallet = xpub.fingerprint();
    let next_index = store::addresses::next_index(&mut store.read().await?, wallet).await?.unwrap_or(0);
    let found = find_indexes(xpub, next_index, claims).await?;

    let mut tx = store.write().await?;
    for state in store::chains::all(&mut tx).await?.iter().filter(|state| state.wallet == Some(wallet)) {
        let name = &state.name;
        ensure!(
            state.halted_because.is_some(),
            "{name} is not halted, and may have passed their deposits: import them"
        );
    }
    let addresses: Vec<_> = claims.iter().map(|claim| claim.address).collect();
    let users: Vec<_> = claims.iter().map(|claim| claim.user_id.to_string()).collect();
    let stored = store::addresses::find(&mut tx, &addresses).await?;
    let owners: HashMap<_, _> = stored.iter().map(|row| (row.address, row.user_id.as_str())).collect();
    let of_users = store::addresses::of_users(&mut tx, &users).await?;
    let issued = of_users.iter().filter(|row| row.wallet == Some(wallet));
    let mut issued: HashMap<_, _> = issued.map(|row| (row.user_id.as_str(), row.address)).collect();

    let mut new = Vec::new();
    for (Claim { address, line, user_id, .. }, (index, spelled)) in claims.iter().zip(found) {
        if let Some(owner) = owners.get(address) {
            ensure!(*owner == &**user_id, "nothing was stored: line {line}: {spelled} belongs to {owner:?}");
            continue;
        }
        let has_another = issued.insert(user_id, *address).is_some();
        ensure!(!has_another, "nothing was stored: line {line}: {user_id:?} has another address, so import this one");
        new.push((&**user_id, index, spelled));
    }
    store::addresses::add_issued(&mut tx, wallet, &new).await?;
    tx.commit().await.map(|()| new.len())
}

/// In the order of the claims.
async fn find_indexes(xpub: &Xpub, end: u64, claims: &[Claim]) -> Result<Vec<(u64, AnyAddress)>> {
    let mut found: HashMap<_, _> = claims.iter().map(|claim| (claim.address, None)).collect();
    let (progress, mut left) = (Progress::new("searching", "indexes", end), found.len());
    for first in (0..end).step_by(INDEXES_AT_ONCE as usize) {
        let count = INDEXES_AT_ONCE.min(end - first);
        for (address, index) in derive(xpub.clone(), first, count as usize).await?.into_iter().zip(first..) {
            if let Some(place) = found.get_mut(&address.key()) {
                (*place, left) = (Some((index, address)), left - 1);
            }
        }
        progress.add(count);
        if left == 0 {
            break;
        }
    }
    let index_of = |Claim { address, line, .. }: &Claim| {
        found[address]
            .with_context(|| format!("nothing was stored: line {line} is no address of this xpub's first {end}"))
    };
    claims.iter().map(index_of).collect()
}
