//! Deposits whose blocks leave the chain.

use crate::support::{Anvil, Engine, Project, TokenKind, assert_says, ether};

on_both_engines!(
    a_reorged_deposit_is_orphaned_and_credited_once_if_it_returns,
    a_reorg_reverses_a_credit_and_the_return_restores_it,
    a_reorg_across_finality_halts_the_chain_until_it_is_resumed,
);

async fn a_reorged_deposit_is_orphaned_and_credited_once_if_it_returns(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.confirmations", 3);
    let alice = project.address("alice").await;
    let _service = project.run().await;

    anvil.pay(alice, ether("1")).await;
    let payment = anvil.pay(alice, ether("2")).await;
    let signed = anvil.signed(payment.hash).await;
    project.eventually(&["alice 1 ETH pending", "alice 2 ETH pending"]).await;

    anvil.reorg_from(payment.block).await;
    project.eventually(&["alice 1 ETH pending", "alice 2 ETH orphaned"]).await;

    let returned = anvil.resend(&signed).await;
    anvil.mine(2).await;
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;
    assert_eq!(project.deposits().await[1]["block_number"], returned.block);
}

async fn a_reorg_reverses_a_credit_and_the_return_restores_it(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    anvil.mine(1).await;
    let payment = anvil.pay(project.address("alice").await, ether("2")).await;
    let signed = anvil.signed(payment.hash).await;
    anvil.mine(5).await;
    project.sync_to(&["alice 2 ETH credited"]).await;

    anvil.reorg_from(payment.block).await;
    project.sync_to(&["alice 2 ETH reversed"]).await;

    anvil.resend(&signed).await;
    project.sync_to(&["alice 2 ETH credited"]).await;
    let entries = project.database.query("SELECT kind FROM ledger_entry ORDER BY seq").await;
    assert_eq!(entries, ["deposit", "reversal", "deposit"]);
}

async fn a_reorg_across_finality_halts_the_chain_until_it_is_resumed(engine: Engine) {
    let anvil = Anvil::with(&["--slots-in-an-epoch", "1"]).await;
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.confirmations", "finalized");
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);
    anvil.mine(1).await;
    let payment = anvil.pay(alice, ether("2")).await;
    anvil.mine(4).await;
    project.sync_to(&["alice 2 ETH credited"]).await;

    anvil.reorg_from(payment.block).await;
    anvil.pay(bob, ether("1")).await;
    anvil.mine(4).await;
    assert_says(&project.fails("sync").await, &["final", "chain resume"]);

    // A restart does not lift the halt.
    let _service = project.run().await;
    project.wait_for_alert("halted").await;
    assert_says(&project.exec("status").await.stdout, &["halted"]);
    assert!(project.deposits().await.iter().all(|deposit| deposit["user_id"] == "alice"));

    project.ok("chain resume local --reason checked").await;
    project.eventually(&["alice 2 ETH reversed", "bob 1 ETH credited"]).await;
}

#[tokio::test]
async fn the_logs_source_unwinds_too() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    project.unset("chains.local.assets.ETH");
    project.list("USDC", token);
    project.set("chains.local.source", "logs");
    let alice = project.address("alice").await;
    token.pay(alice, "1").await;
    anvil.mine(5).await;
    let payment = token.pay(alice, "2").await;
    anvil.mine(5).await;
    project.sync_to(&["alice 1 USDC credited", "alice 2 USDC credited"]).await;

    anvil.reorg_from(payment.block - 2).await;
    token.pay(alice, "4").await;

    project.sync_to(&["alice 1 USDC credited", "alice 2 USDC reversed", "alice 4 USDC credited"]).await;
}
