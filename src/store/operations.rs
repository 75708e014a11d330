//! Debits, adjustments and freezes as they were asked for, each with its outcome.

use anyhow::Result;

use super::Tx;
use crate::model::{Decline, Instruction, Operation, OperationId, OperationKind};

text_columns!(OperationKind, Decline);
from_row!(OperationId { origin, id });
from_row!(Instruction { id, kind, stake, amount });
from_row!(Operation { instruction, reason, actor, declined, after, decided_at });

const COLUMNS: &str = "origin, id, kind, user_id, chain_id, asset, amount, reason, actor, declined,
    available_after, frozen_after, decided_at";

pub async fn add(tx: &mut Tx, o: &Operation) -> Result<()> {
    let Instruction { id, kind, stake, amount } = &o.instruction;
    #[rustfmt::skip]
    let row = params![
        id.origin, id.id, kind, stake.user_id, stake.chain, stake.asset, amount, o.reason, o.actor, o.declined,
        o.after.available, o.after.frozen, o.decided_at,
    ];
    tx.insert(&format!("ledger_operation ({COLUMNS})"), vec![row], "").await
}

pub async fn find(tx: &mut Tx, id: &OperationId) -> Result<Option<Operation>> {
    let sql = format!("SELECT {COLUMNS} FROM ledger_operation WHERE origin = $1 AND id = $2");
    tx.first(&sql, params![id.origin, id.id]).await
}
