//! An entry of a chain's `rpc` list: a URL, or a table with its limits.

use std::{
    fmt,
    num::NonZeroU32,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use anyhow::{Result, bail};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};
use url::Url;

use super::text::{Expanded, Secret, expand};

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// What logs, metrics and messages call it.
    pub name: String,
    pub url: HttpUrl,
    /// Calls a second, counting each one in a batch.
    pub requests_per_second: Option<NonZeroU32>,
    pub timeout: Duration,
    pub login: Option<Login>,
}

/// HTTP basic authentication, as Bitcoin Core wants it.
#[derive(Clone, Debug)]
pub enum Login {
    Password {
        user: String,
        password: Secret,
    },
    /// A file with `user:password`, which the node writes anew at each start.
    Cookie(PathBuf),
}

/// An HTTP URL that may hold a key, and so is never shown.
#[derive(Clone, PartialEq, Eq)]
pub struct HttpUrl(Url);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub(super) struct Entry {
    url: Expanded<HttpUrl>,
    name: Option<String>,
    requests_per_second: Option<NonZeroU32>,
    timeout_ms: Option<NonZeroU32>,
    user: Option<Expanded<String>>,
    password: Option<Expanded<Secret>>,
    cookie: Option<Expanded<PathBuf>>,
}

impl Entry {
    pub(super) fn into_endpoint(self, position: usize, folder: &Path) -> Result<Endpoint> {
        // Not the host: some providers put the key there.
        let name = self.name.unwrap_or_else(|| format!("rpc{}", position + 1));
        let login = match (self.user, self.password, self.cookie) {
            (None, None, None) => None,
            (Some(user), Some(password), None) => Some(Login::Password { user: user.0, password: password.0 }),
            (None, None, Some(cookie)) => Some(Login::Cookie(folder.join(cookie.0))),
            _ => bail!("{name} needs either `user` and `password`, or `cookie` alone"),
        };
        let plain = Endpoint::new(name, self.url.0);
        let timeout = self.timeout_ms.map_or(plain.timeout, |ms| Duration::from_millis(ms.get().into()));
        Ok(Endpoint { requests_per_second: self.requests_per_second, timeout, login, ..plain })
    }
}

impl Endpoint {
    /// With the default limits.
    pub fn new(name: String, url: HttpUrl) -> Self {
        Self { name, url, requests_per_second: None, timeout: Duration::from_secs(20), login: None }
    }
}

/// By hand, because an untagged enum would hide which key is wrong.
impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct UrlOrTable;

        impl<'de> Visitor<'de> for UrlOrTable {
            type Value = Entry;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a URL, or a table with `url`")
            }

            fn visit_str<E: de::Error>(self, url: &str) -> Result<Entry, E> {
                Ok(Entry {
                    url: Expanded(expand(url)?),
                    name: None,
                    requests_per_second: None,
                    timeout_ms: None,
                    user: None,
                    password: None,
                    cookie: None,
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Entry, A::Error> {
                Entry::deserialize(MapAccessDeserializer::new(table))
            }
        }

        deserializer.deserialize_any(UrlOrTable)
    }
}

impl HttpUrl {
    pub fn expose(&self) -> &Url {
        &self.0
    }
}

impl FromStr for HttpUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("expected a URL that starts with http:// or https://")
    }
}

impl fmt::Debug for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<url>")
    }
}
