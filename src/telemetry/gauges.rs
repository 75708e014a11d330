//! One scrape's gauges.

use anyhow::Result;
use jiff::Timestamp;
use metrics::{Label, describe_gauge, gauge, with_local_recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use strum::IntoEnumIterator;

use crate::{
    config::{Chain, Config},
    jobs, lag,
    model::{AlertKind, AssetId, DepositState},
    outbox,
    source::EndpointState,
    status::{self, ChainStatus},
    store::{self, Store, Tx, closing::BreakState},
};

const SWEEP_BACKLOG: &str = "Addresses whose sweep is due and credits not yet seen by the sweeper, or unspent outputs.";

pub(super) struct Gauges(PrometheusRecorder);

/// The gauges that share some labels.
pub(super) struct Subject<'a> {
    recorder: &'a PrometheusRecorder,
    labels: Vec<Label>,
}

/// A gauge's value. One that is unknown is left out, since zero would be a claim.
pub(super) struct Reading(Option<f64>);

/// All from one snapshot of the database.
pub(super) async fn read(store: &Store, config: &Config) -> Result<Gauges> {
    let (gauges, mut tx) = (Gauges::new(), store.read().await?);
    for chain in &config.chains {
        let status = status::of_chain(&mut tx, chain).await?;
        progress(&gauges, chain, &status);
        health(&gauges, &status);
        books(&gauges, &mut tx, chain).await?;
    }
    delivery(&gauges, &mut tx).await?;
    reconciliation(&gauges, &mut tx, config).await?;
    Ok(gauges)
}

#[rustfmt::skip]
fn progress(gauges: &Gauges, chain: &Chain, status: &ChainStatus) {
    gauges.of(&[("chain", &chain.name)])
        .set("following", status.following, "Whether any process follows the chain.")
        .set("head_block", status.head, "The highest block on which the endpoints last agreed.")
        .set("head_age_seconds", status.head_age_seconds, "How long the agreed head has stood still.")
        .set("cursor_block", status.cursor, "The last block indexed.")
        .set("settled_block", status.settled, "The last block whose deposits are confirmed.")
        .set("sync_lag_blocks", status.lag_blocks, "Blocks that the chain has made since the last one indexed.")
        .set("sync_lag_estimated", status.lag_estimated, "Whether the lag counts blocks that no endpoint has shown.")
        .set("sync_lag_seconds", status.lag_seconds, "The age of the last block indexed.")
        .set("stale_after_seconds", chain.stale_after.as_secs(), "The age at which a head of this chain is stale.")
        .set("finality_lag_blocks", status.finality_lag_blocks, "Blocks that are indexed and not yet confirmed.")
        .set("finality_lag_seconds", status.finality_lag_seconds, "The block time that those span.")
        .set("oldest_pending_seconds", status.oldest_pending_seconds, "How long a deposit has been pending, or 0.");
}

fn health(gauges: &Gauges, status: &ChainStatus) {
    let chain = ("chain", status.chain.as_str());
    for kind in AlertKind::iter() {
        let open = status.alerts.iter().filter(|alert| alert.kind == kind).count() as u64;
        gauges.of(&[chain, ("kind", &kind.to_string())]).set("open_alerts", open, "Alerts that `status` shows.");
    }
    // Only a follower keeps the endpoints' health up to date, or an instance that fails to become one.
    let is_current = status.following || status.alerts.iter().any(|alert| alert.kind == AlertKind::Paused);
    for health in status.endpoints.iter().filter(|_| is_current) {
        let endpoint = ("endpoint", health.name.as_str());
        gauges.of(&[chain, endpoint]).set("endpoint_head_block", health.head, "The head that the endpoint last gave.");
        for state in EndpointState::iter() {
            let subject = gauges.of(&[chain, endpoint, ("state", &state.to_string())]);
            subject.set("endpoint_state", health.state == state, "1 for the state that the endpoint is in.");
        }
    }
}

