//! Text in the configuration: `${VAR}` is expanded, and secrets stay out of messages.

use std::{convert::Infallible, env, fmt, ops::Deref, str::FromStr};

use anyhow::{Result, anyhow};
use jiff::tz::TimeZone;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};

/// Holds the passphrase of the sealed seed, so no configuration may read it, as into a URL of its choosing.
pub const PASSPHRASE_VARIABLE: &str = "CHAINTALLY_PASSPHRASE";

/// A value written as a string, in which `${VAR}` reads the environment.
///
/// Expansion follows TOML parsing, so no variable's value can change the file's structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expanded<T>(pub T);

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

/// Names the line of an error without quoting it, as the line may hold a key.
pub(super) fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| match error.span() {
        Some(span) => anyhow!("line {}: {}", line_at(text, span.start), error.message()),
        None => anyhow!("{}", error.message()),
    })
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1
}

pub(super) fn expand<T: FromStr<Err: fmt::Display>, E: de::Error>(mut rest: &str) -> Result<T, E> {
    let mut expanded = String::new();
    while let Some((before, reference)) = rest.split_once("${") {
        let (name, after) = reference.split_once('}').ok_or_else(|| E::custom("a `${` has no closing `}`"))?;
        if name.starts_with(PASSPHRASE_VARIABLE) {
            return Err(E::custom(format!("{name} opens the seed, and cannot be used here")));
        }
        let value = env::var(name).map_err(|_| E::custom(format!("set the environment variable {name}")))?;
        expanded.extend([before, &value]);
        rest = after;
    }
    (expanded + rest).parse().map_err(E::custom)
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Expanded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        expand(&String::deserialize(deserializer)?).map(Self)
    }
}

impl<T> Deref for Expanded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

pub(super) fn time_zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| anyhow!("time_zone {name:?} is unknown: use a name such as \"Europe/Berlin\""))
}
