//! The compensation job under `run`: a task for each channel, so that one sick partner delays no other.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::task::JoinSet;

use super::{Pace, Service, repeat};
use crate::transfer;

const RETRY_INTERVAL: Duration = Duration::from_millis(200);
const FOLLOW_UP_INTERVAL: Duration = Duration::from_secs(60);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// The tasks end when the set is dropped. A call that is cut short is simply made again.
pub async fn start_compensation(service: &Arc<Service>) -> Result<JoinSet<()>> {
    service.channels.check(&service.store).await?;
    let mut tasks = JoinSet::new();
    for link in service.channels.all().iter().cloned() {
        let followed = link.clone();
        tasks.spawn(async move {
            let step = || async { transfer::follow_up(&followed).await.map(|()| Pace::Idle) };
            repeat(&format!("following up transfers with {}", followed.channel.name), FOLLOW_UP_INTERVAL, step).await;
        });
        tasks.spawn(async move {
            let step = || async { transfer::retry_due(&link).await.map(|()| Pace::Idle) };
            repeat(&format!("compensation for {}", link.channel.name), RETRY_INTERVAL, step).await;
        });
    }
    if !tasks.is_empty() {
        let service = service.clone();
        tasks.spawn(async move {
            let Service { channels, config, store, .. } = &*service;
            let step = || async { transfer::watch(channels, config, store).await.map(|()| Pace::Idle) };
            repeat("the watch on transfers", WATCH_INTERVAL, step).await;
        });
    }
    Ok(tasks)
}
