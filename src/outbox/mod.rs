//! Events for the platform, written in the transaction that makes them true, then read or delivered.
//!
//! ```text
//! local_message ─┬─ feed ─► readers that keep a cursor
//!                └─ courier (dispatch, retry) ─ transport ─► a webhook or a broker
//! ```

pub mod alerts;
mod courier;
pub mod days;
pub mod destinations;
mod dispatch;
pub mod feed;
mod retry;
pub mod trail;
pub mod transport;

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

pub use courier::keep_delivering;

use crate::model::Event;

/// An event as the feed, webhooks and brokers all carry it.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Event)]
pub struct Message {
    /// Rises in commit order.
    pub seq: u64,
    #[serde(flatten)]
    #[schema(inline)]
    pub event: Event,
}

/// This process's commits are noticed at once, and those of others this often.
const OTHER_PROCESSES_POLL: Duration = Duration::from_millis(100);

pub fn event(id: String, kind: &str, subject: String, data: &impl Serialize, timestamp: Timestamp) -> Result<Event> {
    Ok(Event { id, kind: kind.into(), subject, timestamp, data: serde_json::value::to_raw_value(data)? })
}

impl Message {
    fn body(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("an event is plain JSON")
    }
}

impl From<(u64, Event)> for Message {
    fn from((seq, event): (u64, Event)) -> Self {
        Self { seq, event }
    }
}
