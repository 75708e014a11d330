//! `status`: where each chain stands.

use anyhow::Result;
use serde_json::json;

use super::{
    Context,
    output::{or_dash, table},
};
use crate::{
    config::Config,
    status::{self, ChainStatus},
    store::{self, Store, closing::DayRun},
};

pub async fn run(context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    print(context, &config, &store).await
}

pub(super) async fn print(context: &Context, config: &Config, store: &Store) -> Result<()> {
    let chains = status::of_chains(&mut store.read().await?, config).await?;
    let reopened = store::closing::reopened(&mut store.read().await?).await?;
    let note = |run: &DayRun| {
        let because = run.reopened_because.as_deref().unwrap_or_default();
        format!("\n{}: {} was signed off, and is reopened: {because}", run.source, run.name)
    };
    let text = || describe(&chains) + &reopened.iter().map(note).collect::<String>();
    context.print(&json!({ "data": chains, "reopened_days": reopened }), text)
}

fn describe(chains: &[ChainStatus]) -> String {
    let row = |status: &ChainStatus| {
        let state = match &status.followed_by {
            _ if status.halted => "halted".into(),
            Some(holder) => format!("following ({holder})"),
            None => "idle".into(),
        };
        let [head, cursor, settled, blocks, seconds] =
            [status.head, status.cursor, status.settled, status.lag_blocks, status.lag_seconds].map(or_dash);
        [
            status.chain.clone(),
            state,
            head,
            cursor,
            settled,
            if status.lag_estimated { format!("~{blocks}") } else { blocks },
            seconds,
            status.pending_deposits.to_string(),
        ]
    };
    let header = ["chain", "state", "head", "cursor", "settled", "lag blocks", "lag seconds", "pending"];
    let mut text = table(header, chains.iter().map(row));

    let (mut endpoints, mut notes) = (Vec::new(), String::new());
    for ChainStatus { chain, endpoints: health, alerts, rescans, .. } in chains {
        endpoints.extend(health.iter().map(|endpoint| {
            let (name, error) = (format!("{chain}/{}", endpoint.name), endpoint.last_error.clone().unwrap_or_default());
            [name, endpoint.state.to_string(), or_dash(endpoint.head), or_dash(endpoint.latency_ms), error]
        }));
        notes.extend(alerts.iter().map(|alert| format!("\n{chain}: {}: {}", alert.kind, alert.message)));
        notes.extend(
            rescans
                .iter()
                .map(|r| format!("\n{chain}: rescan {} is at block {} of {}", r.id, r.next_block, r.last_block)),
        );
    }
    if !endpoints.is_empty() {
        text = text + "\n" + &table(["endpoint", "state", "head", "ms", "last error"], endpoints);
    }
    text + &notes
}
