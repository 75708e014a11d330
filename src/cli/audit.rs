//! `audit`: the books against the chain, and balances against their entries.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context as _, Result, ensure};
use futures_util::{FutureExt, future::join_all};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Context,
    output::{BREAKS, UNDECIDED, or_dash, table},
};
use crate::{
    audit::{self, AssetTotals, Drift, Report},
    follow::Station,
    ledger::{self, Imbalance},
    service,
};

#[derive(clap::Args)]
pub struct Args {
    /// [default: every chain]
    #[arg(long)]
    chain: Option<String>,
    /// How long to wait for a recent block to settle, where no endpoint has the state of a settled one
    #[arg(long, value_name = "SECONDS", default_value_t = 3_600)]
    wait: u32,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let service = context.service().await?;
    let stations = match &args.chain {
        Some(name) => std::slice::from_ref(service.station_named(name)?),
        None => &service.stations,
    };
    ensure!(!stations.is_empty(), "the configuration has no chain to audit");
    let deadline = Instant::now() + Duration::from_secs(args.wait.into());
    let (mut reports, mut undecided) = (Vec::new(), Vec::new());
    for outcome in join_all(stations.iter().map(|station| audit_chain(station, deadline))).await {
        outcome.map_or_else(|error| undecided.push(format!("{error:#}")), |report| reports.push(report));
    }
    if undecided.is_empty() && reports.iter().all(|report| report.addresses == 0) {
        undecided.push("no address is watched, so nothing was compared: issue or import one".into());
    }
    let imbalances: Vec<_> = ledger::prove(&service.store).await?.iter().map(describe_imbalance).collect();

    let has_breaks = !imbalances.is_empty() || reports.iter().any(|report| !report.drifts.is_empty());
    let (verdict, code) = match (has_breaks, undecided.is_empty()) {
        (true, _) => ("breaks", BREAKS),
        (false, false) => ("undecided", UNDECIDED),
        (false, true) => ("balanced", 0),
    };
    undecided.iter().for_each(|reason| tracing::error!("{reason}"));
    let result =
        json!({ "verdict": verdict, "chains": reports, "undecided": undecided, "ledger_imbalances": imbalances });
    context.print(&result, || {
        let ledger = if imbalances.is_empty() {
            "Every balance equals the sum of its entries.".into()
        } else {
            imbalances.join("\n")
        };
        format!("{}{ledger}\nVerdict: {verdict}", reports.iter().map(describe).collect::<String>())
    })?;
    Ok(code.into())
}

async fn audit_chain(station: &Station, deadline: Instant) -> Result<Report> {
    let wait = move || {
        async move {
            ensure!(Instant::now() < deadline, "the block that was read has not settled in time: raise --wait");
            sleep(station.chain.poll_interval).await;
            service::catch_up_unless_followed(station, &CancellationToken::new()).await
        }
        .boxed()
    };
    let audited = async {
        station.source.prepare().await?;
        audit::audit(station, &wait).await
    };
    audited.await.with_context(|| format!("{} is undecided", station.chain.name))
}

fn describe(report: &Report) -> String {
    let Report { chain, addresses, opened, .. } = report;
    let totals = |totals: &AssetTotals| {
        let [opening, inflow, outflow, gas, on_chain] = totals.figures();
        [totals.symbol.clone(), opening, inflow, outflow, gas, on_chain]
    };
    let mut text = format!("{chain}: {addresses} addresses at block {}\n\n", or_dash(report.block_number));
    text += &table(["asset", "opening", "in", "out", "gas", "on chain"], report.assets.iter().map(totals));
    if *opened > 0 {
        text += &format!("\n{opened} balances of imported addresses had no earlier state to be checked against.\n");
    }
    if !report.drifts.is_empty() {
        let row = |drift: &Drift| {
            let Drift { address, user_id, asset, amount, from_block, to_block, deposit, output } = drift.clone();
            [address, user_id, amount, asset, from_block.to_string(), to_block.to_string(), or_dash(deposit.or(output))]
        };
        let last = if report.drifts[0].output.is_some() { "output" } else { "booked as" };
        let header = ["address", "user", "unexplained", "asset", "from block", "to block", last];
        text = text + "\n" + &table(header, report.drifts.iter().map(row));
    }
    text + "\n"
}

fn describe_imbalance(Imbalance { stake, stored, summed }: &Imbalance) -> String {
    format!(
        "{:?} has {} available and {} frozen base units of {} on chain {}, but the entries sum to {} and {}",
        stake.user_id, stored.available, stored.frozen, stake.asset, stake.chain, summed.available, summed.frozen
    )
}
