//! A background task: one step, again and again, through failures.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep_until};

use crate::follow::{Follower, LeaseLost};

pub enum Pace {
    /// There is more to do.
    AtOnce,
    /// Look again after the interval.
    Idle,
}

const LONGEST_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Returns only once a step finds its lease gone. A failure that repeats is logged once.
pub async fn repeat<F: Future<Output = Result<Pace>>>(task: &str, interval: Duration, mut step: impl FnMut() -> F) {
    let (mut last_failure, mut pause) = (None, interval);
    loop {
        let began = Instant::now();
        match step().await {
            Ok(pace) => {
                if last_failure.take().is_some() {
                    tracing::info!("{task} goes on again");
                }
                pause = interval;
                if matches!(pace, Pace::Idle) {
                    sleep_until(began + interval).await;
                }
            }
            Err(error) if error.is::<LeaseLost>() => return,
            Err(error) => {
                let failure = format!("{error:#}");
                if last_failure.as_ref() != Some(&failure) {
                    tracing::warn!("{task} waits: {failure}");
                }
                last_failure = Some(failure);
                sleep_until(Instant::now() + pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE_AFTER_FAILURE).max(interval);
            }
        }
    }
}

/// Keeps the follower's lease until it is lost.
pub(super) async fn keep_lease(follower: &Follower) {
    repeat("the heartbeat", Duration::from_secs(1), || async { follower.heartbeat().await.map(|()| Pace::Idle) }).await;
}
