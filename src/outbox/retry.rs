//! When to try again, and when to slow down. Values in, values out.

use jiff::{SignedDuration, Timestamp};

use super::transport::{Blame, Failure};
use crate::store::delivery::{Delivery, State};

const FIRST_DELAY: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(10);
/// Short, so that the end of an outage is soon noticed. It is the `Brake` that keeps an outage cheap.
const LONGEST_DELAY_IN_OUTAGE: SignedDuration = SignedDuration::from_secs(4);

/// Slows attempts to a trickle after too many failures in a row, until anything succeeds.
pub(super) struct Brake {
    failures: u64,
    tolerated: u64,
    interval: SignedDuration,
    next_attempt_at: Timestamp,
}

/// An event that has not been tried yet.
pub(super) fn untried(seq: u64, now: Timestamp) -> Delivery {
    Delivery { seq, state: State::Waiting, replays: 0, attempts: 0, due_at: now, gives_up_at: None, last_error: None }
}

/// `jitter` is from 0 to 1. The last attempt falls at the very end of `retry_for`.
pub(super) fn after_failure(
    delivery: Delivery,
    failure: Failure,
    retry_for: SignedDuration,
    now: Timestamp,
    jitter: f64,
) -> Delivery {
    let longest = if failure.blame == Blame::Destination { LONGEST_DELAY_IN_OUTAGE } else { LONGEST_DELAY };
    let delay = (FIRST_DELAY * (1 << delivery.attempts.min(20))).min(longest).mul_f64(0.5 + jitter / 2.0);
    let gives_up_at = delivery.gives_up_at.unwrap_or(now + retry_for);
    Delivery {
        state: if now < gives_up_at { State::Waiting } else { State::Dead },
        attempts: delivery.attempts + 1,
        due_at: (now + delay + failure.retry_after.min(LONGEST_DELAY)).min(gives_up_at),
        gives_up_at: Some(gives_up_at),
        last_error: Some(failure.reason),
        ..delivery
    }
}

impl Brake {
    pub(super) fn new(tolerated: u64, interval: SignedDuration) -> Self {
        Self { failures: 0, tolerated, interval, next_attempt_at: Timestamp::MIN }
    }

    pub(super) fn count_failure(&mut self) {
        self.failures += 1;
    }

    pub(super) fn release(&mut self) {
        self.failures = 0;
    }

    pub(super) fn is_on(&self) -> bool {
        self.failures >= self.tolerated
    }

    /// How many of the `wanted` attempts may begin now.
    pub(super) fn admit(&mut self, wanted: usize, now: Timestamp) -> usize {
        if !self.is_on() || wanted == 0 {
            wanted
        } else if now < self.next_attempt_at {
            0
        } else {
            self.next_attempt_at = now + self.interval;
            1
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREE_DAYS: SignedDuration = SignedDuration::from_hours(72);
    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn fail(delivery: Delivery, failure: Failure, jitter: f64) -> Delivery {
        let now = delivery.due_at;
        after_failure(delivery, failure, THREE_DAYS, now, jitter)
    }

    #[test]
    fn delays_double_up_to_a_limit_for_three_days() {
        let (mut delivery, mut seconds) = (untried(1, START), Vec::new());
        while delivery.state == State::Waiting {
            seconds.push(delivery.due_at.as_second());
            delivery = fail(delivery, Failure::new(Blame::Message, "no"), 1.0);
        }
        assert_eq!(seconds[..12], [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 1623]);
        assert_eq!(seconds.last(), Some(&THREE_DAYS.as_secs()));
        assert_eq!((delivery.state, delivery.attempts), (State::Dead, seconds.len() as u64));
    }

    #[test]
    fn jitter_blame_and_retry_after_shape_the_delay() {
        let delay = |blame, retry_after, jitter| {
            let failure = Failure { retry_after: SignedDuration::from_secs(retry_after), ..Failure::new(blame, "no") };
            fail(Delivery { attempts: 6, ..untried(1, START) }, failure, jitter).due_at.as_second()
        };
        assert_eq!([delay(Blame::Message, 0, 0.0), delay(Blame::Message, 0, 1.0)], [32, 64]);
        assert_eq!(delay(Blame::Destination, 0, 1.0), 4);
        assert_eq!([delay(Blame::Destination, 30, 1.0), delay(Blame::Destination, 1 << 31, 1.0)], [34, 604]);
    }

    #[test]
    fn a_brake_lets_one_through_in_each_interval() {
        let mut brake = Brake::new(2, FIRST_DELAY);
        brake.count_failure();
        assert_eq!(brake.admit(9, START), 9);
        brake.count_failure();
        assert_eq!([START, START, START + FIRST_DELAY].map(|now| brake.admit(9, now)), [1, 0, 1]);
        brake.release();
        assert_eq!(brake.admit(9, START), 9);
    }
}
