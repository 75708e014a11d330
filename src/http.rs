//! The one way to make an HTTP client, and to read how long a server asks it to wait.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{
    Client, ClientBuilder,
    header::{HeaderMap, RETRY_AFTER},
    redirect::Policy,
};

/// A client that follows no redirect, since that would carry a key or a signed body to another host.
pub fn http_client() -> ClientBuilder {
    // It fails only when a provider is already installed.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().redirect(Policy::none()).user_agent(concat!("chaintally/", env!("CARGO_PKG_VERSION")))
}

/// The server chooses it, so the caller caps it.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    wait_of(headers.get(RETRY_AFTER)?.to_str().ok()?, Timestamp::now())
}

/// `Retry-After` holds seconds or a date.
fn wait_of(retry_after: &str, now: Timestamp) -> Option<Duration> {
    match retry_after.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => DateTimeParser::new().parse_timestamp(retry_after).ok()?.duration_since(now).try_into().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2015-10-21T07:27:30Z".parse().unwrap();
        assert_eq!(wait_of("7", now), Some(Duration::from_secs(7)));
        assert_eq!(wait_of("Wed, 21 Oct 2015 07:28:00 GMT", now), Some(Duration::from_secs(30)));
        assert_eq!(wait_of("Wed, 21 Oct 2015 07:00:00 GMT", now), None);
        assert_eq!(wait_of("soon", now), None);
    }
}
