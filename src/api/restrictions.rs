//! Frozen accounts and the blocklist.

use axum::Json;
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{self, Body, Path, Query, Why},
    page::{Page, Paging},
    problem::Reply,
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    model::{
        AnyAddress,
        Role::{Finance, Ops, Platform},
    },
    restrict::{self, AccountStanding, SenderStanding},
    store,
};

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(get_account))
        .allow(ANY_ROLE, routes!(list_frozen_accounts))
        .allow(&[Platform, Ops], routes!(freeze_account))
        .allow(&[Platform, Ops], routes!(unfreeze_account))
        .allow(&[Finance, Ops], routes!(list_blocked_senders))
        .allow(&[Ops], routes!(block_sender))
        .allow(&[Ops], routes!(unblock_sender))
}

/// Say whether an account is frozen
#[utoipa::path(
    get,
    path = "/v1/users/{user_id}",
    params(("user_id" = String, Path)),
    responses((status = OK, body = AccountStanding))
)]
async fn get_account(app: App, Path(user_id): Path<String>) -> Reply<AccountStanding> {
    let restriction = store::restrictions::on_user(&mut app.store.read().await?, &user_id).await?;
    Ok(Json(AccountStanding::new(user_id, restriction)))
}

/// List frozen accounts, by user id
#[utoipa::path(get, path = "/v1/frozen-users", params(Paging), responses((status = OK, body = Page<AccountStanding>)))]
async fn list_frozen_accounts(app: App, Query(paging): Query<Paging>) -> Reply<Page<AccountStanding>> {
    let users = store::restrictions::frozen_users(&mut app.store.read().await?, paging.keyset()?).await?;
    paging.page(users, |user_id, restriction| Ok(AccountStanding::new(user_id, Some(restriction))))
}

/// Freeze an account
///
/// From now on its debits and freezes are declined, and its deposits are held.
#[utoipa::path(
    post,
    path = "/v1/users/{user_id}/freeze",
    params(("user_id" = String, Path)),
    request_body = Why,
    responses((status = OK, body = AccountStanding))
)]
async fn freeze_account(app: App, caller: Caller, Path(user): Path<String>, why: Body<Why>) -> Reply<AccountStanding> {
    Ok(Json(restrict::set_account_frozen(&app.store, user, true, caller.role, &why.0.act(&caller)?).await?))
}

/// Unfreeze an account
///
/// Deposits that were held meanwhile still wait for review.
#[utoipa::path(
    post,
    path = "/v1/users/{user_id}/unfreeze",
    params(("user_id" = String, Path)),
    request_body = Why,
    responses((status = OK, body = AccountStanding), (status = CONFLICT, description = "A platform key, and staff froze it"))
)]
async fn unfreeze_account(
    app: App,
    caller: Caller,
    Path(user): Path<String>,
    why: Body<Why>,
) -> Reply<AccountStanding> {
    Ok(Json(restrict::set_account_frozen(&app.store, user, false, caller.role, &why.0.act(&caller)?).await?))
}

/// List blocked senders, by address
///
/// Those in the blocklist file are blocked as well, and are not listed here.
#[utoipa::path(get, path = "/v1/blocklist", params(Paging), responses((status = OK, body = Page<SenderStanding>)))]
async fn list_blocked_senders(app: App, Query(paging): Query<Paging>) -> Reply<Page<SenderStanding>> {
    let senders = store::restrictions::blocked_senders(&mut app.store.read().await?, paging.keyset()?).await?;
    paging.page(senders, |key, (spelling, restriction)| {
        Ok(SenderStanding::new(AnyAddress::new(key, spelling), Some(restriction)))
    })
}

/// Block a sender
///
/// Its deposits are held from now on, those already pending too.
#[utoipa::path(
    put,
    path = "/v1/blocklist/{address}",
    params(("address" = String, Path, pattern = "^[0-9a-zA-Z]{26,90}$")),
    request_body = Why,
    responses((status = OK, body = SenderStanding))
)]
async fn block_sender(app: App, caller: Caller, Path(address): Path<String>, why: Body<Why>) -> Reply<SenderStanding> {
    let sender: AnyAddress = input::parse("address", &address)?;
    Ok(Json(restrict::set_sender_blocked(&app.store, sender, true, &why.0.act(&caller)?).await?))
}

/// Unblock a sender
#[utoipa::path(
    delete,
    path = "/v1/blocklist/{address}",
    params(("address" = String, Path, pattern = "^[0-9a-zA-Z]{26,90}$"), Why),
    responses((status = OK, body = SenderStanding))
)]
async fn unblock_sender(
    app: App,
    caller: Caller,
    Path(address): Path<String>,
    why: Query<Why>,
) -> Reply<SenderStanding> {
    let sender: AnyAddress = input::parse("address", &address)?;
    Ok(Json(restrict::set_sender_blocked(&app.store, sender, false, &why.0.act(&caller)?).await?))
}
