//! A person's verdict on a deposit that the policy did not credit. Giving it twice changes nothing.

use anyhow::Result;

use super::Journal;
use crate::{
    config::Chain,
    model::{Act, Deposit, DepositId, DepositState, Refusal, Verdict},
    source::Source,
    store::{self, Store, Tx},
};

pub async fn find(tx: &mut Tx, id: DepositId) -> Result<Deposit> {
    Ok(store::deposits::by_id(tx, id).await?.ok_or_else(|| Refusal::NotFound(format!("there is no deposit {id}")))?)
}

/// Credits a held, ignored or historical deposit, if the endpoints still agree on its block.
pub async fn approve(store: &Store, chain: &Chain, source: &dyn Source, id: DepositId, act: &Act) -> Result<Deposit> {
    let seen = find(&mut store.read().await?, id).await?;
    if seen.state == DepositState::Credited {
        return Ok(seen);
    }
    let agreed = source.agreed(seen.block.number).await?;

    let mut tx = store.write().await?;
    let deposit = find(&mut tx, id).await?;
    let refuse = |why: String| Err(Refusal::Conflict(format!("{id} cannot be credited: {why}")).into());
    match deposit.state {
        DepositState::Credited => return Ok(deposit),
        DepositState::Held | DepositState::Ignored | DepositState::Historical => {}
        other => return refuse(format!("it is {other}")),
    }
    if agreed.at != deposit.block || deposit.version != seen.version {
        return refuse(format!("its block {} has changed; look at it again", deposit.block.number));
    }
    if store::chains::get(&mut tx, chain.id).await?.halted_because.is_some() {
        return refuse(format!("{} is halted", chain.name));
    }
    let fee = chain.asset(deposit.asset).map(|asset| asset.policy.fee(deposit.amount)).unwrap_or_default();

    let mut journal = Journal::open(&mut tx).await?;
    let approved = Deposit { verdict: Some(Verdict::Approved), ..deposit };
    let credited = journal.credit(approved, fee, format!("approved by {}: {}", act.actor(), act.reason()))?.clone();
    conclude(tx, journal, act, "deposit.approve", credited).await
}

/// Leaves a held deposit in suspense for good.
pub async fn reject(store: &Store, id: DepositId, act: &Act) -> Result<Deposit> {
    let mut tx = store.write().await?;
    let deposit = find(&mut tx, id).await?;
    match deposit.state {
        DepositState::Rejected => return Ok(deposit),
        DepositState::Held => {}
        other => {
            return Err(Refusal::Conflict(format!("{id} is {other}, and only a held deposit can be rejected")).into());
        }
    }
    let mut journal = Journal::open(&mut tx).await?;
    let reason = format!("rejected by {}: {}", act.actor(), act.reason());
    let judged = Deposit { verdict: Some(Verdict::Rejected), ..deposit };
    let rejected = journal.change(judged, DepositState::Rejected, reason)?.clone();
    conclude(tx, journal, act, "deposit.reject", rejected).await
}

async fn conclude(mut tx: Tx, journal: Journal, act: &Act, action: &str, deposit: Deposit) -> Result<Deposit> {
    journal.write(&mut tx).await?;
    store::acts::record(&mut tx, act, action, &deposit.id.to_string()).await?;
    tx.commit().await?;
    Ok(deposit)
}
