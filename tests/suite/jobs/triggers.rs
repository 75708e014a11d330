//! Tasks started over HTTP, from a queue and with a file on the command line.

use chaintally::{config::Route, outbox::transport::rabbitmq};
use lapin::{BasicProperties, options::BasicPublishOptions};
use reqwest::Method;
use serde_json::json;

use super::support::*;
use crate::support::{Engine, http_client, wait_until};

on_both_engines!(http_takes_a_name_to_fetch);

async fn http_takes_a_name_to_fetch(engine: Engine) {
    let shop = Shop::on_sql(engine, Protocol::Local).await;
    let (client, ops, _service) = (shop.client("platform").await, shop.client("ops").await, shop.run().await);
    let request = json!({"job": "shop", "file_name": FILE, "request_id": "1"});

    let task = client.post("/v1/tasks", request.clone()).await;

    assert_eq!((&task["trigger"], &task["window_start"]), (&json!("http"), &json!("2026-05-22T00:00:00Z")));
    assert_eq!(client.post("/v1/tasks", request.clone()).await["id"], task["id"]);
    ops.try_post("/v1/tasks", request).await.problem(403);
    for (request, status) in [
        (json!({"job": "shop", "date": DAY}), 409),
        (json!({"job": "other"}), 404),
        (json!({"job": "shop", "file_name": "../shop_2026-05-22.csv"}), 400),
        (json!({"job": "shop", "file_name": "undated.csv"}), 400),
        (json!({"job": "shop", "from": DAY}), 400),
        (json!({"job": "shop", "from": DAY, "to": DAY}), 400),
        (json!({"job": "shop", "date": "9999-12-31"}), 400),
    ] {
        client.try_post("/v1/tasks", request).await.problem(status);
    }
    shop.inbox.put(FILE, LEDGER);
    let done = shop.task_in("done").await;
    assert_eq!(ops.list(&format!("/v1/tasks?job=shop&state=done&file_name={FILE}")).await, std::slice::from_ref(&done));
    assert_eq!(ops.list("/v1/jobs").await[0]["last_task"], done);
    assert_eq!(client.get("/v1/events").await["data"][0]["data"], done);
}

#[tokio::test]
async fn http_takes_an_upload() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    shop.set("api.max_body_bytes", 1024);
    shop.set("tasks.max_upload_bytes", 4096);
    let (client, _service) = (shop.client("finance").await, shop.run().await);
    let path = format!("/v1/uploads?job=shop&date={DAY}");
    let upload = |blank_lines| client.call(Method::POST, &path, Some(LEDGER.to_owned() + &"\n".repeat(blank_lines)));

    upload(5000).await.problem(413);
    let task = upload(2000).await.ok();

    assert_eq!(shop.task_in("done").await["balanced"], true);
    let result = http_client().get(format!("{}/v1/tasks/{}/result", shop.api.url(), task["id"].as_str().unwrap()));
    assert_eq!(result.bearer_auth(&client.key).send().await.unwrap().text().await.unwrap(), BOTH_MATCH);
    assert_eq!(shop.inbox.names(), [RESULT]);
}

#[tokio::test]
async fn the_result_answers_every_row_of_a_file_given_on_the_command_line() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    shop.write("rules.toml", "[ledger.except]\ntype = ['refund']");
    shop.configure("rules", "rules.toml");
    shop.write("mine.csv", "order,amount,type\nB,2,\nR,1,refund\n\"x#_#true\ny\",1,\nB,2,\n");

    assert_eq!(shop.run_with(&format!("--date {DAY} --ledger mine.csv")).await.0, 1);

    let result = shop.inbox.read(RESULT);
    let rows: Vec<Vec<_>> = result.lines().skip(1).map(|line| line.split_terminator("#_#").collect()).collect();
    let answers: Vec<_> = rows.iter().map(|row| (row[0], row[1], row.len())).collect();
    assert_eq!(answers, [("B", "true", 4), ("R", "false", 4), ("x# _#true y", "false", 4), ("B", "false", 4)]);
    assert!(rows[1][2].contains("Not compared") && rows[3][2].contains("Duplicate"), "{result}");
}

#[tokio::test]
async fn a_message_starts_one_task_however_often_it_comes() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    let (url, queue) = (variable("CHAINTALLY_TEST_RABBITMQ"), format!("requests-{}", rand::random::<u64>()));
    shop.set("tasks.requests", json!({"url": url, "queue": queue}));
    shop.inbox.put(FILE, LEDGER);
    let channel = rabbitmq::connect(&url.parse().unwrap(), &Route::Queue(queue.clone())).await.unwrap();
    let publish = async |id: &str, body: &str| {
        let (options, properties) =
            (BasicPublishOptions::default(), BasicProperties::default().with_message_id(id.into()));
        channel.basic_publish("".into(), queue.as_str().into(), options, body.as_bytes(), properties).await.unwrap();
    };
    let request = json!({"job": "shop", "date": DAY}).to_string();
    publish("1", &request).await;

    let _service = shop.run().await;
    assert_eq!(shop.task_in("done").await["trigger"], "queue");
    publish("1", &request).await;
    publish("2", "not JSON").await;

    wait_until("the refusal", async || shop.task_events().await == ["task.done", "task.refused"]).await;
    assert_eq!(shop.tasks().await.len(), 1);
}

/// `scripts/test` builds the example.
#[tokio::test]
async fn the_example_replaces_stages() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    shop.inbox.put(FILE, "A               1.50\nB               2.00\n");
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_chaintally")).with_file_name("examples/custom_stages");
    let mut command = std::process::Command::new(program);
    command.args(["job", "run", "shop", "--date", DAY]).current_dir(shop.path(""));

    let output = crate::support::Output::of(command).await;

    assert_eq!(output.code, Some(0), "{output}");
    assert_eq!(shop.inbox.read(RESULT), BOTH_MATCH);
    assert_eq!(shop.read("morning.txt"), format!("{FILE}: 0 breaks\n"));
}
