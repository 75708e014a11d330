//! What a request passes before its handler: a live key or session, its rate, its role, and known parameters.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, RwLock},
};

use axum::{
    Extension,
    extract::{Request, State},
    http::{
        HeaderMap, HeaderName, StatusCode, Uri,
        header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::{cookie, problem::Problem};
use crate::{
    config, keys,
    model::{ApiKey, Hash, Role},
    sessions::{self, Token},
    store::Store,
};

/// The key that a handler was called with.
pub type Caller = Extension<Arc<ApiKey>>;

/// Shared by the keys not yet seen to be live, so that wrong ones cannot wear out the database or slow a right one.
const UNKNOWN_KEYS_PER_SECOND: NonZeroU32 = NonZeroU32::new(1_000).unwrap();

const MOST_KNOWN: usize = 100_000;

/// Unlike `Authorization`, a cookie does not tell caches to keep off.
const FOR_BROWSERS: [(HeaderName, &str); 2] = [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];

pub struct Gate {
    store: Store,
    pub requests_per_second: NonZeroU32,
    /// By the hash of a key or of a session, which shares the rate of its key.
    known: RwLock<HashMap<Hash, Arc<Rate>>>,
    unknown: Rate,
}

enum Credential {
    Key(Hash),
    Session(Token),
}

/// What one route admits.
pub enum Rule {
    Open(Rate),
    Keyed(Keyed),
}

pub struct Keyed {
    pub gate: Arc<Gate>,
    pub roles: Vec<Role>,
    pub parameters: Vec<String>,
}

pub struct Rate {
    limiter: DefaultDirectRateLimiter,
    per_second: NonZeroU32,
    what: &'static str,
}

pub async fn admit(State(rule): State<Arc<Rule>>, mut request: Request, next: Next) -> Result<Response, Problem> {
    // A task of its own, so that a caller who hangs up cannot stop it between two steps of a transaction.
    let task = tokio::spawn(async move {
        match &*rule {
            Rule::Open(rate) => rate.spend()?,
            Rule::Keyed(rule) => {
                let credential = Credential::of(request.headers())?;
                let key = rule.gate.identify(&credential).await?;
                rule.check_role(key.role)?;
                rule.check_parameters(request.uri())?;
                request.extensions_mut().insert(Arc::new(key));
                if let Credential::Session(token) = credential {
                    cookie::check_csrf(&token, request.method(), request.headers())?;
                    request.extensions_mut().insert(token);
                    return Ok((FOR_BROWSERS, next.run(request).await).into_response());
                }
            }
        }
        Ok(next.run(request).await)
    });
    task.await?
}

impl Gate {
    pub fn new(store: Store, settings: &config::Api) -> Self {
        let unknown = Rate::new(UNKNOWN_KEYS_PER_SECOND, "requests with unknown keys");
        Self { store, requests_per_second: settings.requests_per_second, known: RwLock::default(), unknown }
    }

    async fn identify(&self, credential: &Credential) -> Result<ApiKey, Problem> {
        let hash = credential.hash();
        let is_known = {
            let known = self.known.read().expect("no holder panics");
            known.get(&hash).map_or(&self.unknown, Arc::as_ref).spend()?;
            known.contains_key(&hash)
        };
        let (key, refusal) = match credential {
            Credential::Key(_) => {
                (keys::find_live(&self.store, hash).await?, "the key is unknown or revoked: see `chaintally key list`")
            }
            Credential::Session(token) => {
                (sessions::find_live(&self.store, token).await?, "the session has ended: sign in again")
            }
        };
        if key.is_some() != is_known {
            let mut known = self.known.write().expect("no holder panics");
            match &key {
                Some(key) => {
                    // A session that simply ends is never seen again, and would stay for ever.
                    if known.len() >= MOST_KNOWN {
                        known.clear();
                    }
                    let new = || Arc::new(Rate::new(self.requests_per_second, "requests with this key"));
                    let rate = known.entry(key.hash).or_insert_with(new).clone();
                    known.insert(hash, rate)
                }
                None => known.remove(&hash),
            };
        }
        key.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, refusal))
    }
}

impl Credential {
    fn of(headers: &HeaderMap) -> Result<Self, Problem> {
        let key = bearer(headers).map(|key| Self::Key(keys::hash(key)));
        let missing = "send `Authorization: Bearer KEY`, with a key from `chaintally key create`";
        let credential = key.or_else(|| cookie::read(headers).map(Self::Session));
        credential.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, missing))
    }

    fn hash(&self) -> Hash {
        match self {
            Self::Key(hash) => *hash,
            Self::Session(token) => token.hash(),
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

impl Keyed {
    fn check_role(&self, role: Role) -> Result<(), Problem> {
        if self.roles.contains(&role) {
            return Ok(());
        }
        let allowed = self.roles.iter().map(Role::to_string).collect::<Vec<_>>().join(", ");
        Err(Problem::new(StatusCode::FORBIDDEN, format!("this key's role is {role}; the route is for {allowed}")))
    }

    /// A misspelt filter that was passed over would list everyone's rows.
    fn check_parameters(&self, uri: &Uri) -> Result<(), Problem> {
        for (name, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
            if !self.parameters.iter().any(|known| *known == name) {
                let known = if self.parameters.is_empty() { "none".into() } else { self.parameters.join(", ") };
                return Err(Problem::invalid(format!(
                    "{name:?} is not a parameter of this route, which takes {known}"
                )));
            }
            if value.contains('\0') {
                return Err(Problem::invalid(format!("{name} holds a NUL character")));
            }
        }
        Ok(())
    }
}

impl Rate {
    /// A whole second's worth may come at once.
    pub fn new(per_second: NonZeroU32, what: &'static str) -> Self {
        Self { limiter: RateLimiter::direct(Quota::per_second(per_second)), per_second, what }
    }

    pub fn spend(&self) -> Result<(), Problem> {
        let Self { limiter, per_second, what } = self;
        let detail = || format!("{what} are limited to {per_second} a second: wait, then repeat this one");
        limiter.check().map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, detail()))
    }
}
