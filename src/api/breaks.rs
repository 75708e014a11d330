//! Breaks, which stay on record until their other side arrives or a person resolves them.

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{Body, Path, Query, Why},
    page::{Page, Paging},
    problem::Reply,
    routes::{App, Routes},
};
use crate::{
    closing,
    model::Role::{Finance, Ops},
    store::{
        self,
        closing::{Break, BreakState},
    },
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// The breaks of this run's window, closed ones too. Without it, all that are open or in transit.
    run: Option<u64>,
    #[param(inline)]
    status: Option<BreakState>,
}

pub fn routes() -> Routes {
    Routes::default().allow(&[Finance, Ops], routes!(list_breaks)).allow(&[Finance], routes!(resolve_break))
}

/// List breaks
#[utoipa::path(
    get,
    path = "/v1/breaks",
    params(Filter, Paging),
    responses((status = OK, body = Page<Break>), (status = NOT_FOUND, description = "No such run"))
)]
async fn list_breaks(app: App, Query(filter): Query<Filter>, Query(paging): Query<Paging>) -> Reply<Page<Break>> {
    let mut tx = app.store.read().await?;
    let run = match filter.run {
        Some(id) => Some(closing::find_run(&mut tx, id).await?),
        None => None,
    };
    paging.page(store::days::breaks(&mut tx, run.as_ref(), filter.status, paging.keyset()?).await?, |_, item| Ok(item))
}

/// Close a break with a note
#[utoipa::path(
    post,
    path = "/v1/breaks/{id}/resolve",
    params(("id" = u64, Path)),
    request_body = Why,
    responses(
        (status = OK, body = Break),
        (status = NOT_FOUND, description = "No such break"),
        (status = CONFLICT, description = "It is closed already"),
    )
)]
async fn resolve_break(app: App, caller: Caller, Path(id): Path<u64>, Body(why): Body<Why>) -> Reply<Break> {
    Ok(Json(closing::resolve(&app.store, id, &why.act(&caller)?).await?))
}
