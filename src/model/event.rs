//! What the outbox tells the platform.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Event {
    /// The same on every delivery.
    pub id: String,
    /// Such as `deposit.credited` or `chain.alert`.
    #[serde(rename = "type")]
    pub kind: String,
    /// What it is about, such as a deposit's id.
    #[serde(skip)]
    pub subject: String,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
    /// The deposit as it stood after the change, or the alert.
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
}
