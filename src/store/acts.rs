//! The append-only log of what people did by hand.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::{Keyset, Tx, listing::Listing};
use crate::model::Act;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct ManualAct {
    /// `key:NAME` or `cli:LOGIN`.
    pub actor: String,
    /// Such as `deposit.approve`.
    pub action: String,
    /// What it was done to.
    pub subject: String,
    pub reason: String,
    #[schema(value_type = String, format = DateTime)]
    pub acted_at: Timestamp,
}

from_row!(ManualAct { actor, action, subject, reason, acted_at });

const COLUMNS: &str = "actor, action, subject, reason, acted_at";

/// `action` is a word such as `deposit.approve`; `subject` is what it was done to.
pub async fn record(tx: &mut Tx, act: &Act, action: &str, subject: &str) -> Result<()> {
    let row = params![act.actor(), action, subject, act.reason(), Timestamp::now()];
    tx.insert(&format!("manual_act ({COLUMNS})"), vec![row], "").await
}

pub async fn page(
    tx: &mut Tx,
    subject: Option<&str>,
    actor: Option<&str>,
    keyset: Keyset,
) -> Result<Vec<(u64, ManualAct)>> {
    Listing::of("manual_act", "seq").along("subject", subject).along("actor", actor).page(tx, COLUMNS, keyset).await
}
