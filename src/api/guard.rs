//! What a request passes before its handler: a live key, its rate, its role, and known parameters.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, RwLock},
};

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, Uri, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::problem::Problem;
use crate::{
    config, keys,
    model::{ApiKey, Hash, Role},
    store::Store,
};

/// The key that a handler was called with.
pub type Caller = Extension<Arc<ApiKey>>;

/// Shared by the keys not yet seen to be live, so that wrong ones cannot wear out the database or slow a right one.
const UNKNOWN_KEYS_PER_SECOND: NonZeroU32 = NonZeroU32::new(1_000).unwrap();

pub struct Gate {
    store: Store,
    pub requests_per_second: NonZeroU32,
    known: RwLock<HashMap<Hash, Rate>>,
    unknown: Rate,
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
                let key = rule.gate.identify(request.headers()).await?;
                rule.check_role(key.role)?;
                rule.check_parameters(request.uri())?;
                request.extensions_mut().insert(Arc::new(key));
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

    async fn identify(&self, headers: &HeaderMap) -> Result<ApiKey, Problem> {
        let refuse = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
        let missing = || refuse("send `Authorization: Bearer KEY`, with a key from `chaintally key create`");
        let hash = keys::hash(bearer(headers).ok_or_else(missing)?);
        let is_known = {
            let known = self.known.read().expect("no holder panics");
            known.get(&hash).unwrap_or(&self.unknown).spend()?;
            known.contains_key(&hash)
        };
        let key = keys::find_live(&self.store, hash).await?;
        if key.is_some() != is_known {
            let mut known = self.known.write().expect("no holder panics");
            match key {
                Some(_) => known.insert(hash, Rate::new(self.requests_per_second, "requests with this key")),
                None => known.remove(&hash),
            };
        }
        key.ok_or_else(|| refuse("the key is unknown or revoked: see `chaintally key list`"))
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
