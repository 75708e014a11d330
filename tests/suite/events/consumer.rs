//! docs/consumer.py, which checks signatures with the reference library of Standard Webhooks.

use std::{collections::BTreeMap, env, process::Command};

use alloy::primitives::U256;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use tokio::net::TcpStream;

use super::{Outbox, SECRET};
use crate::support::{Anvil, Engine, Port, Project, Service, ether, wait_until};

on_both_engines!(its_balances_equal_ours_after_crashes_an_outage_and_a_deep_reorg);

const NEW_SECRET: &str = "whsec_Y2hhaW50YWxseSB0ZXN0IHNlY3JldCAwMDAwMDAwMg";

async fn consumer(project: &Project, port: &Port, secret: &str) -> Service {
    let python = env::var("CHAINTALLY_TEST_WEBHOOKS_PYTHON");
    let mut command = Command::new(python.expect("CHAINTALLY_TEST_WEBHOOKS_PYTHON is not set: use scripts/test"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/consumer.py")).env("WEBHOOK_SECRET", secret);
    command.arg(project.path("wallet.db")).arg(port.address.port().to_string());
    let consumer = Service::spawn(command, port.url());
    wait_until("the consumer to listen", async || TcpStream::connect(port.address).await.is_ok()).await;
    consumer
}

/// Waits until this many deposits are in this state.
async fn wait_for(project: &Project, count: usize, status: &str) {
    let rows = format!("deposit_record WHERE status = '{status}'");
    wait_until(&format!("{count} to be {status}"), async || project.database.count(&rows).await == count).await;
}

/// Once everything is delivered, both sides must hold these amounts for alice and bob.
async fn assert_balances(project: &Project, [alice, bob]: [&str; 2]) {
    wait_until("delivery", async || project.json("events status").await["data"][0]["backlog"] == 0).await;
    let expected = BTreeMap::from([("alice".to_owned(), ether(alice)), ("bob".to_owned(), ether(bob))]);
    let ours = project.database.query("SELECT user_id || ' ' || total FROM user_account").await;
    let ours = ours.iter().map(|row| row.split_once(' ').unwrap());
    assert_eq!(
        ours.map(|(user, wei)| (user.into(), wei.parse::<U256>().unwrap())).collect::<BTreeMap<_, _>>(),
        expected
    );

    let mut wallet = SqliteConnection::connect(project.path("wallet.db").to_str().unwrap()).await.unwrap();
    let theirs = sqlx::query_as::<_, (String, String)>("SELECT user_id, amount FROM balance").fetch_all(&mut wallet);
    let theirs = theirs.await.unwrap().into_iter().map(|(user, amount)| (user, ether(&amount)));
    assert_eq!(theirs.collect::<BTreeMap<_, _>>(), expected);
}

async fn its_balances_equal_ours_after_crashes_an_outage_and_a_deep_reorg(engine: Engine) {
    let (anvil, port) = (Anvil::start().await, Port::reserve());
    let project = Project::following(&anvil, engine).await;
    project.set("chains.local.confirmations", 2);
    project.set("webhooks", [json!({"url": port.url(), "secret": SECRET})]);
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);
    let (mut wallet, mut service) = (consumer(&project, &port, SECRET).await, project.run().await);

    // Each side is killed in turn, while payments are on their way.
    for round in 0..4 {
        for _ in 0..3 {
            anvil.pay(alice, ether("1.000000000000000001")).await;
            anvil.pay(bob, ether("2")).await;
        }
        if round % 2 == 0 {
            wallet.kill().await;
            wallet = consumer(&project, &port, SECRET).await;
        } else {
            service.kill().await;
            service = project.run().await;
        }
    }
    let returning = anvil.pay(alice, ether("100")).await;
    let signed = anvil.signed(returning.hash).await;
    anvil.pay(bob, ether("50")).await;
    anvil.mine(20).await;
    wait_for(&project, 26, "credited").await;
    assert_balances(&project, ["112.000000000000000012", "74"]).await;

    // While the receiver is down, a reorg takes two credits, and one of the payments is mined again.
    wallet.kill().await;
    anvil.reorg_from(returning.block).await;
    wait_for(&project, 2, "reversed").await;
    anvil.resend(&signed).await;
    anvil.mine(1).await;
    wait_for(&project, 25, "credited").await;
    service.kill().await;
    let _both = (project.run().await, consumer(&project, &port, SECRET).await);
    assert_balances(&project, ["112.000000000000000012", "24"]).await;

    // The first credit of each reversed deposit arrives again, after what has overtaken it.
    let first_credits = "SELECT CAST(MIN(seq) AS TEXT) FROM local_message WHERE type = 'deposit.credited' \
         AND subject IN (SELECT subject FROM local_message WHERE type = 'deposit.reversed') GROUP BY subject";
    for seq in project.database.query(first_credits).await {
        project.ok(&format!("events replay {seq} --reason drill")).await;
    }
    assert_balances(&project, ["112.000000000000000012", "24"]).await;
}

#[tokio::test]
async fn either_secret_verifies_during_a_rotation_and_no_other_does() {
    let (outbox, port) = (Outbox::new(Engine::Sqlite).await, Port::reserve());
    let webhook = json!({"name": "wallet", "url": port.url(), "secret": NEW_SECRET, "previous_secret": SECRET});
    outbox.project.set("webhooks", [webhook]);
    let _service = outbox.project.run().await;
    for secret in [SECRET, NEW_SECRET] {
        let _wallet = consumer(&outbox.project, &port, secret).await;
        outbox.write(3).await;
        outbox.wait_for("wallet", 0, 0).await;
    }
    let _wallet = consumer(&outbox.project, &port, "whsec_c29tZWJvZHkgZWxzZSdzIHNlY3JldA==").await;
    outbox.write(1).await;
    wait_until("a refusal", async || outbox.status("wallet").await["last_error"] == "HTTP 401 Unauthorized").await;
}
