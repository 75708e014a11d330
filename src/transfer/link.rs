//! One channel at work: its keys, and signed calls to the partner.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reqwest::{StatusCode, header::CONTENT_TYPE};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;

use super::{Route, clerk::Clerk, keys::Keys, signature::Request};
use crate::{
    config::Channel,
    http::http_client,
    store::{self, Store},
};

const KEYS_KEPT_FOR: Duration = Duration::from_secs(1);
const MAX_REPLY_BYTES: usize = 8 << 20;
/// The partner may have to read a whole window.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(900);

pub struct Link {
    pub channel: Channel,
    pub(super) store: Store,
    pub(super) clerk: Arc<Clerk>,
    /// Turns to send a transfer.
    pub(super) calls: Semaphore,
    /// One of the partner's queries at a time, so that they cannot take all of the database's readers.
    pub(super) queries: Semaphore,
    http: reqwest::Client,
    keys: Mutex<Option<(Instant, Arc<Keys>)>>,
    ready: AtomicBool,
    exchanged: AtomicU64,
}

impl Link {
    pub(super) fn new(channel: Channel, store: Store) -> Result<Self> {
        Ok(Self {
            clerk: Clerk::new(channel.clone(), store.clone()),
            calls: Semaphore::new(channel.concurrency),
            queries: Semaphore::new(1),
            http: http_client().no_gzip().build()?,
            keys: Mutex::default(),
            ready: false.into(),
            exchanged: 0.into(),
            channel,
            store,
        })
    }

    /// As their files have them now. While a file is unreadable nothing is signed or trusted.
    pub fn keys(&self) -> Result<Arc<Keys>> {
        let mut kept = self.keys.lock().expect("no holder panics");
        match &*kept {
            Some((read_at, keys)) if read_at.elapsed() < KEYS_KEPT_FOR => Ok(keys.clone()),
            _ => Ok(kept.insert((Instant::now(), Arc::new(Keys::load(&self.channel)?))).1.clone()),
        }
    }

    /// Whether its assets are checked against their chains. Until then their decimals may be mistyped.
    pub async fn is_ready(&self) -> Result<bool> {
        if !self.ready.load(Relaxed) {
            let mut tx = self.store.read().await?;
            for asset in &self.channel.assets {
                if !store::chains::knows_asset(&mut tx, asset.chain, asset.id).await? {
                    return Ok(false);
                }
            }
            self.ready.store(true, Relaxed);
        }
        Ok(true)
    }

    /// The bytes of headers and bodies that calls have sent and received.
    pub fn bytes_exchanged(&self) -> u64 {
        self.exchanged.load(Relaxed)
    }

    /// Succeeds only with a 200 that the partner signed for this very request.
    pub(super) async fn call<T: DeserializeOwned>(&self, route: Route, body: &impl Serialize) -> Result<T> {
        let Channel { name, our_id, url, timeout, .. } = &self.channel;
        let (path, body, keys) = (route.path(), serde_json::to_vec(body)?, self.keys()?);
        let request = Request::new(&path, (our_id, name), &format!("{:032x}", rand::random::<u128>()), &body);
        let sent_headers = request.covered().sign(&keys.ours, Timestamp::now())?;
        let timeout = if route == Route::Transfers { *timeout } else { STATEMENT_TIMEOUT };

        let post = self.http.post(url.expose().join(&path)?).headers(sent_headers.clone()).timeout(timeout);
        let post = post.header(CONTENT_TYPE, "application/json").body(body.clone());
        let mut response = post.send().await.map_err(reqwest::Error::without_url)?;
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            reply.extend_from_slice(&chunk);
            ensure!(reply.len() <= MAX_REPLY_BYTES, "the reply is longer than {MAX_REPLY_BYTES} bytes");
        }
        let (status, headers) = (response.status(), response.headers());
        let header_bytes = sent_headers.iter().chain(headers).map(|(name, value)| name.as_str().len() + value.len());
        self.exchanged.fetch_add((header_bytes.sum::<usize>() + body.len() + reply.len()) as u64, Relaxed);

        ensure!(status == StatusCode::OK, "{name} answered {status}: {:.300}", String::from_utf8_lossy(&reply));
        let signed = request.reply(status.as_u16(), &reply).verify(headers, &self.keys()?.partners, Timestamp::now());
        signed.context("the reply cannot be trusted")?;
        serde_json::from_slice(&reply).context("the reply is unreadable")
    }
}
