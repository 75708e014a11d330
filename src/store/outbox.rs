//! `local_message`: events, written with the change that they report.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::{
    Tx,
    value::{FromRow, Row},
};
use crate::model::{DepositId, Event};

/// In the order in which an `Event` is read.
pub(super) const COLUMNS: &str = "id, type, subject, created_at, data";

/// The `seq`s that the outbox still holds.
#[derive(Clone, Copy, Debug)]
pub struct Retained {
    pub epoch: u64,
    /// The last event that was pruned, or zero.
    pub pruned: u64,
    /// Both are zero before the first event.
    pub first: u64,
    pub last: u64,
}

from_row!(Retained { epoch, pruned, first, last });

pub async fn append(tx: &mut Tx, events: &[Event]) -> Result<()> {
    let rows = events.iter().map(|e| params![e.id, e.kind, e.subject, e.timestamp, e.data.get()]).collect();
    tx.insert(&format!("local_message ({COLUMNS})"), rows, "").await
}

/// The next events in commit order, each with its `seq`.
pub async fn after(tx: &mut Tx, seq: u64, limit: u64) -> Result<Vec<(u64, Event)>> {
    let sql = format!("SELECT seq, {COLUMNS} FROM local_message WHERE seq > $1 ORDER BY seq LIMIT $2");
    tx.all(&sql, params![seq, limit]).await
}

pub async fn retained(tx: &mut Tx) -> Result<Retained> {
    let sql = "SELECT epoch, pruned_seq, COALESCE((SELECT MIN(seq) FROM local_message), pruned_seq),
                      COALESCE((SELECT MAX(seq) FROM local_message), pruned_seq) FROM deployment";
    tx.one(sql, params![]).await
}

/// The `seq` and time of the next events, without their bodies.
pub async fn times_after(tx: &mut Tx, seq: u64, limit: u64) -> Result<Vec<(u64, Timestamp)>> {
    tx.all("SELECT seq, created_at FROM local_message WHERE seq > $1 ORDER BY seq LIMIT $2", params![seq, limit]).await
}

/// Deletes the events up to and including `seq`.
pub async fn prune(tx: &mut Tx, seq: u64) -> Result<u64> {
    tx.execute("UPDATE deployment SET pruned_seq = $1", params![seq]).await?;
    tx.execute("DELETE FROM delivery WHERE seq <= $1", params![seq]).await?;
    tx.execute("DELETE FROM local_message WHERE seq <= $1", params![seq]).await
}

/// Those of these deposits whose latest credit event some configured destination has not acknowledged.
pub async fn unacknowledged(tx: &mut Tx, deposits: &[DepositId]) -> Result<Vec<DepositId>> {
    let sql = "SELECT subject FROM (
                   SELECT subject, MAX(seq) AS seq FROM local_message
                   WHERE subject = ANY($1) AND type = 'deposit.credited' GROUP BY subject
               ) credit WHERE EXISTS (
                   SELECT 1 FROM destination t WHERE t.configured = 1 AND (t.cursor_seq < credit.seq
                       OR EXISTS (SELECT 1 FROM delivery d WHERE d.destination = t.name AND d.seq = credit.seq))
               ) ORDER BY subject";
    tx.all(sql, params![deposits]).await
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
