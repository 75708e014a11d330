//! What the rules that hold deposits need to know.

use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::Timestamp;

use super::{Tx, deposits::COLUMNS};
use crate::model::{Address, Amount, AssetId, ChainId, Deposit};

/// Those of these senders that are blocked.
pub async fn blocked_among(tx: &mut Tx, senders: &[Address]) -> Result<Vec<Address>> {
    tx.all("SELECT address FROM blocked_sender WHERE address = ANY($1)", params![senders]).await
}

/// Those of these users whose account a person froze.
pub async fn frozen_among(tx: &mut Tx, user_ids: &[&str]) -> Result<Vec<String>> {
    tx.all("SELECT user_id FROM frozen_user WHERE user_id = ANY($1)", params![user_ids]).await
}

/// Credited, held and rejected deposits to or from these addresses, mined within these times.
pub async fn recent(
    tx: &mut Tx,
    chain: ChainId,
    times: RangeInclusive<Timestamp>,
    addresses: &[Address],
) -> Result<Vec<Deposit>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM deposit_record WHERE block_time BETWEEN $2 AND $3 AND chain_id + 0 = $1
        AND status || '' IN ('credited', 'held', 'rejected') AND (address = ANY($4) OR sender = ANY($4))"
    );
    tx.all(&sql, params![chain, times.start(), times.end(), addresses]).await
}

/// The asset and amount of each of the chain's deposits that wait for review.
pub async fn held_amounts(tx: &mut Tx, chain: ChainId) -> Result<Vec<(AssetId, Amount)>> {
    tx.all("SELECT asset, amount FROM deposit_record WHERE status = 'held' AND chain_id + 0 = $1", params![chain]).await
}
