//! `[[webhooks]]` and `[[brokers]]`: where events are delivered.

use std::{collections::HashSet, fmt, num::NonZeroU32, str::FromStr, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use jiff::SignedDuration;
use lapin::uri::AMQPUri;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{Expanded, HttpUrl};

#[derive(Clone, Debug)]
pub struct Destination {
    /// What its delivery state is kept under, and what logs and metrics call it.
    pub name: String,
    pub timeout: Duration,
    /// How long after its first failure an event becomes a dead letter.
    pub retry_for: SignedDuration,
    pub target: Target,
}

#[derive(Clone, Debug)]
pub enum Target {
    Webhook { url: HttpUrl, keys: Vec<SigningKey>, concurrency: usize },
    RabbitMq { url: AmqpUrl, route: Route },
}

#[derive(Clone, Debug)]
pub enum Route {
    Queue(String),
    /// The routing key is the event's type.
    Exchange(String),
}

/// The bytes of a `whsec_…` secret.
#[derive(Clone)]
pub struct SigningKey(Vec<u8>);

/// A broker's URL, which holds its password and so is never shown.
#[derive(Clone)]
pub struct AmqpUrl(AMQPUri);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Webhook {
    name: Option<String>,
    url: Expanded<HttpUrl>,
    secret: Expanded<SigningKey>,
    previous_secret: Option<Expanded<SigningKey>>,
    concurrency: Option<usize>,
    timeout_ms: Option<NonZeroU32>,
    retry_for_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Broker {
    name: Option<String>,
    url: Expanded<AmqpUrl>,
    queue: Option<Expanded<String>>,
    exchange: Option<Expanded<String>>,
    timeout_ms: Option<NonZeroU32>,
    retry_for_seconds: Option<u32>,
}

const THREE_DAYS_SECONDS: u32 = 3 * 24 * 3600;
const MAX_CONCURRENCY: usize = 256;
const MIN_KEY_BYTES: usize = 16;

pub(super) fn check(webhooks: Vec<Webhook>, brokers: Vec<Broker>) -> Result<Vec<Destination>> {
    let webhooks = webhooks.into_iter().zip(1..).map(|(w, n)| w.check().with_context(|| format!("[[webhooks]] {n}")));
    let brokers = brokers.into_iter().zip(1..).map(|(b, n)| b.check().with_context(|| format!("[[brokers]] {n}")));
    let destinations = webhooks.chain(brokers).collect::<Result<Vec<_>>>()?;
    let mut names = HashSet::new();
    for Destination { name, .. } in &destinations {
        ensure!(names.insert(name), "two webhooks or brokers are both {name:?}: remove one, or give each a `name`");
    }
    Ok(destinations)
}

impl Webhook {
    fn check(self) -> Result<Destination> {
        let concurrency = self.concurrency.unwrap_or(32);
        ensure!((1..=MAX_CONCURRENCY).contains(&concurrency), "concurrency must be from 1 to {MAX_CONCURRENCY}");
        let name = self.name.unwrap_or_else(|| default_name("webhook", self.url.expose().as_str()));
        let keys = [Some(self.secret), self.previous_secret].into_iter().flatten().map(|key| key.0).collect();
        let target = Target::Webhook { url: self.url.0, keys, concurrency };
        Destination::new(name, self.timeout_ms, self.retry_for_seconds, target)
    }
}

impl Broker {
    fn check(self) -> Result<Destination> {
        let route = match (self.queue, self.exchange) {
            (Some(queue), None) => Route::Queue(queue.0),
            (None, Some(exchange)) => Route::Exchange(exchange.0),
            _ => bail!("set either `queue` or `exchange`"),
        };
        let (Route::Queue(called) | Route::Exchange(called)) = &route;
        ensure!((1..=255).contains(&called.len()), "the name of a queue or an exchange has 1 to 255 bytes");
        let AMQPUri { authority, vhost, .. } = self.url.expose();
        let place = format!("{}:{}/{vhost}/{called}", authority.host, authority.port);
        let name = self.name.unwrap_or_else(|| default_name("rabbitmq", &place));
        Destination::new(name, self.timeout_ms, self.retry_for_seconds, Target::RabbitMq { url: self.url.0, route })
    }
}

impl Destination {
    fn new(name: String, timeout_ms: Option<NonZeroU32>, retry_seconds: Option<u32>, target: Target) -> Result<Self> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(is_plain && (1..=64).contains(&name.len()), "name must be 1 to 64 letters, digits, `-` or `_`");
        Ok(Self {
            name,
            timeout: Duration::from_millis(timeout_ms.map_or(15_000, NonZeroU32::get).into()),
            retry_for: SignedDuration::from_secs(retry_seconds.unwrap_or(THREE_DAYS_SECONDS).into()),
            target,
        })
    }
}

/// Not from its position in the file: removing one destination would hand its cursor to the next.
fn default_name(kind: &str, place: &str) -> String {
    format!("{kind}-{}", alloy::hex::encode(&Sha256::digest(place)[..4]))
}

impl SigningKey {
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl FromStr for SigningKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let padding = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
        let base64 = GeneralPurpose::new(&alphabet::STANDARD, padding.with_decode_allow_trailing_bits(true));
        let key = base64.decode(text.trim().trim_start_matches("whsec_")).ok();
        key.filter(|key| key.len() >= MIN_KEY_BYTES).map(Self).ok_or_else(|| {
            format!(
                "a webhook secret is whsec_ and at least {MIN_KEY_BYTES} bytes in base64: \
                 make one with `echo whsec_$(openssl rand -base64 32)`"
            )
        })
    }
}

impl AmqpUrl {
    pub fn expose(&self) -> &AMQPUri {
        &self.0
    }
}

impl FromStr for AmqpUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut uri: AMQPUri = text.parse().map_err(|_| "expected a URL such as amqps://user:password@host/vhost")?;
        // By the letter, a trailing slash names the empty virtual host. People mean the default one.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        Ok(Self(uri))
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl fmt::Debug for AmqpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<url>")
    }
}
