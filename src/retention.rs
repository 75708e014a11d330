//! Prunes history that no balance rests on: blocks, delivered events and lag samples.
//!
//! Each write is short and complete in itself, so any number of instances may prune at once, and stop at any point.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::{
    config::Retention,
    outbox,
    store::{self, Store, chains::ChainState},
};

/// Chains that have left the configuration are pruned too.
pub async fn prune(store: &Store, policy: Retention) -> Result<()> {
    let (now, mut blocks, mut events) = (Timestamp::now(), 0, 0);
    if let Some(before) = days_before(now, policy.event_days) {
        events = outbox::feed::prune(store, before, None).await?;
    }
    if let Some(before) = days_before(now, policy.lag_days) {
        let mut tx = store.write().await?;
        store::lag::prune(&mut tx, before).await?;
        tx.commit().await?;
    }
    let chains = store::chains::all(&mut store.read().await?).await?;
    for chain in &chains {
        blocks += thin_blocks(store, chain, policy.block_days).await?;
    }
    if blocks + events > 0 {
        tracing::info!(blocks, events, "pruned old history");
    }
    Ok(())
}

/// Age is counted from the last settled block, so that a chain which is catching up keeps those near its cursor.
async fn thin_blocks(store: &Store, chain: &ChainState, days: u16) -> Result<u64> {
    let Some(before) = chain.position.settled.and_then(|settled| days_before(settled.time, days)) else { return Ok(0) };
    let Some(old) = store::blocks::last_before(&mut store.read().await?, chain.id, before).await? else { return Ok(0) };
    let through = chain.position.finalized.map_or(old, |finalized| old.min(finalized.number));
    let mut thinned = 0;
    loop {
        let mut tx = store.write().await?;
        let Some(deleted) = store::blocks::thin_next(&mut tx, chain.id, through).await? else { return Ok(thinned) };
        tx.commit().await?;
        thinned += deleted;
    }
}

fn days_before(time: Timestamp, days: u16) -> Option<Timestamp> {
    (days > 0).then(|| time - SignedDuration::from_hours(24 * i64::from(days)))
}
