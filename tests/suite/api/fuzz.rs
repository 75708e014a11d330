//! schemathesis calls every route of the OpenAPI document, with inputs that fit it and inputs that do not.

use std::env;

use serde_json::json;
use tokio::process::Command;

use super::Platform;
use crate::support::{Engine, wait_until};

on_both_engines!(schemathesis_finds_no_server_error_and_no_schema_breach);

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

async fn schemathesis_finds_no_server_error_and_no_schema_breach(engine: Engine) {
    let platform = Platform::with_policy(engine, json!({"review_above": "1000"})).await;
    platform.pay("alice", "1000").await;
    let held = platform.pay("alice", "1001").await;
    let freeze = json!({"id": "f", "user_id": "alice", "chain": "local", "asset": "ETH", "amount": "1", "reason": "r"});
    platform.api.post("/v1/freezes", freeze).await;

    let program = env::var("CHAINTALLY_TEST_SCHEMATHESIS").expect("run the tests with scripts/test");
    let examples = env::var("CHAINTALLY_FUZZ_EXAMPLES").unwrap_or_else(|_| "15".into());
    let output = Command::new(program)
        .args(["run", &format!("{}/openapi.json", platform.project.api.url()), "--checks", CHECKS])
        .args(["--header", &format!("Authorization: Bearer {}", platform.api.key), "--max-examples", &examples])
        .args(["--phases", "coverage,fuzzing", "--seed", "1", "--generation-database", "none", "--no-color"])
        .args(["--suppress-health-check", "all"])
        .env("SCHEMATHESIS_HOOKS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/api/fuzz_hooks.py"))
        .env("KNOWN_DEPOSIT", held.to_string())
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("NO_PROXY", "*")
        .current_dir(platform.project.path(""))
        .kill_on_drop(true)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    assert!(platform.project.database.count("ledger_operation").await > 1, "no request got as far as the ledger");
    let rescans = async || platform.api.list("/v1/rescans").await;
    wait_until("its rescans", async || rescans().await.iter().all(|rescan| rescan["done"] == true)).await;
    platform.project.ok("audit").await;
}
