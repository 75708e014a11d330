//! A real Prometheus, with the shipped configuration and rules, scraping the binary.

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use super::{
    DAY, add_dead_webhook, anvil_on_june_first, second_instance,
    shipped::{promtool, shipped},
};
use crate::{
    support::{Anvil, Engine, Port, Project, Service, ether, http_client, wait_for, wait_until},
    sweep::Treasury,
};

struct Prometheus {
    _process: Service,
    port: Port,
    _folder: TempDir,
}

impl Prometheus {
    /// Only the targets and the intervals differ from what is shipped.
    async fn scraping(targets: &[&Port]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let targets = json!(targets.iter().map(|port| port.address).collect::<Vec<_>>()).to_string();
        let settings = shipped("config/prometheus/prometheus.yml").replace(r#"["chaintally:8645"]"#, &targets);
        fs::write(folder.path().join("prometheus.yml"), settings.replace("15s", "1s")).unwrap();
        fs::write(folder.path().join("rules.yml"), shipped("config/prometheus/rules.yml")).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={}", port.address));
        let process = Service::spawn(command, port.url()).listening().await;
        wait_until("Prometheus to be ready", async || process.get("/-/ready").await.status() == 200).await;
        Self { _process: process, port, _folder: folder }
    }

    async fn query(&self, query: &str) -> Vec<Value> {
        let url = Url::parse_with_params(&format!("{}/api/v1/query", self.port.url()), [("query", query)]).unwrap();
        let answer: Value = http_client().get(url).send().await.unwrap().json().await.unwrap();
        answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {answer}")).clone()
    }

    async fn series(&self, query: &str) -> Vec<Value> {
        wait_for(query, async || Some(self.query(query).await).filter(|series| !series.is_empty())).await
    }

    /// Waits until the query gives one series, with this value.
    async fn shows(&self, query: &str, value: &str) {
        let shown = async || matches!(&self.query(query).await[..], [only] if only["value"][1] == value);
        wait_until(&format!("{value} from {query}"), shown).await;
    }
}

/// Each query of the dashboard after its panel's title, with the variables filled in as Grafana would.
fn dashboard_queries() -> Vec<(String, String)> {
    let filled = shipped("config/grafana/dashboard.json").replace("$job", "chaintally").replace("$chain", ".+");
    let dashboard: Value = serde_json::from_str(&filled.replace("$__rate_interval", "1m")).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut queries = Vec::new();
    for panel in dashboard["panels"].as_array().unwrap() {
        let targets = panel["targets"].as_array().into_iter().flatten();
        queries.extend(targets.map(|target| (text(&panel["title"]), text(&target["expr"]))));
    }
    for variable in dashboard["templating"]["list"].as_array().unwrap() {
        if let Some(arguments) = text(&variable["query"]).strip_prefix("label_values(") {
            let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
            queries.push((text(&variable["name"]), format!("count by ({label}) ({series})")));
        }
    }
    queries
}

fn query_of(title: &str) -> String {
    dashboard_queries().into_iter().find(|(panel, _)| panel == title).unwrap().1
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    words.filter(|word| word.starts_with("chaintally_")).collect()
}

#[tokio::test]
async fn the_lag_alert_fires_when_the_node_is_stopped() {
    let (anvil, port) = (Anvil::with(&["--block-time", "1"]).await, Port::reserve());
    let project = Project::following(&anvil, Engine::Postgres).await;
    project.set("chains.local.stale_after_seconds", 2);
    let _instances = (project.run().await, second_instance(&project, &port).await);
    let prometheus = Prometheus::scraping(&[&project.api, &port]).await;
    let firing = r#"ALERTS{alertname="ChaintallySyncLag", alertstate="firing", chain="local"}"#;
    prometheus.shows(&format!("count(chaintally_sync_lag_seconds <= 4) unless on () {firing}"), "2").await;
    prometheus.shows(&query_of("Providers"), "0").await;

    drop(anvil);

    prometheus.shows(&query_of("Providers"), "2").await;
    prometheus.shows(firing, "1").await;
    prometheus.shows(&query_of("Chain"), "0").await;
}

#[tokio::test]
async fn every_dashboard_query_has_data_and_counts_two_instances_once() {
    let anvil = anvil_on_june_first().await;
    let Treasury { project, .. } = Treasury::new(&anvil, Engine::Postgres).await;
    let alice = project.address("alice").await;
    anvil.pay(alice, ether("1")).await;
    anvil.warp(DAY).await;
    let undone = anvil.pay(alice, ether("2")).await;
    project.write("ledger.csv", "tx_hash,user_id,asset,amount\n");
    for command in ["sync", "audit", "sweep run --once"] {
        project.ok(command).await;
    }
    project.fails("reconcile --ledger ledger.csv --date 2025-06-01 --out report").await;
    let [port, receiver, dead_node] = [(); 3].map(|()| Port::reserve());
    project.set("chains.local.rpc", [anvil.url(), format!("{}/s3cret", dead_node.url())]);
    project.set("jobs.shop.fetch.folder", "in");
    add_dead_webhook(&project, &receiver);
    let instances = [project.run().await, second_instance(&project, &port).await];
    let prometheus = Prometheus::scraping(&[&project.api, &port]).await;
    anvil.reorg_from(undone.block).await;

    prometheus.shows("sum(up)", "2").await;
    for (panel, query) in dashboard_queries() {
        let series = prometheus.series(&query).await;
        let by_instance = series.iter().any(|series| series["metric"]["instance"].is_string());
        assert!(!by_instance || panel == "chaintally", "{panel} shows a figure once for each instance");
    }
    for name in metric_names(&shipped("config/prometheus/rules.yml")) {
        prometheus.series(name).await;
    }
    let expected = [
        ("Providers", "1"),
        ("Receivers", "2"),
        ("Audit drift", "0"),
        ("Open breaks", "1"),
        ("Sweep backlog", "1"),
        ("Gas wallet", "100"),
    ];
    for (panel, value) in expected {
        prometheus.shows(&query_of(panel), value).await;
    }
    prometheus.shows(&format!("sum({})", query_of("Deposits by state")), "2").await;
    prometheus.shows(r#"max(chaintally_deposits{state="reversed"})"#, "1").await;
    prometheus.shows("sum(chaintally_reorg_depth_blocks_sum)", "1").await;

    for instance in &instances {
        let page = instance.get("/metrics").await.text().await.unwrap();
        assert!(["s3cret", "alice", "0x", "://"].iter().all(|private| !page.contains(private)), "{page}");
        assert!(!instance.log().contains("s3cret"));
        project.write("metrics.txt", &page);
        promtool("check metrics", Some(&project.path("metrics.txt"))).await;
        let manual = shipped("docs/monitoring.md");
        for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE chaintally_")?.split(' ').next()) {
            assert!(manual.contains(&format!("`{name}`")), "{name} is not in docs/monitoring.md");
        }
    }

    // What leaves the configuration leaves the metrics.
    drop(instances);
    project.unset("webhooks");
    let alone = second_instance(&project, &port).await;
    assert_eq!(alone.metric("chaintally_outbox_backlog", "").await, None);
}
