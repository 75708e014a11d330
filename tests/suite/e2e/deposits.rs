//! What is a deposit, and when it is credited.

use alloy::primitives::{B256, U64};
use serde_json::{Value, json};

use crate::support::{
    Anvil, Engine, NO_DEPOSITS, OTHER_PAYER, PAYER, Project, Proxy, TokenKind, assert_says, derived, ether,
};

on_both_engines!(
    native_and_token_deposits_are_credited_once,
    two_deposits_in_one_transaction_are_both_credited,
    a_deposit_waits_for_its_depth,
    a_deposit_waits_until_it_is_finalized,
    policy_ignores_dust_and_holds_large_amounts,
);

async fn native_and_token_deposits_are_credited_once(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let (usdc, usdt) = (anvil.deploy_token(TokenKind::Plain, 18).await, anvil.deploy_token(TokenKind::Silent, 6).await);
    project.list("USDC", usdc);
    project.list("USDT", usdt);
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);

    let payment = anvil.pay(alice, ether("1.5")).await;
    usdc.pay(alice, "999999999.000000000000000001").await;
    usdt.pay(bob, "0.000001").await;

    let credits =
        ["alice 1.5 ETH credited", "alice 999999999.000000000000000001 USDC credited", "bob 0.000001 USDT credited"];
    project.sync_to(&credits).await;
    project.sync_to(&credits).await;

    let deposit = &project.deposits().await[0];
    let block: Value = anvil.call("eth_getBlockByNumber", json!([U64::from(payment.block), false])).await;
    let expected = json!({
        "chain": "local", "block_number": payment.block, "block_hash": block["hash"], "tx_hash": payment.hash,
        "kind": "native", "from": PAYER.to_string(), "address": alice.to_string(),
        "amount_raw": "1500000000000000000", "fee": "0", "net": "1.5",
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&deposit[field], value, "{field}");
    }
}

async fn two_deposits_in_one_transaction_are_both_credited(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let (token, payer) = (anvil.deploy_token(TokenKind::Plain, 6).await, anvil.deploy_batch_payer().await);
    project.list("USDC", token);
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);

    payer.pay_tokens(token, &[(alice, "5"), (bob, "7"), (alice, "5")]).await;

    project.sync_to(&["alice 5 USDC credited", "alice 5 USDC credited", "bob 7 USDC credited"]).await;
}

#[tokio::test]
async fn what_moves_no_listed_value_is_no_deposit() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let (token, liar) = (anvil.deploy_token(TokenKind::Plain, 6).await, anvil.deploy_token(TokenKind::False, 6).await);
    let unlisted = anvil.deploy_token(TokenKind::Plain, 6).await;
    let refuses_payment = anvil.deploy_batch_payer().await.address;
    project.list("USDC", token);
    project.list("LIAR", liar);
    project.import("walter", refuses_payment, 1).await;
    let alice = project.address("alice").await;

    assert!(!anvil.pay(refuses_payment, ether("1")).await.succeeded);
    assert!(!token.pay_from(OTHER_PAYER, alice, "2").await.succeeded);
    assert!(liar.pay(alice, "3").await.succeeded);
    unlisted.pay(alice, "4").await;
    token.pay(alice, "0").await;
    anvil.pay(alice, ether("0")).await;
    token.pay(alice, "5").await;

    project.sync_to(&["alice 5 USDC credited"]).await;
}

