//! One chain under `run`: following, rescans and audits side by side, for as long as the lease is ours.

use std::{sync::Mutex, time::Duration};

use anyhow::{Error, Result};
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::repeat::{Pace, keep_lease, repeat};
use crate::{
    audit,
    follow::{Follower, Station, Step, pause_alert},
    lease::{Claim, LeaseLost, STANDBY_POLL},
    model::AlertKind,
    outbox,
    source::{Abilities, SourceError},
    store::{self, chains::ChainState},
};

const RETRY_START_AFTER: Duration = Duration::from_secs(2);
/// Shorter outages page nobody.
const ALERT_AFTER: Duration = Duration::from_secs(30);
/// An instance whose endpoints lack this many indexed blocks leaves the chain to another.
const FAR_BEHIND: u64 = 128;
const RETRY_AUDIT_AFTER: Duration = Duration::from_secs(600);

/// Runs until `stop`. It fails only if the configuration does not fit the chain at the start, and no other chain
/// would stop with it. Otherwise that is an alert, since a node that is syncing anew also lacks a token's code.
pub async fn keep_following(station: &Station, is_alone: bool, instance: &str, stop: &CancellationToken) -> Result<()> {
    let (mut claim, mut abilities) = (Claim::Resume(instance), None);
    while let Some(follower) =
        stop.run_until_cancelled(start(station, is_alone, claim, &mut abilities)).await.transpose()?
    {
        tracing::info!("following");
        let (failing_since, poll) = (Mutex::new(None), station.chain.poll_interval);
        let rescan_failing_since = Mutex::new(None);
        tokio::select! {
            () = repeat("following", poll, || follow(&follower, &failing_since)) => {}
            () = repeat("the rescan", poll.max(STANDBY_POLL), || rescan(&follower, &rescan_failing_since)) => {}
            () = repeat("the audit", Duration::from_secs(1), || audit_if_due(station)) => {}
            () = repeat("watching the head", Duration::from_secs(1), || follower.survey_if_overdue().map(|()| Ok(Pace::Idle))) => {}
            () = keep_lease(&follower) => {}
            () = stop.cancelled() => {}
        }
        match follower.release().await {
            Err(error) if error.is::<LeaseLost>() => tracing::info!("standing by: {error}"),
            Err(error) => tracing::warn!("the lease is left to expire: {error:#}"),
            Ok(()) => {}
        }
        claim = Claim::Share(instance);
    }
    Ok(())
}

async fn start(
    station: &Station,
    is_alone: bool,
    claim: Claim<'_>,
    abilities: &mut Option<Abilities>,
) -> Result<Follower> {
    let (mut logged, mut failing_since) = (String::new(), None);
    loop {
        let error = match try_to_start(station, claim, abilities).await {
            Ok(follower) => return Ok(follower),
            Err(error) => error,
        };
        if is_alone && abilities.is_none() && matches!(error.downcast_ref(), Some(SourceError::Misconfigured(_))) {
            return Err(error);
        }
        let (standing_by, failure) = (error.is::<LeaseLost>(), format!("{error:#}"));
        failing_since = (!standing_by).then(|| failing_since.unwrap_or_else(Instant::now));
        if failing_since.is_some_and(|since| since.elapsed() >= ALERT_AFTER) {
            // If the database is what fails, the log below is all that can be said.
            _ = alert_unstarted(station, &error).await;
        }
        if !standing_by && failure != logged {
            tracing::error!("cannot start following, and will try again: {failure}");
            logged = failure;
        }
        sleep(if standing_by { STANDBY_POLL } else { RETRY_START_AFTER }).await;
    }
}

/// The endpoints are tried out once, while standing by: with one that hangs, that takes longer than a hand-over may.
async fn try_to_start(station: &Station, claim: Claim<'_>, prepared: &mut Option<Abilities>) -> Result<Follower> {
    let was_prepared = prepared.is_some();
    let abilities = match *prepared {
        Some(abilities) => abilities,
        None => *prepared.insert(station.source.prepare().await?),
    };
    station.check_claim(claim).await?;
    if was_prepared {
        let tip = station.source.survey().await?.tip.at.number;
        let state = store::chains::find(&mut station.store.read().await?, station.chain.id).await?;
        if state.and_then(|state| state.position.cursor).is_some_and(|cursor| tip + FAR_BEHIND < cursor.at.number) {
            Err(SourceError::Unavailable("its endpoints are far behind the last block indexed".into()))?;
        }
    }
    Follower::start_prepared(station.clone(), claim, abilities).await
}

/// The first heartbeat of whoever comes to follow the chain clears it.
async fn alert_unstarted(station: &Station, failure: &Error) -> Result<()> {
    let mut tx = station.store.write().await?;
    let state = store::chains::find(&mut tx, station.chain.id).await?;
    if state.as_ref().is_some_and(ChainState::is_leased) {
        return Ok(());
    }
    if let Some(state) = state {
        store::chains::save(&mut tx, &ChainState { endpoints: station.source.health(), ..state }).await?;
    }
    outbox::alerts::update(&mut tx, &station.chain, |kind| kind == AlertKind::Paused, &[pause_alert(failure)]).await?;
    tx.commit().await
}

async fn follow(follower: &Follower, failing_since: &Mutex<Option<Instant>>) -> Result<Pace> {
    let step = follower.step().await;
    follower.set_paused(worth_an_alert(step.as_ref().err(), failing_since));
    Ok(if step? == Step::Unfinished { Pace::AtOnce } else { Pace::Idle })
}

async fn rescan(follower: &Follower, failing_since: &Mutex<Option<Instant>>) -> Result<Pace> {
    let more = follower.rescan_step().await;
    let advice =
        |why| format!("a rescan is stuck, and audits wait for it: {why:#}; or cancel it, and rescan with --no-traces");
    follower.set_rescan_paused(worth_an_alert(more.as_ref().err(), failing_since).map(advice));
    Ok(if more? { Pace::AtOnce } else { Pace::Idle })
}

/// The failure, unless it is an outage that has only just begun.
fn worth_an_alert<'a>(failure: Option<&'a Error>, failing_since: &Mutex<Option<Instant>>) -> Option<&'a Error> {
    let mut failing_since = failing_since.lock().expect("no holder panics");
    let since = failing_since.take().unwrap_or_else(Instant::now);
    let (error, now) = (failure?, Instant::now());
    let is_outage = matches!(error.downcast_ref(), Some(SourceError::Unavailable(_)));
    // Once it is an alert it stays one, until a step succeeds.
    let since = if is_outage { since } else { now.checked_sub(ALERT_AFTER).unwrap_or(since) };
    *failing_since = Some(since);
    (!is_outage || since.elapsed() >= ALERT_AFTER).then_some(error)
}

async fn audit_if_due(station: &Station) -> Result<Pace> {
    let Some(interval) = station.chain.audit_interval else { return Ok(Pace::Idle) };
    let since = store::chains::get(&mut station.store.read().await?, station.chain.id).await?.unaudited_since;
    if since.is_some_and(|since| since + interval > Timestamp::now()) {
        return Ok(Pace::Idle);
    }
    let wait = || sleep(station.chain.poll_interval).map(Ok).boxed();
    match audit::audit(station, &wait).await {
        Ok(report) => tracing::info!(block = report.block_number, drifts = report.drifts.len(), "audited"),
        Err(error) => {
            tracing::warn!("the audit is undecided, and will be tried again: {error:#}");
            crate::watchdog::rest_until(Instant::now() + RETRY_AUDIT_AFTER.min(interval)).await;
        }
    }
    Ok(Pace::Idle)
}
