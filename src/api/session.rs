//! Signing in to the console, and out.

use axum::{
    Extension, Json,
    http::{HeaderMap, StatusCode},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    cookie::{self, SetCookie},
    guard::Caller,
    problem::Problem,
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    model::ApiKey,
    sessions::{self, Token},
};

/// Absent when the request came with a key.
type InSession = Option<Extension<Token>>;

#[derive(Serialize, ToSchema)]
struct Session {
    /// The key's.
    name: String,
    role: String,
    /// Goes in `X-CSRF-Token` with each request but GET that the cookie admits. Null without a session.
    csrf_token: Option<String>,
    /// The configuration's, by which days begin and end.
    time_zone: String,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(sign_in))
        .allow(ANY_ROLE, routes!(get_session))
        .allow(ANY_ROLE, routes!(sign_out))
}

/// Exchange a key for a session's cookie
#[utoipa::path(post, path = "/v1/session", responses((status = OK, body = Session)))]
async fn sign_in(
    app: App,
    caller: Caller,
    session: InSession,
    headers: HeaderMap,
) -> Result<(SetCookie, Json<Session>), Problem> {
    if session.is_some() {
        return Err(Problem::new(StatusCode::FORBIDDEN, "a session cannot begin another: send the key"));
    }
    let token = sessions::begin(&app.store, &caller).await?;
    Ok((cookie::set(&token, &headers), describe(&app, &caller, Some(&token))))
}

/// Say who is calling
#[utoipa::path(get, path = "/v1/session", responses((status = OK, body = Session)))]
async fn get_session(app: App, caller: Caller, session: InSession) -> Json<Session> {
    describe(&app, &caller, session.as_deref())
}

/// End the cookie's session
#[utoipa::path(delete, path = "/v1/session", responses((status = NO_CONTENT)))]
async fn sign_out(app: App, session: InSession, headers: HeaderMap) -> Result<(StatusCode, SetCookie, ()), Problem> {
    if let Some(token) = session {
        sessions::end(&app.store, &token).await?;
    }
    Ok((StatusCode::NO_CONTENT, cookie::clear(&headers), ()))
}

fn describe(app: &App, key: &ApiKey, token: Option<&Token>) -> Json<Session> {
    let time_zone = app.config.time_zone.iana_name().unwrap_or("UTC").into();
    Json(Session { name: key.name.clone(), role: key.role.to_string(), csrf_token: token.map(Token::csrf), time_zone })
}
