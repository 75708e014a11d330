//! What `run` does by the clock: it samples the lag, follows up breaks, prunes history, and tells systemd that it is well.

use std::{sync::Arc, time::Duration};

use sd_notify::NotifyState;
use tokio::{task::JoinSet, time::sleep};

use super::{Pace, Service, repeat};
use crate::{closing, lag, retention, watchdog};

const FOLLOW_UP_EVERY: Duration = Duration::from_secs(60);
const PRUNE_EVERY: Duration = Duration::from_secs(3_600);
const CHECK_TASKS_EVERY: Duration = Duration::from_secs(5);

/// Call it once the service listens. The tasks end when the set is dropped.
pub fn start_upkeep(service: &Arc<Service>) -> JoinSet<()> {
    let (mut tasks, sampled, pruned) = (JoinSet::new(), service.clone(), service.clone());
    tasks.spawn(async move {
        let step = || async { lag::sample(&sampled.store, &sampled.config).await.map(|()| Pace::Idle) };
        // Twice in an interval, so that none is skipped.
        repeat("sampling the lag", lag::SAMPLE_EVERY / 2, step).await;
    });
    tasks.spawn(async move {
        let step = || async { retention::prune(&pruned.store, pruned.config.retention).await.map(|()| Pace::Idle) };
        repeat("pruning", PRUNE_EVERY, step).await;
    });
    let store = service.store.clone();
    tasks.spawn(async move {
        let step = || async { closing::refresh(&store).await.map(|()| Pace::Idle) };
        repeat("following up breaks", FOLLOW_UP_EVERY, step).await;
    });
    tasks.spawn(report_to_systemd());
    tasks
}

/// systemd restarts a service whose reports stop. Without systemd, they go nowhere.
async fn report_to_systemd() {
    loop {
        if let Err(error) =
            watchdog::check().and_then(|()| Ok(sd_notify::notify(&[NotifyState::Ready, NotifyState::Watchdog])?))
        {
            tracing::error!("{error:#}");
        }
        sleep(CHECK_TASKS_EVERY).await;
    }
}
