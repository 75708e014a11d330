//! Metrics for Prometheus.
//!
//! Counters and histograms tell what this process did. Gauges are read afresh for each scrape, most of them from the
//! database. They therefore go on growing while a task is stuck, are the same on every instance, and vanish with
//! their subject. Labels hold only names from the configuration, and words of a fixed set.

mod gauges;

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use metrics::{counter, describe_counter, describe_histogram, histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tokio::time::{sleep, timeout};

use self::gauges::Gauges;
use crate::{config::Config, store::Store, watchdog};

const LATENCY_BUCKETS: [f64; 9] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
const DEPTH_BUCKETS: [f64; 7] = [1.0, 2.0, 3.0, 6.0, 12.0, 32.0, 128.0];
/// Well within Prometheus's own time-out, so that it learns that the database is at fault.
const WAIT_FOR_DATABASE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Telemetry(PrometheusHandle);

impl Telemetry {
    /// Installs the process's recorder, so call it once, and before anything is counted.
    pub fn install(config: &Config) -> Result<Self> {
        let recorder = PrometheusBuilder::new()
            .set_buckets(&LATENCY_BUCKETS)?
            .set_buckets_for_metric(Matcher::Suffix("_blocks".into()), &DEPTH_BUCKETS)?
            .install_recorder()?;
        describe_counter!("chaintally_rpc_calls_total", "Calls sent to an endpoint, each of a batch counted.");
        describe_counter!("chaintally_rpc_errors_total", "Requests to an endpoint that failed.");
        describe_histogram!("chaintally_rpc_request_duration_seconds", "How long an endpoint took to answer.");
        describe_counter!("chaintally_reorgs_total", "Reorgs that this process unwound.");
        describe_histogram!("chaintally_reorg_depth_blocks", "How many indexed blocks a reorg removed.");
        describe_counter!("chaintally_task_stalls_total", "Steps that the watchdog dropped and began again.");
        describe_counter!("chaintally_database_write_errors_total", "Writes and commits that failed.");
        // `increase` misses the first count unless the series was there before it.
        counter!("chaintally_database_write_errors_total").increment(0);
        for chain in &config.chains {
            counter!("chaintally_reorgs_total", "chain" => chain.name.clone()).increment(0);
            _ = histogram!("chaintally_reorg_depth_blocks", "chain" => chain.name.clone());
        }
        // Histogram samples pile up until they are folded in, scraped or not.
        let upkeep = recorder.clone();
        tokio::spawn(async move {
            loop {
                sleep(Duration::from_secs(5)).await;
                upkeep.run_upkeep();
            }
        });
        Ok(Self(recorder))
    }

    /// In the text format. Without the database, it says so and leaves out what is stored there.
    pub async fn render(&self, store: &Store, config: &Config) -> String {
        let stored =
            timeout(WAIT_FOR_DATABASE, gauges::read(store, config)).await.unwrap_or_else(|late| Err(late.into()));
        let stored = stored.inspect_err(|error| tracing::warn!("metrics lack the database: {error:#}")).ok();
        let is_up = stored.is_some();
        let gauges = stored.unwrap_or_else(Gauges::new);
        gauges.of(&[]).set("database_up", is_up, "Whether this process can read the database.");
        gauges.of(&[("version", env!("CARGO_PKG_VERSION"))]).set("build_info", true, "The version that runs.");
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks() as u64;
        gauges.of(&[]).set("runtime_tasks", tasks, "Asynchronous tasks that are alive. Steady growth is a leak.");
        let mut stuck = BTreeMap::<_, u64>::new();
        for (task, is_stuck) in watchdog::tasks() {
            *stuck.entry(task).or_default() += u64::from(is_stuck);
        }
        for (task, count) in stuck {
            gauges.of(&[("task", &task)]).set("tasks_stuck", count, "Tasks that only a restart will bring back.");
        }
        self.0.render() + &gauges.render()
    }
}
