//! Stands between two sides, and does to their messages what a network may.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
};
use bytes::Bytes;
use tokio::{net::TcpListener, task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::support::http_client;

/// A query of a full-size statement outlasts the usual patience.
const LONGEST_QUERY: Duration = Duration::from_secs(900);

pub type Reply = (StatusCode, HeaderMap, Bytes);

#[derive(Clone, Default)]
pub struct Fault {
    /// Requests overtake each other when this varies.
    pub delay: Duration,
    /// Another copy arrives this much later.
    pub copy_after: Option<Duration>,
    /// It goes no further until this is cancelled.
    pub hold: Option<CancellationToken>,
    pub drop_request: bool,
    pub drop_reply: bool,
    /// Makes the reply out of the request's headers and body, in the partner's place.
    pub forge: Option<Arc<Forger>>,
}

pub type Forger = dyn Fn(&HeaderMap, &[u8]) -> Reply + Send + Sync;
type Plan = Box<dyn FnMut() -> Fault + Send>;

pub struct Relay {
    pub url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

struct Shared {
    target: String,
    http: reqwest::Client,
    plan: Mutex<Plan>,
}

impl Relay {
    pub async fn to(target: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { target, http: http_client(), plan: Mutex::new(Box::new(Fault::default)) });
        let router = Router::new().fallback(relay).with_state(shared.clone());
        Self { url, shared, server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    /// Picks the fault of each request from now on.
    pub fn plan(&self, plan: impl FnMut() -> Fault + Send + 'static) {
        *self.shared.plan.lock().unwrap() = Box::new(plan);
    }

    pub fn always(&self, fault: Fault) {
        self.plan(move || fault.clone());
    }

    pub fn heal(&self) {
        self.plan(Fault::default);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn relay(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Reply {
    let fault = (shared.plan.lock().unwrap())();
    if let Some(hold) = fault.hold {
        hold.cancelled().await;
    }
    if let Some(forge) = fault.forge {
        return forge(&headers, &body);
    }
    // A task of its own, so that it arrives even when its sender has given up or died.
    let forward = |delay| {
        let request = shared.http.post(format!("{}{uri}", shared.target)).headers(headers.clone()).body(body.clone());
        let request = request.timeout(LONGEST_QUERY);
        tokio::spawn(async move {
            sleep(delay).await;
            let response = request.send().await.ok()?;
            Some((response.status(), response.headers().clone(), response.bytes().await.ok()?))
        })
    };
    if let Some(delay) = fault.copy_after {
        forward(delay);
    }
    let reply = if fault.drop_request { None } else { forward(fault.delay).await.ok().flatten() };
    // Unwinding ends the connection without a word.
    reply.filter(|_| !fault.drop_reply).unwrap_or_else(|| std::panic::resume_unwind(Box::new(())))
}
