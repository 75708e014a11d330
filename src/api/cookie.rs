//! The cookie that carries a session, and the header that shows a request to come from the console's own page.

use axum::http::{
    HeaderMap, HeaderName, Method, StatusCode,
    header::{COOKIE, ORIGIN, SET_COOKIE},
};
use jiff::SignedDuration;

use super::problem::Problem;
use crate::sessions::{self, Token};

pub type SetCookie = [(HeaderName, String); 1];

/// Browsers take a cookie of this name only over TLS, and from this very host.
const SECURE_NAME: &str = "__Host-chaintally";
const PLAIN_NAME: &str = "chaintally";

pub fn read(headers: &HeaderMap) -> Option<Token> {
    let named = |wanted| {
        let mut lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        lines.find_map(|line| {
            let mut cookies = line.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.find(|(name, _)| *name == wanted).map(|(_, value)| Token(value.into()))
        })
    };
    named(SECURE_NAME).or_else(|| named(PLAIN_NAME))
}

/// `SameSite` does not keep out a page on another port or subdomain, which can send the cookie but not read the token.
pub fn check_csrf(token: &Token, method: &Method, headers: &HeaderMap) -> Result<(), Problem> {
    let sent = headers.get("x-csrf-token").and_then(|value| value.to_str().ok());
    if method.is_safe() || sent.is_some_and(|sent| token.is_proven_by(sent)) {
        return Ok(());
    }
    let detail = "the request lacks this session's `X-CSRF-Token`: reload the console";
    Err(Problem::new(StatusCode::FORBIDDEN, detail).coded("csrf"))
}

pub fn set(token: &Token, request: &HeaderMap) -> SetCookie {
    write(&token.0, sessions::LIFETIME, request)
}

pub fn clear(request: &HeaderMap) -> SetCookie {
    write("", SignedDuration::ZERO, request)
}

/// TLS ends at a proxy, so it is the page's own origin that tells whether there is any.
fn write(value: &str, lifetime: SignedDuration, request: &HeaderMap) -> SetCookie {
    let is_tls = request.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let (name, secure) = if is_tls { (SECURE_NAME, "; Secure") } else { (PLAIN_NAME, "") };
    let seconds = lifetime.as_secs();
    [(SET_COOKIE, format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}"))]
}
