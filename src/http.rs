//! The one way to make an HTTP client.

use reqwest::{Client, ClientBuilder, redirect::Policy};

/// A client that follows no redirect, since that would carry a key or a signed body to another host.
pub fn http_client() -> ClientBuilder {
    // It fails only when a provider is already installed.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().redirect(Policy::none()).user_agent(concat!("chaintally/", env!("CARGO_PKG_VERSION")))
}
