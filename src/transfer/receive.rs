//! The receiving side. The first outcome of a serial, a refusal too, is its outcome for good.

use anyhow::Result;

use super::{add_owed, clerk::Written, new_serial, signature::MAX_CLOCK_GAP, view::announce};
use crate::{
    config::Channel,
    ledger,
    model::{
        Account, Amount, Balance, Entry, EntryKind, Flow, PartnerTransfer, Refusal, RefusalCode, Settlement, Stake,
        Terms,
    },
    outbox,
    store::{self, Tx},
};

pub(super) async fn receive(tx: &mut Tx, channel: &Channel, terms: Terms) -> Result<Written> {
    terms.check()?;
    if let Some(first) = store::transfers::received(tx, &channel.name, &terms.payer_serial).await? {
        if first.terms != terms {
            Err(Refusal::Conflict(format!("the serial {} was used for other contents", terms.payer_serial)))?;
        }
        return Ok(Written { transfer: first, is_new: false });
    }
    let now = outbox::now();
    // It would be credited now, and appear in no statement until then.
    Refusal::unless(terms.time <= now + MAX_CLOCK_GAP, || "time_ms is in the future: check both clocks".into())?;

    let settlement = match admit(tx, channel, &terms).await? {
        Ok((stake, amount)) => {
            let payee_serial = new_serial(tx).await?;
            add_owed(tx, &channel.name, (stake.chain, stake.asset), amount.into()).await?;
            let (debit, credit, reference) = (Account::Partner, Account::Available, payee_serial.clone());
            ledger::post(tx, &[Entry { stake, debit, credit, amount, kind: EntryKind::Transfer, reference }], now)
                .await?;
            Settlement::Succeeded { payee_serial }
        }
        Err(code) => Settlement::Refused { code },
    };
    let transfer = PartnerTransfer {
        channel: channel.name.clone(),
        flow: Flow::In,
        terms,
        settlement: Some(settlement),
        settled_at: Some(now),
        request_id: None,
        attempts: 0,
        last_error: None,
        next_attempt_at: None,
    };
    store::transfers::add(tx, &transfer).await?;
    if transfer.refusal().is_none() {
        announce(tx, "received", &transfer).await?;
    }
    Ok(Written { transfer, is_new: true })
}

/// What to credit, or why not.
async fn admit(tx: &mut Tx, channel: &Channel, terms: &Terms) -> Result<Result<(Stake, Amount), RefusalCode>> {
    let Some(asset) = channel.asset(&terms.asset) else { return Ok(Err(RefusalCode::AssetNotAllowed)) };
    let Ok(amount) = Amount::from_decimal(&terms.amount, asset.decimals) else {
        return Ok(Err(RefusalCode::AmountTooPrecise));
    };
    let owed = store::transfers::owed(tx, &channel.name, asset.chain, asset.id).await? + amount.into();
    Ok(if amount > asset.max_amount || owed > Balance::from(asset.max_owed) {
        Err(RefusalCode::LimitExceeded)
    } else if !store::transfers::is_known_user(tx, &terms.to).await? {
        Err(RefusalCode::UnknownAccount)
    } else if !store::risk::frozen_among(tx, &[terms.to.as_str()]).await?.is_empty() {
        Err(RefusalCode::AccountFrozen)
    } else {
        Ok((Stake { user_id: terms.to.clone(), chain: asset.chain, asset: asset.id }, amount))
    })
}
