//! Extractors that refuse with a problem document.

use std::{fmt::Display, str::FromStr, time::Duration};

use axum::{
    Json,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
};
use bytes::Bytes;
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use crate::model::{Act, Amount, ApiKey, Hash, Refusal};

/// A JSON body, whatever its `Content-Type` says: `curl -d` calls it a form.
pub struct Body<T>(pub T);

pub struct Query<T>(pub T);

pub struct Path<T>(pub T);

/// What a manual act comes with.
#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Why {
    /// For the log of manual acts.
    #[schema(min_length = 1, max_length = 2000)]
    reason: String,
}

const WAIT_FOR_BODY: Duration = Duration::from_secs(30);

/// Reads a field or a parameter, and names it if that fails.
pub fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, Problem> {
    text.parse().map_err(|error| Problem::invalid(format!("{name}: {error}")))
}

pub fn tx_hash(text: &str) -> Result<Hash, Problem> {
    text.trim().parse().map_err(|_| Problem::invalid("a transaction hash is 64 hex digits, after 0x on an EVM chain"))
}

pub fn amount(whole_units: &str, decimals: u8) -> Result<Amount, Problem> {
    Amount::from_decimal(whole_units, decimals).map_err(|error| Problem::invalid(format!("amount: {error}")))
}

impl Why {
    pub fn act(&self, caller: &ApiKey) -> Result<Act, Refusal> {
        Act::new(&caller.actor(), &self.reason)
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = tokio::time::timeout(WAIT_FOR_BODY, Bytes::from_request(request, state)).await;
        let bytes = bytes.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"))?;
        let bytes = bytes.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, "the body is larger than [api] max_body_bytes: send less at once")
            }
            _ => Problem::invalid(rejection.body_text()),
        })?;
        // No body at all reads as one with no fields, so the answer names the first that is missing.
        let Json(body) = Json::from_bytes(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|rejection| Problem::invalid(rejection.body_text()))?;
        Ok(Self(body))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|rejection| Problem::invalid(rejection.body_text()))?.0))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        if parts.uri.path().contains("%00") {
            return Err(Problem::invalid("the path holds a NUL character"));
        }
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|rejection| Problem::invalid(rejection.body_text()))?.0))
    }
}
