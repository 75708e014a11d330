//! Transfers to partners, for the platform that orders them and the operators who watch them.

use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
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
        Act, Flow,
        Role::{Finance, Ops, Platform},
        TransferStatus,
    },
    store::{self, transfers::Recovery},
    transfer::{
        Link, TransferView,
        outgoing::{self, Declined, Order},
        pause::Paused,
        pay,
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TransferRequest {
    /// The idempotency key: yours to choose, and unique among your transfers.
    #[schema(min_length = 1, max_length = 256)]
    id: String,
    channel: String,
    /// Who pays.
    #[schema(min_length = 1, max_length = 256)]
    user_id: String,
    /// The account to credit on the partner's side.
    #[schema(min_length = 1, max_length = 256)]
    partner_account: String,
    /// The channel's code for the asset.
    asset: String,
    /// In whole units.
    #[schema(pattern = r"^[0-9]+(\.[0-9]+)?$")]
    amount: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SettleRequest {
    /// `succeeded` takes the frozen funds, and `refused` releases them.
    status: TransferStatus,
    /// The partner's serial, with `succeeded`.
    payee_serial: Option<String>,
    /// For the log of manual acts.
    #[schema(min_length = 1, max_length = 2000)]
    reason: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    #[param(inline)]
    status: Option<TransferStatus>,
    channel: Option<String>,
    #[param(inline)]
    direction: Option<Flow>,
}

/// A channel's account in one asset.
#[derive(Serialize, ToSchema)]
struct PartnerAccount {
    channel: String,
    asset: String,
    /// What the partner owes. Negative when we owe the partner.
    owed: String,
    max_owed: String,
    max_amount: String,
    /// `resumed`, unless a restored backup holds it up.
    recovery: Recovery,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(&[Platform], routes!(create_transfer))
        .allow(ANY_ROLE, routes!(list_transfers))
        .allow(ANY_ROLE, routes!(get_transfer))
        .allow(&[Finance, Ops], routes!(settle_transfer))
        .allow(ANY_ROLE, routes!(list_channels))
}

pub async fn check_ready(link: &Link) -> Result<(), Problem> {
    let detail = "the channel's assets are not checked against their chains yet: see /v1/status";
    if link.is_ready().await? { Ok(()) } else { Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)) }
}

/// With codes of their own for the errors that only transfers have.
pub fn problem(error: anyhow::Error) -> Problem {
    if let Some(declined) = error.downcast_ref::<Declined>() {
        Problem::new(StatusCode::CONFLICT, declined.to_string()).coded(declined.0)
    } else if let Some(paused) = error.downcast_ref::<Paused>() {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, paused.to_string()).coded("channel_paused")
    } else {
        error.into()
    }
}

/// Pay a partner from a user's balance
///
/// Read `status`: a transfer that the partner refused is a 200 too. A repeat says how the transfer stands now.
#[utoipa::path(
    post,
    path = "/v1/transfers",
    request_body = TransferRequest,
    responses(
        (status = OK, description = "It succeeded, or the partner refused it", body = TransferView),
        (status = ACCEPTED, description = "The funds are frozen until the outcome is known", body = TransferView),
        (status = CONFLICT, description = "Declined as a debit would be, the id was used for another transfer, \
            or transfers are off"),
    )
)]
async fn create_transfer(
    app: App,
    caller: Caller,
    Body(request): Body<TransferRequest>,
) -> Result<(StatusCode, Json<TransferView>), Problem> {
    let TransferRequest { id, channel, user_id, partner_account, asset, amount } = request;
    let link = app.channels.named(&channel)?;
    check_ready(link).await?;
    let order = Order { id, user_id, to: partner_account, asset, amount, actor: caller.actor() };
    let transfer = pay::pay(link, order).await.map_err(problem)?;
    let status = if transfer.settlement.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(transfer.into())))
}

/// List transfers, paid and received
#[utoipa::path(get, path = "/v1/transfers", params(Filter, Paging), responses((status = OK, body = Page<TransferView>)))]
async fn list_transfers(
    app: App,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<TransferView>> {
    let (Filter { status, channel, direction }, mut tx) = (filter, app.store.read().await?);
    let transfers = store::transfers::page(&mut tx, status, channel.as_deref(), direction, paging.keyset()?).await?;
    paging.page(transfers, |_, transfer| Ok(transfer.into()))
}

/// Get a transfer by its idempotency key
#[utoipa::path(
    get,
    path = "/v1/transfers/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = TransferView), (status = NOT_FOUND, description = "No such transfer"))
)]
async fn get_transfer(app: App, Path(id): Path<String>) -> Reply<TransferView> {
    let mut tx = app.store.read().await?;
    let found = outgoing::find(&mut tx, &id).await;
    // A 404 for one that the backup lacks would invite a second payment.
    for channel in app.config.channels.iter().filter(|_| found.is_err()) {
        Paused::check_records(&mut tx, &channel.name).await.map_err(problem)?;
    }
    Ok(Json(found?.into()))
}

/// Settle a stuck transfer by hand
///
/// Only on the partner's word: if it credits a transfer that was released here, the money is doubled.
#[utoipa::path(
    post,
    path = "/v1/transfers/{id}/settle",
    params(("id" = String, Path)),
    request_body = SettleRequest,
    responses(
        (status = OK, body = TransferView),
        (status = NOT_FOUND, description = "No such transfer"),
        (status = CONFLICT, description = "It is settled already, otherwise"),
    )
)]
async fn settle_transfer(
    app: App,
    caller: Caller,
    Path(id): Path<String>,
    Body(request): Body<SettleRequest>,
) -> Reply<TransferView> {
    let ((TransferStatus::Succeeded, Some(_)) | (TransferStatus::Refused, None)) =
        (request.status, &request.payee_serial)
    else {
        return Err(Problem::invalid("settle it as `succeeded` with a payee_serial, or as `refused` without one"));
    };
    let act = Act::new(&caller.actor(), &request.reason)?;
    Ok(Json(outgoing::settle(&app.store, &id, request.payee_serial, &act).await?.into()))
}

/// List what each partner owes
#[utoipa::path(get, path = "/v1/channels", responses((status = OK, body = Page<PartnerAccount>)))]
async fn list_channels(app: App) -> Reply<Page<PartnerAccount>> {
    let (mut tx, mut accounts) = (app.store.read().await?, Vec::new());
    for channel in &app.config.channels {
        let recovery = store::transfers::recovery(&mut tx, &channel.name).await?;
        for asset in &channel.assets {
            let owed = store::transfers::owed(&mut tx, &channel.name, asset.chain, asset.id).await?;
            accounts.push(PartnerAccount {
                channel: channel.name.clone(),
                asset: asset.code.clone(),
                owed: owed.to_decimal(asset.decimals),
                max_owed: asset.max_owed.to_decimal(asset.decimals),
                max_amount: asset.max_amount.to_decimal(asset.decimals),
                recovery,
            });
        }
    }
    Ok(Page::whole(accounts))
}
