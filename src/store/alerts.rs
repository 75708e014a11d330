//! The alerts that are open now. Their history is in the outbox.

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::{Alert, ChainId};

from_row!(Alert { kind, subject, message });

pub async fn open(tx: &mut Tx, chain: ChainId) -> Result<Vec<Alert>> {
    let sql = "SELECT kind, subject, message FROM open_alert WHERE chain_id = $1 ORDER BY raised_at, kind, subject";
    tx.all(sql, params![chain]).await
}

/// Opens the alert, or updates its message.
pub async fn raise(tx: &mut Tx, chain: ChainId, alert: &Alert, now: Timestamp) -> Result<()> {
    let row = params![chain, alert.kind, alert.subject, alert.message.replace('\0', ""), now];
    let on_conflict = "ON CONFLICT (chain_id, kind, subject) DO UPDATE SET message = excluded.message";
    tx.insert("open_alert (chain_id, kind, subject, message, raised_at)", vec![row], on_conflict).await
}

pub async fn clear(tx: &mut Tx, chain: ChainId, alert: &Alert) -> Result<()> {
    let sql = "DELETE FROM open_alert WHERE chain_id = $1 AND kind = $2 AND subject = $3";
    tx.execute(sql, params![chain, alert.kind, alert.subject]).await.map(drop)
}
