//! From whatever someone has in hand to a deposit, and from there to its delivery.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    input::{self, Path, Query},
    page::Page,
    problem::Reply,
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    deposit::review,
    model::AnyAddress,
    outbox::trail::{self, TracedEvent},
    store,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// A whole deposit id, transaction hash, deposit address or user id.
    q: String,
}

#[derive(Serialize, ToSchema)]
struct Hit {
    /// `deposit`, `transaction`, `address` or `user`.
    kind: &'static str,
    /// What the routes of that kind take.
    id: String,
}

pub fn routes() -> Routes {
    Routes::default().allow(ANY_ROLE, routes!(search)).allow(ANY_ROLE, routes!(trace_deposit))
}

/// Say what a text names
///
/// Any well-formed hash is a `transaction`, as only a lookup on the chains can tell more. The others must exist.
#[utoipa::path(get, path = "/v1/search", params(Search), responses((status = OK, body = Page<Hit>)))]
async fn search(app: App, Query(Search { q }): Query<Search>) -> Reply<Page<Hit>> {
    let (text, mut tx, mut hits) = (q.trim(), app.store.read().await?, Vec::new());
    let mut found = |kind, id: &str| hits.push(Hit { kind, id: id.into() });
    if let Ok(id) = text.parse()
        && store::deposits::by_id(&mut tx, id).await?.is_some()
    {
        found("deposit", text);
    }
    if input::tx_hash(text).is_ok() {
        found("transaction", text);
    }
    if let Ok(address) = text.parse::<AnyAddress>()
        && !store::addresses::find(&mut tx, &[address.key()]).await?.is_empty()
    {
        found("address", text);
    }
    if store::search::knows_user(&mut tx, text).await? {
        found("user", text);
    }
    Ok(Page::whole(hits))
}

/// List a deposit's events, and whether each destination has acknowledged them
///
/// Events that have been pruned are left out.
#[utoipa::path(
    get,
    path = "/v1/deposits/{id}/events",
    params(("id" = String, Path, pattern = "^dep_[0-9a-f]{32}$")),
    responses((status = OK, body = Page<TracedEvent>), (status = NOT_FOUND, description = "No such deposit"))
)]
async fn trace_deposit(app: App, Path(id): Path<String>) -> Reply<Page<TracedEvent>> {
    let mut tx = app.store.read().await?;
    let deposit = review::find(&mut tx, input::parse("id", &id)?).await?;
    Ok(Page::whole(trail::of(&mut tx, &deposit.id.to_string()).await?))
}
