//! Asks again, with the same serial, until each transfer's outcome is known.
//!
//! It needs no lease: a second instance that asks too gets the same answer, and only the first one is booked.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::{task::JoinSet, time::timeout};

use super::{Link, channels::Channels, outgoing, pause::Paused, pay};
use crate::{
    config::Config,
    model::{Alert, AlertKind, Terms},
    outbox,
    store::{self, Store},
};

const TOP_UP_EVERY: Duration = Duration::from_millis(200);

/// Calls the partner for the transfers that are due, until none is. A call that hangs holds up no other.
pub async fn retry_due(link: &Arc<Link>) -> Result<()> {
    let (name, limit) = (&link.channel.name, 8 * link.channel.concurrency as u64);
    let (mut calls, mut asked) = (JoinSet::new(), HashSet::new());
    loop {
        let mut tx = link.store.read().await?;
        if !Paused::records_are_incomplete(&mut tx, name).await? {
            for transfer in store::transfers::due(&mut tx, name, store::now(), limit).await? {
                let id = transfer.request_id.context("only transfers that we pay are ever due")?;
                if asked.insert(id.clone()) {
                    calls.spawn(retry(link.clone(), id, transfer.terms));
                }
            }
        }
        drop(tx);
        if calls.is_empty() {
            return Ok(());
        }
        let reap = async {
            while let Some(id) = calls.join_next().await {
                asked.remove(&id??);
            }
            anyhow::Ok(())
        };
        timeout(TOP_UP_EVERY, reap).await.unwrap_or(Ok(()))?;
    }
}

async fn retry(link: Arc<Link>, id: String, terms: Terms) -> Result<String> {
    let turn = link.calls.acquire().await?;
    // An operator may have released the funds while this waited for its turn.
    let is_in_flight = outgoing::find(&mut link.store.read().await?, &id).await?.settlement.is_none();
    if is_in_flight {
        pay::attempt(&link, turn, id.clone(), &terms).await?;
    }
    Ok(id)
}

/// Keeps an alert open on each chain while transfers of its assets have been in flight for long, or are paused.
pub async fn watch(channels: &Channels, config: &Config, store: &Store) -> Result<()> {
    let (mut tx, mut stuck) = (store.read().await?, Vec::new());
    for link in channels.all() {
        let (name, patience) = (&link.channel.name, link.channel.alert_after);
        if let Some(paused) = Paused::of(&mut tx, name).await? {
            let alert = Alert::new(AlertKind::TransferStuck, name, format!("{name}: {paused}"));
            let chains: HashSet<_> = link.channel.assets.iter().map(|asset| asset.chain).collect();
            stuck.extend(chains.into_iter().map(|chain| (chain, alert.clone())));
            continue;
        }
        for (chain, count) in store::transfers::stuck(&mut tx, name, store::now() - patience).await? {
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
