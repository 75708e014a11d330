//! A background task: one step, again and again, through failures and stalls.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use crate::{
    follow::Follower,
    lease::{LeaseLost, RENEW_EVERY},
    watchdog::{self, rest_until},
};

pub enum Pace {
    /// There is more to do.
    AtOnce,
    /// Look again after the interval.
    Idle,
}

const LONGEST_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Returns only once a step finds its lease gone. A failure that repeats is logged once.
pub async fn repeat<F: Future<Output = Result<Pace>>>(task: &str, interval: Duration, step: impl FnMut() -> F) {
    watchdog::watch(task, take_steps(task, interval, step)).await;
}

async fn take_steps<F: Future<Output = Result<Pace>>>(task: &str, interval: Duration, mut step: impl FnMut() -> F) {
    let (mut last_failure, mut pause) = (None, interval);
    loop {
        let began = Instant::now();
        match watchdog::unless_stalled(Box::pin(step())).await {
            Ok(pace) => {
                if last_failure.take().is_some() {
                    tracing::info!("{task} goes on again");
                }
                pause = interval;
                if matches!(pace, Pace::Idle) {
                    rest_until(began + interval).await;
                }
            }
            Err(error) if error.is::<LeaseLost>() => return,
            Err(error) => {
                let failure = format!("{error:#}");
                if last_failure.as_ref() != Some(&failure) {
                    tracing::warn!("{task} waits: {failure}");
                }
                last_failure = Some(failure);
                rest_until(Instant::now() + pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE_AFTER_FAILURE).max(interval);
            }
        }
    }
}

/// Keeps the follower's lease until it is lost.
pub(super) async fn keep_lease(follower: &Follower) {
    repeat("the heartbeat", RENEW_EVERY, || async { follower.heartbeat().await.map(|()| Pace::Idle) }).await;
}
