//! Freeze records, and their capture or release.

use anyhow::Result;
use axum::Json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    input::{self, Body, Path, Query},
    operations::platform_id,
    page::{Page, Paging},
    problem::Reply,
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    catalog::Catalog,
    ledger,
    model::{Account, Freeze, FreezeState, Refusal, Role::Platform},
    store,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Freeze)]
struct FreezeView {
    id: String,
    /// Who made it, and alone can resolve it: `platform` for callers of `POST /v1/freezes`.
    origin: String,
    user_id: String,
    chain: String,
    asset: String,
    amount: String,
    /// What holds the funds.
    reason: String,
    status: FreezeState,
    /// How much of `amount` was taken. The rest went back to the user.
    captured: String,
    #[schema(value_type = String, format = DateTime)]
    frozen_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    resolved_at: Option<Timestamp>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    user_id: Option<String>,
    status: Option<FreezeState>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CaptureRequest {
    /// In whole units; all that was frozen without it. The rest is released.
    #[schema(pattern = r"^[0-9]+(\.[0-9]+)?$")]
    amount: Option<String>,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(list_freezes))
        .allow(ANY_ROLE, routes!(get_freeze))
        .allow(&[Platform], routes!(capture))
        .allow(&[Platform], routes!(release))
}

/// List freezes
///
/// A user's open ones add up to their frozen balance.
#[utoipa::path(get, path = "/v1/freezes", params(Filter, Paging), responses((status = OK, body = Page<FreezeView>)))]
async fn list_freezes(app: App, Query(filter): Query<Filter>, Query(paging): Query<Paging>) -> Reply<Page<FreezeView>> {
    let mut tx = app.store.read().await?;
    let freezes = store::freezes::page(&mut tx, filter.user_id.as_deref(), filter.status, paging.keyset()?).await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    paging.page(freezes, |_, freeze| FreezeView::new(freeze, &catalog))
}

/// Get a freeze
#[utoipa::path(
    get,
    path = "/v1/freezes/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = FreezeView), (status = NOT_FOUND, description = "No such freeze"))
)]
async fn get_freeze(app: App, Path(id): Path<String>) -> Reply<FreezeView> {
    let mut tx = app.store.read().await?;
    let freeze = ledger::find_freeze(&mut tx, &platform_id(id)).await?;
    Ok(Json(FreezeView::new(freeze, &Catalog::load(&mut tx, &app.config).await?)?))
}

/// Take frozen funds
///
/// A freeze is resolved once, so a repeat changes nothing.
#[utoipa::path(
    post,
    path = "/v1/freezes/{id}/capture",
    params(("id" = String, Path)),
    request_body = Option<CaptureRequest>,
    responses(
        (status = OK, body = FreezeView),
        (status = NOT_FOUND, description = "No such freeze"),
        (status = CONFLICT, description = "It was released, or captured with another amount"),
    )
)]
async fn capture(app: App, Path(id): Path<String>, Body(request): Body<Option<CaptureRequest>>) -> Reply<FreezeView> {
    let (id, mut tx) = (platform_id(id), app.store.write().await?);
    let (stake, catalog) = (ledger::find_freeze(&mut tx, &id).await?.stake, Catalog::load(&mut tx, &app.config).await?);
    let decimals = catalog.asset(stake.chain, stake.asset)?.decimals;
    let amount = request.and_then(|request| request.amount).map(|text| input::amount(&text, decimals)).transpose()?;
    let freeze = ledger::capture(&mut tx, &id, amount, Account::Platform).await?;
    tx.commit().await?;
    Ok(Json(FreezeView::new(freeze, &catalog)?))
}

/// Make frozen funds available again
#[utoipa::path(
    post,
    path = "/v1/freezes/{id}/release",
    params(("id" = String, Path)),
    responses(
        (status = OK, body = FreezeView),
        (status = NOT_FOUND, description = "No such freeze"),
        (status = CONFLICT, description = "It was captured"),
    )
)]
async fn release(app: App, Path(id): Path<String>, Body(request): Body<Option<CaptureRequest>>) -> Reply<FreezeView> {
    let is_whole = request.is_none_or(|request| request.amount.is_none());
    Refusal::unless(is_whole, || {
        "a release takes no amount: to keep a part, capture it, which releases the rest".into()
    })?;
    let mut tx = app.store.write().await?;
    let freeze = ledger::release(&mut tx, &platform_id(id)).await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    tx.commit().await?;
    Ok(Json(FreezeView::new(freeze, &catalog)?))
}

impl FreezeView {
    fn new(freeze: Freeze, catalog: &Catalog) -> Result<Self> {
        let Freeze { id, stake, amount, reason, state, captured, frozen_at, resolved_at } = freeze;
        let asset = catalog.asset(stake.chain, stake.asset)?;
        Ok(Self {
            id: id.id,
            origin: id.origin,
            user_id: stake.user_id,
            chain: catalog.chain(stake.chain)?.name.clone(),
            asset: asset.symbol.clone(),
            amount: amount.to_decimal(asset.decimals),
            reason,
            status: state,
            captured: captured.to_decimal(asset.decimals),
            frozen_at,
            resolved_at,
        })
    }
}
