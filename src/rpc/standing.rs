//! What the pool thinks of one endpoint: whether it votes, and whether it is fit to serve data.

use std::time::Duration;

use tokio::time::Instant;

use super::{Fault, FaultKind};
use crate::source::EndpointState;

/// Each fault in a row doubles the time on the bench, this many times at most.
const MOST_DOUBLINGS: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seat {
    /// Not heard from yet. The quorum waits for it, and nothing else is asked of it.
    #[default]
    Unchecked,
    Voting,
    Stale,
    Down,
    WrongChain,
}

#[derive(Debug, Default)]
pub struct Standing {
    pub seat: Seat,
    /// Why it has left the quorum.
    pub absence: Option<String>,
    pub head: Option<u64>,
    pub lagging: bool,
    /// Whether a vote was closed without it, and it has not answered since.
    pub overdue: bool,
    /// Since when it has failed to show headers that it claims to have.
    pub voting: Evasion,
    /// Since when it has failed to give a second opinion on data.
    pub witnessing: Evasion,
    pub probing: bool,
    pub probed_at: Option<Instant>,
    pub latency: Option<Duration>,
    pub last_error: Option<String>,
    benched_until: Option<Instant>,
    strikes: u32,
}

/// A run of failures. The quorum waits for an endpoint that answers badly, but not for ever.
#[derive(Debug, Default)]
pub struct Evasion(Option<Instant>);

impl Evasion {
    /// Notes a failure, and returns whether they have gone on for longer than `limit`. Being behind or
    /// throttled is never held against it.
    pub fn outlasts(&mut self, fault: &Fault, limit: Duration) -> bool {
        !matches!(fault.kind, FaultKind::Throttled | FaultKind::Behind)
            && self.0.get_or_insert_with(Instant::now).elapsed() > limit
    }

    pub fn end(&mut self) {
        self.0 = None;
    }
}

impl Standing {
    /// Whether the quorum counts it.
    pub fn counts(&self) -> bool {
        matches!(self.seat, Seat::Unchecked | Seat::Voting)
    }

    /// Whether it is known to be on the right chain, and to answer.
    pub fn in_service(&self) -> bool {
        matches!(self.seat, Seat::Voting | Seat::Stale)
    }

    pub fn benched_until(&self) -> Option<Instant> {
        self.benched_until.filter(|until| *until > Instant::now())
    }

    /// Returns whether it was off the bench. Concurrent requests that fail together are one strike.
    pub fn bench(&mut self, first_term: Duration) -> bool {
        let news = self.benched_until().is_none();
        self.strikes += u32::from(news);
        self.benched_until =
            Some(Instant::now() + first_term * 2u32.pow((self.strikes.max(1) - 1).min(MOST_DOUBLINGS)));
        news
    }

    pub fn served_well(&mut self) {
        if self.benched_until().is_none() {
            self.strikes = 0;
        }
    }

    pub fn state(&self) -> EndpointState {
        match self.seat {
            Seat::Voting if self.lagging || self.benched_until().is_some() => EndpointState::Benched,
            Seat::Voting => EndpointState::Healthy,
            Seat::Stale => EndpointState::Stale,
            Seat::Unchecked | Seat::Down => EndpointState::Down,
            Seat::WrongChain => EndpointState::WrongChain,
        }
    }
}
