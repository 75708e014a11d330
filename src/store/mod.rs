//! The database: SQLite or PostgreSQL, behind one transaction type.
//!
//! Writers take turns on both engines. A write transaction therefore sees everything committed before
//! it, can read, decide and write without row locks, and numbers its rows in commit order. In return
//! it must be short: no network call belongs inside one.
//!
//! Each subject has a file of small functions with visible SQL. The caller owns the transaction.

#[macro_use]
mod value;

mod backup;
mod connect;
mod listing;
mod relocate;
mod schema;
mod turn;
mod tx;

pub mod acts;
pub mod addresses;
pub mod alerts;
pub mod blocks;
pub mod chains;
pub mod closing;
pub mod coverage;
pub mod cut_off;
pub mod days;
pub mod delivery;
pub mod deposit_texts;
pub mod deposits;
pub mod figures;
pub mod freezes;
pub mod keys;
pub mod lag;
pub mod leases;
pub mod ledger;
pub mod movements;
pub mod operations;
pub mod original;
pub mod outbox;
pub mod outputs;
pub mod rescans;
pub mod restrictions;
pub mod risk;
pub mod search;
pub mod sessions;
pub mod sweeps;
pub mod tasks;
pub mod trail;
pub mod transfers;

use anyhow::{Context, Result};
use jiff::Timestamp;
use sqlx::{PgPool, SqlitePool};
use tokio::sync::watch;

pub use listing::Keyset;
pub use relocate::move_to_postgres;
use turn::answered;
use tx::Connection;
pub use tx::Tx;

#[derive(Clone)]
pub struct Store {
    pools: Pools,
    commits: watch::Sender<()>,
}

/// One connection writes at a time, so that this process's writers queue in order and never starve its readers.
#[derive(Clone)]
enum Pools {
    Sqlite { readers: SqlitePool, writer: SqlitePool },
    Postgres { readers: PgPool, writer: turn::Writer },
}

impl Store {
    /// A consistent snapshot. Drop it when done.
    pub async fn read(&self) -> Result<Tx> {
        crate::watchdog::pulse();
        let connection = match &self.pools {
            Pools::Sqlite { readers, .. } => readers.begin().await.map(Connection::Sqlite),
            Pools::Postgres { readers, .. } => {
                let begin = readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
                answered(begin).await.map(Connection::Postgres)
            }
        };
        Ok(Tx::new(connection.context("cannot read the database")?, None, self.commits.clone()))
    }

    /// Waits for the turn to write. Dropping it without `commit` changes nothing.
    pub async fn write(&self) -> Result<Tx> {
        crate::watchdog::pulse();
        let begun = match &self.pools {
            Pools::Sqlite { writer, .. } => {
                writer.begin_with("BEGIN IMMEDIATE").await.map(|tx| (Connection::Sqlite(tx), None))
            }
            Pools::Postgres { writer, .. } => {
                writer.begin().await.map(|(tx, place)| (Connection::Postgres(tx), Some(place)))
            }
        };
        let (connection, place) = begun.context("cannot write to the database")?;
        Ok(Tx::new(connection, place, self.commits.clone()))
    }

    /// Changes whenever this process commits. Other processes' commits must be polled for.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    /// Waits for the connections to close, which lets SQLite fold its log into the main file.
    pub async fn close(&self) {
        match &self.pools {
            Pools::Sqlite { readers, writer } => (readers.close().await, writer.close().await),
            Pools::Postgres { readers, writer } => (readers.close().await, writer.pool.close().await),
        };
    }
}

/// The time, to the millisecond that the store keeps.
pub fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("it was a timestamp before")
}
