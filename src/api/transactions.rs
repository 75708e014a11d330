//! "Where is my deposit?"

use std::sync::Arc;

use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    guard::Rate,
    input::{self, Path, Query},
    problem::Reply,
    routes::{ANY_ROLE, App, Routes},
};
use crate::lookup::{self, Lookup};

/// Shared by all keys: each lookup spends requests that the followers need too.
#[derive(Clone)]
pub struct LookupRate(pub Arc<Rate>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Expected {
    /// The chain on which the user believes they paid. Every configured chain is asked all the same.
    chain: Option<String>,
}

pub fn routes() -> Routes {
    Routes::default().allow(ANY_ROLE, routes!(look_up_transaction))
}

/// Say why a transaction was or was not credited
#[utoipa::path(
    get,
    path = "/v1/transactions/{tx_hash}",
    params(("tx_hash" = String, Path, pattern = "^(0x)?[0-9a-fA-F]{64}$"), Expected),
    responses((status = OK, body = Lookup))
)]
async fn look_up_transaction(
    app: App,
    Extension(LookupRate(rate)): Extension<LookupRate>,
    Path(hash): Path<String>,
    Query(expected): Query<Expected>,
) -> Reply<Lookup> {
    let hash = input::tx_hash(&hash)?;
    let expected = expected.chain.map(|name| app.config.chain_named(&name)).transpose()?;
    rate.spend()?;
    Ok(Json(lookup::transaction(&app.store, &app.config, &app.stations, hash, expected).await?))
}
