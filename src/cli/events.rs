//! `events`: the state of delivery, dead letters, replays and pruning.

use anyhow::Result;
use jiff::SignedDuration;
use serde_json::json;

use super::{
    Context, Reason,
    output::{or_dash, table},
};
use crate::{
    outbox::{
        self,
        destinations::{self, Replay, Status},
    },
    store::{self, Store, delivery::DeadLetter},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each destination's backlog, dead letters and latest failure
    Status,
    /// List the events that delivery has given up on
    Dead {
        /// Only for this webhook or broker
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        /// The most to list for each destination
        #[arg(long, default_value_t = 1000)]
        limit: u32,
    },
    /// Deliver one event, a range or the dead letters again
    Replay {
        /// The event's seq, or that of the first in a range
        #[arg(required_unless_present = "dead")]
        first: Option<u64>,
        /// The seq of the last event in the range
        last: Option<u64>,
        /// Only dead letters; without a range, all of them
        #[arg(long)]
        dead: bool,
        /// Only to this webhook or broker
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        #[command(flatten)]
        reason: Reason,
    },
    /// Delete old events that every destination has acknowledged
    Prune {
        /// Keep the events of this many days, for readers of the feed
        #[arg(long, value_name = "DAYS")]
        keep_days: u16,
        #[command(flatten)]
        reason: Reason,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    destinations::register(&store, &config).await?;
    match command {
        Command::Status => status(context, &store).await,
        Command::Dead { destination, limit } => dead(context, &store, destination.as_deref(), limit).await,
        Command::Replay { first, last, dead, destination, reason } => {
            let replay = Replay { destination, first, last, only_dead: dead };
            let queued = destinations::replay(&store, &replay, &reason.act()?).await?;
            context.print(&json!({ "queued": queued }), || format!("Deliveries queued for `run`: {queued}."))
        }
        Command::Prune { keep_days, reason } => {
            let before = store::now() - SignedDuration::from_hours(24 * i64::from(keep_days));
            let pruned = outbox::feed::prune(&store, before, Some(&reason.act()?)).await?;
            context.print(&json!({ "pruned": pruned }), || format!("Events pruned: {pruned}."))
        }
    }
}

async fn status(context: &Context, store: &Store) -> Result<()> {
    let statuses = destinations::status(&mut store.read().await?).await?;
    let row = |s: &Status| {
        let [backlog, age, dead] = [s.backlog, s.oldest_seconds, s.dead_letters].map(|figure| figure.to_string());
        let failing_since = or_dash(s.failing_since.map(|since| format!("{since:.0}")));
        [s.name.clone(), backlog, age, dead, failing_since, or_dash(s.last_error.as_ref())]
    };
    let header = ["destination", "backlog", "oldest (s)", "dead", "failing since", "last error"];
    context.print(&json!({ "data": statuses }), || {
        if statuses.is_empty() {
            "There is no webhook or broker.".into()
        } else {
            table(header, statuses.iter().map(row))
        }
    })
}

async fn dead(context: &Context, store: &Store, destination: Option<&str>, limit: u32) -> Result<()> {
    let (mut tx, mut letters) = (store.read().await?, Vec::new());
    for name in destinations::select(&mut tx, destination).await? {
        let keyset = store::Keyset { after: None, limit: limit.into(), descending: false };
        letters.extend(store::delivery::dead_letters(&mut tx, &name, keyset).await?.into_iter().map(|(_, row)| row));
    }
    let row = |d: &DeadLetter| {
        let error = or_dash(d.last_error.as_ref());
        [d.destination.clone(), d.seq.to_string(), d.id.clone(), d.kind.clone(), d.attempts.to_string(), error]
    };
    let header = ["destination", "seq", "id", "type", "attempts", "last error"];
    context.print(&json!({ "data": letters }), || {
        if letters.is_empty() { "There is no dead letter.".into() } else { table(header, letters.iter().map(row)) }
    })
}
