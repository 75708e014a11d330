//! Transfers to and from partner systems, which move money exactly once or not at all.
//!
//! ```text
//! pay      freeze ─► call ─┬─ succeeded ─► capture
//!                     ▲    ├─ refused ───► release
//!          compensate └────┴─ anything else: unknown, and the funds stay frozen
//! receive  verify ─► the first outcome of this serial, or decide one ─► sign
//! compare  totals, tree, statement ─► the lines that differ ─► reconcile
//! ```

mod clerk;
pub mod compare;
mod compensate;
pub mod keys;
mod link;
pub mod matched;
pub mod pay;
mod receive;
mod serve;
pub mod signature;
pub mod statement;
pub mod tree;
mod view;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use compensate::{retry_due, watch};
pub use link::Link;
pub use serve::{Route, answer};
pub use view::TransferView;

use crate::{
    config::Config,
    model::{AssetId, Balance, ChainId, Refusal},
    store::{self, Store, Tx},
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

/// Carries the epoch, and is random so that no two instances or restored copies ever share one.
async fn new_serial(tx: &mut Tx) -> Result<String> {
    Ok(format!("{}-{:024x}", store::outbox::epoch(tx).await?, rand::random::<u128>() >> 32))
}

/// Goes with every entry to or from the `partner` account.
async fn add_owed(tx: &mut Tx, channel: &str, (chain, asset): (ChainId, AssetId), change: Balance) -> Result<()> {
    let owed = store::transfers::owed(tx, channel, chain, asset).await?;
    store::transfers::set_owed(tx, channel, chain, asset, owed + change).await
}
