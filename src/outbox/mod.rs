//! Events for the platform, written in the transaction that makes them true.

pub mod alerts;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::model::Event;

pub fn event(id: String, kind: &str, subject: String, data: &impl Serialize, timestamp: Timestamp) -> Result<Event> {
    Ok(Event { id, kind: kind.into(), subject, timestamp, data: serde_json::value::to_raw_value(data)? })
}

/// The time, to the millisecond that the store keeps.
pub fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("it was a timestamp before")
}
