//! Killing the process, or its endpoint, loses and doubles nothing.

use std::time::Duration;

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::sleep;

use crate::support::{Anvil, Engine, Project, Proxy, TokenKind, ether, wait_until};

on_both_engines!(
    kill_9_at_seeded_moments_loses_and_doubles_nothing,
    killing_the_primary_endpoint_mid_sync_loses_and_doubles_nothing,
    racing_processes_credit_once,
);

/// Pays alice a new amount in each of `count` blocks, with `gap` empty ones after each, and says what she is due.
async fn pay_often(anvil: &Anvil, project: &Project, count: u32, gap: u64) -> Vec<String> {
    let (alice, token) = (project.address("alice").await, anvil.deploy_token(TokenKind::Plain, 6).await);
    project.list("USDC", token);
    let mut credits = Vec::new();
    for amount in (1..=count).map(|amount| amount.to_string()) {
        let asset = if credits.len() % 2 == 0 {
            anvil.pay(alice, ether(&amount)).await;
            "ETH"
        } else {
            token.pay(alice, &amount).await;
            "USDC"
        };
        credits.push(format!("alice {amount} {asset} credited"));
        anvil.mine(gap).await;
    }
    credits
}

async fn kill_9_at_seeded_moments_loses_and_doubles_nothing(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.confirmations", 2);
    let alice = project.address("alice").await;
    let mut random = StdRng::seed_from_u64(9);
    let mut credits = Vec::new();

    for _ in 0..12 {
        for _ in 0..random.random_range(1..6) {
            let amount = (credits.len() + 1).to_string();
            anvil.pay(alice, ether(&amount)).await;
            credits.push(format!("alice {amount} ETH credited"));
        }
        let sync = project.spawn("sync");
        sleep(Duration::from_millis(random.random_range(0..200))).await;
        sync.kill().await;
    }
    anvil.mine(1).await;

    project.sync_to(&credits).await;
}

async fn killing_the_primary_endpoint_mid_sync_loses_and_doubles_nothing(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let (mut primary, backup) = (Proxy::to(&anvil), Proxy::to(&anvil));
    project.set("chains.local.rpc", [primary.url(), backup.url()]);
    let credits = pay_often(&anvil, &project, 20, 9).await;

    primary.hold(|call| call["params"][0] == "0x96");
    let sync = project.spawn("sync");
    primary.wait_until_holding().await;
    wait_until("a first commit", async || project.cursor().await > 0).await;
    primary.kill();

    let outcome = sync.finish().await;
    assert_eq!(outcome.code, Some(0), "{outcome}");
    project.expect(&credits).await;
}

async fn racing_processes_credit_once(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let credits = pay_often(&anvil, &project, 10, 9).await;

    let _service = project.spawn("run");
    join_all([project.ok("sync"), project.ok("sync"), project.ok("sync")]).await;

    project.expect(&credits).await;
}
