//! The events about one subject, and their way to each destination.

use anyhow::Result;
use jiff::Timestamp;

use super::{Tx, delivery::Delivery};

/// The `seq`, id, type and time of those that are not pruned, oldest first.
pub async fn events(tx: &mut Tx, subject: &str) -> Result<Vec<(u64, String, String, Timestamp)>> {
    tx.all("SELECT seq, id, type, created_at FROM local_message WHERE subject = $1 ORDER BY seq + 0", params![subject])
        .await
}

/// Absent unless the event is an exception to the destination's cursor.
pub async fn delivery(tx: &mut Tx, destination: &str, seq: u64) -> Result<Option<Delivery>> {
    let sql = format!("SELECT seq, {} FROM delivery WHERE destination = $1 AND seq = $2", super::delivery::PROGRESS);
    tx.first(&sql, params![destination, seq]).await
}
