//! What users have, and how they came by it.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    input::{Path, Query},
    page::{Page, Paging},
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    catalog::Catalog,
    model::{Account, EntryKind, Funds, Stake},
    store::{
        self,
        search::{Posted, StatementFilter},
    },
};

/// A user's funds in one asset, in whole units.
#[derive(Serialize, ToSchema)]
#[schema(as = Balance)]
pub struct BalanceView {
    chain: String,
    asset: String,
    /// Negative when a reorg took back what was already spent.
    available: String,
    frozen: String,
    total: String,
}

#[derive(Serialize, ToSchema)]
struct StatementLine {
    /// The ledger entry's number.
    seq: u64,
    #[schema(value_type = String, format = DateTime)]
    posted_at: Timestamp,
    kind: EntryKind,
    /// The id of the deposit, debit, adjustment or freeze.
    reference: String,
    /// The account that `amount` left.
    debit: Account,
    /// The account that it entered.
    credit: Account,
    amount: String,
    /// What it did to the user's total: signed, and zero for a freeze or a release.
    change: String,
    /// The balance after it.
    #[serde(flatten)]
    after: BalanceView,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    chain: Option<String>,
    /// Needs `chain`.
    asset: Option<String>,
    /// Entries posted at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Timestamp>,
    /// Entries posted before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    to: Option<Timestamp>,
}

pub fn routes() -> Routes {
    Routes::default().allow(ANY_ROLE, routes!(list_balances)).allow(ANY_ROLE, routes!(get_statement))
}

/// List a user's balances
///
/// An asset appears once the user has had an entry in it.
#[utoipa::path(
    get,
    path = "/v1/users/{user_id}/balances",
    params(("user_id" = String, Path)),
    responses((status = OK, body = Page<BalanceView>))
)]
async fn list_balances(app: App, Path(user_id): Path<String>) -> Reply<Page<BalanceView>> {
    let mut tx = app.store.read().await?;
    let holdings = store::ledger::funds_of(&mut tx, &[&user_id]).await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    let balances = holdings.iter().map(|(stake, funds)| BalanceView::new(stake, *funds, &catalog));
    Ok(Page::whole(balances.collect::<Result<_>>()?))
}

/// Get an account statement
///
/// Every entry that changed the user's funds, each with the balance after it.
#[utoipa::path(
    get,
    path = "/v1/users/{user_id}/statement",
    params(("user_id" = String, Path), Filter, Paging),
    responses((status = OK, body = Page<StatementLine>))
)]
async fn get_statement(
    app: App,
    Path(user_id): Path<String>,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<StatementLine>> {
    let chain = filter.chain.map(|name| app.config.chain_named(&name)).transpose()?;
    let mut tx = app.store.read().await?;
    let catalog = Catalog::load(&mut tx, &app.config).await?;
    let asset = match (chain, filter.asset) {
        (Some(chain), Some(symbol)) => Some(catalog.asset_named(chain, &symbol)?.id),
        (None, Some(_)) => return Err(Problem::invalid("an asset needs its chain")),
        (_, None) => None,
    };
    let chain = chain.map(|chain| chain.id);
    let filter = StatementFilter { user_id: &user_id, chain, asset, from: filter.from, before: filter.to };
    let entries = store::search::statement(&mut tx, filter, paging.keyset()?).await?;
    paging.page(entries, |seq, posted| StatementLine::new(seq, posted, &catalog))
}

impl BalanceView {
    pub fn new(stake: &Stake, funds: Funds, catalog: &Catalog) -> Result<Self> {
        let asset = catalog.asset(stake.chain, stake.asset)?;
        let [available, frozen, total] =
            [funds.available, funds.frozen, funds.total()].map(|part| part.to_decimal(asset.decimals));
        let (chain, asset) = (catalog.chain(stake.chain)?.name.clone(), asset.symbol.clone());
        Ok(Self { chain, asset, available, frozen, total })
    }
}

impl StatementLine {
    fn new(seq: u64, Posted { entry, after, posted_at }: Posted, catalog: &Catalog) -> Result<Self> {
        let decimals = catalog.asset(entry.stake.chain, entry.stake.asset)?.decimals;
        let mut change = Funds::default();
        change.apply(&entry);
        Ok(Self {
            seq,
            posted_at,
            kind: entry.kind,
            debit: entry.debit,
            credit: entry.credit,
            amount: entry.amount.to_decimal(decimals),
            change: change.total().to_decimal(decimals),
            after: BalanceView::new(&entry.stake, after, catalog)?,
            reference: entry.reference,
        })
    }
}
