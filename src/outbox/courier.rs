//! Delivers to one destination, at least once, while it holds that destination's lease.
//!
//! Each read and save checks the lease's epoch, so a process that was paused or replaced stops before it sends more.
//! Progress is saved ten times a second: a crash repeats what was acknowledged since, and loses nothing.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    OTHER_PROCESSES_POLL,
    dispatch::{Dispatch, Lane},
    transport::{Failure, Transport},
};
use crate::{
    config,
    lease::{Claim, Lease, LeaseLost, RENEW_EVERY, STANDBY_POLL, Work},
    store::{self, Store, delivery::State, now},
};

/// More than are ever in flight, so that a page of retries always holds some that are not.
const PAGE: usize = 2_000;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// How long sends in flight may take after the signal to stop.
const GRACE: Duration = Duration::from_secs(2);
/// Between log lines about one destination's failures.
const WARN_EVERY: Duration = Duration::from_secs(30);

/// What a save does with the lease.
enum Then {
    Renew,
    Release,
}

type Sent = (Lane, Vec<(u64, Result<(), Failure>)>);

struct Courier {
    store: Store,
    lease: Lease,
    commits: watch::Receiver<()>,
    transport: Arc<dyn Transport>,
    dispatch: Dispatch,
    sends: JoinSet<Sent>,
    next_tick: Instant,
    next_renewal: Instant,
    next_warning: Instant,
    /// Whether the store may hold more for each lane.
    more_new: bool,
    more_retries: bool,
}

/// Runs until `stop`, and stands by while another instance has the lease.
pub async fn keep_delivering(
    store: Store,
    instance: String,
    to: config::Destination,
    via: Arc<dyn Transport>,
    stop: CancellationToken,
) {
    let mut claim = Claim::Resume(&instance);
    while !stop.is_cancelled() {
        match take(&store, &to.name, claim).await {
            Ok((lease, destination)) => {
                claim = Claim::Share(&instance);
                let dispatch = Dispatch::new(destination, to.retry_for, via.capacity());
                Courier::new(store.clone(), lease, via.clone(), dispatch).run(&stop).await;
            }
            Err(error) if error.is::<LeaseLost>() => sleep(STANDBY_POLL).await,
            Err(error) => pause(&error).await,
        }
    }
}

async fn take(store: &Store, name: &str, claim: Claim<'_>) -> Result<(Lease, store::delivery::Destination)> {
    let work = Work::delivering(name);
    Lease::check_claim(&mut store.read().await?, &work, claim).await?;
    let mut tx = store.write().await?;
    let lease = Lease::take(&mut tx, work, claim).await?;
    let mut destination = store::delivery::destination(&mut tx, name).await?;
    let pruned = store::outbox::retained(&mut tx).await?.pruned;
    if destination.cursor_seq < pruned {
        tracing::warn!("events up to {pruned} were pruned while it was not configured, so it begins after them");
        destination.cursor_seq = pruned;
    }
    store::delivery::save_destination(&mut tx, &destination).await?;
    tx.commit().await?;
    Ok((lease, destination))
}

async fn pause(error: &anyhow::Error) {
    tracing::warn!("delivery waits: {error:#}");
    sleep(PAUSE_AFTER_ERROR).await;
}

impl Courier {
    fn new(store: Store, lease: Lease, transport: Arc<dyn Transport>, dispatch: Dispatch) -> Self {
        let (commits, sends, start) = (store.commits(), JoinSet::new(), Instant::now());
        let (next_tick, next_renewal, next_warning, more_new, more_retries) = (start, start, start, true, true);
        Self {
            store,
            lease,
            commits,
            transport,
            dispatch,
            sends,
            next_tick,
            next_renewal,
            next_warning,
            more_new,
            more_retries,
        }
    }

