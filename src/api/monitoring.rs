//! How the service is doing: probes and metrics, which need no key, and each chain's status.

use std::time::Duration;

use anyhow::Result;
use axum::{
    Extension,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use metrics::{describe_gauge, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use utoipa_axum::routes;

use super::{
    App,
    page::Page,
    problem::{Problem, Reply},
    routes::{ANY_ROLE, Routes},
};
use crate::{
    outbox,
    status::{self, ChainStatus},
    store,
};

const LATENCY_BUCKETS: [f64; 9] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
const WAIT_FOR_DATABASE: Duration = Duration::from_secs(3);

pub fn routes() -> Routes {
    let probes = Routes::default().open(routes!(healthz)).open(routes!(readyz)).open(routes!(scrape));
    probes.allow(ANY_ROLE, routes!(get_status))
}

pub fn install_recorder() -> Result<PrometheusHandle> {
    let recorder = PrometheusBuilder::new().set_buckets(&LATENCY_BUCKETS)?.install_recorder()?;
    describe_gauge!("chaintally_sync_lag_blocks", "Blocks between the agreed head and the last one indexed.");
    describe_gauge!("chaintally_sync_lag_seconds", "The age of the last block indexed.");
    // Histogram samples pile up until they are folded in, scraped or not.
    let upkeep = recorder.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(recorder)
}

/// Get each chain's head, cursor, lag, endpoint health and alerts
#[utoipa::path(get, path = "/v1/status", responses((status = OK, body = Page<ChainStatus>)))]
async fn get_status(app: App) -> Reply<Page<ChainStatus>> {
    Ok(Page::whole(status::of_chains(&mut app.store.read().await?, &app.config).await?))
}

/// Say that the process is alive
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = str)))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Say whether requests can be served, which takes the database
///
/// A chain in trouble does not count: balances and events are still served, and `/v1/status` tells of it.
#[utoipa::path(
    get,
    path = "/readyz",
    responses((status = OK, body = str), (status = SERVICE_UNAVAILABLE, description = "The database does not answer"))
)]
async fn readyz(app: App) -> Result<&'static str, Problem> {
    let probe = async { store::outbox::epoch(&mut app.store.read().await?).await };
    let silent = |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the database does not answer");
    tokio::time::timeout(WAIT_FOR_DATABASE, probe).await.map_err(silent)??;
    Ok("ready\n")
}

/// Get metrics for Prometheus
#[utoipa::path(
    get,
    path = "/metrics",
    responses((status = OK, body = str), (status = SERVICE_UNAVAILABLE, description = "The database does not answer"))
)]
async fn scrape(app: App, Extension(recorder): Extension<PrometheusHandle>) -> Result<impl IntoResponse, Problem> {
    // Gauges are read from the store at each scrape, so lag grows while a follower is stuck.
    outbox::destinations::set_gauges(&mut app.store.read().await?).await?;
    crate::jobs::set_gauges(&mut app.store.read().await?, &app.config).await?;
    for status in status::of_chains(&mut app.store.read().await?, &app.config).await? {
        let gauges = [
            ("chaintally_sync_lag_blocks", status.lag_blocks),
            ("chaintally_sync_lag_seconds", status.lag_seconds),
            ("chaintally_following", Some(status.following.into())),
            ("chaintally_head_block", status.head),
            ("chaintally_cursor_block", status.cursor),
            ("chaintally_pending_deposits", Some(status.pending_deposits)),
            ("chaintally_open_alerts", Some(status.alerts.len() as u64)),
        ];
        for (name, value) in gauges.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            gauge!(name, "chain" => status.chain.clone()).set(value as f64);
        }
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.render()))
}
