//! Debits, adjustments and freezes. The first answer to an id is its answer for good.

use anyhow::Result;

use super::post;
use crate::{
    model::{
        Account, Act, Amount, Decline, Entry, EntryKind, Freeze, FreezeState, Funds, Instruction, Operation,
        OperationKind, Refusal, Stake, check_name, check_user_id,
    },
    store::{self, Tx},
};

/// Carries out the instruction or declines it. Commit either way: a declined one is recorded too, so that a
/// delayed copy cannot succeed after its sender was told that it failed.
pub async fn operate(tx: &mut Tx, instruction: Instruction, act: &Act) -> Result<Operation> {
    let Instruction { id, kind, stake, amount } = &instruction;
    check_name("request id", &id.id)?;
    check_user_id(&stake.user_id)?;
    Refusal::unless(!amount.is_zero(), || "the amount is zero".into())?;
    if let Some(first) = store::operations::find(tx, id).await? {
        if first.instruction == instruction && first.reason == act.reason() {
            return Ok(first);
        }
        return Err(
            Refusal::Conflict(format!("the id {:?} was used for another request: choose a new one", id.id)).into()
        );
    }

    // Writers take turns, so nothing can change between this reading and the posting.
    let user = [stake.user_id.as_str()];
    let holdings = store::ledger::funds_of(tx, &user).await?;
    let is_frozen = !store::risk::frozen_among(tx, &user).await?.is_empty();
    let declined = objection(&instruction, &holdings, is_frozen);

    let (mut after, reason, now) = (funds_in(&holdings, stake), act.reason().to_owned(), store::now());
    if declined.is_none() {
        let entry = entry_for(&instruction);
        after.apply(&entry);
        post(tx, &[entry], now).await?;
        match kind {
            OperationKind::Freeze => {
                let freeze = Freeze {
                    id: id.clone(),
                    stake: stake.clone(),
                    amount: *amount,
                    reason: reason.clone(),
                    state: FreezeState::Open,
                    captured: Amount::ZERO,
                    frozen_at: now,
                    resolved_at: None,
                };
                store::freezes::save(tx, &freeze).await?;
            }
            OperationKind::AdjustUp | OperationKind::AdjustDown => {
                store::acts::record(tx, act, "ledger.adjust", &id.id).await?;
            }
            OperationKind::Debit => {}
        }
    }
    let operation = Operation { instruction, reason, actor: act.actor().into(), declined, after, decided_at: now };
    store::operations::add(tx, &operation).await?;
    Ok(operation)
}

/// A debt in one asset blocks the others too: a deposit that a reorg took back may have been traded for them.
fn objection(instruction: &Instruction, holdings: &[(Stake, Funds)], is_frozen: bool) -> Option<Decline> {
    if instruction.kind == OperationKind::AdjustUp {
        None
    } else if is_frozen {
        Some(Decline::AccountFrozen)
    } else if holdings.iter().any(|(_, funds)| funds.available.is_negative()) {
        Some(Decline::NegativeBalance)
    } else if funds_in(holdings, &instruction.stake).available < instruction.amount.into() {
        Some(Decline::InsufficientFunds)
    } else {
        None
    }
}

fn funds_in(holdings: &[(Stake, Funds)], stake: &Stake) -> Funds {
    holdings.iter().find(|(held, _)| held == stake).map(|(_, funds)| *funds).unwrap_or_default()
}

fn entry_for(Instruction { id, kind, stake, amount }: &Instruction) -> Entry {
    let (debit, credit, kind) = match kind {
        OperationKind::Debit => (Account::Available, Account::Platform, EntryKind::Debit),
        OperationKind::AdjustUp => (Account::Adjustments, Account::Available, EntryKind::Adjustment),
        OperationKind::AdjustDown => (Account::Available, Account::Adjustments, EntryKind::Adjustment),
        OperationKind::Freeze => (Account::Available, Account::Frozen, EntryKind::Freeze),
    };
    Entry { stake: stake.clone(), debit, credit, amount: *amount, kind, reference: id.id.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{AssetId, Balance, ChainId, OperationId};

    #[test]
    fn a_debt_in_any_asset_blocks_debits_and_no_credit() {
        let stake = |chain| Stake { user_id: "alice".into(), chain: ChainId(chain), asset: AssetId::Native };
        let ten = Balance::from(Amount::from(10));
        let holdings =
            [(stake(1), Funds { available: ten, frozen: ten }), (stake(2), Funds { available: -ten, frozen: ten })];
        let decide = |kind, amount: u128, holdings| {
            let id = OperationId { origin: "platform".into(), id: "x".into() };
            objection(&Instruction { id, kind, stake: stake(1), amount: amount.into() }, holdings, false)
        };
        for kind in [OperationKind::Debit, OperationKind::Freeze, OperationKind::AdjustDown] {
            assert_eq!(decide(kind, 10, &holdings[..1]), None);
            assert_eq!(decide(kind, 11, &holdings[..1]), Some(Decline::InsufficientFunds));
            assert_eq!(decide(kind, 1, &holdings), Some(Decline::NegativeBalance));
        }
        assert_eq!(decide(OperationKind::AdjustUp, 1, &holdings), None);
    }
}
