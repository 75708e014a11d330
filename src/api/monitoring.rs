//! `/healthz` and `/metrics`, which need no key.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use metrics::{describe_gauge, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use crate::{service::Service, status};

const LATENCY_BUCKETS: [f64; 9] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];

/// Installs the process's metrics recorder, so call it once.
pub(super) fn routes(service: Arc<Service>) -> Result<Router> {
    let recorder = PrometheusBuilder::new().set_buckets(&LATENCY_BUCKETS)?.install_recorder()?;
    describe_gauge!("chaintally_sync_lag_blocks", "Blocks between the agreed head and the last one indexed.");
    describe_gauge!("chaintally_sync_lag_seconds", "The age of the last block indexed.");
    // Histogram samples pile up until they are folded in, scraped or not.
    let upkeep = recorder.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(scrape))
        .with_state((service, recorder)))
}

/// Gauges are read from the store at each scrape, so lag grows while a follower is stuck.
async fn scrape(
    State((service, recorder)): State<(Arc<Service>, PrometheusHandle)>,
) -> Result<impl IntoResponse, StatusCode> {
    let chains = async { status::of_chains(&mut service.store.read().await?, &service.config).await };
    let chains = chains.await.inspect_err(|error| tracing::warn!("cannot serve metrics: {error:#}"));
    for status in chains.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)? {
        let gauges = [
            ("chaintally_sync_lag_blocks", status.lag_blocks),
            ("chaintally_sync_lag_seconds", status.lag_seconds),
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
