//! `/openapi.json`: serves the document.

use anyhow::Result;
use axum::{Extension, http::header::CONTENT_TYPE, response::IntoResponse};
use bytes::Bytes;
use utoipa::openapi::OpenApi;
use utoipa_axum::routes;

use super::routes::Routes;

#[derive(Clone)]
pub struct Rendered(Bytes);

impl Rendered {
    pub fn new(document: &OpenApi) -> Result<Self> {
        Ok(Self(document.to_pretty_json()?.into()))
    }
}

pub fn routes() -> Routes {
    Routes::default().open(routes!(openapi))
}

/// This document
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, description = "OpenAPI 3.1", body = Object)))]
async fn openapi(Extension(Rendered(json)): Extension<Rendered>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], json)
}
