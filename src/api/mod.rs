//! What `run` serves over HTTP. Each subject is a module whose `routes` says who may call what;
//! the router, its guards and the OpenAPI document are all made from those lists.

mod acts;
mod addresses;
mod balances;
mod breaks;
mod chains;
mod cookie;
mod data_reconcile;
mod days;
mod deposits;
mod document;
mod events;
mod freezes;
mod guard;
mod input;
mod monitoring;
mod openapi;
mod operations;
mod page;
mod partner;
mod problem;
mod restrictions;
mod routes;
mod search;
mod session;
mod sweeps;
mod tasks;
mod transactions;
mod transfers;

use std::sync::Arc;

use anyhow::Result;
use axum::{Extension, Router, extract::DefaultBodyLimit, http::StatusCode};
use tokio_util::sync::CancellationToken;

use self::{
    guard::{Gate, Rate},
    problem::Problem,
    routes::Subject,
};
use crate::{console, service::Service, telemetry::Telemetry};

/// Each module's routes, under their tag in the document.
const SUBJECTS: &[Subject] = &[
    ("Addresses", addresses::routes),
    ("Deposits", deposits::routes),
    ("Deposits", transactions::routes),
    ("Deposits", search::routes),
    ("Events", events::routes),
    ("Ledger", balances::routes),
    ("Ledger", operations::routes),
    ("Ledger", freezes::routes),
    ("Transfers", transfers::routes),
    ("Restrictions", restrictions::routes),
    ("Jobs", tasks::routes),
    ("Reconciliation", days::routes),
    ("Reconciliation", breaks::routes),
    ("Chains", chains::routes),
    ("Sweeps", sweeps::routes),
    ("Console", session::routes),
    ("Data-Reconcile", data_reconcile::routes),
    ("Manual acts", acts::routes),
    ("Monitoring", monitoring::routes),
    ("Monitoring", openapi::routes),
];

/// `stop` ends long polls.
pub fn router(service: Arc<Service>, telemetry: Telemetry, stop: CancellationToken) -> Result<Router> {
    let settings = &service.config.api;
    let (router, document) = routes::assemble(SUBJECTS, &Arc::new(Gate::new(service.store.clone(), settings)));
    let lookups = Rate::new(settings.lookups_per_second, "transaction lookups");
    Ok(router
        .merge(partner::router(&service))
        .merge(console::router())
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route: see /openapi.json"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes other methods: see the Allow header")
        })
        .layer(DefaultBodyLimit::max(settings.max_body_bytes))
        .layer(Extension(openapi::Rendered::new(&document)?))
        .layer(Extension(transactions::LookupRate(Arc::new(lookups))))
        .layer(Extension(telemetry))
        .layer(Extension(stop))
        .with_state(service))
}
