//! `run` as an operator sees it: health, metrics, logs and signals.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Anvil, Engine, Project, Proxy, assert_says, ether, wait_until};

on_both_engines!(sigterm_stops_cleanly_and_a_restart_resumes, commands_work_while_run_does);

const LOCAL: &str = r#"chain="local""#;

async fn sigterm_stops_cleanly_and_a_restart_resumes(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, proxy) = (Project::following(&anvil, engine).await, Proxy::to(&anvil));
    // Longer than the test's patience: stopping must not wait for the request in flight.
    project.set("chains.local.rpc", json!([{"url": proxy.url(), "timeout_ms": 600_000}]));
    let alice = project.address("alice").await;
    let service = project.run().await;
    anvil.pay(alice, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;
    proxy.hold(|_| true);
    proxy.wait_until_holding().await;

    let stopped = service.terminate().await;

    assert_eq!((stopped.code, stopped.stdout.as_str()), (Some(0), ""), "{stopped}");
    assert_eq!(project.json("status").await["data"][0]["following"], false);
    proxy.release();
    anvil.pay(alice, ether("2")).await;
    let _service = project.run().await;
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;
}

async fn commands_work_while_run_does(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let _service = project.run().await;

    let alice = project.address("alice").await;
    anvil.pay(alice, ether("1")).await;
    project.sync_to(&["alice 1 ETH credited"]).await;
    project.ok("audit").await;
    anvil.pay(alice, ether("2")).await;
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;

    let status = &project.json("status").await["data"][0];
    assert_eq!([&status["head"], &status["cursor"], &status["lag_blocks"]], [2, 2, 0]);
    assert_eq!(status["endpoints"][0]["state"], "healthy");
}

#[tokio::test]
async fn metrics_show_lag_in_blocks_and_seconds() {
    let an_hour_ago = jiff::Timestamp::now().as_second() - 3_600;
    let anvil = Anvil::with(&["--timestamp", &an_hour_ago.to_string()]).await;
    let (project, proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    project.set("chains.local.rpc", [proxy.url()]);
    anvil.mine(1).await;
    let service = project.run().await;
    assert_eq!(service.get("/healthz").await.status(), 200);
    project.wait_for_block(1).await;
    let lag = async |unit| service.metric(&format!("chaintally_sync_lag_{unit}"), LOCAL).await.unwrap();

    // The node shows its head and keeps its blocks back, while the chain goes on.
    proxy.hold(|call| call["params"][1] == true);
    anvil.warp(Duration::from_secs(3_600)).await;
    anvil.mine(1).await;
    wait_until("a lag", async || lag("blocks").await == 1.0).await;
    assert!(lag("seconds").await > 3_000.0);

    proxy.release();
    wait_until("no lag", async || lag("blocks").await == 0.0).await;
    assert!(lag("seconds").await < 600.0);
}

#[tokio::test]
async fn metrics_show_a_chain_that_cannot_start() {
    let anvil = Anvil::start().await;
    let (project, mut proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    project.set("chains.local.rpc", [proxy.url()]);
    proxy.kill();

    let service = project.run().await;

    let following = async || service.metric("chaintally_following", LOCAL).await;
    assert_eq!(following().await, Some(0.0));
    proxy.revive();
    wait_until("the chain to be followed", async || following().await == Some(1.0)).await;
}

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    anvil.mine(1).await;
    let service = project.spawn("run --log-format json").listening().await;
    let payment = anvil.pay(project.address("alice").await, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;
    anvil.reorg_from(payment.block).await;
    project.eventually(&["alice 1 ETH reversed"]).await;

    let log = service.terminate().await.stderr + &project.fails("sync --log-format json --config missing.toml").await;

    assert_says(&log, &["reorg", "missing.toml"]);
    for line in log.lines() {
        let event: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert!(["timestamp", "level", "message"].iter().all(|field| event[field].is_string()), "{line}");
    }
}
