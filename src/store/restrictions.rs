//! Frozen accounts and blocked senders, as people set and list them.

use anyhow::Result;
use jiff::Timestamp;

use super::{Keyset, Tx, listing::Listing, value::Param};
use crate::model::{Address, AnyAddress, ScriptAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restriction {
    pub reason: String,
    pub since: Timestamp,
}

from_row!(Restriction { reason, since });

/// Freezes with a reason, and unfreezes without. Returns whether that changed anything.
pub async fn set_frozen(tx: &mut Tx, user_id: &str, reason: Option<&str>) -> Result<bool> {
    set(tx, ["frozen_user", "user_id", "frozen_at"], user_id, reason).await
}

/// Whether the user's account is frozen by the platform, if it is frozen.
pub async fn frozen_by_platform(tx: &mut Tx, user_id: &str) -> Result<Option<bool>> {
    tx.first("SELECT by_platform FROM frozen_user WHERE user_id = $1", params![user_id]).await
}

pub async fn set_freezer(tx: &mut Tx, user_id: &str, by_platform: bool, reason: &str) -> Result<()> {
    let sql = "UPDATE frozen_user SET by_platform = $2, reason = $3 WHERE user_id = $1";
    tx.execute(sql, params![user_id, by_platform, reason]).await.map(drop)
}

/// Like `set_frozen`.
pub async fn set_blocked(tx: &mut Tx, sender: AnyAddress, reason: Option<&str>) -> Result<bool> {
    let changed = set(tx, ["blocked_sender", "address", "blocked_at"], sender.key(), reason).await?;
    let sql = "UPDATE blocked_sender SET spelling = $2 WHERE address = $1";
    tx.execute(sql, params![sender.key(), sender.spelling()]).await?;
    Ok(changed)
}

pub async fn on_user(tx: &mut Tx, user_id: &str) -> Result<Option<Restriction>> {
    tx.first("SELECT reason, frozen_at FROM frozen_user WHERE user_id = $1", params![user_id]).await
}

pub async fn on_sender(tx: &mut Tx, sender: Address) -> Result<Option<Restriction>> {
    tx.first("SELECT reason, blocked_at FROM blocked_sender WHERE address = $1", params![sender]).await
}

pub async fn frozen_users(tx: &mut Tx, keyset: Keyset<String>) -> Result<Vec<(String, Restriction)>> {
    Listing::of("frozen_user", "user_id").page(tx, "reason, frozen_at", keyset).await
}

pub async fn blocked_senders(
    tx: &mut Tx,
    keyset: Keyset<Address>,
) -> Result<Vec<(Address, (Option<ScriptAddress>, Restriction))>> {
    Listing::of("blocked_sender", "address").page(tx, "spelling, reason, blocked_at", keyset).await
}

async fn set(tx: &mut Tx, [table, key, time]: [&str; 3], whom: impl Param, reason: Option<&str>) -> Result<bool> {
    let (sql, params) = match reason {
        Some(reason) => (
            format!("INSERT INTO {table} ({key}, reason, {time}) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"),
            params![whom, reason, Timestamp::now()],
        ),
        None => (format!("DELETE FROM {table} WHERE {key} = $1"), params![whom]),
    };
    Ok(tx.execute(&sql, params).await? > 0)
}
