//! Shows that every balance row is the sum of its entries.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::{
    model::{Funds, Stake},
    store::{self, Store},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imbalance {
    pub stake: Stake,
    pub stored: Funds,
    pub summed: Funds,
}

const USERS_AT_ONCE: u64 = 2_000;

/// Each user's rows and entries are read from one snapshot, so writers may go on.
pub async fn prove(store: &Store) -> Result<Vec<Imbalance>> {
    let (mut imbalances, mut last_user) = (Vec::new(), String::new());
    loop {
        let mut tx = store.read().await?;
        let users = store::ledger::users_after(&mut tx, &last_user, USERS_AT_ONCE).await?;
        let Some(last) = users.last() else { return Ok(imbalances) };
        last_user.clone_from(last);

        let users: Vec<_> = users.iter().map(String::as_str).collect();
        let mut both: BTreeMap<Stake, (Funds, Funds)> = BTreeMap::new();
        for (stake, stored) in store::ledger::funds_of(&mut tx, &users).await? {
            both.entry(stake).or_default().0 = stored;
        }
        for entry in store::ledger::entries_of(&mut tx, &users).await? {
            both.entry(entry.stake.clone()).or_default().1.apply(&entry);
        }
        let apart = both.into_iter().filter(|(_, (stored, summed))| stored != summed);
        imbalances.extend(apart.map(|(stake, (stored, summed))| Imbalance { stake, stored, summed }));
    }
}