#[tokio::test]
async fn payments_by_contracts_are_credited_unless_reverted() {
    let anvil = Anvil::start().await;
    let payer = anvil.deploy_batch_payer().await;
    let alice = derived(0);
    payer.pay_native(&[(alice, ether("1")), (alice, ether("1"))]).await;
    payer.pay_under_revert(alice, ether("2")).await;
    payer.pay_by_self_destruct(alice, ether("4")).await;

    for other_trace_format in [&["trace_"], &["debug_"]] {
        let (project, proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
        proxy.refuse(other_trace_format);
        project.set("chains.local.rpc", [proxy.url()]);
        project.address("alice").await;

        project.sync_to(&["alice 1 ETH credited", "alice 1 ETH credited", "alice 4 ETH credited"]).await;
        assert!(project.deposits().await.iter().all(|deposit| deposit["kind"] == "internal"));
    }
}

async fn a_deposit_waits_for_its_depth(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.confirmations", 3);
    anvil.pay(project.address("alice").await, ether("1")).await;

    for state in ["pending", "pending", "credited"] {
        project.sync_to(&[format!("alice 1 ETH {state}")]).await;
        anvil.mine(1).await;
    }
}

async fn a_deposit_waits_until_it_is_finalized(engine: Engine) {
    let anvil = Anvil::with(&["--slots-in-an-epoch", "2"]).await;
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.confirmations", "finalized");
    anvil.pay(project.address("alice").await, ether("1")).await;

    anvil.mine(3).await;
    project.sync_to(&["alice 1 ETH pending"]).await;
    anvil.mine(1).await;
    project.sync_to(&["alice 1 ETH credited"]).await;
}

#[tokio::test]
async fn a_missing_finalized_tag_credits_nothing() {
    let anvil = Anvil::with(&["--slots-in-an-epoch", "1"]).await;
    let (project, proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    proxy.rewrite(|call, reply| {
        if call["params"][0] == "finalized" {
            reply["result"] = Value::Null;
        }
    });
    project.set("chains.local.rpc", [proxy.url()]);
    project.set("chains.local.confirmations", "finalized");
    anvil.pay(project.address("alice").await, ether("1")).await;
    anvil.mine(100).await;

    let sync = project.exec("sync").await;

    assert_says(&sync.to_string(), &["finalized"]);
    assert!(project.deposits().await.iter().all(|deposit| deposit["status"] == "pending"));
}

async fn policy_ignores_dust_and_holds_large_amounts(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.assets.ETH.min_deposit", "0.1");
    project.set("chains.local.assets.ETH.review_above", "10");
    let alice = project.address("alice").await;
    for amount in ["0.09", "0.1", "10", "10.01"] {
        anvil.pay(alice, ether(amount)).await;
    }

    let outcomes =
        ["alice 0.09 ETH ignored", "alice 0.1 ETH credited", "alice 10 ETH credited", "alice 10.01 ETH held"];
    project.sync_to(&outcomes).await;
}

#[tokio::test]
async fn a_house_senders_gas_is_no_deposit_but_its_tokens_are() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    project.list("USDC", token);
    project.set("chains.local.house_senders", [PAYER]);
    let alice = project.address("alice").await;

    anvil.pay(alice, ether("0.01")).await;
    project.sync_to(NO_DEPOSITS).await;

    token.pay(alice, "5").await;
    project.sync_to(&["alice 5 USDC credited"]).await;
}

#[tokio::test]
async fn a_payment_from_another_deposit_address_is_held() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);

    anvil.pay(alice, ether("3")).await;
    anvil.pay_from(alice, bob, ether("1")).await;

    project.sync_to(&["alice 3 ETH credited", "bob 1 ETH held"]).await;
}

#[tokio::test]
async fn op_bridge_deposits_are_credited() {
    let anvil = Anvil::with(&["--network", "optimism", "--chain-id", "10"]).await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let (alice, bob) = (project.address("alice").await, OTHER_PAYER);
    project.import("bob", bob, 1).await;

    // Bob bridges to himself: the mint is his deposit, and paying it to himself adds nothing.
    for (from, to, amount) in [(PAYER, alice, ether("1")), (bob, bob, ether("2"))] {
        let deposit = json!({
            "type": "0x7e", "sourceHash": B256::from(amount), "isSystemTx": false,
            "from": from, "to": to, "mint": amount, "value": amount,
        });
        assert!(anvil.send(deposit).await.succeeded);
    }

    project.sync_to(&["alice 1 ETH credited", "bob 2 ETH credited"]).await;
    assert!(project.deposits().await.iter().all(|deposit| deposit["kind"] == "bridge"));
}

#[tokio::test]
async fn the_logs_source_finds_the_same_deposits_under_the_same_ids() {
    let anvil = Anvil::start().await;
    let (token, payer) = (anvil.deploy_token(TokenKind::Plain, 6).await, anvil.deploy_batch_payer().await);
    let alice = derived(0);
    payer.pay_tokens(token, &[(alice, "5"), (alice, "5")]).await;
    anvil.mine(20).await;
    anvil.pay(alice, ether("1")).await;

    let mut ids = Vec::new();
    for source in ["receipts", "logs"] {
        let project = Project::following(&anvil, Engine::Sqlite).await;
        project.list("USDC", token);
        project.set("chains.local.source", source);
        project.address("alice").await;
        project.sync_to(&["alice 5 USDC credited", "alice 5 USDC credited", "alice 1 ETH credited"]).await;
        ids.push(project.database.query("SELECT id FROM deposit_record ORDER BY id").await);
    }
    assert_eq!(ids[0], ids[1]);
}

#[tokio::test]
async fn the_logs_source_makes_few_calls_when_only_tokens_are_listed() {
    let anvil = Anvil::start().await;
    let (project, proxy) = (Project::empty(Engine::Sqlite).await, Proxy::to(&anvil));
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    project.add_chain("local", &anvil).await;
    project.unset("chains.local.assets.ETH");
    project.list("USDC", token);
    project.set("chains.local.source", "logs");
    project.set("chains.local.rpc", [proxy.url()]);
    project.ok("init").await;
    token.pay(project.address("alice").await, "5").await;
    anvil.mine(400).await;
    proxy.take_calls();

    project.sync_to(&["alice 5 USDC credited"]).await;

    let calls = proxy.take_calls();
    assert!(calls.len() < 60, "{} calls for 400 blocks", calls.len());
}
