//! Reopens signed days, loudly: in the log, in `status`, and with an event.

use anyhow::Result;
use jiff::SignedDuration;

use crate::{
    model::Deposit,
    store::{
        self, Tx,
        closing::{DayRun, DayState},
    },
};

/// Reopens the signed days in which any of these deposits was mined, now that it has changed.
pub async fn reopen_touched(tx: &mut Tx, changes: &[Deposit]) -> Result<()> {
    let times = || changes.iter().map(|deposit| deposit.block_time);
    let (Some(first), Some(last)) = (times().min(), times().max()) else { return Ok(()) };
    let runs = store::closing::runs(tx, &(first..last.saturating_add(SignedDuration::from_millis(1))?)).await?;
    for run in runs.into_iter().filter(|run| run.of_deposits && run.status == DayState::Signed) {
        if let Some(deposit) = changes.iter().rfind(|deposit| (run.from..run.to).contains(&deposit.block_time)) {
            reopen(tx, run, format!("{} is now {}: {}", deposit.id, deposit.state, deposit.reason)).await?;
        }
    }
    Ok(())
}

pub async fn reopen(tx: &mut Tx, run: DayRun, because: String) -> Result<()> {
    tracing::error!(source = run.source, "the signed day {} is reopened: {because}", run.name);
    announce(tx, "day.reopened", &DayRun { status: DayState::Reopened, reopened_because: Some(because), ..run }).await
}

/// Stores the run's new state, with an event.
pub async fn announce(tx: &mut Tx, kind: &str, run: &DayRun) -> Result<()> {
    store::closing::update_run(tx, run).await?;
    let (subject, nonce) = (format!("day_{}", run.id), rand::random::<u64>());
    store::outbox::append(tx, &[super::event(format!("{subject}_{nonce:016x}"), kind, subject, run, store::now())?])
        .await
}
