//! A session stands in for a key, so that a browser need not keep the key itself.
//!
//! It is stored, so every instance knows it, and its key is looked up at each use, so it ends with that key.

use anyhow::Result;
use jiff::SignedDuration;

use crate::{
    keys,
    model::{ApiKey, Hash},
    store::{self, Store},
};

/// A long shift. Use does not extend it.
pub const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// The secret in a session's cookie.
#[derive(Clone)]
pub struct Token(pub String);

pub async fn begin(store: &Store, key: &ApiKey) -> Result<Token> {
    let token = Token(alloy::hex::encode(rand::random::<[u8; 32]>()));
    let (mut tx, now) = (store.write().await?, store::now());
    store::sessions::remove_expired(&mut tx, now).await?;
    store::sessions::add(&mut tx, token.hash(), key.hash, now + LIFETIME).await?;
    tx.commit().await.map(|()| token)
}

/// The key that it stands for, unless either has ended.
pub async fn find_live(store: &Store, token: &Token) -> Result<Option<ApiKey>> {
    let key = store::sessions::key_of(&mut store.read().await?, token.hash(), store::now()).await?;
    let Some(key) = key else { return Ok(None) };
    keys::find_live(store, key).await
}

pub async fn end(store: &Store, token: &Token) -> Result<()> {
    let mut tx = store.write().await?;
    store::sessions::remove(&mut tx, token.hash()).await?;
    tx.commit().await
}

impl Token {
    pub fn hash(&self) -> Hash {
        keys::hash(&self.0)
    }

    /// What a page sends to show that it is ours. Neither the token nor its stored hash follows from it.
    pub fn csrf(&self) -> String {
        alloy::hex::encode(keys::hash(&format!("csrf {}", self.0)))
    }

    /// Compares hashes, so that the time taken tells nothing of the right value.
    pub fn is_proven_by(&self, csrf: &str) -> bool {
        keys::hash(csrf) == keys::hash(&self.csrf())
    }
}
