//! Brings one chain up to its present head, finishes its rescans, and lets go of it.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::repeat::keep_lease;
use crate::{
    follow::{Follower, Station, Step},
    lease::{Claim, LeaseLost},
    source::SourceError,
    store::{self, chains::Position},
};

/// Failures in a row, with no progress between them, after which it gives up.
const MAX_FAILURES: u32 = 4;

/// Takes the chain over from any other process, which has it back afterwards.
pub async fn catch_up(station: &Station, stop: &CancellationToken) -> Result<()> {
    let mut patience = Duration::from_secs(1);
    loop {
        match attempt(station, Claim::TakeOver, stop).await {
            // Ever longer turns let two `sync`s both finish.
            Err(error) if error.is::<LeaseLost>() => {
                let deadline = Instant::now() + patience;
                while Instant::now() < deadline && state(station).await?.is_leased() {
                    sleep(Duration::from_millis(50)).await;
                }
                patience *= 2;
            }
            outcome => return outcome,
        }
    }
}

/// Leaves the work to the process that follows the chain, if there is one.
pub async fn catch_up_unless_followed(station: &Station, stop: &CancellationToken) -> Result<()> {
    attempt(station, Claim::IfFree, stop).await.or_else(|error| error.downcast::<LeaseLost>().map(drop))
}

async fn attempt(station: &Station, claim: Claim<'_>, stop: &CancellationToken) -> Result<()> {
    let interrupted = || anyhow::anyhow!("stopped before it was done; the next start resumes");
    let follower =
        stop.run_until_cancelled(Follower::start(station.clone(), claim)).await.ok_or_else(interrupted)??;
    let outcome = tokio::select! {
        outcome = work(station, &follower) => outcome,
        () = keep_lease(&follower) => Err(LeaseLost.into()),
        () = stop.cancelled() => Err(interrupted()),
    };
    match (outcome, follower.release().await) {
        (Ok(()), Err(error)) if !error.is::<LeaseLost>() => Err(error),
        (outcome, _) => outcome,
    }
}

async fn work(station: &Station, follower: &Follower) -> Result<()> {
    let (mut failures, mut failed_at, mut caught_up) = (0, None, false);
    loop {
        let outcome = if caught_up { follower.rescan_step().await } else { follow(follower).await };
        match outcome {
            Ok(true) => {}
            Ok(false) if caught_up => return Ok(()),
            Ok(false) => caught_up = true,
            Err(error) => {
                let progress = Some(progress(station).await?);
                failures = if progress == failed_at { failures + 1 } else { 1 };
                let may_pass =
                    error.downcast_ref().is_some_and(|error| !matches!(error, SourceError::Misconfigured(_)));
                if !may_pass || failures == MAX_FAILURES {
                    follower.set_paused(may_pass.then_some(&error));
                    return Err(error);
                }
                tracing::debug!("trying again: {error:#}");
                (failed_at, caught_up) = (progress, false);
                sleep(Duration::from_millis(100 << failures)).await;
            }
        }
    }
}

/// Returns whether there is more to follow.
async fn follow(follower: &Follower) -> Result<bool> {
    match follower.step().await? {
        Step::Unfinished => return Ok(true),
        Step::Halted(reason) => bail!("halted: {reason}"),
        Step::Ahead => tracing::warn!("the endpoints are behind the last block indexed"),
        Step::CaughtUp => {}
    }
    Ok(false)
}

async fn progress(station: &Station) -> Result<(Position, Vec<store::rescans::Rescan>)> {
    let rescans = store::rescans::unfinished(&mut station.store.read().await?, station.chain.id).await?;
    Ok((state(station).await?.position, rescans))
}

async fn state(station: &Station) -> Result<store::chains::ChainState> {
    store::chains::get(&mut station.store.read().await?, station.chain.id).await
}
