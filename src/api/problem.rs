//! Errors as RFC 9457 problem documents.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{model::Refusal, source::SourceError};

pub const MEDIA_TYPE: &str = "application/problem+json";

/// A refusal may quote its request, which can be megabytes long.
const MAX_DETAIL_BYTES: usize = 1_000;

/// What a handler returns.
pub type Reply<T> = Result<Json<T>, Problem>;

#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: branch on `code`.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// A word for programs, such as `not_found` or `insufficient_funds`.
    code: String,
    /// For people: the cause, and what to do.
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let (title, mut detail) = (status.canonical_reason().unwrap_or_default(), detail.into());
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        let code = title.to_lowercase().replace(' ', "_");
        Self { kind: "about:blank", title, status: status.as_u16(), code, detail }
    }

    pub fn is_invalid(&self) -> bool {
        self.status == StatusCode::BAD_REQUEST
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    /// With a code that says more than the status.
    pub fn coded(self, code: impl ToString) -> Self {
        Self { code: code.to_string(), ..self }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error: anyhow::Error = error.into();
        if let Some(refusal) = error.downcast_ref::<Refusal>() {
            let status = match refusal {
                Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
                Refusal::NotFound(_) => StatusCode::NOT_FOUND,
                Refusal::Conflict(_) => StatusCode::CONFLICT,
            };
            return Self::new(status, refusal.to_string());
        }
        if let Some(cause) = error.downcast_ref::<SourceError>() {
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, cause.to_string());
        }
        // The cause is for operators, not for whoever holds a key.
        tracing::error!("a request failed: {error:#}");
        if error.is::<sqlx::Error>() {
            Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database did not answer: repeat the request")
        } else {
            Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed: the service's log says why")
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("it was a status before");
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
