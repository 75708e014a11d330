//! Stored data rests on chain ids and contracts, not on names, and what is covered never shrinks by itself.

use serde_json::json;

use crate::support::{Anvil, Engine, Project, Proxy, Token, TokenKind, assert_says, ether};

on_both_engines!(renaming_a_chain_or_an_asset_is_harmless, a_changed_contract_decimals_or_xpub_is_refused);

const OTHER_XPUB: &str =
    "xpub68NZiKmJWnxxS6aaHmn81bvJeTESw724CRDs6HbuccFQN9Ku14VQrADWgqbhhTHBaohPX4CjNLf9fq9MYo6oDaPPLPxSb7gwQN3ih19Zm4Y";

async fn with_a_credit(anvil: &Anvil, engine: Engine) -> (Project, Token<'_>) {
    let (project, token) = (Project::following(anvil, engine).await, anvil.deploy_token(TokenKind::Plain, 6).await);
    project.list("USDC", token);
    token.pay(project.address("alice").await, "1").await;
    project.sync_to(&["alice 1 USDC credited"]).await;
    (project, token)
}

async fn renaming_a_chain_or_an_asset_is_harmless(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, token) = with_a_credit(&anvil, engine).await;
    let (alice, id) = (project.address("alice").await, project.deposits().await[0]["id"].clone());

    project.set("chains.local.assets.DOLLAR", project.unset("chains.local.assets.USDC"));
    project.set("chains.devnet", project.unset("chains.local"));
    token.pay(alice, "2").await;

    project.sync_to(&["alice 1 DOLLAR credited", "alice 2 DOLLAR credited"]).await;
    let first = &project.deposits().await[0];
    assert_eq!((&first["id"], &first["chain"]), (&id, &json!("devnet")));
    assert_eq!(project.ok("address new alice --chain devnet").await.trim(), alice.to_string());
    assert_eq!(project.database.count("user_account").await, 1);
}

async fn a_changed_contract_decimals_or_xpub_is_refused(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, token) = with_a_credit(&anvil, engine).await;
    let lookalike = anvil.deploy_token(TokenKind::Plain, 6).await;

    for (setting, value, advice) in [
        ("assets.USDC.contract", json!(lookalike.address), "put that back"),
        ("assets.USDC.decimals", json!(18), "decimals = 6"),
        ("assets.ETH.decimals", json!(9), "decimals = 18"),
        ("xpub", json!(OTHER_XPUB), "put that xpub back"),
    ] {
        project.add_chain("local", &anvil).await;
        project.list("USDC", token);
        project.set(&format!("chains.local.{setting}"), value);
        for command in ["sync", "run", "address new bob --chain local"] {
            project.refuses(command, &[advice]).await;
        }
    }
}

#[tokio::test]
async fn coverage_narrows_only_when_an_operator_says_so() {
    let anvil = Anvil::start().await;
    let (project, token) = with_a_credit(&anvil, Engine::Sqlite).await;

    for (setting, narrower, wider) in [("traces", "off", "auto"), ("source", "logs", "receipts")] {
        project.set(&format!("chains.local.{setting}"), narrower);
        project.refuses("sync", &["could be missed", "chain narrow local"]).await;
        project.set(&format!("chains.local.{setting}"), wider);
    }
    project.unset("chains.local.assets.USDC");
    project.refuses("run", &["could be missed", "chain narrow local"]).await;

    project.ok("chain narrow local --reason delisted").await;
    token.pay(project.address("alice").await, "2").await;
    project.sync_to(&["alice 1 USDC credited"]).await;
}

#[tokio::test]
async fn a_tracer_that_is_down_is_waited_for() {
    let anvil = Anvil::start().await;
    let ((project, _), proxy) = (with_a_credit(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    project.set("chains.local.rpc", [proxy.url()]);
    anvil.deploy_batch_payer().await.pay_native(&[(project.address("alice").await, ether("2"))]).await;

    proxy.refuse(&["debug_", "trace_"]);
    assert_says(&project.fails("sync").await, &["trace"]);

    proxy.refuse(&[]);
    project.sync_to(&["alice 1 USDC credited", "alice 2 ETH credited"]).await;
}

#[tokio::test]
async fn with_no_tracer_it_goes_on_and_says_what_it_cannot_see() {
    let anvil = Anvil::start().await;
    let (project, proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    proxy.refuse(&["debug_", "trace_"]);
    project.set("chains.local.rpc", [proxy.url()]);
    anvil.pay(project.address("alice").await, ether("1")).await;

    project.sync_to(&["alice 1 ETH credited"]).await;

    assert_says(&project.ok("status").await, &["no_traces", "payments made by contracts"]);
}
