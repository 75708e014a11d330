//! `[retention]` and `[watchdog]`: how `run` looks after its database and itself.

use std::num::NonZeroU32;

use serde::Deserialize;

/// How many days each kind of history is kept. Zero keeps it for ever.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Retention {
    pub block_days: u16,
    pub event_days: u16,
    pub lag_days: u16,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Watchdog {
    pub stall_after_seconds: NonZeroU32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { block_days: 30, event_days: 90, lag_days: 30 }
    }
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { stall_after_seconds: NonZeroU32::new(300).expect("it is not zero") }
    }
}
