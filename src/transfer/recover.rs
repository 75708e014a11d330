//! Brings back, from the partner's statement, the transfers that a restored backup lacks.
//!
//! Until then the channel is paused both ways: a payee that has forgotten its outcomes could credit a late copy of a
//! transfer that it had refused. Payouts wait longer, for an operator's word, because a balance may still hold what
//! went to another partner, or to a debit that the platform has yet to repeat.

use std::{collections::HashSet, ops::Range, path::PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    Link,
    books::post,
    compare::{Evidence, compare, read_lines},
    pause::Paused,
    receive::MAX_AGE,
    signature::MAX_CLOCK_GAP,
    statement::{MAX_SPAN_MS, Span, millis},
    view::announce,
};
use crate::{
    config::{Channel, Config},
    model::{Act, Amount, Flow, PartnerTransfer, Settlement, Stake, StatementLine, Terms, TransferStatus, check_code},
    store::{self, Store, Tx, closing::BreakState, transfers::Recovery},
};

/// Bounds how long other writers wait for their turn.
const LINES_AT_ONCE: usize = 128;

#[derive(Default, Serialize)]
pub struct Recovered {
    pub paid: u64,
    pub received: u64,
    /// Serials on which the two sides disagree in a way that the restore does not explain.
    pub differing: Vec<String>,
    /// Serials that we lack, and whose breaks a person has resolved, perhaps with an adjustment.
    pub resolved: Vec<String>,
}

/// A line that is fit to be booked.
struct Booking {
    transfer: PartnerTransfer,
    stake: Stake,
    amount: Amount,
    is_resolved: bool,
}

/// Pauses every channel. It must come before anything is added to the restored ledger.
pub async fn pause(tx: &mut Tx, config: &Config) -> Result<()> {
    for channel in &config.channels {
        store::transfers::claim_id(tx, &channel.name, &channel.our_id).await?;
    }
    store::transfers::pause_all(tx, store::now()).await
}

/// Applies the statement files, or without any what the partner's API says. Safe to run again.
pub async fn recover(link: &Link, files: &[PathBuf], act: &Act) -> Result<Recovered> {
    let name = &link.channel.name;
    let restore = store::transfers::last_restore(&mut link.store.read().await?, name).await?;
    let restore = restore.with_context(|| format!("no backup of {name} was restored: there is nothing to recover"))?;
    // A signature is good for one gap, by a clock that may be off by another.
    let (quiet_at, now) = (restore.restored_at + 2 * MAX_CLOCK_GAP, store::now());
    ensure!(quiet_at <= now, "requests from before the restore can still arrive: run this again after {quiet_at:.0}");

    let backup_at = restore.backup_at - MAX_CLOCK_GAP;
    let lines = if files.is_empty() {
        fetch_unmatched(link, millis(backup_at - MAX_AGE)..millis(quiet_at)).await?
    } else {
        files.iter().map(|file| read_lines(link, file)).collect::<Result<Vec<_>>>()?.concat()
    };
    // The payer of one that is pending will ask again.
    let lines = lines.into_iter().filter(|(_, line)| line.status == TransferStatus::Succeeded);
    let resolved = resolved_lines(link, backup_at - MAX_AGE..now).await?;
    let bookings = lines.map(|(flow, line)| {
        let serial = line.payer_serial.clone();
        let is_resolved = resolved.contains(&[flow.to_string(), serial.clone(), line.time_ms.to_string()]);
        booking(&link.channel, flow, line, is_resolved)
            .with_context(|| format!("nothing was booked, because of the line {serial:?}"))
    });

    let mut recovered = Recovered::default();
    for bookings in bookings.collect::<Result<Vec<_>>>()?.chunks(LINES_AT_ONCE) {
        let mut tx = link.store.write().await?;
        for booking in bookings {
            book(&mut tx, booking, backup_at..quiet_at, &mut recovered).await?;
        }
        tx.commit().await?;
    }
    let mut tx = link.store.write().await?;
    store::transfers::advance_recovery(&mut tx, name, Recovery::Paused, Recovery::Applied).await?;
    store::acts::record(&mut tx, act, "transfer.recover", name).await?;
    tx.commit().await.map(|()| recovered)
}

