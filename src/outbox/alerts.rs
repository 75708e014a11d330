//! Turns conditions into alerts: one event when a condition begins, and one when it ends.

use anyhow::Result;
use serde::Serialize;

use crate::{
    config::Chain,
    model::{Alert, AlertKind, Event},
    store::{self, Tx},
};

#[derive(Serialize)]
struct Data<'a> {
    chain: &'a str,
    chain_id: u64,
    #[serde(flatten)]
    alert: &'a Alert,
}

/// Makes the chain's open alerts of the kinds that the caller `owns` equal to `current`.
pub async fn update(tx: &mut Tx, chain: &Chain, owns: impl Fn(AlertKind) -> bool, current: &[Alert]) -> Result<()> {
    let now = store::now();
    let same = |a: &Alert, b: &Alert| a.kind == b.kind && a.subject == b.subject;
    let event = |kind: &str, alert: &Alert| -> Result<Event> {
        let id = format!("alert_{:032x}", rand::random::<u128>());
        let data = Data { chain: &chain.name, chain_id: chain.id.0, alert };
        super::event(id, kind, format!("chain_{}", chain.id), &data, now)
    };

    let open = store::alerts::open(tx, chain.id).await?;
    let mut events = Vec::new();
    for ended in open.iter().filter(|old| owns(old.kind) && !current.iter().any(|new| same(old, new))) {
        tracing::info!(chain = chain.name, kind = %ended.kind, subject = ended.subject, "alert cleared");
        store::alerts::clear(tx, chain.id, ended).await?;
        events.push(event("chain.alert_cleared", ended)?);
    }
    for alert in current.iter().filter(|new| !open.contains(new)) {
        store::alerts::raise(tx, chain.id, alert, now).await?;
        if !open.iter().any(|old| same(old, alert)) {
            tracing::warn!(chain = chain.name, kind = %alert.kind, "{}", alert.message);
            events.push(event("chain.alert", alert)?);
        }
    }
    store::outbox::append(tx, &events).await
}
