//! Waits between attempts. `backoff` is unmaintained (RUSTSEC-2025-0012), so no other file imports it.

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff};

use super::Timing;

pub struct Retries {
    left: usize,
    delays: ExponentialBackoff,
}

impl Retries {
    pub fn new(timing: &Timing) -> Self {
        let delays = ExponentialBackoffBuilder::new()
            .with_initial_interval(timing.first_retry)
            .with_multiplier(2.0)
            .with_max_elapsed_time(None)
            .build();
        Self { left: timing.retries, delays }
    }

    /// Waits for the next attempt, or returns false at once if none is left.
    pub async fn wait(&mut self) -> bool {
        let Some(left) = self.left.checked_sub(1) else { return false };
        self.left = left;
        // The timer would round the jitter on a zero delay up to a millisecond.
        match self.delays.next_backoff().filter(|delay| delay.as_micros() > 0) {
            Some(delay) => tokio::time::sleep(delay).await,
            None => tokio::task::yield_now().await,
        }
        true
    }
}