#[rustfmt::skip]
async fn books(gauges: &Gauges, tx: &mut Tx, chain: &Chain) -> Result<()> {
    let label = ("chain", chain.name.as_str());
    let counts = store::figures::deposit_counts(tx, chain.id).await?;
    let deposits = |state| counts.get(&state).copied().unwrap_or(0);
    for state in DepositState::iter() {
        gauges.of(&[label, ("state", &state.to_string())]).set("deposits", deposits(state), "Deposits in each state.");
    }

    let (drifts, unaudited_since) = store::figures::last_audit(tx, chain.id).await?;
    let interval = chain.audit_interval.map(|interval| interval.as_secs());
    gauges.of(&[label])
        .set("audit_drifts", drifts, "Changes of balance that the last audit left unexplained.")
        .set("unaudited_seconds", unaudited_since.map(lag::seconds_since), "How long no audit has come to a conclusion.")
        .set("audit_interval_seconds", interval, "How often the chain is to be audited.");

    if chain.id.network().is_some() {
        gauges.of(&[label]).set("sweep_backlog", store::outputs::count_unspent(tx, chain.id).await?, SWEEP_BACKLOG);
    }
    let Some(report) = store::figures::sweeper_report(tx, chain.id).await? else { return Ok(()) };
    let open = store::figures::open_sweeps(tx, chain.id).await?;
    let waiting = report.waiting + deposits(DepositState::Credited).saturating_sub(report.credited);
    // Rounded, and only ever looked at.
    let coins = chain.asset(AssetId::Native).map(|coin| report.gas_balance.to_decimal(coin.decimals).parse());
    gauges.of(&[label])
        .set("open_sweeps", open, "Sweeps that have begun and are not yet confirmed.")
        .set("sweep_backlog", waiting, SWEEP_BACKLOG)
        .set("gas_wallet_coins", Reading(coins.transpose()?), "The gas wallet's balance, in the native coin.")
        .set("last_sweeper_report_timestamp_seconds", report.at, "When the sweeper last reported.");
    Ok(())
}

#[rustfmt::skip]
async fn delivery(gauges: &Gauges, tx: &mut Tx) -> Result<()> {
    for status in outbox::destinations::status(tx).await? {
        gauges.of(&[("destination", &status.name)])
            .set("outbox_backlog", status.backlog, "Events that are neither acknowledged nor dead.")
            .set("outbox_oldest_seconds", status.oldest_seconds, "The age of the oldest event in the backlog, or 0.")
            .set("outbox_dead_letters", status.dead_letters, "Events that delivery has given up on.")
            .set("destination_failing", status.failing_since.is_some(), "Whether every attempt to deliver fails.");
    }
    Ok(())
}

#[rustfmt::skip]
async fn reconciliation(gauges: &Gauges, tx: &mut Tx, config: &Config) -> Result<()> {
    for (source, ran_at) in store::figures::last_reconciliations(tx).await? {
        let open = store::figures::breaks(tx, &source, BreakState::Open).await?;
        let in_transit = store::figures::breaks(tx, &source, BreakState::InTransit).await?;
        gauges.of(&[("source", &source)])
            .set("last_reconciliation_timestamp_seconds", ran_at, "When the source was last reconciled.")
            .set("open_breaks", open, "Breaks that are neither cleared nor resolved.")
            .set("items_in_transit", in_transit, "Cut-off items that wait for their other side.");
    }
    for job in jobs::status(tx, config).await? {
        // Prometheus gives the label `job` to every series itself.
        gauges.of(&[("job_name", &job.name)])
            .set("job_alerting", job.alerting, "Whether the job's last task was terminated, or one is overdue.");
    }
    Ok(())
}

impl Gauges {
    pub fn new() -> Self {
        Self(PrometheusBuilder::new().build_recorder())
    }

    pub fn of(&self, labels: &[(&'static str, &str)]) -> Subject<'_> {
        let labels = labels.iter().map(|(key, value)| Label::new(*key, value.to_string())).collect();
        Subject { recorder: &self.0, labels }
    }

    pub fn render(&self) -> String {
        self.0.handle().render()
    }
}

impl Subject<'_> {
    pub fn set(&self, name: &str, reading: impl Into<Reading>, help: &'static str) -> &Self {
        if let Reading(Some(value)) = reading.into() {
            let name = format!("chaintally_{name}");
            with_local_recorder(self.recorder, || {
                describe_gauge!(name.clone(), help);
                gauge!(name, self.labels.clone()).set(value);
            });
        }
        self
    }
}

impl From<u64> for Reading {
    fn from(number: u64) -> Self {
        Self(Some(number as f64))
    }
}

impl From<bool> for Reading {
    fn from(holds: bool) -> Self {
        Self(Some(holds.into()))
    }
}

impl From<Timestamp> for Reading {
    fn from(time: Timestamp) -> Self {
        Self(Some(time.as_second() as f64))
    }
}

impl<T: Into<Reading>> From<Option<T>> for Reading {
    fn from(known: Option<T>) -> Self {
        known.map_or(Self(None), T::into)
    }
}
