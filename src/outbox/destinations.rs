//! What an operator sees of delivery, and can do about it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    config::{Config, Destination},
    model::{Act, Refusal},
    store::{self, Store, Tx, delivery::State, now},
};

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Destination)]
pub struct Status {
    pub name: String,
    /// Events that are neither acknowledged nor dead.
    pub backlog: u64,
    /// The age of the oldest event in the backlog, or zero.
    pub oldest_seconds: u64,
    pub dead_letters: u64,
    /// Set while every attempt fails.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub failing_since: Option<Timestamp>,
    /// The latest failure, also when it has passed.
    pub last_error: Option<String>,
}

/// Which events to deliver again.
#[derive(Debug)]
pub struct Replay {
    /// Every destination, if absent.
    pub destination: Option<String>,
    /// Without `last`, this event alone.
    pub first: Option<u64>,
    pub last: Option<u64>,
    /// Only dead letters. With no range, all of them.
    pub only_dead: bool,
}

/// A replay is one write, which other writers wait for.
const MAX_REPLAY: u64 = 1_000_000;

/// Records the configured destinations, which from then on count as owed every event.
pub async fn register(store: &Store, config: &Config) -> Result<()> {
    if config.destinations.is_empty() {
        return Ok(());
    }
    let mut tx = store.write().await?;
    store::delivery::register(&mut tx, &names(&config.destinations)).await?;
    tx.commit().await
}

/// Like `register`, for the service, whose configuration also says which destinations are gone.
pub async fn replace(store: &Store, config: &Config) -> Result<()> {
    let (mut tx, names) = (store.write().await?, names(&config.destinations));
    store::delivery::register(&mut tx, &names).await?;
    store::delivery::retire_all_but(&mut tx, &names).await?;
    tx.commit().await
}

pub async fn status(tx: &mut Tx) -> Result<Vec<Status>> {
    let (retained, mut statuses) = (store::outbox::retained(tx).await?, Vec::new());
    for destination in store::delivery::configured(tx).await? {
        let (waiting, first_waiting) = store::delivery::count(tx, &destination, State::Waiting).await?;
        let (dead_letters, _) = store::delivery::count(tx, &destination, State::Dead).await?;
        let oldest = store::outbox::times_after(tx, first_waiting.map_or(destination.cursor_seq, |seq| seq - 1), 1);
        let age = oldest.await?.first().map_or(0, |(_, time)| now().duration_since(*time).as_secs());
        statuses.push(Status {
            // Subtracted, not counted: this is read at every scrape, and a backlog may be millions.
            backlog: waiting + retained.last.saturating_sub(destination.cursor_seq.max(retained.pruned)),
            oldest_seconds: age.try_into().unwrap_or(0),
            dead_letters,
            name: destination.name,
            failing_since: destination.failing_since,
            last_error: destination.last_error,
        });
    }
    Ok(statuses)
}

/// Returns how many deliveries it has queued. Each gets a new `retry_for`.
pub async fn replay(store: &Store, replay: &Replay, act: &Act) -> Result<u64> {
    let mut tx = store.write().await?;
    let names = select(&mut tx, replay.destination.as_deref()).await?;
    let (first, last) = replay.range(store::outbox::retained(&mut tx).await?)?;
    let mut queued = 0;
    for name in &names {
        queued += store::delivery::replay(&mut tx, name, first, last, replay.only_dead, now()).await?;
    }
    if queued == 0 && !replay.only_dead {
        return Err(Refusal::NotFound("the outbox holds no event with such a `seq`".into()).into());
    }
    let what = if replay.only_dead { "dead letters" } else { "events" };
    store::acts::record(&mut tx, act, "events.replay", &format!("{what} {first}-{last} to {}", names.join(", ")))
        .await?;
    tx.commit().await?;
    Ok(queued)
}

/// The name if it is a destination's, or without one, all names.
pub async fn select(tx: &mut Tx, name: Option<&str>) -> Result<Vec<String>> {
    let known: Vec<_> = store::delivery::configured(tx).await?.into_iter().map(|known| known.name).collect();
    let refusal = match name {
        _ if known.is_empty() => "there is no destination: add [[webhooks]] or [[brokers]] to the configuration".into(),
        None => return Ok(known),
        Some(name) if known.iter().any(|known| known == name) => return Ok(vec![name.into()]),
        Some(name) => format!("no destination is named {name:?}; there are: {}", known.join(", ")),
    };
    Err(Refusal::NotFound(refusal).into())
}

impl Replay {
    fn range(&self, retained: store::outbox::Retained) -> Result<(u64, u64), Refusal> {
        let (first, last) = match (self.first, self.last) {
            (Some(first), last) => (first, last.unwrap_or(first)),
            (None, None) if self.only_dead => (0, retained.last),
            (None, _) => {
                return Err(Refusal::Invalid("give the first `seq` to replay, or ask for dead letters".into()));
            }
        };
        Refusal::unless(first <= last, || format!("the range ends at {last}, before it begins at {first}"))?;
        let (first, last) = (first.clamp(retained.first, retained.last + 1), last.min(retained.last));
        let fits = self.only_dead || last.saturating_sub(first) < MAX_REPLAY;
        Refusal::unless(fits, || format!("replay at most {MAX_REPLAY} events at a time"))?;
        Ok((first, last))
    }
}

fn names(destinations: &[Destination]) -> Vec<&str> {
    destinations.iter().map(|destination| destination.name.as_str()).collect()
}
