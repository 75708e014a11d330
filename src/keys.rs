//! Makes, checks and revokes API keys. A key is 256 random bits, so one round of SHA-256 hides it.

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::{
    model::{Act, ApiKey, Hash, Refusal, Role, check_name},
    store::{self, Store},
};

/// Returns the key, which cannot be had again. Keys may share a name, as they do during a rotation.
pub async fn create(store: &Store, name: &str, role: Role, act: &Act) -> Result<(String, ApiKey)> {
    check_name("key name", name)?;
    let secret = format!("ct_{}", alloy::hex::encode(rand::random::<[u8; 32]>()));
    let key = ApiKey { hash: hash(&secret), name: name.into(), role, created_at: store::now(), revoked_at: None };
    let mut tx = store.write().await?;
    store::keys::save(&mut tx, &key).await?;
    store::acts::record(&mut tx, act, "key.create", &subject(&key)).await?;
    tx.commit().await?;
    Ok((secret, key))
}

/// The key with this hash, unless it is revoked. Nothing is cached, so a revocation holds at once on every instance.
pub async fn find_live(store: &Store, hash: Hash) -> Result<Option<ApiKey>> {
    Ok(store::keys::by_hash(&mut store.read().await?, hash).await?.filter(|key| key.revoked_at.is_none()))
}

pub async fn revoke(store: &Store, name_or_id: &str, act: &Act) -> Result<ApiKey> {
    let mut tx = store.write().await?;
    let named = store::keys::all(&mut tx).await?.into_iter();
    let (live, mut revoked): (Vec<_>, Vec<_>) =
        named.filter(|key| key.name == name_or_id || key.id() == name_or_id).partition(|key| key.revoked_at.is_none());
    let key = match &live[..] {
        [key] => ApiKey { revoked_at: Some(store::now()), ..key.clone() },
        [] => {
            let unknown = || Refusal::NotFound(format!("there is no key {name_or_id:?}: see `chaintally key list`"));
            return Ok(revoked.pop().ok_or_else(unknown)?);
        }
        several => {
            let ids = several.iter().map(ApiKey::id).collect::<Vec<_>>().join(", ");
            return Err(Refusal::Conflict(format!("several keys are named {name_or_id:?}: give one of {ids}")).into());
        }
    };
    store::keys::save(&mut tx, &key).await?;
    store::acts::record(&mut tx, act, "key.revoke", &subject(&key)).await?;
    tx.commit().await?;
    Ok(key)
}

pub fn hash(secret: &str) -> Hash {
    Hash::from_slice(&Sha256::digest(secret))
}

fn subject(key: &ApiKey) -> String {
    format!("{} ({}, {})", key.name, key.role, key.id())
}
