//! The append-only log of what people did by hand.

use anyhow::Result;
use jiff::Timestamp;

use super::Tx;
use crate::model::Act;

/// `action` is a word such as `deposit.approve`; `subject` is what it was done to.
pub async fn record(tx: &mut Tx, act: &Act, action: &str, subject: &str) -> Result<()> {
    let row = params![act.actor(), action, subject, act.reason(), Timestamp::now()];
    tx.insert("manual_act (actor, action, subject, reason, acted_at)", vec![row], "").await
}
