//! The double-entry ledger. Entries are only ever added, and balance rows change only with them.

mod operate;
mod prove;
mod resolve;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;

pub use operate::operate;
pub use prove::{Imbalance, prove};
pub use resolve::{capture, find_freeze, release};

use crate::{
    model::{Entry, Funds, Stake},
    store::{self, Tx},
};

/// Appends the entries in order, and brings the users' balances along.
pub async fn post(tx: &mut Tx, entries: &[Entry], now: Timestamp) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let users: Vec<_> = entries.iter().map(|entry| entry.stake.user_id.as_str()).collect();
    let before: HashMap<Stake, Funds> = store::ledger::funds_of(tx, &users).await?.into_iter().collect();

    let mut after: HashMap<&Stake, Funds> = HashMap::new();
    let mut posted = Vec::with_capacity(entries.len());
    for entry in entries {
        let stake = &entry.stake;
        let funds = after.entry(stake).or_insert_with(|| before.get(stake).copied().unwrap_or_default());
        funds.apply(entry);
        ensure!(!funds.frozen.is_negative(), "{} would release more than is frozen", entry.reference);
        posted.push((entry, *funds));
    }
    store::ledger::append(tx, &posted, now).await?;

    let mut after: Vec<_> = after.into_iter().filter(|(stake, _)| !stake.user_id.is_empty()).collect();
    after.sort_unstable_by_key(|(stake, _)| *stake);
    store::ledger::save_funds(tx, &after).await
}
