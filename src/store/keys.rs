//! API keys, by their hash.

use anyhow::Result;

use super::Tx;
use crate::model::{ApiKey, Hash, Role};

text_columns!(Role);
from_row!(ApiKey { hash, name, role, created_at, revoked_at });

const COLUMNS: &str = "hash, name, role, created_at, revoked_at";

/// Adds a key, or records its revocation.
pub async fn save(tx: &mut Tx, key: &ApiKey) -> Result<()> {
    let row = params![key.hash, key.name, key.role, key.created_at, key.revoked_at];
    let on_conflict = "ON CONFLICT (hash) DO UPDATE SET revoked_at = excluded.revoked_at";
    tx.insert(&format!("api_key ({COLUMNS})"), vec![row], on_conflict).await
}

pub async fn by_hash(tx: &mut Tx, hash: Hash) -> Result<Option<ApiKey>> {
    tx.first(&format!("SELECT {COLUMNS} FROM api_key WHERE hash = $1"), params![hash]).await
}

/// Oldest first.
pub async fn all(tx: &mut Tx) -> Result<Vec<ApiKey>> {
    tx.all(&format!("SELECT {COLUMNS} FROM api_key ORDER BY created_at, hash"), params![]).await
}
