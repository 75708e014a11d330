//! `run`: the service.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use tokio::{net::TcpListener, task::JoinSet};
use tracing::Instrument;

use super::{Context, context::stop_signal, job};
use crate::{api, jobs, lease, service, telemetry::Telemetry, watchdog};

/// How long requests in flight may take after the signal to stop.
const GRACE: Duration = Duration::from_secs(5);

pub async fn run(context: &Context) -> Result<()> {
    let stop = stop_signal()?;
    let service = Arc::new(context.service().await?);
    let telemetry = Telemetry::install(&service.config)?;
    watchdog::arm(Duration::from_secs(service.config.watchdog.stall_after_seconds.get().into()));
    service.check_followable().await?;
    let worker = job::worker(context, &service.config, &service.store)?;
    let _compensation = service::start_compensation(&service).await?;
    let listen = *service.config.api.listen;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}: set [api] listen"))?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    let instance = lease::instance_name(listener.local_addr()?);
    let couriers = service::start_delivery(&service, &instance, &stop).await?;
    let server = axum::serve(listener, api::router(service.clone(), telemetry, stop.clone())?)
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    let worker = tokio::spawn(watchdog::watch("jobs", worker.serve(stop.clone())));
    let _upkeep = service::start_upkeep(&service);
    tokio::spawn(
        stop.clone().run_until_cancelled_owned(jobs::take_requests(service.config.clone(), service.store.clone())),
    );

    // A task each, so that one sick chain delays no other.
    let (mut chains, is_alone) = (JoinSet::new(), service.stations.len() == 1);
    for station in service.stations.clone() {
        let (name, instance, stop) = (station.chain.name.clone(), instance.clone(), stop.clone());
        let span = tracing::info_span!("chain", name);
        chains.spawn(
            async move { service::keep_following(&station, is_alone, &instance, &stop).await.context(name) }
                .instrument(span),
        );
    }
    let outcome: Result<()> = chains.join_all().await.into_iter().collect();
    if service.stations.is_empty() {
        stop.cancelled().await;
    }
    stop.cancel();
    _ = tokio::time::timeout(GRACE, worker).await;
    _ = tokio::time::timeout(GRACE, couriers.join_all()).await;
    if let Ok(served) = tokio::time::timeout(GRACE, server).await {
        served??;
    }
    outcome.inspect(|()| tracing::info!("stopped"))
}
