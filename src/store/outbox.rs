//! `local_message`: events, written with the change that they report.

use anyhow::Result;
use serde_json::value::RawValue;

use super::{
    Tx,
    value::{FromRow, Row},
};
use crate::model::Event;

/// In the order in which an `Event` is read.
pub(super) const COLUMNS: &str = "id, type, subject, created_at, data";

pub async fn append(tx: &mut Tx, events: &[Event]) -> Result<()> {
    let rows = events.iter().map(|e| params![e.id, e.kind, e.subject, e.timestamp, e.data.get()]).collect();
    tx.insert(&format!("local_message ({COLUMNS})"), rows, "").await
}

/// The next events in commit order, each with its `seq`.
pub async fn after(tx: &mut Tx, seq: u64, limit: u64) -> Result<Vec<(u64, Event)>> {
    let sql = format!("SELECT seq, {COLUMNS} FROM local_message WHERE seq > $1 ORDER BY seq LIMIT $2");
    tx.all(&sql, params![seq, limit]).await
}

/// Rises when a backup is restored. Feed cursors and event versions carry it.
pub async fn epoch(tx: &mut Tx) -> Result<u64> {
    tx.one("SELECT epoch FROM deployment", params![]).await
}

pub async fn set_epoch(tx: &mut Tx, epoch: u64) -> Result<()> {
    tx.execute("UPDATE deployment SET epoch = $1", params![epoch]).await.map(drop)
}

impl FromRow for Event {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, kind, subject, timestamp) = row.take()?;
        Ok(Self { id, kind, subject, timestamp, data: RawValue::from_string(row.take()?)? })
    }
}
