//! What an operator asks of a chain's follower: to scan blocks again, or to go on after a halt.

use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{self, Body, Path, Query, Why},
    page::{Page, Paging},
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    catalog::Catalog,
    follow::operate::RescanRequest,
    model::{Act, AnyAddress, Refusal, Role::Ops},
    store,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RescanOrder {
    /// The first one followed, if absent.
    from_block: Option<u64>,
    /// The last one followed, if absent.
    to_block: Option<u64>,
    /// Only this transaction, in place of a range.
    tx_hash: Option<String>,
    /// Only this watched address.
    address: Option<String>,
    /// Leave out payments by contracts, for blocks that no endpoint can trace any more.
    #[serde(default)]
    without_traces: bool,
    /// For the log of manual acts.
    #[schema(min_length = 1, max_length = 2000)]
    reason: String,
}

#[derive(Serialize, ToSchema)]
struct QueuedRescan {
    id: u64,
}

#[derive(Serialize, ToSchema)]
struct Rescan {
    id: u64,
    chain: String,
    from_block: u64,
    /// Cancelling moves it back to the last block that was scanned.
    to_block: u64,
    next_block: u64,
    done: bool,
    /// Whether it is limited to one transaction, or to some addresses.
    limited: bool,
    deposits_found: u64,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(list_rescans))
        .allow(&[Ops], routes!(request_rescan))
        .allow(&[Ops], routes!(cancel_rescan))
        .allow(&[Ops], routes!(resume_chain))
}

/// List rescans, and how far each has come
#[utoipa::path(get, path = "/v1/rescans", params(Paging), responses((status = OK, body = Page<Rescan>)))]
async fn list_rescans(app: App, Query(paging): Query<Paging>) -> Reply<Page<Rescan>> {
    let mut tx = app.store.read().await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    paging.page(store::rescans::page(&mut tx, paging.keyset()?).await?, |id, (chain, rescan)| {
        Ok(Rescan {
            id,
            chain: catalog.chain(chain)?.name.clone(),
            from_block: *rescan.blocks.start(),
            to_block: *rescan.blocks.end(),
            next_block: rescan.next_block,
            done: rescan.is_done(),
            limited: rescan.only.tx_hash.is_some() || rescan.only.addresses.is_some(),
            deposits_found: rescan.deposits_found,
        })
    })
}

/// Scan blocks again
///
/// It credits what was missed, and nothing twice.
#[utoipa::path(
    post,
    path = "/v1/chains/{chain}/rescans",
    params(("chain" = String, Path)),
    request_body = RescanOrder,
    responses(
        (status = ACCEPTED, body = QueuedRescan),
        (status = NOT_FOUND, description = "No such chain, transaction or watched address"),
        (status = CONFLICT, description = "The chain is not indexed yet"),
    )
)]
async fn request_rescan(
    app: App,
    caller: Caller,
    Path(chain): Path<String>,
    Body(order): Body<RescanOrder>,
) -> Result<(StatusCode, Json<QueuedRescan>), Problem> {
    let RescanOrder { from_block, to_block, tx_hash, address, without_traces, reason } = order;
    let has_range = from_block.or(to_block).is_some();
    Refusal::unless(has_range || tx_hash.is_some() || address.is_some(), || {
        "say what to scan: blocks, a transaction or an address".into()
    })?;
    Refusal::unless(!has_range || tx_hash.is_none(), || "give blocks or a transaction, not both".into())?;
    let tx_hash = tx_hash.as_deref().map(input::tx_hash).transpose()?;
    let address =
        address.map(|text| input::parse("address", &text)).transpose()?.map(|address: AnyAddress| address.key());
    let request = RescanRequest { from_block, to_block, tx_hash, address, without_traces };
    let id = app.station_named(&chain)?.request_rescan(&request, &Act::new(&caller.actor(), &reason)?).await?;
    Ok((StatusCode::ACCEPTED, Json(QueuedRescan { id })))
}

/// End an unfinished rescan
#[utoipa::path(
    post,
    path = "/v1/chains/{chain}/rescans/{id}/cancel",
    params(("chain" = String, Path), ("id" = u64, Path)),
    request_body = Why,
    responses((status = NO_CONTENT), (status = NOT_FOUND, description = "No such chain or unfinished rescan"))
)]
async fn cancel_rescan(
    app: App,
    caller: Caller,
    Path((chain, id)): Path<(String, u64)>,
    Body(why): Body<Why>,
) -> Result<StatusCode, Problem> {
    app.station_named(&chain)?.cancel_rescan(id, &why.act(&caller)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Let a chain go on that a reorg past finality halted
#[utoipa::path(
    post,
    path = "/v1/chains/{chain}/resume",
    params(("chain" = String, Path)),
    request_body = Why,
    responses(
        (status = NO_CONTENT),
        (status = NOT_FOUND, description = "No such chain"),
        (status = CONFLICT, description = "It is not halted"),
    )
)]
async fn resume_chain(
    app: App,
    caller: Caller,
    Path(chain): Path<String>,
    Body(why): Body<Why>,
) -> Result<StatusCode, Problem> {
    app.station_named(&chain)?.resume(&why.act(&caller)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
