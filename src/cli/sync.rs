//! `sync`: every chain up to its present head, once.

use anyhow::{Context as _, Result, ensure};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{Context, context::stop_signal};
use crate::{outbox, service};

pub async fn run(context: &Context) -> Result<()> {
    let stop = stop_signal()?;
    let service = context.service().await?;
    service.check_followable().await?;
    outbox::destinations::register(&service.store, &service.config).await?;
    let mut chains = JoinSet::new();
    for station in service.stations.clone() {
        let (name, stop) = (station.chain.name.clone(), stop.clone());
        let span = tracing::info_span!("chain", name);
        chains.spawn(async move { service::catch_up(&station, &stop).await.context(name) }.instrument(span));
    }
    let failures: Vec<_> =
        chains.join_all().await.into_iter().filter_map(Result::err).map(|e| format!("{e:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    super::status::print(context, &service.config, &service.store).await
}
