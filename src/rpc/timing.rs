//! Every delay of the pool, in one value.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How often a failed request is repeated.
    pub retries: usize,
    /// The wait before the first repeat. Each later one is twice as long.
    pub first_retry: Duration,
    /// The time-out for a header, unless the endpoint's own is shorter.
    pub header_timeout: Duration,
    /// How long the last voters are waited for once the outcome is certain.
    pub grace: Duration,
    /// How long a first fault keeps an endpoint on the bench.
    pub bench: Duration,
    /// How often an endpoint that left the quorum is tried again.
    pub probe_interval: Duration,
    /// How long endpoints may differ about the newest blocks before that is a disagreement.
    pub race: Duration,
    /// The pause after throttling that came with no `Retry-After`.
    pub pause: Duration,
    /// The longest `Retry-After` that is believed.
    pub longest_pause: Duration,
    /// How long one request waits on a throttling endpoint before it goes elsewhere or fails.
    pub patience: Duration,
    /// How long a missing method is taken to stay missing.
    pub relearn: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            retries: 3,
            first_retry: Duration::from_millis(100),
            header_timeout: Duration::from_secs(5),
            grace: Duration::from_millis(500),
            bench: Duration::from_secs(15),
            probe_interval: Duration::from_secs(3),
            race: Duration::from_secs(30),
            pause: Duration::from_millis(500),
            longest_pause: Duration::from_secs(3_600),
            patience: Duration::from_secs(20),
            relearn: Duration::from_secs(600),
        }
    }
}

impl Timing {
    /// For endpoints that live in the same process: nothing is waited for but an answer.
    pub fn immediate() -> Self {
        Self {
            first_retry: Duration::ZERO,
            probe_interval: Duration::ZERO,
            pause: Duration::ZERO,
            longest_pause: Duration::ZERO,
            patience: Duration::ZERO,
            ..Self::default()
        }
    }
}
