//! "Where is my deposit?" Asks the books and every configured chain about a transaction.

mod explain;
mod finding;

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use serde::Serialize;
use utoipa::ToSchema;

pub use finding::{Finding, Outcome, Payment};

use self::explain::Evidence;
use crate::{
    catalog::Catalog,
    config::{Chain, Config},
    deposit::DepositView,
    follow::Station,
    model::Hash,
    source::{Mined, SourceError},
    store::{self, Store},
    treasury,
};

/// One chain that hangs must not keep back what the others know.
const WAIT_FOR_CHAIN: Duration = Duration::from_secs(8);

#[derive(Debug, Serialize, ToSchema)]
pub struct Lookup {
    pub tx_hash: String,
    /// That of the first finding. It is `credited` only if every payment to us was.
    pub outcome: Outcome,
    /// In words that support can pass on.
    pub explanation: String,
    /// One for each payment to an address of ours; else one for each chain that has the transaction.
    pub findings: Vec<Finding>,
    /// The chains that did not answer, on which the transaction may have done more.
    pub unchecked_chains: Vec<String>,
}

/// `expected` is the chain on which the user believes they paid.
pub async fn transaction(
    store: &Store,
    config: &Config,
    stations: &[Station],
    hash: Hash,
    expected: Option<&Chain>,
) -> Result<Lookup> {
    let answers = join_all(stations.iter().map(|station| ask(station, hash))).await;

    let mut tx = store.read().await?;
    let catalog = Catalog::load(&mut tx, config).await?;
    let deposits = store::deposits::by_transactions(&mut tx, &[hash]).await?;
    let mut findings = Vec::new();
    for deposit in &deposits {
        findings.push(explain::deposit(deposit, DepositView::new(deposit, &catalog)?, config.chain(deposit.chain)));
    }
    let mut unchecked = Vec::new();
    for (Station { chain, .. }, answer) in stations.iter().zip(answers) {
        match answer {
            Ok(Some(mined)) => {
                let recipients: Vec<_> = mined.transfers.iter().filter_map(|transfer| transfer.to).collect();
                let ours = store::addresses::find(&mut tx, &recipients).await?;
                let state = catalog.chain(chain.id).ok();
                let change = &store::outputs::change_in(&mut tx, chain.id, hash).await?;
                let house_senders = &treasury::house_senders(&mut tx, chain).await?;
                let evidence =
                    Evidence { chain, state, mined: &mined, ours: &ours, deposits: &deposits, change, house_senders };
                findings.extend(evidence.findings());
            }
            Ok(None) => {}
            Err(error) => unchecked.push((chain.name.clone(), error)),
        }
    }
    if let (true, Some((chain, error))) = (findings.is_empty(), unchecked.first()) {
        return Err(SourceError::Unavailable(format!("{chain} may have it, and cannot be asked now: {error}")).into());
    }
    let unchecked_chains: Vec<_> = unchecked.into_iter().map(|(chain, _)| chain).collect();
    findings.sort_by_key(|finding| finding.outcome);
    let (outcome, explanation) = explain::summary(&findings, expected, config);
    let found_on = findings.first().and_then(|finding| config.chain_named(&finding.chain).ok());
    let tx_hash =
        found_on.or(expected).or(config.chains.first()).map_or(hash.to_string(), |chain| chain.id.spell(hash));
    Ok(Lookup { tx_hash, outcome, explanation, findings, unchecked_chains })
}

async fn ask(station: &Station, hash: Hash) -> Result<Option<Mined>, SourceError> {
    let answer = tokio::time::timeout(WAIT_FOR_CHAIN, station.source.transaction(hash)).await;
    answer.unwrap_or_else(|_| Err(SourceError::Unavailable("no endpoint answered in time".into())))
}
