//! Keys, roles and limits.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Platform, column};
use crate::support::{Anvil, Engine, Project, wait_until};

on_both_engines!(a_key_is_stored_hashed_and_ends_when_revoked, bad_input_gets_a_problem_that_names_the_cause);

/// Stated apart from the code, so that widening one of these takes two edits.
const RESTRICTED: &[(&str, &[&str])] = &[
    ("post /v1/addresses", &["platform"]),
    ("post /v1/addresses/bulk", &["platform"]),
    ("post /v1/deposits/{id}/approve", &["finance", "ops"]),
    ("post /v1/deposits/{id}/reject", &["finance", "ops"]),
    ("post /v1/debits", &["platform"]),
    ("post /v1/adjustments", &["platform", "finance"]),
    ("post /v1/freezes", &["platform"]),
    ("post /v1/freezes/{id}/capture", &["platform"]),
    ("post /v1/freezes/{id}/release", &["platform"]),
    ("post /v1/transfers", &["platform"]),
    ("post /v1/transfers/{id}/settle", &["finance", "ops"]),
    ("post /v1/users/{user_id}/freeze", &["platform", "ops"]),
    ("post /v1/users/{user_id}/unfreeze", &["platform", "ops"]),
    ("get /v1/blocklist", &["finance", "ops"]),
    ("put /v1/blocklist/{address}", &["ops"]),
    ("delete /v1/blocklist/{address}", &["ops"]),
    ("post /v1/events/replay", &["platform", "ops"]),
    ("get /v1/acts", &["finance", "ops"]),
    ("get /v1/days", &["finance", "ops"]),
    ("get /v1/days/{run}", &["finance", "ops"]),
    ("get /v1/days/{run}/reports/{name}", &["finance", "ops"]),
    ("post /v1/days/{run}/sign-off", &["finance"]),
    ("get /v1/breaks", &["finance", "ops"]),
    ("post /v1/breaks/{id}/resolve", &["finance"]),
    ("post /v1/chains/{chain}/rescans", &["ops"]),
    ("post /v1/chains/{chain}/rescans/{id}/cancel", &["ops"]),
    ("post /v1/chains/{chain}/resume", &["ops"]),
    ("get /v1/sweeps", &["finance", "ops"]),
    ("get /v1/mandates", &["finance", "ops"]),
];

/// The roles that the document gives each route.
fn documented(document: &Value) -> BTreeMap<String, Vec<&str>> {
    let mut routes = BTreeMap::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let needs = operation["security"].as_array().into_iter().flatten();
            routes.insert(format!("{method} {path}"), needs.map(|need| need["key"][0].as_str().unwrap()).collect());
        }
    }
    routes
}

#[tokio::test]
async fn every_route_turns_away_who_may_not_call_it() {
    let Platform { project, api, .. } = &Platform::start(Engine::Sqlite).await;
    let revoked = project.client_with(project.ok("key create gone --role admin").await.trim());
    project.ok("key revoke gone --reason leaked").await;
    let strangers = [project.client_with(""), project.client_with(&format!("ct_{}", "0".repeat(64))), revoked];
    let mut holders = vec![("admin", api.clone())];
    for role in ["platform", "finance", "ops"] {
        holders.push((role, project.client(role).await));
    }

    let document = strangers[0].get("/openapi.json").await;
    let (open, guarded): (BTreeMap<_, _>, _) =
        documented(&document).into_iter().partition(|(_, roles)| roles.is_empty());
    assert_eq!(Vec::from_iter(open.keys()), ["get /healthz", "get /metrics", "get /openapi.json", "get /readyz"]);
    for route in open.keys() {
        strangers[0].get(&route["get ".len()..]).await;
    }
    for (route, roles) in RESTRICTED {
        assert_eq!(guarded[*route], [*roles, &["admin"]].concat(), "{route}");
    }
    for (route, roles) in &guarded {
        let (method, path) = route.split_once(' ').unwrap();
        let (method, path): (Method, _) = (method.to_uppercase().parse().unwrap(), path.replace(['{', '}'], ""));
        for stranger in &strangers {
            let answer = stranger.call(method.clone(), &path, None).await;
            answer.problem(401);
            assert_eq!(answer.headers["www-authenticate"], "Bearer");
        }
        for (role, client) in &holders {
            let status = client.call(method.clone(), &path, None).await.status;
            assert!(status != 401 && status < 500, "{route} as {role}: {status}");
            assert_eq!(status == 403, !roles.contains(role), "{route} as {role}: {status}");
        }
    }
}

