//! A channel's Ed25519 keys, which live in files so that they can change while the service runs.

use std::{fs, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use alloy::hex;
use anyhow::{Context, Result, anyhow, ensure};
use ring::signature::{Ed25519KeyPair, KeyPair};
use zeroize::Zeroizing;

use crate::config::Channel;

/// Keeps a private key from being taken for a public one.
const PRIVATE_PREFIX: &str = "ed25519-private-";

pub type PublicKey = [u8; 32];

pub struct Keys {
    pub ours: Ed25519KeyPair,
    /// Any of these is good. There are two during a rotation.
    pub partners: Vec<PublicKey>,
}

impl Keys {
    pub fn load(channel: &Channel) -> Result<Self> {
        let (ours, partners) = (&channel.signing_key_file, &channel.partner_keys_file);
        Ok(Self {
            ours: read(ours, private_key).context("signing_key_file")?,
            partners: read(partners, public_keys).context("partner_keys_file")?,
        })
    }
}

/// Writes a new private key that only its owner can read, and returns the public one. Replaces nothing.
pub fn create(path: &Path) -> Result<String> {
    let seed = Zeroizing::new(rand::random::<[u8; 32]>());
    let text = Zeroizing::new(format!("{PRIVATE_PREFIX}{}\n", hex::encode(&seed[..])));
    let file = fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    let mut file = file.with_context(|| format!("cannot create {}", path.display()))?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    Ok(hex::encode(private_key(&text)?.public_key()))
}

fn read<T>(path: &Path, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let text = Zeroizing::new(fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?);
    parse(text.trim_start_matches('\u{feff}')).with_context(|| path.display().to_string())
}

pub fn private_key(text: &str) -> Result<Ed25519KeyPair> {
    let seed = text.trim().strip_prefix(PRIVATE_PREFIX).and_then(|digits| hex::decode(digits).ok()).map(Zeroizing::new);
    let key = seed.and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok());
    key.context("it is not a private key: make one with `chaintally transfer keygen FILE`")
}

fn public_keys(text: &str) -> Result<Vec<PublicKey>> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
    let key = |(line, number): (&str, u32)| {
        hex::decode_to_array(line).map_err(|_| anyhow!("line {number} is not a public key of 64 hex digits"))
    };
    let keys = lines.filter(|(line, _)| !line.is_empty()).map(key).collect::<Result<Vec<PublicKey>>>()?;
    ensure!(!keys.is_empty(), "it has no key: add the partner's public key, as 64 hex digits");
    Ok(keys)
}
