//! The console's sessions, by the hash of their token.

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::Hash;

pub async fn add(tx: &mut Tx, hash: Hash, key: Hash, expires_at: Timestamp) -> Result<()> {
    tx.insert("console_session (hash, key_hash, expires_at)", vec![params![hash, key, expires_at]], "").await
}

/// The hash of the key that began it, unless it has expired.
pub async fn key_of(tx: &mut Tx, hash: Hash, now: Timestamp) -> Result<Option<Hash>> {
    tx.first("SELECT key_hash FROM console_session WHERE hash = $1 AND expires_at > $2", params![hash, now]).await
}

pub async fn remove(tx: &mut Tx, hash: Hash) -> Result<()> {
    tx.execute("DELETE FROM console_session WHERE hash = $1", params![hash]).await.map(drop)
}

pub async fn remove_expired(tx: &mut Tx, now: Timestamp) -> Result<()> {
    tx.execute("DELETE FROM console_session WHERE expires_at <= $1", params![now]).await.map(drop)
}
