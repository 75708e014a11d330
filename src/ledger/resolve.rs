//! The end of a freeze, which comes once: capture or release.
//!
//! Neither is blocked by a frozen account or a debt. The freeze promised these funds, and its holder may
//! have paid them out already.

use anyhow::Result;

use super::post;
use crate::{
    model::{Account, Amount, Entry, EntryKind, Freeze, FreezeState, OperationId, Refusal},
    store::{self, Tx},
};

/// Moves `amount` of the frozen funds, or all of them, to the account `to`. The rest is released.
pub async fn capture(tx: &mut Tx, id: &OperationId, amount: Option<Amount>, to: Account) -> Result<Freeze> {
    let freeze = find_freeze(tx, id).await?;
    let amount = amount.unwrap_or(freeze.amount);
    Refusal::unless(!amount.is_zero(), || "the amount is zero: release the freeze instead".into())?;
    Refusal::unless(amount <= freeze.amount, || "the amount is more than was frozen".into())?;
    resolve(tx, freeze, amount, to).await
}

/// Makes the frozen funds available again.
pub async fn release(tx: &mut Tx, id: &OperationId) -> Result<Freeze> {
    let freeze = find_freeze(tx, id).await?;
    resolve(tx, freeze, Amount::ZERO, Account::Available).await
}

pub async fn find_freeze(tx: &mut Tx, id: &OperationId) -> Result<Freeze> {
    let unknown = || Refusal::NotFound(format!("there is no freeze {:?}", id.id));
    Ok(store::freezes::find(tx, id).await?.ok_or_else(unknown)?)
}

async fn resolve(tx: &mut Tx, freeze: Freeze, captured: Amount, to: Account) -> Result<Freeze> {
    let state = if captured.is_zero() { FreezeState::Released } else { FreezeState::Captured };
    if freeze.state != FreezeState::Open {
        if freeze.captured == captured {
            return Ok(freeze);
        }
        let how = if freeze.state == state { ", with another amount" } else { "" };
        return Err(
            Refusal::Conflict(format!("the freeze {:?} was {} already{how}", freeze.id.id, freeze.state)).into()
        );
    }
    let rest = freeze.amount.saturating_sub(captured);
    let parts = [(to, captured, EntryKind::Capture), (Account::Available, rest, EntryKind::Release)];
    let entry = |(credit, amount, kind)| {
        let (stake, reference) = (freeze.stake.clone(), freeze.id.id.clone());
        Entry { stake, debit: Account::Frozen, credit, amount, kind, reference }
    };
    let entries: Vec<_> = parts.into_iter().map(entry).filter(|entry| !entry.amount.is_zero()).collect();
    let now = store::now();
    post(tx, &entries, now).await?;

    let resolved = Freeze { state, captured, resolved_at: Some(now), ..freeze };
    store::freezes::save(tx, &resolved).await?;
    Ok(resolved)
}
