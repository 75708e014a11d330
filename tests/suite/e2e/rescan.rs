//! Scanning old blocks again, which never credits twice.

use crate::support::{Anvil, Engine, NO_DEPOSITS, Project, Proxy, TokenKind, ether, wait_until};

on_both_engines!(
    a_transaction_an_address_and_a_range_are_rescanned_while_run_goes_on,
    a_killed_rescan_resumes_and_does_not_hold_up_new_deposits,
);

async fn a_transaction_an_address_and_a_range_are_rescanned_while_run_goes_on(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, token) = (Project::following(&anvil, engine).await, anvil.deploy_token(TokenKind::Plain, 6).await);
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);
    let first = token.pay(alice, "1").await;
    token.pay(bob, "2").await;
    let third = token.pay(alice, "4").await;
    token.pay(alice, "8").await;
    anvil.pay(alice, ether("16")).await;
    let mut credits = vec!["alice 16 ETH credited"];
    project.sync_to(&credits).await;
    project.list("USDC", token);
    let mut service = project.run().await;
    wait_until("the service to follow", async || project.json("status").await["data"][0]["following"] == true).await;

    for (what, finds) in [
        (format!("--tx {}", first.hash), "alice 1 USDC credited"),
        (format!("--address {bob}"), "bob 2 USDC credited"),
        (format!("--from 1 --to {}", third.block), "alice 4 USDC credited"),
        ("--from 1".into(), "alice 8 USDC credited"),
    ] {
        credits.push(finds);
        for found in [1, 0] {
            assert_eq!(project.json(&format!("rescan --chain local {what}")).await["deposits_found"], found, "{what}");
        }
        project.expect(&credits).await;
    }
    assert!(service.is_running());
}

async fn a_killed_rescan_resumes_and_does_not_hold_up_new_deposits(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, proxy) = (Project::following(&anvil, engine).await, Proxy::to(&anvil));
    let alice = project.address("alice").await;
    anvil.pay(alice, ether("1")).await;
    anvil.mine(200).await;
    let late = anvil.pay(alice, ether("2")).await.block;
    anvil.mine(5).await;
    project.set("chains.local.rpc", [proxy.url()]);
    project.set("chains.local.start_block", anvil.head().await);
    project.sync_to(NO_DEPOSITS).await;

    proxy.hold(move |call| call["params"][0] == format!("{late:#x}") && call["params"][1] == true);
    project.ok("rescan --chain local --from 1 --background").await;
    let service = project.run().await;
    proxy.wait_until_holding().await;
    anvil.pay(alice, ether("4")).await;
    project.eventually(&["alice 1 ETH credited", "alice 4 ETH credited"]).await;
    service.kill().await;
    proxy.release();

    project.sync_to(&["alice 1 ETH credited", "alice 2 ETH credited", "alice 4 ETH credited"]).await;
}

#[tokio::test]
async fn a_rescan_of_what_is_not_there_is_refused() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    anvil.mine(3).await;
    project.sync_to(NO_DEPOSITS).await;

    for (what, reason) in [
        (format!("--tx 0x{}", "1".repeat(64)), "no endpoint of local knows"),
        (format!("--address 0x{}", "1".repeat(40)), "is not watched"),
        ("--from 9".into(), "still to come"),
        ("--from 3 --to 2".into(), "before it begins"),
    ] {
        project.refuses(&format!("rescan --chain local {what}"), &[reason]).await;
    }
}
