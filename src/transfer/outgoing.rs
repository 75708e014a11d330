//! The paying side's records. Frozen funds leave only on the partner's signed answer, or on an operator's word.

use std::time::Duration;

use anyhow::Result;
use ring::digest::{SHA256, digest};

use super::{
    books::{Written, add_owed},
    pause::Paused,
    view::announce,
};
use crate::{
    config::Channel,
    ledger,
    model::{
        Account, Act, Amount, Balance, Decline, Flow, Instruction, OperationId, OperationKind, PartnerTransfer,
        Refusal, RefusalCode, Settlement, Stake, Terms, check_code, check_name,
    },
    store::{self, Store, Tx},
};

/// What the platform asks for.
pub struct Order {
    pub id: String,
    pub user_id: String,
    pub to: String,
    pub asset: String,
    pub amount: String,
    pub actor: String,
}

/// The ledger would not freeze the funds, and never will under this id.
#[derive(Debug, thiserror::Error)]
#[error("declined ({0}), and nothing was sent: to try again, use a new id")]
pub struct Declined(pub Decline);

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub(super) async fn open(tx: &mut Tx, channel: &Channel, paused: Option<Paused>, order: Order) -> Result<Written> {
    let Order { id, user_id, to, asset, amount, actor } = order;
    check_name("request id", &id)?;
    let exact = |decimals| {
        Amount::from_decimal(&amount, decimals).map_err(|error| Refusal::Invalid(format!("amount: {error}")))
    };
    let plain = exact(Terms::DIGITS)?.to_decimal(Terms::DIGITS);
    let now = store::now();
    let terms = Terms { payer_serial: serial_of(&id), time: now, from: user_id, to, asset, amount: plain };
    terms.check()?;
    // Before the limits, which may have changed since.
    if let Some(first) = paid(tx, &id).await? {
        let as_first = Terms { time: first.terms.time, ..terms };
        if first.channel != channel.name || first.terms != as_first {
            Err(Refusal::Conflict(format!("the id {id:?} was used for another transfer: choose a new one")))?;
        }
        return Ok(Written { transfer: first, is_new: false });
    }
    paused.map_or(Ok(()), Err)?;

    let (name, code) = (&channel.name, &terms.asset);
    let asset = channel.asset(code).ok_or_else(|| Refusal::Invalid(format!("channel {name} does not carry {code}")))?;
    let amount = exact(asset.decimals)?;
    Refusal::unless(amount <= asset.max_amount, || {
        format!("channel {name} carries at most {} {code} at once", asset.max_amount.to_decimal(asset.decimals))
    })?;
    let stake = Stake { user_id: terms.from.clone(), chain: asset.chain, asset: asset.id };
    let freeze = Instruction { id: freeze_id(&id), kind: OperationKind::Freeze, stake, amount };
    let act = Act::new(&actor, &format!("transfer to {name}: {}", terms.to))?;
    if let Some(decline) = ledger::operate(tx, freeze, &act).await?.declined {
        return Err(Declined(decline).into());
    }
    let transfer = PartnerTransfer {
        channel: name.clone(),
        flow: Flow::Out,
        terms,
        settlement: None,
        settled_at: None,
        request_id: Some(id),
        attempts: 0,
        last_error: None,
        // Should this process die during its own call.
        next_attempt_at: Some(now + channel.timeout),
    };
    store::transfers::add(tx, &transfer).await?;
    Ok(Written { transfer, is_new: true })
}

pub(super) async fn conclude(tx: &mut Tx, id: &str, reply: Result<Settlement, String>) -> Result<Written> {
    let mut transfer = find(tx, id).await?;
    match (transfer.settlement.clone(), reply) {
        (None, Ok(settlement)) => finish(tx, id, &mut transfer, settlement).await?,
        (None, Err(why)) => {
            transfer.next_attempt_at = Some(store::now() + retry_after(transfer.attempts));
            (transfer.attempts, transfer.last_error) = (transfer.attempts + 1, Some(why));
            store::transfers::update(tx, &transfer).await?;
        }
        (Some(settled), Ok(late)) if std::mem::discriminant(&settled) != std::mem::discriminant(&late) => {
            tracing::error!(id, "the transfer was settled as {}, and the partner says otherwise", transfer.status());
            announce(tx, "contradicted", &transfer).await?;
        }
        (Some(_), _) => {}
    }
    Ok(Written { transfer, is_new: false })
}

/// Ends a transfer on a person's word: as succeeded with the partner's serial, or as refused without one.
pub async fn settle(store: &Store, id: &str, payee_serial: Option<String>, act: &Act) -> Result<PartnerTransfer> {
    let settlement = match payee_serial {
        Some(payee_serial) => {
            check_code("partner's serial", &payee_serial)?;
            Settlement::Succeeded { payee_serial }
        }
        None => Settlement::Refused { code: RefusalCode::Declined },
    };
    let mut tx = store.write().await?;
    let mut transfer = find(&mut tx, id).await?;
    match transfer.settlement.clone() {
        Some(settled) if settled == settlement => return Ok(transfer),
        Some(_) => Err(Refusal::Conflict(format!("the transfer {id:?} is settled already, as {}", transfer.status())))?,
        None => finish(&mut tx, id, &mut transfer, settlement).await?,
    }
    store::acts::record(&mut tx, act, "transfer.settle", id).await?;
    tx.commit().await?;
    Ok(transfer)
}

pub async fn find(tx: &mut Tx, id: &str) -> Result<PartnerTransfer> {
    let unknown = || Refusal::NotFound(format!("there is no transfer {id:?}"));
    Ok(paid(tx, id).await?.ok_or_else(unknown)?)
}

async fn paid(tx: &mut Tx, id: &str) -> Result<Option<PartnerTransfer>> {
    let transfer = store::transfers::paid(tx, &serial_of(id)).await?;
    Ok(transfer.map(|transfer| PartnerTransfer { request_id: Some(id.into()), ..transfer }))
}

/// From the idempotency key alone, and so without the epoch: when a restored backup has lost the transfer, the key
/// still finds its line in the partner's statement, and a repeat still meets the partner's unique index.
fn serial_of(request_id: &str) -> String {
    alloy::hex::encode(&digest(&SHA256, request_id.as_bytes()).as_ref()[..16])
}

async fn finish(tx: &mut Tx, id: &str, transfer: &mut PartnerTransfer, settlement: Settlement) -> Result<()> {
    match settlement {
        Settlement::Succeeded { .. } => {
            let freeze = ledger::capture(tx, &freeze_id(id), None, Account::Partner).await?;
            let asset = (freeze.stake.chain, freeze.stake.asset);
            add_owed(tx, &transfer.channel, asset, -Balance::from(freeze.amount)).await?;
        }
        Settlement::Refused { .. } => _ = ledger::release(tx, &freeze_id(id)).await?,
    }
    (transfer.settlement, transfer.settled_at, transfer.next_attempt_at) = (Some(settlement), Some(store::now()), None);
    store::transfers::update(tx, transfer).await?;
    announce(tx, &transfer.status().to_string(), transfer).await
}

/// An origin of its own keeps the platform from releasing it.
fn freeze_id(request_id: &str) -> OperationId {
    OperationId { origin: "transfer".into(), id: request_id.into() }
}

fn retry_after(failed_before: u64) -> Duration {
    (FIRST_RETRY * (1 << failed_before.min(16))).min(LONGEST_RETRY)
}
