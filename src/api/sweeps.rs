//! Sweeps and their mandates, to read. Only the sweeper and its approvers can change either.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    input::Query,
    page::{Page, Paging},
    problem::Reply,
    routes::{App, Routes},
};
use crate::{
    catalog::Catalog,
    model::{
        Role::{Finance, Ops},
        SweepState,
    },
    store,
    sweep::standing::{self, MandateView},
    treasury::SweepView,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    #[param(inline)]
    status: Option<SweepState>,
}

#[derive(Serialize, ToSchema)]
struct Sweep {
    #[serde(flatten)]
    sweep: SweepView,
    /// When it got its status.
    #[schema(value_type = String, format = DateTime)]
    changed_at: Timestamp,
}

pub fn routes() -> Routes {
    Routes::default().allow(&[Finance, Ops], routes!(list_sweeps)).allow(&[Finance, Ops], routes!(list_mandates))
}

/// List sweeps
#[utoipa::path(get, path = "/v1/sweeps", params(Filter, Paging), responses((status = OK, body = Page<Sweep>)))]
async fn list_sweeps(app: App, Query(filter): Query<Filter>, Query(paging): Query<Paging>) -> Reply<Page<Sweep>> {
    let mut tx = app.store.read().await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    paging.page(store::sweeps::page(&mut tx, filter.status, paging.keyset()?).await?, |_, sweep| {
        Ok(Sweep { sweep: SweepView::new(&sweep, &catalog)?, changed_at: sweep.changed_at })
    })
}

/// List the sweep policies and batches that have not expired, and who has signed each
#[utoipa::path(get, path = "/v1/mandates", responses((status = OK, body = Page<MandateView>)))]
async fn list_mandates(app: App) -> Reply<Page<MandateView>> {
    Ok(Page::whole(standing::mandates(&mut app.store.read().await?, &app.config.chains).await?))
}