    async fn run(mut self, stop: &CancellationToken) {
        tracing::info!("delivering");
        while !stop.is_cancelled() {
            match self.step().await {
                Ok(()) => {}
                Err(error) if error.is::<LeaseLost>() => return tracing::info!("standing by: {error}"),
                Err(error) => pause(&error).await,
            }
        }
        let last_sends = async {
            while let Some(sent) = self.sends.join_next().await {
                self.finish(sent.expect("a transport does not panic"));
            }
        };
        _ = timeout(GRACE, last_sends).await;
        if let Err(error) = self.save(Then::Release).await {
            tracing::warn!("the last events may be delivered again: {error:#}");
        }
    }

    /// Saves, reads, begins what it can, and waits for something to happen.
    async fn step(&mut self) -> Result<()> {
        if Instant::now() >= self.next_tick || (self.more_retries && self.dispatch.waiting(Lane::Retry) == 0) {
            self.tick().await?;
        }
        if self.more_new && self.dispatch.waiting(Lane::New) < PAGE / 2 {
            let mut tx = self.store.read().await?;
            self.lease.check(&mut tx).await?;
            let events = store::outbox::after(&mut tx, self.dispatch.last_read(), PAGE as u64).await?;
            self.more_new = events.len() == PAGE;
            self.dispatch.add_new(events, now());
        }
        while let Some((lane, messages)) = self.dispatch.begin(now()) {
            let transport = self.transport.clone();
            self.sends.spawn(async move {
                let outcomes = transport.send(&messages).await;
                (lane, messages.iter().map(|message| message.seq).zip(outcomes).collect())
            });
        }
        tokio::select! {
            Some(sent) = self.sends.join_next() => self.finish(sent?),
            _ = self.commits.changed() => self.more_new = true,
            () = sleep_until(self.next_tick) => {}
        }
        while let Some(sent) = self.sends.try_join_next() {
            self.finish(sent?);
        }
        Ok(())
    }

    async fn tick(&mut self) -> Result<()> {
        self.dispatch.give_up_on_new(now());
        if self.dispatch.has_unsaved() || Instant::now() >= self.next_renewal {
            self.save(Then::Renew).await?;
            self.next_renewal = Instant::now() + RENEW_EVERY;
        }
        if self.dispatch.waiting(Lane::Retry) == 0 {
            let mut tx = self.store.read().await?;
            self.lease.check(&mut tx).await?;
            let due = store::delivery::due(&mut tx, &self.dispatch.destination, now(), PAGE as u64).await?;
            self.more_retries = due.len() == PAGE;
            self.dispatch.add_retries(due);
        }
        (self.more_new, self.next_tick) = (true, Instant::now() + OTHER_PROCESSES_POLL);
        Ok(())
    }

    fn finish(&mut self, (lane, outcomes): Sent) {
        if let Some((seq, Err(failure))) = outcomes.iter().find(|(_, outcome)| outcome.is_err())
            && Instant::now() >= self.next_warning
        {
            tracing::warn!(seq, "an event was not delivered: {}", failure.reason);
            self.next_warning = Instant::now() + WARN_EVERY;
        }
        self.dispatch.finish(lane, outcomes, now());
    }

    async fn save(&mut self, then: Then) -> Result<()> {
        let mut tx = self.store.write().await?;
        match then {
            Then::Renew => self.lease.renew(&mut tx).await?,
            Then::Release => self.lease.release(&mut tx).await?,
        }
        let destination = &self.dispatch.destination;
        store::delivery::save_destination(&mut tx, destination).await?;
        let rows: Vec<_> = self.dispatch.unsaved().collect();
        store::delivery::save(&mut tx, &destination.name, &rows).await?;
        let mut dead = rows.iter().filter(|row| row.state == State::Dead).count() as u64;
        if self.dispatch.brakes_retries() {
            dead += store::delivery::give_up_overdue(&mut tx, &destination.name, now()).await?;
        }
        tx.commit().await?;

        self.dispatch.mark_saved();
        if dead > 0 {
            self.dispatch.forget_retries();
            tracing::error!(dead, "gave up on events: `chaintally events replay --dead` sends them again");
        }
        Ok(())
    }
}
