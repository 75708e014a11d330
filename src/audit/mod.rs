//! The books against the chain: for each address and asset, opening + in − out − gas = its balance at one block.

mod books;
mod narrow;
mod outputs;
mod read;
mod report;
mod statement;

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use futures_util::future::BoxFuture;
use jiff::Timestamp;

use books::Books;
use narrow::Finding;
use read::Reading;
pub use report::{AssetTotals, Drift, Report};
pub use statement::{StatementLine, statement};

use crate::{
    deposit::{Journal, unexplained},
    follow::{Anchor, Station},
    model::{Alert, AlertKind, Balance, Checkpoint, Scope},
    outbox,
    store::{self, Tx, addresses::WatchedAddress, chains::ChainState},
};

/// Returns after a while in which the follower could advance, or fails if it is time to give up.
pub type Wait<'a> = &'a (dyn Fn() -> BoxFuture<'a, Result<()>> + Sync);

/// Audits one chain, books unexplained inflows as held deposits, and raises or clears its alert.
pub async fn audit(station: &Station, wait: Wait<'_>) -> Result<Report> {
    let state = auditable(station, &mut station.store.read().await?).await?;
    let report = match station.chain.id.network() {
        Some(_) => outputs::audit(station, &state, wait).await?,
        None => audit_balances(station, &state, wait).await?,
    };

    let mut tx = station.store.write().await?;
    let now = station.followed_state(&mut tx).await?;
    // This process may have been paused, and must not clear the drift that a later audit has found.
    if report.drifts.is_empty() && now.unaudited_since != state.unaudited_since {
        return Ok(report);
    }
    let state = ChainState { unaudited_since: Some(Timestamp::now()), ..now };
    store::chains::save(&mut tx, &state).await?;
    store::figures::save_audit(&mut tx, state.id, report.drifts.len()).await?;
    let alert = report.alert_message().map(|message| Alert::new(AlertKind::AuditDrift, "", message));
    outbox::alerts::update(&mut tx, &station.chain, |kind| kind == AlertKind::AuditDrift, alert.as_slice()).await?;
    tx.commit().await?;
    Ok(report)
}

async fn audit_balances(station: &Station, state: &ChainState, wait: Wait<'_>) -> Result<Report> {
    let readings = read::balances(station, state).await?;
    let mut pins: Vec<Checkpoint> = readings.iter().map(|reading| reading.at).collect();
    pins.dedup();
    for pin in &pins {
        await_settled(station, *pin, wait).await?;
    }

    let mut report = Report::new(&station.chain, pins.last().copied().or(state.position.settled));
    let mut probes_left = narrow::MAX_PROBES;
    for reading in readings {
        compare(station, state, &reading, &mut probes_left, &mut report).await?;
    }
    Ok(report)
}

async fn auditable(station: &Station, tx: &mut Tx) -> Result<ChainState> {
    let (state, name) = (station.followed_state(tx).await?, &station.chain.name);
    if let Some(reason) = &state.halted_because {
        bail!("{name} is halted: {reason}");
    }
    let listed = |scope: &Scope| station.chain.assets.iter().all(|asset| scope.assets.contains(&asset.id));
    ensure!(
        state.scope.as_ref().is_some_and(listed),
        "{name} lists an asset that is not indexed yet: run `chaintally sync`"
    );
    let rescans = store::rescans::unfinished(tx, state.id).await?;
    ensure!(rescans.is_empty(), "{name} has a rescan to finish first: let `run` or `sync` do it");
    Ok(state)
}

async fn await_settled(station: &Station, pin: Checkpoint, wait: Wait<'_>) -> Result<()> {
    loop {
        let state = auditable(station, &mut station.store.read().await?).await?;
        if state.position.settled.is_some_and(|settled| settled.at.number >= pin.at.number) {
            let unchanged = station.source.agreed(pin.at.number).await?.at == pin.at;
            ensure!(unchanged, "a reorg removed block {}: audit again", pin.at.number);
            return Ok(());
        }
        wait().await?;
    }
}

async fn compare(
    station: &Station,
    state: &ChainState,
    reading: &Reading,
    probes_left: &mut u32,
    report: &mut Report,
) -> Result<()> {
    let owners = reading.owners(&mut station.store.read().await?, state).await?;
    report.opened += read::open_imported(station, reading, &owners).await?;
    let anchor = station.anchor(&[reading.at.at]).await?;
    let mut tx = station.store.read().await?;
    anchor.check(&mut tx).await?;
    let books = Books::load(&mut tx, state.id, &owners, reading.at.at.number).await?;
    drop(tx);

    let mut apart = Vec::new();
    for owner in &owners {
        for (asset, totals) in station.chain.assets.iter().zip(&mut report.assets) {
            let holding = (owner.address, asset.id);
            let (booked, on_chain) = (books.at(holding, reading.at.at.number), reading.balance(holding));
            let Some(booked) = booked else { continue };
            totals.add(&booked, on_chain);
            let drift = Balance::from(on_chain) - booked.closing();
            if drift != Balance::ZERO {
                apart.push((holding, drift));
            }
        }
    }
    report.addresses += owners.len();
    if !apart.is_empty() {
        let (findings, read) = narrow::locate(station.source.as_ref(), &books, reading.at, &apart, probes_left).await;
        let anchor = station.anchor(&read).await?;
        book(station, &owners, &books, reading.at, &anchor, &findings, report).await?;
    }
    Ok(())
}

/// Reports the findings, and books those that are inflows.
async fn book(
    station: &Station,
    owners: &[WatchedAddress],
    compared: &Books,
    pin: Checkpoint,
    anchor: &Anchor,
    findings: &[Finding],
    report: &mut Report,
) -> Result<()> {
    let chain = &station.chain;
    let owner_of: HashMap<_, _> = owners.iter().map(|owner| (owner.address, owner)).collect();
    let mut tx = station.store.write().await?;
    let state = auditable(station, &mut tx).await?;
    anchor.check(&mut tx).await?;
    let present = Books::load(&mut tx, chain.id, owners, pin.at.number).await?;
    let unchanged = |finding: &Finding| present.agree_on(finding.holding, compared);
    let still_settled = state.position.settled.is_some_and(|settled| settled.at.number >= pin.at.number);
    ensure!(still_settled && findings.iter().all(unchanged), "the books changed during the audit: audit again");

    let mut journal = Journal::open(&mut tx).await?;
    for finding in findings {
        let Finding { holding: (address, asset), since_block, by, change } = *finding;
        let mut deposit = None;
        if let Some(amount) = change.to_amount() {
            let inflow = unexplained::Inflow { asset, amount, since_block, by };
            deposit = Some(unexplained::book(&mut tx, &mut journal, chain.id, owner_of[&address], &inflow).await?);
        }
        report
            .drifts
            .extend(chain.asset(asset).map(|asset| Drift::new(chain, finding, owner_of[&address], asset, deposit)));
    }
    station.settle_and_commit(tx, journal, &state).await
}
