//! HTTP POSTs, signed as Standard Webhooks specifies.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, Response, header::CONTENT_TYPE};
use sha2::Sha256;

use super::{Blame, Capacity, Failure, Message, Transport};
use crate::{
    config::{HttpUrl, SigningKey},
    http::{http_client, retry_after},
};

pub(super) struct Webhook {
    client: Client,
    url: HttpUrl,
    signers: Vec<Hmac<Sha256>>,
    concurrency: usize,
}

/// An answer is read only so that its connection can be used again.
const MAX_ANSWER_BYTES: usize = 64 << 10;

impl Webhook {
    pub(super) fn new(url: HttpUrl, keys: &[SigningKey], concurrency: usize, timeout: Duration) -> Result<Self> {
        // Shorter, so that a host that is down can be told from a message that hangs.
        let client = http_client().connect_timeout(timeout / 2).timeout(timeout).no_gzip().build()?;
        let signers = keys.iter().map(|key| Hmac::new_from_slice(key.expose())).collect::<Result<_, _>>()?;
        Ok(Self { client, url, signers, concurrency })
    }

    async fn post(&self, message: &Message) -> Result<(), Failure> {
        let (id, now, body) = (&message.event.id, Timestamp::now().as_second(), message.body());
        let request = self
            .client
            .post(self.url.expose().clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signatures(&self.signers, id, now, &body));
        let mut answer = request.body(body).send().await.map_err(unanswered)?;
        let mut read = 0;
        while read < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = answer.chunk().await
        {
            read += chunk.len();
        }
        if answer.status().is_success() { Ok(()) } else { Err(refused(&answer)) }
    }
}

#[async_trait]
impl Transport for Webhook {
    fn capacity(&self) -> Capacity {
        Capacity { messages_per_send: 1, sends_at_once: self.concurrency }
    }

    async fn send(&self, messages: &[Message]) -> Vec<Result<(), Failure>> {
        join_all(messages.iter().map(|message| self.post(message))).await
    }
}

/// One for each secret: a receiver accepts the message if any is right, which lets it change secrets in its own time.
fn signatures(signers: &[Hmac<Sha256>], id: &str, timestamp: i64, body: &[u8]) -> String {
    let sign = |signer: &Hmac<Sha256>| {
        let tag = signer.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize();
        format!("v1,{}", STANDARD.encode(tag.into_bytes()))
    };
    signers.iter().map(sign).collect::<Vec<_>>().join(" ")
}

fn unanswered(error: reqwest::Error) -> Failure {
    let (blame, what) =
        if error.is_connect() { (Blame::Destination, "cannot connect") } else { (Blame::Message, "no answer") };
    Failure::new(blame, format!("{what}: {}", anyhow::Error::from(error.without_url()).root_cause()))
}

fn refused(answer: &Response) -> Failure {
    let status = answer.status();
    let blame = if matches!(status.as_u16(), 429 | 502..=504) { Blame::Destination } else { Blame::Message };
    let advice = if status.is_redirection() { ", and redirects are not followed: correct `url`" } else { "" };
    let wait = retry_after(answer.headers()).unwrap_or_default();
    let retry_after = wait.try_into().unwrap_or(SignedDuration::MAX);
    Failure { blame, reason: format!("HTTP {status}{advice}"), retry_after }
}
