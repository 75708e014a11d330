//! Several endpoints and several chains, some of them sick.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Anvil, Engine, Port, Project, Proxy, TokenKind, assert_says, ether, wait_until};

fn served_blocks(endpoint: &Proxy) -> bool {
    endpoint.take_calls().iter().any(|call| call["method"] == "eth_getBlockReceipts")
}

#[tokio::test]
async fn the_backup_takes_over_and_the_primary_takes_back() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let (mut primary, backup) = (Proxy::to(&anvil), Proxy::to(&anvil));
    project.set("chains.local.rpc", [primary.url(), backup.url()]);
    let alice = project.address("alice").await;
    let _service = project.run().await;
    anvil.pay(alice, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;

    primary.kill();
    anvil.pay(alice, ether("2")).await;
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;
    project.wait_for_alert("endpoint_down").await;

    primary.revive();
    wait_until("the primary to serve alone", async || {
        project.wait_for_block(anvil.pay(alice, ether("0")).await.block).await;
        served_blocks(&primary) & !served_blocks(&backup)
    })
    .await;
    wait_until("the alert to close", async || project.alerts().await.is_empty()).await;
}

#[tokio::test]
async fn sick_chains_do_not_delay_a_healthy_one() {
    let anvil = Anvil::start().await;
    let (hanging, dead) = (Anvil::with(&["--chain-id", "1337"]).await, Anvil::with(&["--chain-id", "4242"]).await);
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let (hanging_proxy, mut dead_proxy) = (Proxy::to(&hanging), Proxy::to(&dead));
    project.add_chain("hanging", &hanging).await;
    project.add_chain("dead", &dead).await;
    // Longer than the test's patience: waiting for this chain even once would fail it.
    project.set("chains.hanging.rpc", json!([{"url": hanging_proxy.url(), "timeout_ms": 600_000}]));
    project.set("chains.dead.rpc", [dead_proxy.url()]);
    let alice = project.address("alice").await;
    hanging_proxy.hold(|_| true);
    dead_proxy.kill();
    let _service = project.run().await;

    for (chain, amount) in [(&hanging, "1"), (&dead, "2"), (&anvil, "4")] {
        chain.pay(alice, ether(amount)).await;
    }
    project.eventually(&["alice 4 ETH credited"]).await;

    hanging_proxy.release();
    dead_proxy.revive();
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited", "alice 4 ETH credited"]).await;
}

#[tokio::test]
async fn an_endpoint_that_times_out_is_passed_over() {
    let anvil = Anvil::start().await;
    let (project, slow) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    slow.slow(Duration::from_secs(600));
    project.set("chains.local.rpc", json!([{"url": slow.url(), "timeout_ms": 200}, anvil.url()]));
    anvil.pay(project.address("alice").await, ether("1")).await;

    project.sync_to(&["alice 1 ETH credited"]).await;
}

#[tokio::test]
async fn endpoints_on_different_forks_credit_nothing() {
    let (anvil, fork) = (Anvil::start().await, Anvil::start().await);
    let project = Project::following(&anvil, Engine::Sqlite).await;
    project.set("chains.local.rpc", [anvil.url(), fork.url()]);
    anvil.pay(project.address("alice").await, ether("1")).await;
    anvil.mine(20).await;
    fork.mine(21).await;

    let _service = project.run().await;

    project.wait_for_alert("disagreement").await;
    assert!(project.deposits().await.iter().all(|deposit| deposit["status"] == "pending"));
}

#[tokio::test]
async fn no_output_shows_an_endpoints_url() {
    let anvil = Anvil::start().await;
    let mut project = Project::following(&anvil, Engine::Sqlite).await;
    let (mut healthy, echoing, closed) = (Proxy::to(&anvil), Proxy::to(&anvil), Port::reserve());
    let with_key = |url: String| format!("{url}/v3/s3cr3tpathkey0123456789?token=s3cr3tquerykey0123456789");
    let echo = format!("{} is over its plan", with_key(echoing.url()));
    echoing.rewrite(move |call, reply| {
        *reply = json!({"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32000, "message": echo}});
    });
    project.set("chains.local.rpc", [closed.url(), echoing.url(), healthy.url()].map(with_key));
    project.env("RUST_LOG", "trace");
    project.env("CHAINTALLY_LOG", "trace");
    anvil.pay(project.address("alice").await, ether("1")).await;

    let service = project.run().await;
    project.eventually(&["alice 1 ETH credited"]).await;
    project.wait_for_alert("endpoint_down").await;
    let mut shown = project.database.query("SELECT data FROM local_message UNION SELECT endpoints FROM chain").await;
    for page in ["/metrics", "/healthz"] {
        shown.push(service.get(page).await.text().await.unwrap());
    }
    shown.push(service.terminate().await.to_string());
    for command in ["status", "status --json", "doctor", "audit"] {
        shown.push(project.exec(command).await.to_string());
    }
    healthy.kill();
    shown.push(project.fails("sync").await);

    assert_says(&shown.concat(), &["rpc1"]);
    for line in shown.iter().flat_map(|text| text.lines()) {
        assert!(!line.contains("s3cr3t"), "{line}");
    }
}

#[tokio::test]
async fn a_forged_receipt_is_caught_and_another_endpoint_serves() {
    let anvil = Anvil::start().await;
    let (project, liar) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    liar.rewrite(|call, reply| {
        if let (Some("eth_getBlockReceipts"), Value::Array(receipts)) = (call["method"].as_str(), &mut reply["result"])
        {
            receipts.iter_mut().for_each(|receipt| receipt["logs"] = json!([]));
        }
    });
    project.list("USDC", token);
    project.set("chains.local.rpc", [liar.url(), anvil.url()]);
    token.pay(project.address("alice").await, "5").await;

    project.sync_to(&["alice 5 USDC credited"]).await;
}