async fn a_key_is_stored_hashed_and_ends_when_revoked(engine: Engine) {
    let Platform { project, api, service, .. } = &Platform::start(engine).await;
    let (old, new) = (project.client("platform").await, project.client("platform").await);
    old.get("/v1/status").await;
    let listed = project.json("key list").await;
    let stored = project.database.query("SELECT hash || name || role FROM api_key").await.concat();
    for text in [stored, listed.to_string(), api.get("/v1/acts").await.to_string(), service.log()] {
        assert!(!text.contains(&old.key[3..20]), "{text}");
    }

    assert!(project.fails("key revoke platform --reason rotated").await.contains("several keys"));
    assert!(project.fails("key revoke nobody --reason rotated").await.contains("no key"));
    for _ in 0..2 {
        project.ok(&format!("key revoke {} --reason rotated", listed["data"][1]["id"].as_str().unwrap())).await;
    }
    assert!(old.try_get("/v1/status").await.problem(401).contains("revoked"));
    new.get("/v1/status").await;
    assert_eq!(column(&api.list("/v1/acts").await, "action"), ["key.create", "key.create", "key.create", "key.revoke"]);
}

#[tokio::test]
async fn rates_and_bodies_are_bounded() {
    let limits = [("api.requests_per_second", json!(20)), ("api.lookups_per_second", json!(1))];
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    limits.iter().for_each(|(path, value)| project.set(path, value));
    project.set("api.max_body_bytes", 1_000);
    let (greedy, modest, _service) = (project.client("ops").await, project.client("admin").await, project.run().await);

    greedy.get("/v1/acts").await;
    let answers = join_all((0..200).map(|_| greedy.try_get("/v1/acts"))).await;
    let refused = answers.iter().find(|answer| answer.status != 200).expect("200 requests passed at once");
    assert!(refused.problem(429).contains("20 a second"));
    assert_eq!(refused.headers["retry-after"], "1");
    modest.get("/v1/acts").await;
    wait_until("the rate to allow more", async || greedy.try_get("/v1/acts").await.status == 200).await;

    let answers = join_all((0..200).map(|_| modest.try_get("/readyz"))).await;
    assert!(answers.iter().any(|answer| answer.status == 429));
    let lookup = format!("/v1/transactions/0x{}", "1".repeat(64));
    let answers = join_all((0..10).map(|_| modest.try_get(&lookup))).await;
    assert!(answers.iter().any(|answer| answer.status == 429 && answer.problem(429).contains("lookups")));

    let large = json!({"chain": "local", "user_ids": vec!["someone"; 200]});
    assert!(modest.try_post("/v1/addresses/bulk", large).await.problem(413).contains("max_body_bytes"));
}

async fn bad_input_gets_a_problem_that_names_the_cause(engine: Engine) {
    let Platform { api, .. } = &Platform::start(engine).await;
    for (path, status, cause) in [
        ("/v1/nothing", 404, "no such route"),
        ("/v1/debits", 405, "other methods"),
        ("/v1/deposits?userid=alice", 400, "user_id"),
        ("/v1/deposits?user_id=", 400, "empty"),
        ("/v1/deposits?status=lost", 400, "credited"),
        ("/v1/deposits?chain=mars", 400, "local"),
        ("/v1/deposits?tx_hash=0x12", 400, "64 hex digits"),
        ("/v1/deposits?limit=1001", 400, "1000"),
        ("/v1/deposits?after=x", 400, "next"),
        ("/v1/acts?actor=a%00", 400, "NUL"),
        ("/v1/users/a%00/balances", 400, "NUL"),
        ("/v1/users/a/statement?from=yesterday", 400, "from"),
        ("/v1/deposits/dep_00000000000000000000000000000000", 404, "no deposit"),
    ] {
        let answer = api.try_get(path).await;
        assert!(answer.problem(status).contains(cause), "{path}: {answer:?}");
    }
    for (body, cause) in [
        ("", "user_id"),
        ("{", "JSON"),
        (r#"{"user_id": 7, "chain": "local"}"#, "string"),
        (r#"{"user_id": "a\u0000", "chain": "local"}"#, "control character"),
        (r#"{"user_id": "a", "chain": "local", "coin": "ETH"}"#, "coin"),
    ] {
        let answer = api.call(Method::POST, "/v1/addresses", Some(body.into())).await;
        assert!(answer.problem(400).contains(cause), "{body}: {answer:?}");
    }
}

#[tokio::test]
async fn readiness_takes_the_database_and_health_does_not() {
    let Platform { project, api, .. } = &Platform::start(Engine::Postgres).await;
    api.get("/readyz").await;
    project.database.query("ALTER TABLE deployment RENAME TO elsewhere").await;
    assert!(!api.try_get("/readyz").await.problem(503).contains("deployment"));
    api.get("/healthz").await;
}
