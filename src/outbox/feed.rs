//! The events in commit order, for readers that keep their own cursor. A cursor is honoured exactly, or refused.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{Message, OTHER_PROCESSES_POLL};
use crate::{
    model::{Act, Refusal},
    store::{self, Store, outbox::Retained},
};

/// A place in the feed, written `EPOCH-SEQ`. A plain `seq` is of the first epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    epoch: u64,
    seq: u64,
}

pub struct Page {
    pub data: Vec<Message>,
    /// Where to go on, also when the page is empty.
    pub next: Cursor,
}

/// Going on from this cursor would skip events without a sign.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}: read again from the start, without `after`")]
pub struct Gone(&'static str);

const PRUNE_BATCH: u64 = 10_000;

/// The next events, for which it waits up to `wait`, or until `stop`, if there are none yet.
pub async fn read(
    store: &Store,
    mut after: Option<Cursor>,
    limit: u64,
    wait: Duration,
    stop: &CancellationToken,
) -> Result<Page> {
    let (deadline, mut commits) = (Instant::now() + wait, store.commits());
    loop {
        let mut tx = store.read().await?;
        let retained = store::outbox::retained(&mut tx).await?;
        let mut next = resume(after, retained)?;
        let left = deadline.saturating_duration_since(Instant::now());
        if next.seq < retained.last || left.is_zero() || stop.is_cancelled() {
            let events = store::outbox::after(&mut tx, next.seq, limit).await?;
            next.seq = events.last().map_or(next.seq, |(seq, _)| *seq);
            return Ok(Page { data: events.into_iter().map(Message::from).collect(), next });
        }
        drop(tx);
        after = Some(next);
        _ = timeout(left.min(OTHER_PROCESSES_POLL), commits.changed()).await;
    }
}

/// Deletes the oldest events, up to the first that is not `before` this time or that a destination still needs.
pub async fn prune(store: &Store, before: Timestamp, by_hand: Option<&Act>) -> Result<u64> {
    let mut pruned = 0;
    loop {
        let mut tx = store.write().await?;
        let mut needed = u64::MAX;
        for destination in store::delivery::configured(&mut tx).await? {
            needed = needed.min(store::delivery::first_unacknowledged(&mut tx, &destination).await?);
        }
        let oldest = store::outbox::times_after(&mut tx, 0, PRUNE_BATCH).await?.into_iter();
        let Some((seq, _)) = oldest.take_while(|(seq, time)| *seq < needed && *time < before).last() else {
            return Ok(pruned);
        };
        if let (0, Some(act)) = (pruned, by_hand) {
            store::acts::record(&mut tx, act, "events.prune", &format!("events before {before:.0}")).await?;
        }
        pruned += store::outbox::prune(&mut tx, seq).await?;
        tx.commit().await?;
    }
}

fn resume(after: Option<Cursor>, retained: Retained) -> Result<Cursor, Gone> {
    let Retained { epoch, pruned, first, last } = retained;
    let Some(cursor) = after else { return Ok(Cursor { epoch, seq: pruned }) };
    // Whoever has seen no event has nothing that a restore could have undone.
    if cursor.epoch != epoch && cursor.seq > 0 {
        Err(Gone("the database has been restored since this cursor was given"))
    } else if cursor.seq > last {
        Err(Gone("this cursor is beyond the last event, so it is of another database"))
    } else if cursor.seq < pruned || (cursor.seq > pruned && cursor.seq + 1 < first) {
        Err(Gone("events after this cursor have been pruned"))
    } else {
        Ok(Cursor { epoch, ..cursor })
    }
}

impl FromStr for Cursor {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let (epoch, seq) = text.split_once('-').unwrap_or(("0", text));
        let cursor = epoch.parse().and_then(|epoch| Ok(Self { epoch, seq: seq.parse()? }));
        cursor
            .map_err(|_| Refusal::Invalid("`after` must be the `next` of an earlier page, or an event's `seq`".into()))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.epoch, self.seq)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_is_honoured_only_where_nothing_is_skipped() {
        let whole = Retained { epoch: 0, pruned: 0, first: 3, last: 20 };
        let (pruned, restored) = (Retained { pruned: 10, first: 13, ..whole }, Retained { epoch: 7, ..whole });
        let cases = [
            ("the start, though the first numbers were rolled back", whole, "0-0", Some("0-0")),
            ("a plain seq", whole, "5", Some("0-5")),
            ("the last event", whole, "0-20", Some("0-20")),
            ("beyond the last event", whole, "0-21", None),
            ("beyond what the database can count", whole, "18446744073709551615", None),
            ("the last event pruned", pruned, "10", Some("0-10")),
            ("before the last event pruned", pruned, "9", None),
            ("the start, once pruned", pruned, "0", None),
            ("events deleted by hand", Retained { first: 9, ..whole }, "5", None),
            ("an earlier epoch", restored, "0-5", None),
            ("a plain seq after a restore", restored, "5", None),
            ("the start, after a restore", restored, "0", Some("7-0")),
            ("this epoch", restored, "7-5", Some("7-5")),
            ("a later epoch", restored, "8-5", None),
        ];
        for (case, retained, cursor, expected) in cases {
            let resumed = resume(Some(cursor.parse().unwrap()), retained).ok().map(|cursor| cursor.to_string());
            assert_eq!(resumed.as_deref(), expected, "{case}");
        }
        assert_eq!(resume(None, pruned).unwrap().to_string(), "0-10");
    }
}
