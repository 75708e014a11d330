//! The books against on-chain balances.

use alloy::primitives::Address;
use serde_json::{Value, json};

use crate::support::{
    Anvil, Engine, NO_DEPOSITS, OTHER_PAYER, PAYER, Project, Proxy, TokenKind, assert_says, ether, wait_until,
};

on_both_engines!(
    funds_that_another_sweeper_moved_balance,
    an_imported_address_with_history_balances,
    with_traces_off_the_audit_finds_a_contracts_payment_and_a_rescan_does_not_double_it,
    an_approved_inflow_is_credited_once_after_its_transfer_is_found,
);

/// The audit's report on the one chain, which must end with this exit code.
async fn audit(project: &Project, code: i32) -> Value {
    let output = project.exec("audit --json").await;
    assert_eq!(output.code, Some(code), "{output}");
    serde_json::from_str::<Value>(&output.stdout).unwrap()["chains"][0].clone()
}

fn totals<'a>(report: &'a Value, asset: &str) -> [&'a Value; 4] {
    let totals = report["assets"].as_array().unwrap().iter().find(|totals| totals["asset"] == asset).unwrap();
    ["opening", "in", "out", "on_chain"].map(|column| &totals[column])
}

async fn funds_that_another_sweeper_moved_balance(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, token) = (Project::following(&anvil, engine).await, anvil.deploy_token(TokenKind::Silent, 6).await);
    project.list("USDT", token);
    project.set("chains.local.house_senders", [OTHER_PAYER]);
    let alice = project.address("alice").await;
    token.pay(alice, "100").await;

    anvil.pay_from(OTHER_PAYER, alice, ether("0.1")).await;
    assert!(!token.pay_from(alice, PAYER, "101").await.succeeded, "a failed sweep costs gas too");
    token.pay_from(alice, PAYER, "70").await;
    anvil.pay_from(alice, OTHER_PAYER, ether("0.05")).await;
    project.sync_to(&["alice 100 USDT credited"]).await;

    let report = audit(&project, 0).await;
    assert_eq!(totals(&report, "USDT"), ["0", "100", "70", "30"]);
    assert_eq!(totals(&report, "ETH")[..3], ["0", "0.1", "0.05"]);
}

async fn an_imported_address_with_history_balances(engine: Engine) {
    let (anvil, olga) = (Anvil::start().await, Address::repeat_byte(0x01));
    let project = Project::following(&anvil, engine).await;
    anvil.pay(olga, ether("5")).await;
    let cut_over = anvil.pay(olga, ether("2")).await.block;
    project.set("chains.local.start_block", cut_over);
    project.import("olga", olga, cut_over).await;
    project.sync_to(&["olga 2 ETH credited"]).await;

    assert_eq!(totals(&audit(&project, 0).await, "ETH"), ["5", "2", "0", "7"]);
}

/// A project with traces off that has missed a contract's payment of 2 ETH to alice, and that payment's block.
async fn having_missed_a_payment(anvil: &Anvil, engine: Engine) -> (Project, u64) {
    let (project, payer) = (Project::following(anvil, engine).await, anvil.deploy_batch_payer().await);
    project.set("chains.local.traces", "off");
    let alice = project.address("alice").await;
    anvil.mine(7).await;
    let payment = payer.pay_native(&[(alice, ether("2"))]).await;
    payer.pay_under_revert(alice, ether("4")).await;
    anvil.mine(9).await;
    project.sync_to(NO_DEPOSITS).await;
    (project, payment.block)
}

async fn with_traces_off_the_audit_finds_a_contracts_payment_and_a_rescan_does_not_double_it(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, block) = having_missed_a_payment(&anvil, engine).await;

    let drift = &audit(&project, 1).await["drifts"][0];
    assert_eq!(
        [&drift["amount"], &drift["from_block"], &drift["to_block"]],
        [&json!("2"), &json!(block), &json!(block)]
    );
    audit(&project, 0).await;
    project.expect(&["alice 2 ETH held"]).await;

    project.set("chains.local.traces", "auto");
    for _ in 0..2 {
        project.ok("rescan --chain local --from 1").await;
        project.expect(&["alice 2 ETH credited", "alice 2 ETH orphaned"]).await;
    }
    assert_eq!(totals(&audit(&project, 0).await, "ETH"), ["0", "2", "0", "2"]);
}

async fn an_approved_inflow_is_credited_once_after_its_transfer_is_found(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, _) = having_missed_a_payment(&anvil, engine).await;
    let report = audit(&project, 1).await;
    let held = report["drifts"][0]["deposit"].as_str().unwrap();
    project.ok(&format!("deposit approve {held} --reason checked")).await;
    project.expect(&["alice 2 ETH credited"]).await;

    project.set("chains.local.traces", "auto");
    project.ok("rescan --chain local --from 1").await;

    project.expect(&["alice 2 ETH credited", "alice 2 ETH reversed"]).await;
}

#[tokio::test]
async fn an_unexplained_outflow_stays_a_break() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let alice = project.address("alice").await;
    anvil.pay(alice, ether("3")).await;
    anvil.set_balance(alice, ether("1")).await;
    anvil.mine(2).await;
    project.sync_to(&["alice 3 ETH credited"]).await;

    for _ in 0..2 {
        assert_eq!(audit(&project, 1).await["drifts"][0]["amount"], "-2");
    }
    assert_eq!(project.alerts().await, ["audit_drift"]);
}

#[tokio::test]
async fn on_a_pruned_node_the_audit_pins_the_head_and_waits_for_it_to_settle() {
    let anvil = Anvil::with(&["--prune-history"]).await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    project.set("chains.local.confirmations", 4);
    project.set("chains.local.traces", "off");
    anvil.pay(project.address("alice").await, ether("1")).await;
    anvil.mine(5).await;
    project.sync_to(&["alice 1 ETH credited"]).await;
    assert_says(&project.fails("audit --wait 0").await, &["has not settled"]);

    let audit = project.spawn("audit");
    // Once it has read the balances, it follows the chain itself.
    wait_until("the audit to follow", async || project.database.count("lease WHERE epoch > 1").await > 0).await;
    anvil.mine(3).await;

    let outcome = audit.finish().await;
    assert_eq!(outcome.code, Some(0), "{outcome}");
    assert_says(&outcome.stdout, &["at block 6", "balanced"]);
}

#[tokio::test]
async fn an_audit_that_read_nothing_is_undecided() {
    let anvil = Anvil::start().await;
    let (project, proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    project.set("chains.local.rpc", [proxy.url()]);
    anvil.mine(1).await;
    project.sync_to(NO_DEPOSITS).await;
    audit(&project, 2).await;

    project.address("alice").await;
    audit(&project, 0).await;
    proxy.refuse(&["eth_call", "eth_getBalance"]);
    audit(&project, 2).await;
}

#[tokio::test]
async fn run_audits_on_its_schedule() {
    let anvil = Anvil::start().await;
    let (project, _) = having_missed_a_payment(&anvil, Engine::Sqlite).await;
    project.set("chains.local.audit_interval_seconds", 1);

    let _service = project.run().await;

    project.eventually(&["alice 2 ETH held"]).await;
}
