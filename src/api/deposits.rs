//! Deposits, and people's verdicts on them.

use axum::Json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{self, Body, Path, Query, Why},
    page::{Page, Paging},
    problem::Reply,
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    catalog::Catalog,
    deposit::{DepositView, review},
    model::{
        AnyAddress, Deposit, DepositState,
        Role::{Finance, Ops},
        check_user_id,
    },
    store::{self, search::DepositFilter},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    user_id: Option<String>,
    #[param(pattern = "^(0x)?[0-9a-fA-F]{64}$")]
    tx_hash: Option<String>,
    /// The deposit address that was paid.
    #[param(pattern = "^[0-9a-zA-Z]{26,90}$")]
    address: Option<String>,
    /// `held` is the review queue.
    status: Option<DepositState>,
    chain: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    #[param(pattern = "^dep_[0-9a-f]{32}$")]
    id: String,
}

#[derive(Serialize, ToSchema)]
struct DepositWithHistory {
    #[serde(flatten)]
    deposit: DepositView,
    /// Every status that it has had, oldest first.
    history: Vec<DepositChange>,
}

#[derive(Serialize, ToSchema)]
struct DepositChange {
    version: u64,
    status: DepositState,
    reason: String,
    block_number: u64,
    block_hash: String,
    amount: String,
    #[schema(value_type = String, format = DateTime)]
    changed_at: Timestamp,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(list_deposits))
        .allow(ANY_ROLE, routes!(get_deposit))
        .allow(&[Finance, Ops], routes!(approve_deposit))
        .allow(&[Finance, Ops], routes!(reject_deposit))
}

/// List deposits, in the order in which they were detected
#[utoipa::path(get, path = "/v1/deposits", params(Filter, Paging), responses((status = OK, body = Page<DepositView>)))]
async fn list_deposits(
    app: App,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<DepositView>> {
    filter.user_id.as_deref().map(check_user_id).transpose()?;
    let address = filter.address.map(|text| input::parse("address", &text)).transpose()?;
    let filter = DepositFilter {
        tx_hash: filter.tx_hash.as_deref().map(input::tx_hash).transpose()?,
        user_id: filter.user_id.as_deref(),
        address: address.map(|address: AnyAddress| address.key()),
        state: filter.status,
        chain: filter.chain.map(|name| app.config.chain_named(&name)).transpose()?.map(|chain| chain.id),
    };
    let mut tx = app.store.read().await?;
    let deposits = store::search::deposits(&mut tx, filter, paging.keyset()?).await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    paging.page(deposits, |_, deposit| DepositView::new(&deposit, &catalog))
}

/// Get a deposit, with its history
#[utoipa::path(
    get,
    path = "/v1/deposits/{id}",
    params(Named),
    responses((status = OK, body = DepositWithHistory), (status = NOT_FOUND, description = "No such deposit"))
)]
async fn get_deposit(app: App, Path(Named { id }): Path<Named>) -> Reply<DepositWithHistory> {
    let (id, mut tx) = (input::parse("id", &id)?, app.store.read().await?);
    let (deposit, catalog) = (review::find(&mut tx, id).await?, Catalog::load(&mut tx, &app.config).await?);
    let decimals = catalog.asset(deposit.chain, deposit.asset)?.decimals;
    let history = store::deposits::history(&mut tx, id).await?.into_iter().map(|change| DepositChange {
        version: change.version,
        status: change.state,
        reason: change.reason,
        block_number: change.block.number,
        block_hash: deposit.chain.spell(change.block.hash),
        amount: change.amount.to_decimal(decimals),
        changed_at: change.changed_at,
    });
    Ok(Json(DepositWithHistory { deposit: DepositView::new(&deposit, &catalog)?, history: history.collect() }))
}

/// Credit a held, ignored or historical deposit
///
/// Its block is checked against the chain again. Approving twice credits once.
#[utoipa::path(
    post,
    path = "/v1/deposits/{id}/approve",
    params(Named),
    request_body = Why,
    responses(
        (status = OK, body = DepositView),
        (status = NOT_FOUND, description = "No such deposit"),
        (status = CONFLICT, description = "Its status does not allow it, its block has changed or its chain is halted"),
    )
)]
async fn approve_deposit(
    app: App,
    caller: Caller,
    Path(named): Path<Named>,
    Body(why): Body<Why>,
) -> Reply<DepositView> {
    let (id, act) = (input::parse("id", &named.id)?, why.act(&caller)?);
    let station = app.station(review::find(&mut app.store.read().await?, id).await?.chain)?;
    show(&app, &review::approve(&app.store, &station.chain, station.source.as_ref(), id, &act).await?).await
}

/// Refuse a held deposit for good
#[utoipa::path(
    post,
    path = "/v1/deposits/{id}/reject",
    params(Named),
    request_body = Why,
    responses(
        (status = OK, body = DepositView),
        (status = NOT_FOUND, description = "No such deposit"),
        (status = CONFLICT, description = "It is not held"),
    )
)]
async fn reject_deposit(
    app: App,
    caller: Caller,
    Path(named): Path<Named>,
    Body(why): Body<Why>,
) -> Reply<DepositView> {
    let (id, act) = (input::parse("id", &named.id)?, why.act(&caller)?);
    show(&app, &review::reject(&app.store, id, &act).await?).await
}

async fn show(app: &App, deposit: &Deposit) -> Reply<DepositView> {
    let catalog = Catalog::load(&mut app.store.read().await?, &app.config).await?;
    Ok(Json(DepositView::new(deposit, &catalog)?))
}
