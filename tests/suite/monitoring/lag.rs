//! The lag goes on growing, whatever keeps the index from the chain, and its history is kept.

use jiff::Timestamp;

use super::{LOCAL, patiently_following, second_instance};
use crate::support::{Anvil, Engine, Port, Project, Service, assert_says, wait_until};

on_both_engines!(samples_are_taken_once_while_the_node_is_down, history_is_thinned_without_losing_a_spike);

const STALE_AFTER: &str = "chains.local.stale_after_seconds";

async fn gauge(service: &Service, name: &str) -> f64 {
    service.metric(&format!("chaintally_{name}"), LOCAL).await.unwrap()
}

async fn wait_for_growth(service: &Service) {
    for name in ["sync_lag_blocks", "sync_lag_seconds"] {
        let before = gauge(service, name).await;
        wait_until(&format!("{name} to grow"), async || gauge(service, name).await > before).await;
    }
    assert_eq!(gauge(service, "sync_lag_estimated").await, 1.0);
}

#[tokio::test]
async fn it_grows_while_the_endpoint_is_down_and_ends_with_the_outage() {
    let anvil = Anvil::start().await;
    let (project, mut proxy, service) = patiently_following(&anvil, STALE_AFTER, 3_600).await;
    assert_eq!(gauge(&service, "sync_lag_blocks").await, 0.0);

    proxy.kill();
    wait_for_growth(&service).await;
    assert_says(&project.ok("status").await, &["~"]);

    proxy.revive();
    wait_until("no lag", async || gauge(&service, "sync_lag_blocks").await == 0.0).await;
}

#[tokio::test]
async fn it_grows_while_the_endpoint_is_stale() {
    let anvil = Anvil::start().await;
    let (_project, _proxy, service) = patiently_following(&anvil, STALE_AFTER, 1).await;

    wait_for_growth(&service).await;
    assert_eq!(gauge(&service, "head_block").await, 1.0);
}

#[tokio::test]
async fn it_is_measured_while_a_step_hangs() {
    let anvil = Anvil::start().await;
    let (_project, proxy, service) = patiently_following(&anvil, STALE_AFTER, 3_600).await;

    proxy.hold(|call| call["params"][1] == true);
    anvil.mine(1).await;
    proxy.wait_until_holding().await;
    anvil.mine(4).await;

    wait_until("the new head", async || gauge(&service, "head_block").await == 6.0).await;
    assert_eq!(gauge(&service, "sync_lag_blocks").await, 5.0);
}

async fn samples_are_taken_once_while_the_node_is_down(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, port) = (Project::following(&anvil, engine).await, Port::reserve());
    anvil.mine(1).await;
    project.ok("sync").await;
    let dead = Port::reserve();
    project.set("chains.local.rpc", [dead.url()]);
    let api = project.client("finance").await;

    let _instances = (project.run().await, second_instance(&project, &port).await);

    wait_until("a sample", async || !api.list("/v1/chains/local/lag").await.is_empty()).await;
    let samples = api.list("/v1/chains/local/lag?hours=1").await;
    assert!(samples.iter().all(|sample| sample["lag_blocks"].is_u64() && sample["lag_seconds"].is_u64()));
    assert_eq!(project.database.count("lag_sample WHERE time % 10000 <> 0").await, 0, "one for each interval");
}

async fn history_is_thinned_without_losing_a_spike(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let now = Timestamp::now().as_millisecond();
    let fill = format!(
        "WITH RECURSIVE ago(n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM ago WHERE n < 10000)
        INSERT INTO lag_sample SELECT 31337, {now} - n * 10000, CASE n WHEN 5000 THEN 777 ELSE 1 END, 12 FROM ago"
    );
    project.database.query(&fill).await;
    let (api, _service) = (project.client("platform").await, project.run().await);

    let day = api.list("/v1/chains/local/lag?hours=24").await;

    assert!((355..=362).contains(&day.len()), "{} points", day.len());
    let times: Vec<Timestamp> = day.iter().map(|point| point["time"].as_str().unwrap().parse().unwrap()).collect();
    assert!(times.is_sorted() && times[0].as_millisecond() >= now - 86_400_000);
    assert_eq!(day.iter().filter(|point| point["lag_blocks"] == 777).count(), 1);
    assert_says(api.try_get("/v1/chains/local/lag?hours=0").await.problem(400), &["from 1 to 744"]);
    assert_says(api.try_get("/v1/chains/other/lag").await.problem(404), &["other", "local"]);
}
