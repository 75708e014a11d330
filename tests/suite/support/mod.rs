//! Real parts for tests: a node, both databases, the binary, and a proxy to put faults between them.
//! Everything listens on loopback and ends when dropped. A missing service fails the test.

#[macro_use]
mod database;

mod anvil;
mod books;
mod client;
mod contracts;
mod port;
mod project;
mod proxy;
mod service;

use std::{env, path::PathBuf, time::Duration};

use alloy::primitives::U256;
pub use anvil::{Anvil, Mined, OTHER_PAYER, PAYER};
pub use books::NO_DEPOSITS;
pub use client::{Answer, Client};
pub use contracts::{BatchPayer, Token, TokenKind, creation_code};
pub use database::{Database, Engine};
pub use port::Port;
pub use project::{Output, Project, XPUB, derived};
pub use proxy::Proxy;
pub use service::Service;
use tokio::time::{Instant, sleep};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Base units of a decimal amount.
pub fn units(amount: &str, decimals: u8) -> U256 {
    alloy::primitives::utils::parse_units(amount, decimals).unwrap().into()
}

pub fn ether(amount: &str) -> U256 {
    units(amount, 18)
}

/// Repeats `check` until it holds.
pub async fn wait_until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    wait_for(what, async || check().await.then_some(())).await;
}

/// Repeats `look` until it finds something.
pub async fn wait_for<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep((started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(250))).await;
    }
}

/// A path in the folder of recorded data. Tests that call this are `#[ignore]`d.
pub fn shared_data(path: &str) -> PathBuf {
    let folder = env::var_os("CHAINTALLY_SHARED_DATA").expect("set CHAINTALLY_SHARED_DATA to the recorded data");
    PathBuf::from(folder).join(path)
}

pub fn http_client() -> reqwest::Client {
    // Fails only when another test has installed it already.
    #[expect(deprecated, reason = "tests make no TLS connection")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

/// Asserts that a message has all these parts.
#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is missing from:\n{message}");
    }
}
