//! Debits, adjustments and freezes, for a platform whose book of record this is.

use anyhow::Result;
use axum::{Json, http::StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    balances::BalanceView,
    guard::Caller,
    input::{self, Body, Path},
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    catalog::Catalog,
    ledger,
    model::{
        Act, Decline, Instruction, Operation, OperationId, OperationKind, Refusal,
        Role::{Finance, Platform},
        Stake,
    },
    store,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OperationRequest {
    /// The idempotency key: yours to choose, and unique among your debits, adjustments and freezes.
    #[schema(min_length = 1, max_length = 256)]
    id: String,
    #[schema(min_length = 1, max_length = 256)]
    user_id: String,
    chain: String,
    asset: String,
    /// In whole units. Only an adjustment's may be negative.
    #[schema(pattern = r"^-?[0-9]+(\.[0-9]+)?$")]
    amount: String,
    /// What it is for. A freeze's record shows this as what holds the funds.
    #[schema(min_length = 1, max_length = 2000)]
    reason: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Operation)]
struct OperationView {
    id: String,
    kind: OperationKind,
    user_id: String,
    /// Unsigned: `kind` gives an adjustment's direction.
    amount: String,
    reason: String,
    actor: String,
    /// Why it moved nothing, if it did not.
    declined: Option<Decline>,
    #[schema(value_type = String, format = DateTime)]
    decided_at: Timestamp,
    /// The balance just after it.
    #[serde(flatten)]
    after: BalanceView,
}

const DECLINED: &str = "Declined for good (`insufficient_funds`, `negative_balance`, `account_frozen`), \
    or the id was used for another request (`conflict`)";

pub fn routes() -> Routes {
    Routes::default()
        .allow(&[Platform], routes!(debit))
        .allow(&[Platform, Finance], routes!(adjust))
        .allow(&[Platform], routes!(freeze))
        .allow(ANY_ROLE, routes!(get_operation))
}

/// An id that a caller of the API chose.
pub fn platform_id(id: String) -> OperationId {
    OperationId { origin: "platform".into(), id }
}

/// Take available funds from a user
#[utoipa::path(
    post,
    path = "/v1/debits",
    request_body = OperationRequest,
    responses((status = OK, body = OperationView), (status = CONFLICT, description = DECLINED))
)]
async fn debit(app: App, caller: Caller, Body(request): Body<OperationRequest>) -> Reply<OperationView> {
    operate(&app, &caller, OperationKind::Debit, request).await
}

/// Correct a balance, up or down
///
/// It is kept in the log of manual acts. A negative one is declined whenever a debit would be.
#[utoipa::path(
    post,
    path = "/v1/adjustments",
    request_body = OperationRequest,
    responses((status = OK, body = OperationView), (status = CONFLICT, description = DECLINED))
)]
async fn adjust(app: App, caller: Caller, Body(mut request): Body<OperationRequest>) -> Reply<OperationView> {
    let mut kind = OperationKind::AdjustUp;
    if let Some(unsigned) = request.amount.strip_prefix('-') {
        (kind, request.amount) = (OperationKind::AdjustDown, unsigned.into());
    }
    operate(&app, &caller, kind, request).await
}

/// Freeze available funds, to capture or release later
#[utoipa::path(
    post,
    path = "/v1/freezes",
    request_body = OperationRequest,
    responses((status = OK, body = OperationView), (status = CONFLICT, description = DECLINED))
)]
async fn freeze(app: App, caller: Caller, Body(request): Body<OperationRequest>) -> Reply<OperationView> {
    operate(&app, &caller, OperationKind::Freeze, request).await
}

/// Get the outcome of a debit, adjustment or freeze
#[utoipa::path(
    get,
    path = "/v1/operations/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = OperationView), (status = NOT_FOUND, description = "No request has had this id"))
)]
async fn get_operation(app: App, Path(id): Path<String>) -> Reply<OperationView> {
    let (id, mut tx) = (platform_id(id), app.store.read().await?);
    let unknown = || Refusal::NotFound(format!("no request has had the id {:?}", id.id));
    let operation = store::operations::find(&mut tx, &id).await?.ok_or_else(unknown)?;
    Ok(Json(OperationView::new(operation, &Catalog::load(&mut tx, &app.config).await?)?))
}

async fn operate(app: &App, caller: &Caller, kind: OperationKind, request: OperationRequest) -> Reply<OperationView> {
    let id = platform_id(request.id.clone());
    match decide(app, caller, kind, request).await {
        // A 400 says that the id is free. A repeat can become invalid, as when its chain has been renamed.
        Err(problem)
            if problem.is_invalid()
                && !id.id.contains('\0')
                && store::operations::find(&mut app.store.read().await?, &id).await?.is_some() =>
        {
            Err(Refusal::Conflict(format!("the id {:?} is used already: see GET /v1/operations/{{id}}", id.id)).into())
        }
        outcome => outcome,
    }
}

async fn decide(app: &App, caller: &Caller, kind: OperationKind, request: OperationRequest) -> Reply<OperationView> {
    let (chain, act) = (app.config.chain_named(&request.chain)?, Act::new(&caller.actor(), &request.reason)?);
    let mut tx = app.store.read().await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    let asset = catalog.asset_named(chain, &request.asset)?;
    let amount = input::amount(&request.amount, asset.decimals)?;
    // Until then its decimals may be mistyped, and would give the stored amount another meaning once corrected.
    if !store::chains::knows_asset(&mut tx, chain.id, asset.id).await? {
        let detail = format!("{} is not checked against {} yet: see /v1/status", asset.symbol, chain.name);
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    }
    drop(tx);

    let stake = Stake { user_id: request.user_id, chain: chain.id, asset: asset.id };
    let instruction = Instruction { id: platform_id(request.id), kind, stake, amount };
    let mut tx = app.store.write().await?;
    let operation = ledger::operate(&mut tx, instruction, &act).await?;
    tx.commit().await?;

    let Some(decline) = operation.declined else { return Ok(Json(OperationView::new(operation, &catalog)?)) };
    let cause = match decline {
        Decline::AccountFrozen => "the account was frozen".into(),
        Decline::NegativeBalance => "the user had a negative balance".into(),
        Decline::InsufficientFunds => {
            format!("only {} {} was available", operation.after.available.to_decimal(asset.decimals), asset.symbol)
        }
    };
    Err(Problem::new(StatusCode::CONFLICT, format!("declined, as {cause}: to try again, use a new id")).coded(decline))
}

impl OperationView {
    fn new(operation: Operation, catalog: &Catalog) -> Result<Self> {
        let Operation { instruction, reason, actor, declined, after, decided_at } = operation;
        let Instruction { id, kind, stake, amount } = instruction;
        let amount = amount.to_decimal(catalog.asset(stake.chain, stake.asset)?.decimals);
        let after = BalanceView::new(&stake, after, catalog)?;
        Ok(Self { id: id.id, kind, user_id: stake.user_id, amount, reason, actor, declined, decided_at, after })
    }
}