/// Lets users pay out again, on every channel at once.
pub async fn resume(store: &Store, config: &Config, act: &Act) -> Result<()> {
    let mut tx = store.write().await?;
    for Channel { name, .. } in &config.channels {
        let is_applied = !Paused::records_are_incomplete(&mut tx, name).await?;
        ensure!(
            is_applied,
            "balances may hold what was paid to {name}: run `chaintally transfer recover {name}` first"
        );
        store::transfers::advance_recovery(&mut tx, name, Recovery::Applied, Recovery::Resumed).await?;
    }
    store::acts::record(&mut tx, act, "transfer.resume", "payouts").await?;
    tx.commit().await
}

/// The partner's lines, less those that equal hashes show us to have.
async fn fetch_unmatched(link: &Link, times: Span) -> Result<Vec<(Flow, StatementLine)>> {
    let mut lines = Vec::new();
    for start in times.clone().step_by(MAX_SPAN_MS as usize) {
        let span = start..times.end.min(start + MAX_SPAN_MS);
        for flow in [Flow::In, Flow::Out] {
            let comparison = compare(link, flow, &span, &Evidence::Detail, Vec::new()).await?;
            lines.extend(comparison.theirs.into_iter().map(|line| (flow, line)));
        }
    }
    Ok(lines)
}

/// The direction, serial and time of each. Two partners may use one serial, but not in one millisecond.
async fn resolved_lines(link: &Link, times: Range<Timestamp>) -> Result<HashSet<[String; 3]>> {
    let breaks = store::closing::breaks_within(&mut link.store.read().await?, &times).await?;
    let resolved = breaks.into_iter().filter(|item| item.status == BreakState::Resolved);
    let rows = resolved.flat_map(|item| [item.finding.chain, item.finding.ledger]).flatten();
    Ok(rows.map(|row| ["direction", "payer_serial", "time_ms"].map(|column| row.cell(column).to_owned())).collect())
}

fn booking(channel: &Channel, flow: Flow, line: StatementLine, is_resolved: bool) -> Result<Booking> {
    let StatementLine { payer_serial, payee_serial, time_ms, from, to, asset, amount, .. } = line;
    let time = Timestamp::from_millisecond(time_ms.try_into()?)?;
    let terms = Terms { payer_serial, time, from, to, asset, amount: plain(&amount)? };
    terms.check()?;
    check_code("payee's serial", &payee_serial)?;
    let asset = channel.asset(&terms.asset).with_context(|| format!("add {} to the channel's assets", terms.asset))?;
    let user_id = if flow == Flow::Out { terms.from.clone() } else { terms.to.clone() };
    Ok(Booking {
        is_resolved,
        stake: Stake { user_id, chain: asset.chain, asset: asset.id },
        amount: Amount::from_decimal(&terms.amount, asset.decimals)?,
        transfer: PartnerTransfer::settled(&channel.name, flow, terms, Settlement::Succeeded { payee_serial }, time),
    })
}

/// A spreadsheet may have padded it with zeros.
fn plain(amount: &str) -> Result<String> {
    Ok(super::statement::units(amount)?.to_decimal(Terms::DIGITS))
}

/// No limit, frozen account or lack of funds stops it: the money has moved.
async fn book(tx: &mut Tx, booking: &Booking, lost: Range<Timestamp>, recovered: &mut Recovered) -> Result<()> {
    let Booking { transfer, stake, amount, is_resolved } = booking;
    let (side, Terms { payer_serial, time, .. }) = ((transfer.channel.as_str(), transfer.flow), &transfer.terms);
    let earliest_lost = if transfer.flow == Flow::Out { lost.start } else { lost.start - MAX_AGE };
    match store::transfers::find(tx, side, payer_serial).await? {
        None if *is_resolved => recovered.resolved.push(payer_serial.clone()),
        None if (earliest_lost..lost.end).contains(time) => {
            let (serial, count, event) = match transfer.flow {
                Flow::Out => (payer_serial.clone(), &mut recovered.paid, "succeeded"),
                Flow::In => (transfer.payee_serial().unwrap_or_default(), &mut recovered.received, "received"),
            };
            post(tx, side, stake.clone(), *amount, &serial).await?;
            store::transfers::add(tx, transfer).await?;
            announce(tx, event, transfer).await?;
            *count += 1;
        }
        // One that is in flight here settles itself once the pause is lifted.
        Some(ours) if ours.settlement.is_none() || ours.line() == transfer.line() => {}
        _ => recovered.differing.push(payer_serial.clone()),
    }
    Ok(())
}
