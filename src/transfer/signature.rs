//! HTTP message signatures (RFC 9421) with Ed25519, over one fixed list of components for requests and one for
//! replies. A reply's list includes all of its request's, so it answers that request and no other.

use alloy::hex;
use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{HeaderMap, HeaderName};
use ring::{
    digest::{SHA256, digest},
    signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey},
};

use super::keys::PublicKey;

pub const MAX_CLOCK_GAP: SignedDuration = SignedDuration::from_mins(5);

const DIGEST: &str = "content-digest";
const SENDER: &str = "transfer-sender";
const RECIPIENT: &str = "transfer-recipient";
const NONCE: &str = "transfer-nonce";

/// What a request's signature covers, besides its time.
#[derive(Clone, Debug)]
pub struct Request {
    pub sender: String,
    pub recipient: String,
    path: String,
    nonce: String,
    digest: String,
}

/// A message to sign or to verify.
pub struct Covered {
    /// Identifiers as the signature base spells them, each with its value.
    components: Vec<(String, String)>,
    headers: Vec<(&'static str, String)>,
}

impl Request {
    pub fn new(path: &str, (sender, recipient): (&str, &str), nonce: &str, body: &[u8]) -> Self {
        let [path, sender, recipient, nonce] = [path, sender, recipient, nonce].map(String::from);
        Self { sender, recipient, path, nonce, digest: content_digest(body) }
    }

    /// What a request claims. Nothing of it holds until it is verified.
    pub fn received(path: &str, headers: &HeaderMap, body: &[u8]) -> Result<Self> {
        Ok(Self::new(path, (header(headers, SENDER)?, header(headers, RECIPIENT)?), header(headers, NONCE)?, body))
    }

    pub fn covered(&self) -> Covered {
        Covered { components: self.components(""), headers: self.headers().into() }
    }

    pub fn reply(&self, status: u16, body: &[u8]) -> Covered {
        let digest = content_digest(body);
        let own = [("\"@status\"".to_owned(), status.to_string()), (format!("\"{DIGEST}\""), digest.clone())];
        Covered { components: [own.to_vec(), self.components(";req")].concat(), headers: vec![(DIGEST, digest)] }
    }

    fn headers(&self) -> [(&'static str, String); 4] {
        [(DIGEST, &self.digest), (SENDER, &self.sender), (RECIPIENT, &self.recipient), (NONCE, &self.nonce)]
            .map(|(name, value)| (name, value.clone()))
    }

    fn components(&self, flag: &str) -> Vec<(String, String)> {
        let derived = [("@method", "POST".to_owned()), ("@path", self.path.clone())];
        derived.into_iter().chain(self.headers()).map(|(name, value)| (format!("\"{name}\"{flag}"), value)).collect()
    }
}

impl Covered {
    /// The headers to send.
    pub fn sign(self, key: &Ed25519KeyPair, now: Timestamp) -> Result<HeaderMap> {
        let key_id = hex::encode(key.public_key());
        let parameters = format!("{};created={};keyid=\"{key_id}\"", self.list(), now.as_second());
        let signature = STANDARD.encode(key.sign(self.base(&parameters).as_bytes()));
        let own = [("signature-input", format!("sig={parameters}")), ("signature", format!("sig=:{signature}:"))];
        let headers = self.headers.into_iter().chain(own);
        headers.map(|(name, value)| Ok((HeaderName::from_static(name), value.try_into()?))).collect()
    }

    /// The digest in the base is of the body as it arrived, whatever the header says.
    pub fn verify(&self, headers: &HeaderMap, keys: &[PublicKey], now: Timestamp) -> Result<()> {
        let list = self.list();
        let parameters = header(headers, "signature-input")?.strip_prefix("sig=").unwrap_or_default();
        let rest = parameters.strip_prefix(&list).with_context(|| format!("Signature-Input must start sig={list}"))?;
        let (mut created, mut key) = (None, None);
        for parameter in rest.split(';').skip(1) {
            match parameter.split_once('=') {
                Some(("created", seconds)) => {
                    created = seconds.parse().ok().and_then(|s| Timestamp::from_second(s).ok())
                }
                Some(("keyid", id)) => key = keys.iter().find(|key| hex::encode(key) == id.trim_matches('"')),
                Some(("alg", "\"ed25519\"")) => {}
                _ => bail!("the signature has a parameter other than created, keyid and alg=\"ed25519\""),
            }
        }
        let key = key.context("the keyid is not among the partner's keys")?;
        let signature = header(headers, "signature")?.strip_prefix("sig=:").and_then(|rest| rest.strip_suffix(':'));
        let signature = signature.and_then(|text| STANDARD.decode(text).ok()).context("Signature is malformed")?;
        let verdict = UnparsedPublicKey::new(&ED25519, key).verify(self.base(parameters).as_bytes(), &signature);
        ensure!(verdict.is_ok(), "the signature does not fit the message");
        let gap = now.duration_since(created.context("the signature has no `created` time")?).abs();
        ensure!(gap <= MAX_CLOCK_GAP, "the signature's time is {} s off: check both clocks", gap.as_secs());
        Ok(())
    }

    fn list(&self) -> String {
        format!("({})", self.components.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" "))
    }

    fn base(&self, parameters: &str) -> String {
        let lines = self.components.iter().map(|(name, value)| format!("{name}: {value}\n"));
        lines.chain([format!("\"@signature-params\": {parameters}")]).collect()
    }
}

fn content_digest(body: &[u8]) -> String {
    format!("sha-256=:{}:", STANDARD.encode(digest(&SHA256, body)))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str> {
    headers.get(name).and_then(|value| value.to_str().ok()).with_context(|| format!("the header {name} is missing"))
}
