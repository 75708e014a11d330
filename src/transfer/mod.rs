//! Transfers to and from partner systems, which move money exactly once or not at all.
//!
//! ```text
//! pay      freeze ─► call ─┬─ succeeded ─► capture
//!                     ▲    ├─ refused ───► release
//!          compensate └────┴─ anything else: unknown, and the funds stay frozen
//! receive  verify ─► the first outcome of this serial, or decide one ─► sign
//! compare  totals, tree, statement ─► the lines that differ ─► reconcile ─► follow up those in flight
//! recover  a restored backup ─► pause ─► book what only the partner's statement has ─► resume payouts
//! ```

mod clerk;
pub mod compare;
mod compensate;
mod follow_up;
pub mod keys;
mod link;
pub mod matched;
pub mod pay;
mod receive;
pub mod recover;
pub mod repay;
mod serve;
pub mod signature;
pub mod statement;
pub mod tree;
mod view;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use compensate::{retry_due, watch};
pub use follow_up::follow_up;
pub use link::Link;
pub use receive::refuse;
pub use serve::{Route, answer};
pub use view::TransferView;

use crate::{
    config::Config,
    ledger,
    model::{Account, Amount, AssetId, Balance, ChainId, Entry, EntryKind, Flow, Refusal, Stake},
    outbox,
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

/// Moves funds straight between a user and the partner's account.
async fn post(tx: &mut Tx, (channel, flow): (&str, Flow), stake: Stake, amount: Amount, serial: &str) -> Result<()> {
    let (debit, credit, change) = match flow {
        Flow::In => (Account::Partner, Account::Available, Balance::from(amount)),
        Flow::Out => (Account::Available, Account::Partner, -Balance::from(amount)),
    };
    add_owed(tx, channel, (stake.chain, stake.asset), change).await?;
    let entry = Entry { stake, debit, credit, amount, kind: EntryKind::Transfer, reference: serial.into() };
    ledger::post(tx, &[entry], outbox::now()).await
}

/// Goes with every entry to or from the `partner` account.
async fn add_owed(tx: &mut Tx, channel: &str, (chain, asset): (ChainId, AssetId), change: Balance) -> Result<()> {
    let owed = store::transfers::owed(tx, channel, chain, asset).await?;
    store::transfers::set_owed(tx, channel, chain, asset, owed + change).await
}
