//! `lease`, timed by the database's clock so that those of the instances need not agree.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::ChainId;

/// What one process at a time may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Work {
    kind: &'static str,
    pub subject: String,
}

impl Work {
    pub fn following(chain: ChainId) -> Self {
        Self { kind: "chain", subject: chain.0.cast_signed().to_string() }
    }

    pub fn delivering(destination: &str) -> Self {
        Self { kind: "destination", subject: destination.into() }
    }
}

pub async fn now(tx: &mut Tx) -> Result<Timestamp> {
    tx.one("SELECT now_ms FROM clock", params![]).await
}

/// The subject and holder of each live lease on work of this kind.
pub async fn live_like(tx: &mut Tx, work: &Work) -> Result<Vec<(String, String)>> {
    tx.all("SELECT subject, holder FROM live_lease WHERE kind = $1", params![work.kind]).await
}

/// Returns the new epoch.
pub async fn take(tx: &mut Tx, work: &Work, holder: &str, term: Duration) -> Result<u64> {
    let sql = "INSERT INTO lease (kind, subject, holder, epoch, expires_at)
        VALUES ($1, $2, $3, 1, (SELECT now_ms FROM clock) + $4)
        ON CONFLICT (kind, subject) DO UPDATE
        SET holder = excluded.holder, epoch = lease.epoch + 1, expires_at = excluded.expires_at RETURNING epoch";
    tx.one(sql, params![work.kind, work.subject, holder, u64::try_from(term.as_millis())?]).await
}

pub async fn epoch(tx: &mut Tx, work: &Work) -> Result<Option<u64>> {
    tx.first("SELECT epoch FROM lease WHERE kind = $1 AND subject = $2", params![work.kind, work.subject]).await
}

/// Has the lease end after `term`. Returns false, and changes nothing, if it has left this epoch.
pub async fn end_after(tx: &mut Tx, work: &Work, epoch: u64, term: Duration) -> Result<bool> {
    let sql = "UPDATE lease SET expires_at = (SELECT now_ms FROM clock) + $4
        WHERE kind = $1 AND subject = $2 AND epoch = $3";
    Ok(tx.execute(sql, params![work.kind, work.subject, epoch, u64::try_from(term.as_millis())?]).await? == 1)
}
