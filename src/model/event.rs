//! What the outbox tells the platform.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// The same on every delivery.
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// What it is about, such as a deposit's id.
    #[serde(skip)]
    pub subject: String,
    pub timestamp: Timestamp,
    pub data: Box<RawValue>,
}
