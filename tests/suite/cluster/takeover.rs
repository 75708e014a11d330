//! One fault at a time, placed where it hurts most.

use chaintally::{
    config::Config,
    lease::{Claim, Lease, LeaseLost, Work},
    store::Store,
};
use serde_json::json;

use super::{
    relay::{Fault, Relay},
    start, wait_until_held_by,
};
use crate::support::{Anvil, Engine, Port, Project, ether};

on_both_engines!(a_displaced_holder_is_fenced_out, a_restart_resumes_without_waiting_for_its_lease);

async fn a_displaced_holder_is_fenced_out(engine: Engine) {
    let project = Project::following(&Anvil::start().await, engine).await;
    let store = Store::open(&Config::load(&project.path("chaintally.toml")).unwrap().database).await.unwrap();
    let (mut tx, work) = (store.write().await.unwrap(), || Work::delivering("wallet"));

    let first = Lease::take(&mut tx, work(), Claim::Resume("a")).await.unwrap();
    first.release(&mut tx).await.unwrap();
    // Under the same name, so that only the epoch tells them apart.
    let second = Lease::take(&mut tx, work(), Claim::Share("a")).await.unwrap();

    for refused in [first.check(&mut tx).await, first.renew(&mut tx).await, first.release(&mut tx).await] {
        assert!(refused.unwrap_err().is::<LeaseLost>());
    }
    second.check(&mut tx).await.unwrap();
}

async fn a_restart_resumes_without_waiting_for_its_lease(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let service = project.run().await;
    wait_until_held_by(&project, &project.api).await;
    service.kill().await;
    project.database.query("UPDATE lease SET expires_at = expires_at + 3600000").await;

    let _service = project.run().await;

    anvil.pay(project.address("alice").await, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;
}

#[tokio::test]
async fn a_holder_cut_off_as_it_commits_holds_nobody_up_and_cannot_commit_late() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Postgres).await;
    let (alice, relay, other_port) =
        (project.address("alice").await, Relay::to(&project.database).await, Port::reserve());
    project.set("database", &relay.url);
    let _cut_off = project.run().await;
    wait_until_held_by(&project, &project.api).await;
    project.set("database", &project.database.url);
    let other = start(&project, &other_port).await;

    relay.arm("deposit.credited", Fault::Partition);
    anvil.pay(alice, ether("1")).await;
    relay.wait_until_struck().await;
    wait_until_held_by(&project, &other_port).await;
    project.eventually(&["alice 1 ETH credited"]).await;

    relay.heal();
    other.terminate().await;
    anvil.pay(alice, ether("2")).await;
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;
    wait_until_held_by(&project, &project.api).await;
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_not_made_again() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Postgres).await;
    let (alice, relay) = (project.address("alice").await, Relay::to(&project.database).await);
    let platform = project.client("platform").await;
    project.set("database", &relay.url);
    let _service = project.run().await;
    project.set("database", &project.database.url);

    relay.arm("deposit.credited", Fault::LoseTheAnswer);
    anvil.pay(alice, ether("1")).await;
    relay.wait_until_struck().await;
    anvil.pay(alice, ether("2")).await;
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;

    relay.arm("bob-the-second", Fault::LoseTheAnswer);
    let request = json!({"user_id": "bob-the-second", "chain": "local"});
    platform.try_post("/v1/addresses", request.clone()).await.problem(503);
    let stored = project.database.query("SELECT address FROM deposit_address WHERE user_id <> 'alice'").await;
    let issued = platform.post("/v1/addresses", request).await;
    assert_eq!(stored, [issued["address"].as_str().unwrap().to_lowercase()]);
}
