//! Transfers to and from partners, and what each partner owes.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;

use super::{
    Keyset, Tx,
    listing::Listing,
    value::{FromRow, Row},
};
use crate::model::{
    AssetId, Balance, ChainId, Flow, PartnerTransfer, RefusalCode, Settlement, StatementLine, Terms, TransferStatus,
};

text_columns!(Flow, Recovery, RefusalCode, TransferStatus);
from_row!(Terms { payer_serial, time, from, to, asset, amount });
from_row!(StatementLine { payer_serial, payee_serial, time_ms, from, to, asset, amount, status });

const COLUMNS: &str = "channel, direction, payer_serial, paid_at, payer_account, payee_account, asset, amount,
    payee_serial, refusal, settled_at, request_id, attempts, last_error, next_attempt_at";
const LINE: &str =
    "payer_serial, COALESCE(payee_serial, ''), paid_at, payer_account, payee_account, asset, amount, status";

/// How far a channel has come since a backup was restored.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, utoipa::ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Recovery {
    /// Its records are incomplete, so nothing is sent, received or compared.
    Paused,
    /// The partner's statement is booked. Only new payouts wait.
    Applied,
    Resumed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Restore {
    pub restored_at: Timestamp,
    /// The backup is no older than this.
    pub backup_at: Timestamp,
    pub recovery: Recovery,
}

from_row!(Restore { restored_at, backup_at, recovery });

/// Fails if the channel has had this serial before.
pub async fn add(tx: &mut Tx, t: &PartnerTransfer) -> Result<()> {
    let Terms { payer_serial, time, from, to, asset, amount } = &t.terms;
    #[rustfmt::skip]
    let row = params![
        t.channel, t.flow, payer_serial, time, from, to, asset, amount, t.payee_serial(), t.refusal(), t.settled_at,
        t.request_id, t.attempts, t.last_error, t.next_attempt_at, t.status(),
    ];
    tx.insert(&format!("transfer_record ({COLUMNS}, status)"), vec![row], "").await
}

/// Records an attempt or the outcome. The terms never change.
pub async fn update(tx: &mut Tx, t: &PartnerTransfer) -> Result<()> {
    let sql = "UPDATE transfer_record SET status = $2, payee_serial = $3, refusal = $4, settled_at = $5, attempts = $6,
        last_error = $7, next_attempt_at = $8 WHERE request_id = $1";
    #[rustfmt::skip]
    let row = params![
        t.request_id, t.status(), t.payee_serial(), t.refusal(), t.settled_at, t.attempts, t.last_error,
        t.next_attempt_at,
    ];
    tx.execute(sql, row).await.map(drop)
}

/// On whichever channel.
pub async fn paid(tx: &mut Tx, payer_serial: &str) -> Result<Option<PartnerTransfer>> {
    let sql = format!("SELECT {COLUMNS} FROM transfer_record WHERE payer_serial = $1 AND direction = 'out'");
    tx.first(&sql, params![payer_serial]).await
}

pub async fn find(tx: &mut Tx, (channel, flow): (&str, Flow), payer_serial: &str) -> Result<Option<PartnerTransfer>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM transfer_record WHERE payer_serial = $1 AND direction = $2 AND channel || '' = $3"
    );
    tx.first(&sql, params![payer_serial, flow, channel]).await
}

pub async fn bar(tx: &mut Tx, channel: &str, payer_serial: &str) -> Result<()> {
    let row = params![channel, payer_serial];
    tx.insert("barred_transfer (channel, payer_serial)", vec![row], "ON CONFLICT DO NOTHING").await
}

pub async fn is_barred(tx: &mut Tx, channel: &str, payer_serial: &str) -> Result<bool> {
    let sql = "SELECT channel FROM barred_transfer WHERE channel = $1 AND payer_serial = $2";
    Ok(tx.first::<String>(sql, params![channel, payer_serial]).await?.is_some())
}

/// Those that have waited longest come first.
pub async fn due(tx: &mut Tx, channel: &str, now: Timestamp, limit: u64) -> Result<Vec<PartnerTransfer>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM transfer_record WHERE channel = $1 AND next_attempt_at <= $2
         ORDER BY next_attempt_at LIMIT $3"
    );
    tx.all(&sql, params![channel, now, limit]).await
}

/// How many transfers from before this time are in flight, by the chain of their asset.
pub async fn stuck(tx: &mut Tx, channel: &str, before: Timestamp) -> Result<Vec<(ChainId, u64)>> {
    let sql = "SELECT f.chain_id, COUNT(*) FROM transfer_record t
        JOIN freeze_record f ON f.origin = 'transfer' AND f.id = t.request_id
        WHERE t.channel = $1 AND t.next_attempt_at IS NOT NULL AND t.paid_at < $2 GROUP BY f.chain_id";
    tx.all(sql, params![channel, before]).await
}

pub async fn channels_in_flight(tx: &mut Tx) -> Result<Vec<String>> {
    tx.all("SELECT DISTINCT channel FROM transfer_record WHERE status = 'pending'", params![]).await
}

pub async fn page(
    tx: &mut Tx,
    status: Option<TransferStatus>,
    channel: Option<&str>,
    flow: Option<Flow>,
    keyset: Keyset,
) -> Result<Vec<(u64, PartnerTransfer)>> {
    let listing = Listing::of("transfer_record", "seq").along("status", status);
    listing.along("channel", channel).along("direction", flow).page(tx, COLUMNS, keyset).await
}

