//! How far behind each chain has been.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::Tx;
use crate::model::ChainId;

/// Both figures are null until a first block has been seen.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct LagSample {
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub lag_blocks: Option<u64>,
    pub lag_seconds: Option<u64>,
}

from_row!(LagSample { time, lag_blocks, lag_seconds });

/// The first sample for a time stands.
pub async fn add(tx: &mut Tx, samples: &[(ChainId, LagSample)]) -> Result<()> {
    let rows = samples.iter().map(|(chain, s)| params![chain, s.time, s.lag_blocks, s.lag_seconds]).collect();
    tx.insert("lag_sample (chain_id, time, lag_blocks, lag_seconds)", rows, "ON CONFLICT DO NOTHING").await
}

/// The worst of each stretch of `step_ms`, oldest first.
pub async fn worst_since(tx: &mut Tx, chain: ChainId, since: Timestamp, step_ms: u64) -> Result<Vec<LagSample>> {
    let sql = "SELECT MIN(time), MAX(lag_blocks), MAX(lag_seconds) FROM lag_sample WHERE chain_id = $1 AND time >= $2
        GROUP BY time / $3 ORDER BY 1";
    tx.all(sql, params![chain, since, step_ms]).await
}

pub async fn prune(tx: &mut Tx, before: Timestamp) -> Result<u64> {
    tx.execute("DELETE FROM lag_sample WHERE time < $1", params![before]).await
}

/// When the agreed head last changed.
pub async fn head_moved_at(tx: &mut Tx, chain: ChainId) -> Result<Option<Timestamp>> {
    tx.one("SELECT head_moved_at FROM chain WHERE chain_id = $1", params![chain]).await
}
