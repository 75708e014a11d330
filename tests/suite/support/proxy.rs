//! An endpoint in front of a node, which can be killed, slowed, held up, or made to change its answers.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::Duration,
};

use axum::{Json, Router, extract::State, routing::post};
use serde_json::{Value, json};
use tokio::{runtime, sync::oneshot, time::sleep};

use super::{Anvil, Port, http_client, wait_until};

pub struct Proxy {
    port: Port,
    behaviour: Arc<Mutex<Behaviour>>,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

type Filter = Box<dyn Fn(&Value) -> bool + Send>;
type Rewrite = Box<dyn Fn(&Value, &mut Value) + Send>;

#[derive(Default)]
struct Behaviour {
    upstream: String,
    delay: Duration,
    hold: Option<Filter>,
    held_requests: usize,
    rewrite: Option<Rewrite>,
    calls: Vec<Value>,
}

impl Proxy {
    pub fn to(anvil: &Anvil) -> Self {
        Self::to_url(&anvil.url())
    }

    pub fn to_url(upstream: &str) -> Self {
        let behaviour = Behaviour { upstream: upstream.into(), ..Behaviour::default() };
        let mut proxy = Self { port: Port::reserve(), behaviour: Arc::new(behaviour.into()), server: None };
        proxy.revive();
        proxy
    }

    /// Any path after it works too, as a provider's key would.
    pub fn url(&self) -> String {
        self.port.url()
    }

    /// Cuts every connection and refuses new ones.
    pub fn kill(&mut self) {
        if let Some((stop, server)) = self.server.take() {
            drop(stop);
            let _ = server.join();
        }
    }

    pub fn revive(&mut self) {
        let listener = TcpListener::bind(self.port.address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let router = Router::new().fallback(post(forward)).with_state((self.behaviour.clone(), http_client()));
        let (stop, stopped) = oneshot::channel();
        // With a runtime of its own, stopping it takes the open connections too.
        let server = thread::spawn(move || {
            runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).into_future());
                let _ = stopped.await;
            });
        });
        self.server = Some((stop, server));
    }

    /// Delays every request.
    pub fn slow(&self, delay: Duration) {
        self.behaviour.lock().unwrap().delay = delay;
    }

    /// Keeps back, until `release`, each request that has a call for which `filter` holds.
    pub fn hold(&self, filter: impl Fn(&Value) -> bool + Send + 'static) {
        let mut behaviour = self.behaviour.lock().unwrap();
        behaviour.hold = Some(Box::new(filter));
        behaviour.held_requests = 0;
    }

    pub async fn wait_until_holding(&self) {
        wait_until("a request to hold", async || self.behaviour.lock().unwrap().held_requests > 0).await;
    }

    pub fn release(&self) {
        self.behaviour.lock().unwrap().hold = None;
    }

    /// Lets `rewrite(call, reply)` change each reply, inside batches too.
    pub fn rewrite(&self, rewrite: impl Fn(&Value, &mut Value) + Send + 'static) {
        self.behaviour.lock().unwrap().rewrite = Some(Box::new(rewrite));
    }

    /// Answers as a node does that lacks the methods which start with these prefixes.
    pub fn refuse(&self, prefixes: &'static [&'static str]) {
        self.rewrite(|call, reply| {
            if prefixes.iter().any(|prefix| call["method"].as_str().unwrap().starts_with(prefix)) {
                let error = json!({"code": -32601, "message": "the method does not exist/is not available"});
                *reply = json!({"jsonrpc": "2.0", "id": call["id"], "error": error});
            }
        });
    }

    /// The calls received since this was last asked, with batches taken apart.
    pub fn take_calls(&self) -> Vec<Value> {
        std::mem::take(&mut self.behaviour.lock().unwrap().calls)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn forward(
    State((behaviour, client)): State<(Arc<Mutex<Behaviour>>, reqwest::Client)>,
    Json(request): Json<Value>,
) -> Json<Value> {
    let calls = request.as_array().map_or(std::slice::from_ref(&request), Vec::as_slice);
    let is_held = |behaviour: &Behaviour| behaviour.hold.as_ref().is_some_and(|filter| calls.iter().any(filter));
    let (upstream, delay) = {
        let mut behaviour = behaviour.lock().unwrap();
        behaviour.calls.extend_from_slice(calls);
        behaviour.held_requests += usize::from(is_held(&behaviour));
        (behaviour.upstream.clone(), behaviour.delay)
    };
    sleep(delay).await;
    while is_held(&behaviour.lock().unwrap()) {
        sleep(Duration::from_millis(10)).await;
    }

    let mut response: Value = client.post(upstream).json(&request).send().await.unwrap().json().await.unwrap();
    if let Some(rewrite) = &behaviour.lock().unwrap().rewrite {
        let replies = match &mut response {
            Value::Array(replies) => replies.as_mut_slice(),
            reply => std::slice::from_mut(reply),
        };
        // Anvil answers a batch in order.
        calls.iter().zip(replies).for_each(|(call, reply)| rewrite(call, reply));
    }
    Json(response)
}
