//! The routes that the console reads days, breaks, rescans and timelines from, on both engines.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Desk, HOSTILE};
use crate::support::{Engine, assert_says, derived, http_client, wait_for, wait_until};

on_both_engines!(a_day_is_closed_over_http, a_deposit_is_found_traced_and_rescanned);

fn fields(items: &[Value], name: &str) -> Value {
    items.iter().map(|item| item[name].clone()).collect()
}

async fn a_day_is_closed_over_http(engine: Engine) {
    let desk = Desk::start(engine).await;
    let (api, why) = (&desk.api, json!({"reason": "checked"}));
    desk.project.write("ledger.csv", desk.faulty_ledger());
    desk.project.fails("reconcile --ledger ledger.csv --date 2025-06-01 --out report").await;
    let upload = api.call(Method::POST, "/v1/uploads?job=ledger&date=2025-06-01", Some(desk.faulty_ledger())).await;
    let task = format!("/v1/tasks/{}", upload.ok()["id"].as_str().unwrap());
    assert_eq!(wait_for("the task", async || api.get(&task).await["report"]["run"].as_u64()).await, 2);

    let days = api.list("/v1/days?from=2025-06-01&to=2025-06-30").await;
    assert_eq!(
        (fields(&days, "status"), fields(&days, "open_breaks")),
        (json!(["superseded", "open"]), json!([null, 2]))
    );
    assert!(api.list("/v1/days?from=2025-06-02&to=2025-06-30").await.is_empty());
    assert_says(api.try_get("/v1/days?from=2020-01-01&to=2025-06-30").await.problem(400), &["366 days"]);
    assert_eq!(api.get("/v1/days/2").await["summary"]["counts"]["mismatch"], 1);

    assert_says(api.try_get("/v1/days/1/reports/breaks.csv").await.problem(404), &["command line"]);
    api.try_get("/v1/days/2/reports/..%2FSHA256SUMS").await.problem(404);
    let report = http_client().get(format!("{}/v1/days/2/reports/report.html", desk.project.api.url()));
    let report = report.bearer_auth(&api.key).send().await.unwrap();
    let policy = report.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("sandbox ") && !policy.contains("allow-same-origin"), "{policy}");
    assert_says(&report.text().await.unwrap(), &[&desk.hashes[1].to_string()]);

    assert_says(api.try_post("/v1/days/2/sign-off", why.clone()).await.problem(409), &["2 open breaks"]);
    for item in api.list("/v1/breaks?limit=1").await {
        api.post(&format!("/v1/breaks/{}/resolve", item["id"]), why.clone()).await;
    }
    assert!(api.list("/v1/breaks").await.is_empty());
    assert_eq!(
        fields(&api.list("/v1/breaks?run=2&status=resolved").await, "note"),
        json!(vec!["key:admin: checked"; 2])
    );
    assert_says(api.try_post("/v1/days/1/sign-off", why.clone()).await.problem(409), &["superseded"]);
    assert_eq!(api.post("/v1/days/2/sign-off", why).await["signed_by"], "key:admin");
}

async fn a_deposit_is_found_traced_and_rescanned(engine: Engine) {
    let desk = Desk::start(engine).await;
    let (api, deposit, hash) = (&desk.api, desk.deposit_of("alice").await, desk.hashes[0].to_string());
    let id = deposit["id"].as_str().unwrap();
    let cases = [
        (id.to_owned(), json!(["deposit"])),
        (format!(" {hash} "), json!(["transaction"])),
        (hash[2..].to_uppercase(), json!(["transaction"])),
        (derived(0).to_string().to_lowercase(), json!(["address"])),
        (derived(9).to_string(), json!([])),
        (HOSTILE.into(), json!(["user"])),
        ("ali%".into(), json!([])),
    ];
    for (text, kinds) in cases {
        let query: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        assert_eq!(fields(&api.list(&format!("/v1/search?q={query}")).await, "kind"), kinds, "{text}");
    }

    let states = async || {
        let events = api.list(&format!("/v1/deposits/{id}/events")).await;
        events.iter().map(|event| event["deliveries"][0]["state"].clone()).collect::<Value>()
    };
    wait_until("the first event's delivery", async || states().await == json!(["acknowledged", "dead"])).await;
    api.post("/v1/events/replay", json!({"only_dead": true, "reason": "mended"})).await;
    wait_until("the replay", async || states().await == json!(["acknowledged", "acknowledged"])).await;

    let route = "/v1/chains/local/rescans";
    assert_says(api.try_post(route, json!({"reason": "r"})).await.problem(400), &["say what to scan"]);
    assert_says(
        api.try_post(route, json!({"tx_hash": hash, "to_block": 1, "reason": "r"})).await.problem(400),
        &["not both"],
    );
    api.post(route, json!({"tx_hash": hash, "reason": "r"})).await;
    wait_until("the rescan", async || api.list("/v1/rescans").await[0]["done"] == true).await;
    let rescan = api.list("/v1/rescans").await.remove(0);
    assert_eq!((&rescan["from_block"], &rescan["deposits_found"]), (&deposit["block_number"], &json!(0)));
    api.try_post(&format!("{route}/1/cancel"), json!({"reason": "r"})).await.problem(404);
    assert_says(api.try_post("/v1/chains/local/resume", json!({"reason": "r"})).await.problem(409), &["not halted"]);
}