/// The lines of a span of the payer's milliseconds, by time and then serial, past the line `after`.
pub async fn statement(
    tx: &mut Tx,
    (channel, flow): (&str, Flow),
    span: &Range<u64>,
    after: Option<&(u64, String)>,
    limit: u64,
) -> Result<Vec<StatementLine>> {
    let after = after.filter(|(time, _)| *time >= span.start);
    let (time, serial) = after.map_or((span.start, ""), |(time, serial)| (*time, serial.as_str()));
    let sql = format!(
        "SELECT {LINE} FROM transfer_record WHERE channel = $1 AND direction = $2 AND (paid_at, payer_serial) > ($3, $4)
         AND paid_at < $5 AND status <> 'refused' ORDER BY paid_at, payer_serial LIMIT $6"
    );
    tx.all(&sql, params![channel, flow, time, serial, span.end, limit]).await
}

/// What was credited within the span, over five minutes after a time that lies before it.
pub async fn credited_late(tx: &mut Tx, channel: &str, span: &Range<u64>) -> Result<Vec<StatementLine>> {
    let sql = format!(
        "SELECT {LINE} FROM transfer_record WHERE channel = $1 AND direction = 'in' AND settled_at - paid_at > 300000
         AND settled_at >= $2 AND settled_at < $3 AND paid_at + 0 < $2 AND status || '' = 'succeeded'"
    );
    tx.all(&sql, params![channel, span.start, span.end]).await
}

pub async fn owed(tx: &mut Tx, channel: &str, chain: ChainId, asset: AssetId) -> Result<Balance> {
    let sql = "SELECT owed FROM partner_account WHERE channel = $1 AND chain_id = $2 AND asset = $3";
    Ok(tx.first(sql, params![channel, chain, asset]).await?.unwrap_or_default())
}

pub async fn set_owed(tx: &mut Tx, channel: &str, chain: ChainId, asset: AssetId, owed: Balance) -> Result<()> {
    let on_conflict = "ON CONFLICT (channel, chain_id, asset) DO UPDATE SET owed = excluded.owed";
    let row = params![channel, chain, asset, owed];
    tx.insert("partner_account (channel, chain_id, asset, owed)", vec![row], on_conflict).await
}

/// Its asset, and what it added to `owed`.
pub async fn repayment(tx: &mut Tx, channel: &str, id: &str) -> Result<Option<(String, Balance)>> {
    tx.first("SELECT asset, change FROM partner_repayment WHERE channel = $1 AND id = $2", params![channel, id]).await
}

pub async fn add_repayment(tx: &mut Tx, channel: &str, id: &str, asset: &str, change: Balance) -> Result<()> {
    tx.insert("partner_repayment (channel, id, asset, change)", vec![params![channel, id, asset, change]], "").await
}

/// Returns the id that we have on the channel: this one, unless transfers were made under another.
pub async fn claim_id(tx: &mut Tx, channel: &str, our_id: &str) -> Result<String> {
    let unless_used = "ON CONFLICT (channel) DO UPDATE SET our_id = excluded.our_id
        WHERE NOT EXISTS (SELECT 1 FROM transfer_record t WHERE t.channel = excluded.channel)";
    tx.insert("transfer_channel (channel, our_id)", vec![params![channel, our_id]], unless_used).await?;
    tx.one("SELECT our_id FROM transfer_channel WHERE channel = $1", params![channel]).await
}

/// Pauses every channel that has an id. One that has yet to resume keeps its earlier backup's time.
pub async fn pause_all(tx: &mut Tx, now: Timestamp) -> Result<()> {
    let sql = "UPDATE transfer_channel SET restored_at = $1, recovery = 'paused', backup_at = COALESCE(
        CASE WHEN recovery <> 'resumed' THEN backup_at END, (SELECT posted_at FROM ledger_entry ORDER BY seq DESC LIMIT 1), 0)";
    tx.execute(sql, params![now]).await.map(drop)
}

pub async fn last_restore(tx: &mut Tx, channel: &str) -> Result<Option<Restore>> {
    let sql =
        "SELECT restored_at, backup_at, recovery FROM transfer_channel WHERE channel = $1 AND recovery IS NOT NULL";
    tx.first(sql, params![channel]).await
}

pub async fn recovery(tx: &mut Tx, channel: &str) -> Result<Recovery> {
    Ok(last_restore(tx, channel).await?.map_or(Recovery::Resumed, |restore| restore.recovery))
}

/// Changes nothing unless the channel stands at `from`.
pub async fn advance_recovery(tx: &mut Tx, channel: &str, from: Recovery, to: Recovery) -> Result<()> {
    let sql = "UPDATE transfer_channel SET recovery = $3 WHERE channel = $1 AND recovery = $2";
    tx.execute(sql, params![channel, from, to]).await.map(drop)
}

impl FromRow for PartnerTransfer {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (channel, flow, terms) = row.take()?;
        let (payee_serial, refusal): (Option<String>, Option<RefusalCode>) = row.take()?;
        let succeeded = payee_serial.map(|payee_serial| Settlement::Succeeded { payee_serial });
        let settlement = succeeded.or(refusal.map(|code| Settlement::Refused { code }));
        let ((settled_at, request_id), (attempts, last_error, next_attempt_at)) = row.take()?;
        Ok(Self { channel, flow, terms, settlement, settled_at, request_id, attempts, last_error, next_attempt_at })
    }
}
