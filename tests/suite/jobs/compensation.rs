//! Tasks that fail, hang or lose their process.

use std::fs;

use serde_json::json;

use super::support::*;
use crate::support::{Anvil, Engine, Project, Service, ether, wait_for, wait_until};

on_both_engines!(a_task_whose_instance_was_killed_is_picked_up);

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) \
    SELECT i AS ref, 1 AS value, i % 2 AS at FROM n";

/// The fields of /proc/PID/stat after the name, if a process is at work on the task.
fn process_of(task: &serde_json::Value) -> Option<Vec<String>> {
    let wanted = format!("attempt\0{}", task["id"].as_str().unwrap());
    let mut processes = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    let process =
        processes.find(|path| fs::read_to_string(path.join("cmdline")).is_ok_and(|it| it.contains(&wanted)))?;
    Some(fs::read_to_string(process.join("stat")).ok()?.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// A service whose task is in the middle of a download.
async fn stalled(engine: Engine) -> (Shop, Service) {
    let shop = Shop::on_sql(engine, Protocol::Ftp).await;
    shop.configure("retries", 0);
    shop.inbox.put(FILE, LEDGER);
    shop.inbox.put(".stall", "");
    shop.request_day().await;
    let service = shop.run().await;
    wait_until("the download to begin", async || shop.inbox.path(".stalled").exists()).await;
    (shop, service)
}

async fn a_task_whose_instance_was_killed_is_picked_up(engine: Engine) {
    let (shop, service) = stalled(engine).await;
    let before = shop.task_in("running").await;
    assert!(process_of(&before).is_some());

    service.kill().await;
    wait_until("the attempt to die with its instance", async || process_of(&before).is_none()).await;
    shop.inbox.remove(".stall");
    let _service = shop.run().await;

    let task = shop.task_in("done").await;
    assert_eq!([&task["attempt"], &task["pickup_count"], &task["retry_count"]], [2, 1, 0]);
    assert_ne!(task["node"], before["node"]);
    assert_eq!(shop.inbox.read(RESULT), BOTH_MATCH);
    assert_eq!(shop.task_events().await, ["task.done"]);
}

#[tokio::test]
async fn a_service_that_is_stopped_hands_its_task_back() {
    let (shop, service) = stalled(Engine::Sqlite).await;

    assert_eq!(service.terminate().await.code, Some(0));

    let task = shop.tasks().await.remove(0);
    assert!(task["state"] == "waiting" && process_of(&task).is_none(), "{task}");
}

#[tokio::test]
async fn a_cancelled_task_is_stopped() {
    let (shop, _service) = stalled(Engine::Sqlite).await;
    let task = shop.task_in("running").await;

    shop.ok(&format!("task cancel {} --reason mistake", task["id"].as_str().unwrap())).await;

    wait_until("the attempt to be stopped", async || process_of(&task).is_none()).await;
    assert!(says(&shop.task_in("terminated").await, "mistake"));
    assert_eq!(shop.task_events().await, ["task.terminated"]);
}

#[tokio::test]
async fn a_task_past_its_time_out_is_stopped_and_terminated() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    shop.configure("chain_sql.query", ENDLESS);
    shop.configure("timeout_seconds", 1);
    shop.inbox.put(FILE, LEDGER);
    shop.request_day().await;

    let _service = shop.run().await;
    let task = shop.task_in("terminated").await;

    assert!(says(&task, "time-out") && process_of(&task).is_none(), "{task}");
    assert_eq!(shop.task_events().await, ["task.alert timed_out", "task.terminated"]);
}

#[tokio::test]
async fn a_failed_delivery_is_retried_and_then_terminates_with_an_alert() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Ftp).await;
    shop.inbox.put(FILE, LEDGER);
    shop.inbox.put(".refuse", "");

    let (code, task) = shop.run_day().await;

    assert_eq!((code, &task["state"], &task["retry_count"]), (2, &json!("terminated"), &json!(2)));
    assert!(says(&task, "cannot deliver") && says(&task, "The disk is full"), "{task}");
    assert_eq!(shop.task_events().await, ["task.alert out_of_retries", "task.terminated"]);
    assert_eq!(shop.archived(&task["result_path"]), BOTH_MATCH);
    assert_eq!(shop.database.count("task_info WHERE status = 4 AND triggered = 3").await, 1);
}

#[tokio::test]
async fn deposits_are_credited_while_a_task_works_at_low_priority() {
    let anvil = Anvil::start().await;
    let shop = Shop::new(Project::following(&anvil, Engine::Sqlite).await, Protocol::Local);
    shop.write("empty.db", "");
    shop.configure("chain_sql", json!({"url": "sqlite://empty.db", "query": ENDLESS, "time_column": "at"}));
    shop.inbox.put(FILE, LEDGER);
    shop.request_day().await;
    let (client, alice, _service) = (shop.client("ops").await, shop.address("alice").await, shop.run().await);
    let task = shop.task_in("running").await;
    wait_for("the attempt to be nice", async || process_of(&task).filter(|stat| stat[16].parse() != Ok(0))).await;

    anvil.pay(alice, ether("1")).await;

    shop.eventually(&["alice 1 ETH credited"]).await;
    assert_eq!(client.list("/v1/tasks?state=running").await.len(), 1);
}
