//! `destination` and `delivery`: how far each destination has come, and the events that are exceptions to that.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::{Keyset, Tx, listing::Listing, tx::take_excluded};
use crate::model::Event;

#[derive(Clone, Debug)]
pub struct Destination {
    pub name: String,
    /// Each event up to here is acknowledged, or has a `Delivery`.
    pub cursor_seq: u64,
    pub failing_since: Option<Timestamp>,
    pub last_error: Option<String>,
}

/// One event on its way to one destination.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub seq: u64,
    pub state: State,
    /// Tells the outcome of an attempt from a replay that was asked for while it was under way.
    pub replays: u64,
    pub attempts: u64,
    pub due_at: Timestamp,
    /// Set by the first failure.
    pub gives_up_at: Option<Timestamp>,
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Waiting,
    Dead,
    /// Saving this removes the row.
    Acknowledged,
}

/// An event that a destination was not given in time.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct DeadLetter {
    pub destination: String,
    pub seq: u64,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub attempts: u64,
    pub last_error: Option<String>,
}

text_columns!(State);
from_row!(Destination { name, cursor_seq, failing_since, last_error });
from_row!(Delivery { seq, state, replays, attempts, due_at, gives_up_at, last_error });
from_row!(DeadLetter { destination, seq, id, kind, attempts, last_error });

const DESTINATION: &str = "name, cursor_seq, failing_since, last_error";
pub(super) const PROGRESS: &str = "state, replays, attempts, due_at, gives_up_at, last_error";

/// Marks these destinations as configured, and adds those that are new.
pub async fn register(tx: &mut Tx, names: &[&str]) -> Result<()> {
    let rows = names.iter().map(|name| params![name, true]).collect();
    tx.insert("destination (name, configured)", rows, "ON CONFLICT (name) DO UPDATE SET configured = 1").await
}

pub async fn retire_all_but(tx: &mut Tx, names: &[&str]) -> Result<()> {
    tx.execute("UPDATE destination SET configured = 0 WHERE NOT (name = ANY($1))", params![names]).await.map(drop)
}

pub async fn configured(tx: &mut Tx) -> Result<Vec<Destination>> {
    tx.all(&format!("SELECT {DESTINATION} FROM destination WHERE configured = 1 ORDER BY name"), params![]).await
}

pub async fn destination(tx: &mut Tx, name: &str) -> Result<Destination> {
    tx.one(&format!("SELECT {DESTINATION} FROM destination WHERE name = $1"), params![name]).await
}

/// Whoever delivers to it has it configured, whatever another instance's file says.
pub async fn save_destination(tx: &mut Tx, d: &Destination) -> Result<()> {
    let sql = "UPDATE destination SET configured = 1, cursor_seq = $2, failing_since = $3, last_error = $4
        WHERE name = $1";
    tx.execute(sql, params![d.name, d.cursor_seq, d.failing_since, d.last_error]).await.map(drop)
}

/// Leaves alone a row that has been replayed since it was read.
pub async fn save(tx: &mut Tx, name: &str, deliveries: &[&Delivery]) -> Result<()> {
    let row =
        |d: &&Delivery| params![name, d.seq, d.state, d.replays, d.attempts, d.due_at, d.gives_up_at, d.last_error];
    let on_conflict = format!(
        "ON CONFLICT (destination, seq) DO UPDATE SET {} WHERE delivery.replays = excluded.replays",
        take_excluded(PROGRESS)
    );
    tx.insert(&format!("delivery (destination, seq, {PROGRESS})"), deliveries.iter().map(row).collect(), &on_conflict)
        .await?;
    tx.execute("DELETE FROM delivery WHERE destination = $1 AND state = 'acknowledged'", params![name]).await.map(drop)
}

/// Those that have waited longest. A replay beyond the cursor waits for the event's first delivery.
/// Here and below, `seq + 0` keeps the planner from preferring the primary key.
pub async fn due(tx: &mut Tx, to: &Destination, now: Timestamp, limit: u64) -> Result<Vec<(Delivery, Event)>> {
    let sql = format!(
        "SELECT d.seq, {PROGRESS}, {} FROM (
             SELECT * FROM delivery WHERE destination = $1 AND state = 'waiting' AND due_at <= $2 AND seq + 0 <= $3
             ORDER BY due_at, seq LIMIT $4
         ) d JOIN local_message m ON m.seq = d.seq ORDER BY due_at, d.seq",
        super::outbox::COLUMNS
    );
    tx.all(&sql, params![to.name, now, to.cursor_seq, limit]).await
}

/// Makes dead letters of those whose time is up, and returns how many.
pub async fn give_up_overdue(tx: &mut Tx, name: &str, now: Timestamp) -> Result<u64> {
    let sql = "UPDATE delivery SET state = 'dead' WHERE destination = $1 AND state = 'waiting' AND gives_up_at <= $2";
    tx.execute(sql, params![name, now]).await
}

/// Makes the events from `first` to `last` due afresh, and returns how many there are.
pub async fn replay(tx: &mut Tx, name: &str, first: u64, last: u64, only_dead: bool, now: Timestamp) -> Result<u64> {
    let afresh = "state = 'waiting', replays = delivery.replays + 1, attempts = 0, due_at = $4, gives_up_at = NULL";
    let sql = if only_dead {
        format!("UPDATE delivery SET {afresh} WHERE destination = $1 AND state = 'dead' AND seq BETWEEN $2 AND $3")
    } else {
        format!(
            "INSERT INTO delivery (destination, seq, state, replays, attempts, due_at)
             SELECT $1, seq, 'waiting', 1, 0, $4 FROM local_message WHERE seq BETWEEN $2 AND $3
             ON CONFLICT (destination, seq) DO UPDATE SET {afresh}"
        )
    };
    tx.execute(&sql, params![name, first, last, now]).await
}

/// How many rows up to the cursor are in this state, and the first of them.
pub async fn count(tx: &mut Tx, to: &Destination, state: State) -> Result<(u64, Option<u64>)> {
    let sql = "SELECT COUNT(*), MIN(seq) FROM delivery WHERE destination = $1 AND state = $2 AND seq + 0 <= $3";
    tx.one(sql, params![to.name, state, to.cursor_seq]).await
}

/// The first `seq` that the destination has not acknowledged, or will not have.
pub async fn first_unacknowledged(tx: &mut Tx, to: &Destination) -> Result<u64> {
    let first: Option<u64> = tx.one("SELECT MIN(seq) FROM delivery WHERE destination = $1", params![to.name]).await?;
    Ok(first.unwrap_or(u64::MAX).min(to.cursor_seq + 1))
}

pub async fn dead_letters(tx: &mut Tx, name: &str, keyset: Keyset) -> Result<Vec<(u64, DeadLetter)>> {
    let listing = Listing::of("delivery JOIN local_message USING (seq)", "seq").filter("destination =", Some(name));
    listing.only("state = 'dead'").page(tx, "destination, seq, id, type, attempts, last_error", keyset).await
}
