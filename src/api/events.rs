//! The feed, the state of delivery, and replays.

use std::time::Duration;

use axum::{Extension, Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{Body, Path, Query},
    page::{Page, Paging},
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    model::{
        Act, Refusal,
        Role::{Ops, Platform},
    },
    outbox::{
        Message,
        destinations::{self, Replay, Status},
        feed::{self, Gone},
    },
    store::{self, delivery::DeadLetter},
};

const MAX_LIMIT: u64 = 1_000;
const MAX_WAIT_SECONDS: u64 = 60;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Reading {
    /// The `next` of the page before or, until a backup is restored, an event's `seq`. From the start if absent.
    #[param(pattern = "^([0-9]{1,18}-)?[0-9]{1,18}$")]
    after: Option<String>,
    /// Seconds to wait for an event, if there is none yet. More than 60 counts as 60.
    #[serde(default)]
    #[param(required = false)]
    wait: u64,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct EventPage {
    data: Vec<Message>,
    /// Pass it as `after` to go on. An empty page has one too.
    next: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReplayRequest {
    /// The `seq` of the event, or of the first in a range. It may be left out with `only_dead`.
    first: Option<u64>,
    /// The `seq` of the last event in the range.
    last: Option<u64>,
    /// Only dead letters; without a range, all of them.
    #[serde(default)]
    only_dead: bool,
    /// Every destination, if absent.
    destination: Option<String>,
    reason: String,
}

#[derive(Serialize, ToSchema)]
struct Replayed {
    /// Events times destinations.
    queued: u64,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(read_events))
        .allow(&[Platform, Ops], routes!(replay_events))
        .allow(ANY_ROLE, routes!(list_destinations))
        .allow(ANY_ROLE, routes!(list_dead_letters))
}

/// Read events in commit order
#[utoipa::path(get, path = "/v1/events", params(Reading), responses(
    (status = OK, body = EventPage),
    (status = GONE, description = "The cursor is outside the retained range, or from before a restore"),
))]
async fn read_events(
    app: App,
    Extension(stop): Extension<CancellationToken>,
    Query(reading): Query<Reading>,
) -> Reply<EventPage> {
    let (after, limit) = (reading.after.as_deref().map(str::parse).transpose()?, reading.limit.unwrap_or(100));
    Refusal::unless((1..=MAX_LIMIT).contains(&limit), || format!("limit must be from 1 to {MAX_LIMIT}"))?;
    let wait = Duration::from_secs(reading.wait.min(MAX_WAIT_SECONDS));
    match feed::read(&app.store, after, limit, wait, &stop).await {
        Ok(page) => Ok(Json(EventPage { data: page.data, next: page.next.to_string() })),
        Err(error) if error.is::<Gone>() => Err(Problem::new(StatusCode::GONE, error.to_string())),
        Err(error) => Err(error.into()),
    }
}

/// Deliver one event, a range or the dead letters again
#[utoipa::path(post, path = "/v1/events/replay", request_body = ReplayRequest, responses(
    (status = OK, body = Replayed),
    (status = NOT_FOUND, description = "There is no such destination or event"),
))]
async fn replay_events(app: App, Extension(key): Caller, Body(request): Body<ReplayRequest>) -> Reply<Replayed> {
    let ReplayRequest { first, last, only_dead, destination, reason } = request;
    let (replay, act) = (Replay { destination, first, last, only_dead }, Act::new(&key.actor(), &reason)?);
    Ok(Json(Replayed { queued: destinations::replay(&app.store, &replay, &act).await? }))
}

/// List webhooks and brokers, with their backlogs
#[utoipa::path(get, path = "/v1/destinations", responses((status = OK, body = Page<Status>)))]
async fn list_destinations(app: App) -> Reply<Page<Status>> {
    Ok(Page::whole(destinations::status(&mut app.store.read().await?).await?))
}

/// List the events that delivery to one destination has given up on
#[utoipa::path(get, path = "/v1/destinations/{name}/dead-letters", params(("name" = String, Path), Paging), responses(
    (status = OK, body = Page<DeadLetter>),
    (status = NOT_FOUND, description = "There is no such destination"),
))]
async fn list_dead_letters(
    app: App,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> Reply<Page<DeadLetter>> {
    let mut tx = app.store.read().await?;
    destinations::select(&mut tx, Some(&name)).await?;
    paging.page(store::delivery::dead_letters(&mut tx, &name, paging.keyset()?).await?, |_, letter| Ok(letter))
}
