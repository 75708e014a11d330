//! Whether the receivers have been told of one thing, such as a deposit.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{self, Tx, delivery::State};

#[derive(Serialize, ToSchema)]
pub struct TracedEvent {
    pub seq: u64,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
    /// One for each configured destination.
    pub deliveries: Vec<TracedDelivery>,
}

#[derive(Serialize, ToSchema)]
pub struct TracedDelivery {
    pub destination: String,
    /// `acknowledged`, `waiting` or `dead`.
    pub state: String,
    /// Why it is not acknowledged, once an attempt has failed.
    pub last_error: Option<String>,
}

pub async fn of(tx: &mut Tx, subject: &str) -> Result<Vec<TracedEvent>> {
    let (destinations, mut events) = (store::delivery::configured(tx).await?, Vec::new());
    for (seq, id, kind, timestamp) in store::trail::events(tx, subject).await? {
        let mut deliveries = Vec::new();
        for to in &destinations {
            let (state, last_error) = match store::trail::delivery(tx, &to.name, seq).await? {
                Some(exception) => (exception.state, exception.last_error),
                None if seq <= to.cursor_seq => (State::Acknowledged, None),
                None => (State::Waiting, to.failing_since.and(to.last_error.clone())),
            };
            deliveries.push(TracedDelivery { destination: to.name.clone(), state: state.to_string(), last_error });
        }
        events.push(TracedEvent { seq, id, kind, timestamp, deliveries });
    }
    Ok(events)
}
