//! Ledger entries, and the balance rows that sum them for each user.

use anyhow::Result;
use jiff::Timestamp;

use super::{Tx, tx::take_excluded};
use crate::model::{Entry, Funds, Stake};

from_row!(Stake { user_id, chain, asset });
from_row!(Funds { available, frozen });
from_row!(Entry { stake, debit, credit, amount, kind, reference });

/// In the order in which an `Entry` is read.
pub(super) const ENTRY: &str = "user_id, chain_id, asset, debit, credit, amount, kind, reference";
const ACCOUNT: &str = "user_id, chain_id, asset, available, frozen";

/// Appends entries, each with the user's funds after it.
pub async fn append(tx: &mut Tx, entries: &[(&Entry, Funds)], now: Timestamp) -> Result<()> {
    #[rustfmt::skip]
    let row = |(e, after): &(&Entry, Funds)| params![
        e.stake.user_id, e.stake.chain, e.stake.asset, e.debit, e.credit, e.amount, e.kind, e.reference,
        after.available, after.frozen, now,
    ];
    let into = format!("ledger_entry ({ENTRY}, available_after, frozen_after, posted_at)");
    tx.insert(&into, entries.iter().map(row).collect(), "").await
}

pub async fn funds_of(tx: &mut Tx, user_ids: &[&str]) -> Result<Vec<(Stake, Funds)>> {
    let sql = format!("SELECT {ACCOUNT} FROM user_account WHERE user_id = ANY($1) ORDER BY user_id, chain_id, asset");
    tx.all(&sql, params![user_ids]).await
}

pub async fn save_funds(tx: &mut Tx, funds: &[(&Stake, Funds)]) -> Result<()> {
    let row = |(s, f): &(&Stake, Funds)| params![s.user_id, s.chain, s.asset, f.available, f.frozen, f.total()];
    let on_conflict =
        format!("ON CONFLICT (user_id, chain_id, asset) DO UPDATE SET {}", take_excluded("available, frozen, total"));
    tx.insert(&format!("user_account ({ACCOUNT}, total)"), funds.iter().map(row).collect(), &on_conflict).await
}

/// The next users, in order, who have an entry or a balance row.
pub async fn users_after(tx: &mut Tx, user_id: &str, limit: u64) -> Result<Vec<String>> {
    let sql = "SELECT * FROM (SELECT DISTINCT user_id FROM user_account WHERE user_id > $1 ORDER BY user_id LIMIT $2) a
        UNION SELECT * FROM (SELECT DISTINCT user_id FROM ledger_entry WHERE user_id > $1 ORDER BY user_id LIMIT $2) e
        ORDER BY user_id LIMIT $2";
    tx.all(sql, params![user_id, limit]).await
}

pub async fn entries_of(tx: &mut Tx, user_ids: &[&str]) -> Result<Vec<Entry>> {
    tx.all(&format!("SELECT {ENTRY} FROM ledger_entry WHERE user_id = ANY($1)"), params![user_ids]).await
}
