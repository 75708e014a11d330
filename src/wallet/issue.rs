//! Gives each user one address of an xpub, with indexes from the wallet's sequence.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::{
    catalog,
    config::Chain,
    model::{Address, AnyAddress, ChainId, Refusal, ScriptAddress, Xpub, check_user_id},
    store::{self, Store, Tx},
};

/// Keeps one turn at writing short.
const USERS_AT_ONCE: usize = 5_000;
/// How many addresses one core derives at a time.
const BATCH: u16 = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Issued {
    pub address: Address,
    /// Its path below the xpub is 0/index.
    pub index: u64,
    spelling: Option<ScriptAddress>,
}

impl Issued {
    pub fn spelled_on(&self, chain: ChainId) -> AnyAddress {
        AnyAddress::new(self.address, self.spelling.map(|spelling| spelling.on(chain)))
    }
}

/// The users' addresses, in order: the same ones every time.
pub async fn issue(store: &Store, chain: &Chain, user_ids: &[String]) -> Result<Vec<Issued>> {
    user_ids.iter().try_for_each(|user_id| check_user_id(user_id))?;
    let no_xpub = || Refusal::Invalid(format!("{} has no xpub to issue addresses from: set one", chain.name));
    let xpub = chain.xpub.as_ref().ok_or_else(no_xpub)?;
    let wallet = xpub.fingerprint();

    let mut all = Vec::with_capacity(user_ids.len());
    for users in user_ids.chunks(USERS_AT_ONCE) {
        let mut tx = store.read().await?;
        let mut issued = already_issued(&mut tx, wallet, users).await?;
        // A chain that has just been given the xpub does not watch its addresses yet.
        let is_watched =
            store::chains::find(&mut tx, chain.id).await?.is_some_and(|state| state.wallet == Some(wallet));
        drop(tx);
        if !is_watched || !users.iter().all(|user| issued.contains_key(user)) {
            let mut tx = store.write().await?;
            catalog::register_chain(&mut tx, chain).await?;
            // Asked again, as another caller may have had its turn first.
            issued = already_issued(&mut tx, wallet, users).await?;
            issue_missing(&mut tx, xpub, wallet, users, &mut issued).await?;
            tx.commit().await?;
        }
        all.extend(users.iter().map(|user| issued[user]));
    }
    Ok(all)
}

/// Leaves a gap in the wallet's sequence, for indexes that were issued after a backup was taken.
pub async fn skip_indexes(tx: &mut Tx, wallet: Address, count: u64) -> Result<u64> {
    let next_index = store::addresses::next_index(tx, wallet).await?.unwrap_or(0) + count;
    store::addresses::set_next_index(tx, wallet, next_index).await?;
    Ok(next_index)
}

async fn already_issued(tx: &mut Tx, wallet: Address, users: &[String]) -> Result<HashMap<String, Issued>> {
    let rows = store::addresses::of_users(tx, users).await?.into_iter().filter(|row| row.wallet == Some(wallet));
    Ok(rows
        .filter_map(|row| {
            Some((row.user_id, Issued { address: row.address, index: row.index?, spelling: row.spelling }))
        })
        .collect())
}

async fn issue_missing(
    tx: &mut Tx,
    xpub: &Xpub,
    wallet: Address,
    users: &[String],
    issued: &mut HashMap<String, Issued>,
) -> Result<()> {
    let mut seen = HashSet::new();
    let missing: Vec<_> = users.iter().filter(|user| !issued.contains_key(*user) && seen.insert(*user)).collect();

    let mut next_index = store::addresses::next_index(tx, wallet).await?.unwrap_or(0);
    // The signer's wallet may have offered one of them as the treasury.
    let treasuries = if xpub.descriptor().is_some() { store::outputs::treasuries(tx).await? } else { Vec::new() };
    let mut free = Vec::new();
    // An earlier system may have used this xpub, and its addresses been imported. They are skipped, in growing strides.
    let mut stride = missing.len();
    while free.len() < missing.len() {
        let candidates = derive(xpub.clone(), next_index, stride).await?;
        let keys: Vec<_> = candidates.iter().map(AnyAddress::key).collect();
        let mut taken: HashSet<_> = store::addresses::find(tx, &keys).await?.iter().map(|row| row.address).collect();
        taken.extend(treasuries.iter().map(|(_, treasury)| treasury.key()));
        let untaken = keys.into_iter().zip(&candidates).zip(next_index..).filter(|((key, _), _)| !taken.contains(key));
        free.extend(untaken.map(|((address, new), index)| Issued { address, index, spelling: new.spelling() }));
        next_index += stride as u64;
        stride = USERS_AT_ONCE.min(stride * 2);
    }

    let rows: Vec<_> = missing
        .iter()
        .zip(&free)
        .map(|(user, new)| (user.as_str(), new.index, AnyAddress::new(new.address, new.spelling)))
        .collect();
    if let Some((_, last_index, _)) = rows.last() {
        store::addresses::add_issued(tx, wallet, &rows).await?;
        store::addresses::set_next_index(tx, wallet, last_index + 1).await?;
    }
    issued.extend(missing.into_iter().cloned().zip(free));
    Ok(())
}

pub(super) async fn derive(xpub: Xpub, first_index: u64, count: usize) -> Result<Vec<AnyAddress>> {
    let indexes = u32::try_from(first_index).ok().zip(u32::try_from(first_index + count as u64).ok());
    let (first, end) = indexes.context("the xpub has run out of indexes")?;
    let batches: Vec<_> =
        (first..end).step_by(BATCH.into()).map(|at| at..end.min(at.saturating_add(BATCH.into()))).collect();
    let derive = move || batches.into_par_iter().map(|batch| xpub.addresses(batch)).collect::<Result<Vec<_>>>();
    Ok(tokio::task::spawn_blocking(derive).await??.concat())
}
