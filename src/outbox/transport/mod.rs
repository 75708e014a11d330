//! The seam between delivery and whatever carries events. Retries, leases and state are not a transport's concern.

pub mod rabbitmq;
mod webhook;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use jiff::SignedDuration;

use super::Message;
use crate::config::{Destination, Target};

#[async_trait]
pub trait Transport: Send + Sync {
    fn capacity(&self) -> Capacity;

    /// One outcome for each message, in order and within the time-out. `Ok` means that the other side has it safe.
    async fn send(&self, messages: &[Message]) -> Vec<Result<(), Failure>>;
}

#[derive(Clone, Copy)]
pub struct Capacity {
    pub messages_per_send: usize,
    pub sends_at_once: usize,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub blame: Blame,
    /// Stored and logged, so it holds no URL and nothing that a receiver wrote.
    pub reason: String,
    pub retry_after: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// Another message might succeed.
    Message,
    /// It is down or overloaded.
    Destination,
}

/// Makes no network call.
pub fn open(destination: &Destination) -> Result<Arc<dyn Transport>> {
    let timeout = destination.timeout;
    Ok(match destination.target.clone() {
        Target::Webhook { url, keys, concurrency } => {
            Arc::new(webhook::Webhook::new(url, &keys, concurrency, timeout)?)
        }
        Target::RabbitMq { url, route } => Arc::new(rabbitmq::Publisher::new(url, route, timeout)),
    })
}

impl Failure {
    pub fn new(blame: Blame, reason: impl Into<String>) -> Self {
        Self { blame, reason: reason.into(), retry_after: SignedDuration::ZERO }
    }
}
