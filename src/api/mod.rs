//! What `run` serves over HTTP.

mod monitoring;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;

use crate::service::Service;

pub fn router(service: Arc<Service>) -> Result<Router> {
    monitoring::routes(service)
}
