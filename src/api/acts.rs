//! The log of what people did by hand.

use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    input::Query,
    page::{Page, Paging},
    problem::Reply,
    routes::{App, Routes},
};
use crate::{
    model::Role::{Finance, Ops},
    store::{self, acts::ManualAct},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// What it was done to, such as a deposit's id or a user's.
    subject: Option<String>,
    /// Such as `key:NAME` or `cli:LOGIN`.
    actor: Option<String>,
}

pub fn routes() -> Routes {
    Routes::default().allow(&[Finance, Ops], routes!(list_acts))
}

/// List manual acts: who did what, and why
#[utoipa::path(get, path = "/v1/acts", params(Filter, Paging), responses((status = OK, body = Page<ManualAct>)))]
async fn list_acts(app: App, Query(filter): Query<Filter>, Query(paging): Query<Paging>) -> Reply<Page<ManualAct>> {
    let (subject, actor, keyset) = (filter.subject.as_deref(), filter.actor.as_deref(), paging.keyset()?);
    paging.page(store::acts::page(&mut app.store.read().await?, subject, actor, keyset).await?, |_, act| Ok(act))
}
