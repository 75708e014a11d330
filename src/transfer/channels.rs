//! The configured channels, and the check that they fit the stored transfers.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::link::Link;
use crate::{
    config::Config,
    model::Refusal,
    store::{self, Store},
};

/// The configured channels. Without any, transfers are off.
pub struct Channels(Vec<Arc<Link>>);

impl Channels {
    /// Reads no key and makes no network call.
    pub fn new(config: &Config, store: &Store) -> Result<Self> {
        let links = config.channels.iter().map(|channel| Link::new(channel.clone(), store.clone()).map(Arc::new));
        Ok(Self(links.collect::<Result<_>>()?))
    }

    pub fn all(&self) -> &[Arc<Link>] {
        &self.0
    }

    pub fn named(&self, name: &str) -> Result<&Arc<Link>, Refusal> {
        self.0.iter().find(|link| link.channel.name == name).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|link| link.channel.name.as_str()).collect();
            if names.is_empty() {
                Refusal::Conflict("transfers are off: set `book_of_record = true` and add a [channels.NAME]".into())
            } else {
                Refusal::Invalid(format!("no channel is named {name:?}; the configuration has: {}", names.join(", ")))
            }
        })
    }

    /// Fails on unreadable keys, and on changes that would strand a transfer or send it again as a new one.
    pub async fn check(&self, store: &Store) -> Result<()> {
        for name in store::transfers::channels_in_flight(&mut store.read().await?).await? {
            ensure!(
                self.named(&name).is_ok(),
                "transfers to {name} are in flight: put [channels.{name}] back, or `chaintally transfer settle` them"
            );
        }
        for link in &self.0 {
            let (name, our_id) = (&link.channel.name, &link.channel.our_id);
            link.keys().with_context(|| format!("[channels.{name}]"))?;
            let mut tx = store.write().await?;
            let known = store::transfers::claim_id(&mut tx, name, our_id).await?;
            ensure!(known == *our_id, "[channels.{name}] has transfers under our_id = {known:?}: set it back");
            tx.commit().await?;
        }
        Ok(())
    }
}
