//! One chain under `run`: following, rescans and audits side by side, for as long as the lease is ours.

use std::{sync::Mutex, time::Duration};

use anyhow::Result;
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::repeat::{Pace, keep_lease, repeat};
use crate::{
    audit,
    follow::{Follower, Station, Step},
    lease::{Claim, LeaseLost, STANDBY_POLL},
    model::{Alert, AlertKind},
    outbox,
    source::SourceError,
    store,
};

const RETRY_START_AFTER: Duration = Duration::from_secs(2);
/// Shorter outages page nobody.
const ALERT_AFTER: Duration = Duration::from_secs(30);
const RETRY_AUDIT_AFTER: Duration = Duration::from_secs(600);

/// Runs until `stop`. It fails only if the configuration does not fit the chain.
pub async fn keep_following(station: &Station, instance: &str, stop: &CancellationToken) -> Result<()> {
    let mut claim = Claim::Resume(instance);
    while let Some(follower) = stop.run_until_cancelled(start(station, claim)).await.transpose()? {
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

async fn start(station: &Station, claim: Claim<'_>) -> Result<Follower> {
    let (mut logged, mut failing_since) = (String::new(), None);
    loop {
        let error = match Follower::start(station.clone(), claim).await {
            Err(error) if !matches!(error.downcast_ref(), Some(SourceError::Misconfigured(_))) => error,
            outcome => return outcome,
        };
        let (standing_by, failure) = (error.is::<LeaseLost>(), format!("{error:#}"));
        failing_since = (!standing_by).then(|| failing_since.unwrap_or_else(Instant::now));
        if failing_since.is_some_and(|since| since.elapsed() >= ALERT_AFTER) {
            // If the database is what fails, the log below is all that can be said.
            _ = alert_unstarted(station, &failure).await;
        }
        if !standing_by && failure != logged {
            tracing::error!("cannot start following, and will try again: {failure}");
            logged = failure;
        }
        sleep(if standing_by { STANDBY_POLL } else { RETRY_START_AFTER }).await;
    }
}

/// The first heartbeat of whoever comes to follow the chain clears it.
async fn alert_unstarted(station: &Station, failure: &str) -> Result<()> {
    let mut tx = station.store.write().await?;
    if !store::chains::find(&mut tx, station.chain.id).await?.is_some_and(|state| state.is_leased()) {
        let paused = [Alert::new(AlertKind::Paused, "", failure)];
        outbox::alerts::update(&mut tx, &station.chain, |kind| kind == AlertKind::Paused, &paused).await?;
    }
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
        |why| format!("a rescan is stuck, and audits wait for it: {why}; or cancel it, and rescan with --no-traces");
    follower.set_rescan_paused(worth_an_alert(more.as_ref().err(), failing_since).map(advice));
    Ok(if more? { Pace::AtOnce } else { Pace::Idle })
}

/// The failure in words, unless it is an outage that has only just begun.
fn worth_an_alert(failure: Option<&anyhow::Error>, failing_since: &Mutex<Option<Instant>>) -> Option<String> {
    let mut failing_since = failing_since.lock().expect("no holder panics");
    let since = failing_since.take().unwrap_or_else(Instant::now);
    let (error, now) = (failure?, Instant::now());
    let is_outage = matches!(error.downcast_ref(), Some(SourceError::Unavailable(_)));
    // Once it is an alert it stays one, until a step succeeds.
    let since = if is_outage { since } else { now.checked_sub(ALERT_AFTER).unwrap_or(since) };
    *failing_since = Some(since);
    (!is_outage || since.elapsed() >= ALERT_AFTER).then(|| format!("{error:#}"))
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
