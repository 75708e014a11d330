//! Freeze records.

use anyhow::Result;

use super::{Keyset, Tx, listing::Listing, tx::take_excluded};
use crate::model::{Freeze, FreezeState, OperationId};

text_columns!(FreezeState);
from_row!(Freeze { id, stake, amount, reason, state, captured, frozen_at, resolved_at });

const COLUMNS: &str = "origin, id, user_id, chain_id, asset, amount, reason, status, captured, frozen_at, resolved_at";

/// Adds a freeze, or records how it was resolved.
pub async fn save(tx: &mut Tx, f: &Freeze) -> Result<()> {
    #[rustfmt::skip]
    let row = params![
        f.id.origin, f.id.id, f.stake.user_id, f.stake.chain, f.stake.asset, f.amount, f.reason,
        f.state, f.captured, f.frozen_at, f.resolved_at,
    ];
    let on_conflict =
        format!("ON CONFLICT (origin, id) DO UPDATE SET {}", take_excluded("status, captured, resolved_at"));
    tx.insert(&format!("freeze_record ({COLUMNS})"), vec![row], &on_conflict).await
}

pub async fn find(tx: &mut Tx, id: &OperationId) -> Result<Option<Freeze>> {
    let sql = format!("SELECT {COLUMNS} FROM freeze_record WHERE origin = $1 AND id = $2");
    tx.first(&sql, params![id.origin, id.id]).await
}

pub async fn page(
    tx: &mut Tx,
    user_id: Option<&str>,
    state: Option<FreezeState>,
    keyset: Keyset,
) -> Result<Vec<(u64, Freeze)>> {
    Listing::of("freeze_record", "seq").along("user_id", user_id).along("status", state).page(tx, COLUMNS, keyset).await
}
