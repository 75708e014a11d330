//! The receiving side. The first outcome of a serial, a refusal too, is its outcome for good.

use std::time::Duration;

use anyhow::Result;

use super::{
    books::{Written, post},
    pause::Paused,
    signature::MAX_CLOCK_GAP,
    view::announce,
};
use crate::{
    config::Channel,
    model::{Act, Amount, Balance, Flow, PartnerTransfer, Refusal, RefusalCode, Settlement, Stake, Terms, check_code},
    store::{self, Store, Tx},
};

/// An older transfer is declined, which bounds how far back a recovery must look.
pub(super) const MAX_AGE: Duration = Duration::from_hours(30 * 24);

pub(super) async fn receive(tx: &mut Tx, channel: &Channel, paused: Option<Paused>, terms: Terms) -> Result<Written> {
    let side = (channel.name.as_str(), Flow::In);
    terms.check()?;
    if let Some(first) = store::transfers::find(tx, side, &terms.payer_serial).await? {
        if first.terms != terms {
            Err(Refusal::Conflict(format!("the serial {} was used for other contents", terms.payer_serial)))?;
        }
        return Ok(Written { transfer: first, is_new: false });
    }
    paused.filter(|paused| *paused == Paused::Wholly).map_or(Ok(()), Err)?;
    let now = store::now();
    // It would be credited now, and appear in no statement until then.
    Refusal::unless(terms.time <= now + MAX_CLOCK_GAP, || "time_ms is in the future: check both clocks".into())?;

    let settlement = match admit(tx, channel, &terms).await? {
        Ok((stake, amount)) => {
            let payee_serial = new_serial(tx).await?;
            post(tx, side, stake, amount, &payee_serial).await?;
            Settlement::Succeeded { payee_serial }
        }
        Err(code) => Settlement::Refused { code },
    };
    let transfer = PartnerTransfer::settled(&channel.name, Flow::In, terms, settlement, now);
    store::transfers::add(tx, &transfer).await?;
    if transfer.refusal().is_none() {
        announce(tx, "received", &transfer).await?;
    }
    Ok(Written { transfer, is_new: true })
}

/// Makes sure that a serial is never credited, so that its payer can safely release the funds.
pub async fn refuse(store: &Store, channel: &Channel, payer_serial: &str, act: &Act) -> Result<()> {
    check_code("serial", payer_serial)?;
    let (name, mut tx) = (&channel.name, store.write().await?);
    // The record of its credit may be among those that were lost.
    Paused::check_records(&mut tx, name).await?;
    let first = store::transfers::find(&mut tx, (name, Flow::In), payer_serial).await?;
    if let Some(ours) = first.and_then(|first| first.payee_serial()) {
        Err(Refusal::Conflict(format!(
            "{payer_serial} is credited: have {name} settle it as succeeded, under {ours}"
        )))?;
    }
    store::transfers::bar(&mut tx, name, payer_serial).await?;
    store::acts::record(&mut tx, act, "transfer.refuse", &format!("{name} {payer_serial}")).await?;
    tx.commit().await
}

/// What to credit, or why not.
async fn admit(tx: &mut Tx, channel: &Channel, terms: &Terms) -> Result<Result<(Stake, Amount), RefusalCode>> {
    if terms.time < store::now() - MAX_AGE
        || store::transfers::is_barred(tx, &channel.name, &terms.payer_serial).await?
    {
        return Ok(Err(RefusalCode::Declined));
    }
    let Some(asset) = channel.asset(&terms.asset) else { return Ok(Err(RefusalCode::AssetNotAllowed)) };
    let Ok(amount) = Amount::from_decimal(&terms.amount, asset.decimals) else {
        return Ok(Err(RefusalCode::AmountTooPrecise));
    };
    let owed = store::transfers::owed(tx, &channel.name, asset.chain, asset.id).await? + amount.into();
    Ok(if amount > asset.max_amount || owed > Balance::from(asset.max_owed) {
        Err(RefusalCode::LimitExceeded)
    } else if !store::search::knows_user(tx, &terms.to).await? {
        Err(RefusalCode::UnknownAccount)
    } else if !store::risk::frozen_among(tx, &[terms.to.as_str()]).await?.is_empty() {
        Err(RefusalCode::AccountFrozen)
    } else {
        Ok((Stake { user_id: terms.to.clone(), chain: asset.chain, asset: asset.id }, amount))
    })
}

/// Carries the epoch, and is random so that no two instances or restored copies ever share one.
async fn new_serial(tx: &mut Tx) -> Result<String> {
    Ok(format!("{}-{:024x}", store::outbox::epoch(tx).await?, rand::random::<u128>() >> 32))
}
