//! When a request may go: within the configured rate, after any `Retry-After`, and not too many at once.

use std::{
    num::NonZeroU32,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::{sync::Notify, time::Instant};

use super::Limit;

const MOST_IN_FLIGHT: usize = 128;
/// A rate limit, not latency, bounds such an endpoint, and a long queue would only delay other work.
const MOST_IN_FLIGHT_WHEN_LIMITED: usize = 16;
const MOST_CALLS_IN_A_BATCH: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// A header for a vote, which does not queue behind a catch-up.
    Header,
    /// First come, first served, so blocks arrive about in order.
    Data,
}

pub struct Pace {
    /// Calls in one request.
    pub batch: Limit,
    /// Requests for data at once.
    pub window: Limit,
    rate: Option<DefaultDirectRateLimiter>,
    resume_at: Mutex<Instant>,
    queue: tokio::sync::Mutex<()>,
    in_flight: AtomicUsize,
    landed: Notify,
}

/// Held while a request is in flight.
pub struct Turn<'a> {
    pace: &'a Pace,
    /// How many were in flight with it.
    pub company: usize,
}

impl Pace {
    pub fn new(calls_per_second: Option<NonZeroU32>) -> Self {
        // A burst comes on top of the steady rate, so it is kept to a tenth of a second's worth.
        let burst = calls_per_second.map(|rate| rate.div_ceil(NonZeroU32::new(10).expect("ten is not zero")));
        let quota = calls_per_second.zip(burst).map(|(rate, burst)| Quota::per_second(rate).allow_burst(burst));
        Self {
            batch: Limit::new(burst.map_or(u32::MAX, NonZeroU32::get).min(MOST_CALLS_IN_A_BATCH) as usize),
            window: Limit::new(if quota.is_some() { MOST_IN_FLIGHT_WHEN_LIMITED } else { MOST_IN_FLIGHT }),
            rate: quota.map(RateLimiter::direct),
            resume_at: Instant::now().into(),
            queue: ().into(),
            in_flight: 0.into(),
            landed: Notify::new(),
        }
    }

    /// Waits until these calls may go, unless the endpoint asked for a pause longer than `patience`.
    pub async fn turn(&self, calls: usize, lane: Lane, patience: Duration) -> Option<Turn<'_>> {
        let _front = match lane {
            Lane::Header => None,
            Lane::Data => Some(self.queue.lock().await),
        };
        while lane == Lane::Data && self.in_flight.load(SeqCst) >= self.window.get() {
            self.landed.notified().await;
        }
        if let (Some(rate), Some(calls)) = (&self.rate, NonZeroU32::new(calls as u32)) {
            rate.until_n_ready(calls).await.expect("no batch is larger than the burst");
        }
        while let Some(pause) = self.pause_left() {
            if pause > patience {
                return None;
            }
            tokio::time::sleep(pause).await;
        }
        Some(Turn { pace: self, company: self.in_flight.fetch_add(1, SeqCst) + 1 })
    }

    pub fn pause(&self, wait: Duration) {
        let mut resume_at = self.resume_at.lock().unwrap();
        *resume_at = (Instant::now() + wait).max(*resume_at);
    }

    pub fn pause_left(&self) -> Option<Duration> {
        Some(self.resume_at.lock().unwrap().saturating_duration_since(Instant::now())).filter(|left| !left.is_zero())
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.pace.in_flight.fetch_sub(1, SeqCst);
        self.pace.landed.notify_one();
    }
}
