//! How the service is doing: probes and metrics, which need no key, and each chain's status and lag.

use std::time::Duration;

use anyhow::Result;
use axum::{
    Extension,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    input::{Path, Query},
    page::Page,
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    lag,
    status::{self, ChainStatus},
    store::{self, lag::LagSample},
    telemetry::Telemetry,
    watchdog,
};

const WAIT_FOR_DATABASE: Duration = Duration::from_secs(3);
const MAX_HOURS: u16 = 31 * 24;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Lookback {
    #[param(minimum = 1, maximum = 744, default = 1)]
    hours: Option<u16>,
}

pub fn routes() -> Routes {
    let probes = Routes::default().open(routes!(healthz)).open(routes!(readyz)).open(routes!(scrape));
    probes.allow(ANY_ROLE, routes!(get_status)).allow(ANY_ROLE, routes!(get_lag))
}

/// Get each chain's head, cursor, lag, endpoint health and alerts
#[utoipa::path(get, path = "/v1/status", responses((status = OK, body = Page<ChainStatus>)))]
async fn get_status(app: App) -> Reply<Page<ChainStatus>> {
    Ok(Page::whole(status::of_chains(&mut app.store.read().await?, &app.config).await?))
}

/// Get a chain's lag over the last hours
///
/// Oldest first, in some 360 points at most, each the worst of its stretch. While no instance ran, there are none.
#[utoipa::path(
    get,
    path = "/v1/chains/{chain}/lag",
    params(("chain" = String, Path, description = "Its name"), Lookback),
    responses((status = OK, body = Page<LagSample>), (status = NOT_FOUND, description = "There is no such chain"))
)]
async fn get_lag(app: App, Path(chain): Path<String>, Query(lookback): Query<Lookback>) -> Reply<Page<LagSample>> {
    let hours = lookback.hours.unwrap_or(1);
    if !(1..=MAX_HOURS).contains(&hours) {
        return Err(Problem::invalid(format!("hours must be from 1 to {MAX_HOURS}")));
    }
    let chain = app.config.chain_named(&chain).map_err(|why| Problem::new(StatusCode::NOT_FOUND, why.to_string()))?;
    Ok(Page::whole(lag::history(&mut app.store.read().await?, chain.id, hours).await?))
}

/// Say whether the process is alive, or needs a restart
#[utoipa::path(
    get,
    path = "/healthz",
    responses((status = OK, body = str), (status = SERVICE_UNAVAILABLE, description = "A background task is stuck"))
)]
async fn healthz() -> Result<&'static str, Problem> {
    watchdog::check().map_err(|stuck| Problem::new(StatusCode::SERVICE_UNAVAILABLE, stuck.to_string()))?;
    Ok("ok\n")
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
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = str)))]
async fn scrape(app: App, Extension(telemetry): Extension<Telemetry>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], telemetry.render(&app.store, &app.config).await)
}
