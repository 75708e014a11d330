//! Asks again, with the same serial, until each transfer's outcome is known.
//!
//! It needs no lease: a second instance that asks too gets the same answer, and only the first one is booked.

use anyhow::{Context, Result};
use futures_util::future::join_all;

use super::{Channels, Link, pay};
use crate::{
    config::Config,
    model::{Alert, AlertKind, PartnerTransfer},
    outbox,
    store::{self, Store},
};

/// Calls the partner for the transfers that are due, and says whether there were any.
pub async fn retry_due(link: &Link) -> Result<bool> {
    let (name, limit) = (&link.channel.name, 8 * link.channel.concurrency as u64);
    let due = store::transfers::due(&mut link.store.read().await?, name, outbox::now(), limit).await?;
    let outcomes = join_all(due.into_iter().map(|transfer| retry(link, transfer))).await;
    Ok(!outcomes.into_iter().collect::<Result<Vec<()>>>()?.is_empty())
}

async fn retry(link: &Link, transfer: PartnerTransfer) -> Result<()> {
    let id = transfer.request_id.context("only transfers that we pay are ever due")?;
    let _turn = link.calls.acquire().await?;
    // An operator may have released the funds while this waited for its turn.
    let is_in_flight = pay::find(&mut link.store.read().await?, &id).await?.settlement.is_none();
    if is_in_flight {
        pay::attempt(link, id, &transfer.terms).await?;
    }
    Ok(())
}

/// Keeps an alert open on each chain while transfers of its assets have been in flight for long.
pub async fn watch(channels: &Channels, config: &Config, store: &Store) -> Result<()> {
    let (mut tx, mut stuck) = (store.read().await?, Vec::new());
    for link in channels.all() {
        let (name, patience) = (&link.channel.name, link.channel.alert_after);
        for (chain, count) in store::transfers::stuck(&mut tx, name, outbox::now() - patience).await? {
            let message = format!(
                "transfers to {name} in flight for over {} s: {count}. `chaintally transfer list --status pending` \
                 says why",
                patience.as_secs()
            );
            stuck.push((chain, Alert::new(AlertKind::TransferStuck, name, message)));
        }
    }
    let (owns, mut changed) = (|kind| kind == AlertKind::TransferStuck, Vec::new());
    for chain in &config.chains {
        let current: Vec<_> = stuck.iter().filter(|(id, _)| *id == chain.id).map(|(_, alert)| alert.clone()).collect();
        let mut open = store::alerts::open(&mut tx, chain.id).await?;
        open.retain(|alert| owns(alert.kind));
        if open.len() != current.len() || open.iter().any(|alert| !current.contains(alert)) {
            changed.push((chain, current));
        }
    }
    drop(tx);
    for (chain, current) in changed {
        let mut tx = store.write().await?;
        outbox::alerts::update(&mut tx, chain, owns, &current).await?;
        tx.commit().await?;
    }
    Ok(())
}
