//! A webhook receiver that answers as the test tells it to.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{StatusCode, Uri, header::LOCATION},
};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{Port, wait_until};

/// In place of a status: never answer.
pub const HANG: u16 = 0;

pub struct Receiver {
    port: Port,
    state: Arc<Mutex<State>>,
    server: Option<AbortOnDropHandle<std::io::Result<()>>>,
}

struct State {
    answer: Box<dyn Fn(u64) -> u16 + Send>,
    /// Each event, with the status that it got.
    requests: Vec<(Value, u16)>,
}

impl Receiver {
    pub async fn start() -> Self {
        let mut receiver = Self::down();
        receiver.listen().await;
        receiver
    }

    /// Refuses connections until `listen`.
    pub fn down() -> Self {
        let state = State { answer: Box::new(|_| 204), requests: Vec::new() };
        Self { port: Port::reserve(), state: Arc::new(state.into()), server: None }
    }

    /// It accepts anything at the place to which it redirects.
    pub async fn listen(&mut self) {
        let state = self.state.clone();
        let handle = async move |uri: Uri, Json(event): Json<Value>| {
            let status = {
                let mut state = state.lock().unwrap();
                let status = if uri.path() == "/moved" { 200 } else { (state.answer)(event["seq"].as_u64().unwrap()) };
                state.requests.push((event, status));
                status
            };
            if status == HANG {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(status).unwrap(), [(LOCATION, "/moved")])
        };
        let server = axum::serve(TcpListener::bind(self.port.address).await.unwrap(), Router::new().fallback(handle));
        self.server = Some(AbortOnDropHandle::new(tokio::spawn(server.into_future())));
    }

    pub fn url(&self) -> String {
        format!("{}/hooks?token=hunter2", self.port.url())
    }

    /// Sets the status for each `seq`.
    pub fn answer(&self, answer: impl Fn(u64) -> u16 + Send + 'static) {
        self.state.lock().unwrap().answer = Box::new(answer);
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    /// By `seq`, with any repeats.
    pub fn accepted(&self) -> Vec<Value> {
        let state = self.state.lock().unwrap();
        let mut events: Vec<_> = state.requests.iter().filter(|(_, s)| s / 100 == 2).map(|(e, _)| e.clone()).collect();
        events.sort_by_key(|event| event["seq"].as_u64());
        events
    }

    /// Waits until it has accepted this many, and returns their `seq`s.
    pub async fn wait_for(&self, count: usize) -> Vec<u64> {
        wait_until(&format!("{count} webhooks"), async || self.accepted().len() >= count).await;
        super::seqs(&self.accepted())
    }
}
