//! Deposit addresses.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    input::{self, Body, Path},
    page::Page,
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    config::{Asset, Chain},
    model::{Amount, AnyAddress, AssetId, Network, Refusal, Role::Platform},
    store::{self, Tx, addresses::WatchedAddress},
    wallet,
};

const MAX_USERS: usize = 10_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AddressRequest {
    #[schema(min_length = 1, max_length = 256)]
    user_id: String,
    chain: String,
    /// What `link` asks for. The native coin if it is listed, else the first asset.
    asset: Option<String>,
    /// How much of `asset` the link asks for, in whole units.
    amount: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkAddressRequest {
    #[schema(max_items = 10000)]
    user_ids: Vec<String>,
    chain: String,
    /// What each `link` asks for.
    asset: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct DepositAddress {
    /// With its EIP-55 checksum on an EVM chain.
    address: String,
    user_id: String,
    chain: String,
    /// Its path below the xpub is 0/index. Null if it was imported.
    index: Option<u64>,
    /// An EIP-681 or BIP21 payment request, for a button or a QR code.
    link: String,
}

/// What a link asks for.
#[derive(Clone, Copy)]
struct Invoice<'a> {
    chain: &'a Chain,
    asset: AssetId,
    amount: Option<Amount>,
}

pub fn routes() -> Routes {
    Routes::default()
        .allow(&[Platform], routes!(issue_address))
        .allow(&[Platform], routes!(issue_addresses))
        .allow(ANY_ROLE, routes!(find_address))
        .allow(ANY_ROLE, routes!(list_user_addresses))
}

/// Issue a user's address
///
/// It is the same one every time, and on every chain that shares the xpub.
#[utoipa::path(post, path = "/v1/addresses", request_body = AddressRequest, responses((status = OK, body = DepositAddress)))]
async fn issue_address(app: App, Body(request): Body<AddressRequest>) -> Reply<DepositAddress> {
    let chain = app.config.chain_named(&request.chain)?;
    let invoice = Invoice::new(chain, request.asset.as_deref(), request.amount.as_deref())?;
    let issued = wallet::issue(&app.store, chain, std::slice::from_ref(&request.user_id)).await?[0];
    Ok(Json(invoice.addressed(issued.spelled_on(chain.id), request.user_id, Some(issued.index))))
}

/// Issue addresses in bulk
///
/// They come in the order asked. One invalid user id refuses the whole request.
#[utoipa::path(
    post,
    path = "/v1/addresses/bulk",
    request_body = BulkAddressRequest,
    responses((status = OK, body = Page<DepositAddress>))
)]
async fn issue_addresses(app: App, Body(request): Body<BulkAddressRequest>) -> Reply<Page<DepositAddress>> {
    Refusal::unless(request.user_ids.len() <= MAX_USERS, || format!("ask for at most {MAX_USERS} users at once"))?;
    let chain = app.config.chain_named(&request.chain)?;
    let invoice = Invoice::new(chain, request.asset.as_deref(), None)?;
    let issued = wallet::issue(&app.store, chain, &request.user_ids).await?.into_iter().zip(request.user_ids);
    Ok(Page::whole(
        issued.map(|(new, user_id)| invoice.addressed(new.spelled_on(chain.id), user_id, Some(new.index))).collect(),
    ))
}

/// Find an address's owner
///
/// It is listed once for each chain that watches it. The list is empty if it is not ours.
#[utoipa::path(
    get,
    path = "/v1/addresses/{address}",
    params(("address" = String, Path, pattern = "^[0-9a-zA-Z]{26,90}$")),
    responses((status = OK, body = Page<DepositAddress>))
)]
async fn find_address(app: App, Path(address): Path<String>) -> Reply<Page<DepositAddress>> {
    let address = input::parse::<AnyAddress>("address", &address)?.key();
    let mut tx = app.store.read().await?;
    let rows = store::addresses::find(&mut tx, &[address]).await?;
    on_each_chain(&mut tx, &app.config.chains, &rows).await
}

/// List a user's addresses, issued and imported
#[utoipa::path(
    get,
    path = "/v1/users/{user_id}/addresses",
    params(("user_id" = String, Path)),
    responses((status = OK, body = Page<DepositAddress>))
)]
async fn list_user_addresses(app: App, Path(user_id): Path<String>) -> Reply<Page<DepositAddress>> {
    let mut tx = app.store.read().await?;
    let rows = store::addresses::of_users(&mut tx, &[user_id]).await?;
    on_each_chain(&mut tx, &app.config.chains, &rows).await
}

async fn on_each_chain(tx: &mut Tx, chains: &[Chain], rows: &[WatchedAddress]) -> Reply<Page<DepositAddress>> {
    let mut listed = Vec::new();
    for chain in chains {
        let Some(state) = store::chains::find(tx, chain.id).await? else { continue };
        let (invoice, watched) =
            (Invoice::new(chain, None, None)?, rows.iter().filter(|row| row.is_watched_on(&state)));
        listed.extend(watched.map(|row| invoice.addressed(row.spelled_on(chain.id), row.user_id.clone(), row.index)));
    }
    Ok(Page::whole(listed))
}

impl<'a> Invoice<'a> {
    fn new(chain: &'a Chain, asset: Option<&str>, amount: Option<&str>) -> Result<Self, Problem> {
        let &Asset { id, decimals, .. } = match asset {
            Some(symbol) => chain.asset_named(symbol)?,
            None if amount.is_some() => return Err(Problem::invalid("an amount needs its asset")),
            None => chain.asset(AssetId::Native).unwrap_or(&chain.assets[0]),
        };
        Ok(Self { chain, asset: id, amount: amount.map(|text| input::amount(text, decimals)).transpose()? })
    }

    fn addressed(self, address: AnyAddress, user_id: String, index: Option<u64>) -> DepositAddress {
        let (address, chain_id) = (address.to_string(), self.chain.id);
        let (link, amount_key, decimals) = match (chain_id.network(), self.asset) {
            (Some(network), _) => (format!("{}:{address}", network.uri_scheme()), "?amount", Network::DECIMALS),
            (None, AssetId::Native) => (format!("ethereum:{address}@{chain_id}"), "?value", 0),
            (None, AssetId::Token(contract)) => {
                (format!("ethereum:{contract}@{chain_id}/transfer?address={address}"), "&uint256", 0)
            }
        };
        let amount = self.amount.map(|amount| format!("{amount_key}={}", amount.to_decimal(decimals)));
        let link = link + &amount.unwrap_or_default();
        DepositAddress { address, user_id, chain: self.chain.name.clone(), index, link }
    }
}
