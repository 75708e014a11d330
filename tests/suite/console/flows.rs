//! Sets a scene, has `flows.mjs` play it in Chromium, and checks what that left in the books.

use std::{env, process::Stdio, time::Duration};

use chaintally::transfer::keys;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
    time::timeout,
};

use super::{Desk, HOSTILE};
use crate::{
    support::{Anvil, Engine, Port, Project, derived, ether, wait_until},
    sweep::{TERMS, Treasury},
};

/// Runs a flow to its end. Each line that it prints is a cue, which `on_cue` acts on while the flow waits.
async fn play(flow: &str, project: &Project, mut scene: Value, mut on_cue: impl AsyncFnMut(&str)) {
    env::var("CHAINTALLY_TEST_PLAYWRIGHT").expect("run the tests with scripts/test");
    scene["url"] = project.api.url().into();
    let mut node = Command::new("node");
    node.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/console/flows.mjs"), flow, &scene.to_string()]);
    let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let (mut cues, mut go_on) = (BufReader::new(node.stdout.take().unwrap()).lines(), node.stdin.take().unwrap());
    while let Some(cue) = timeout(Duration::from_secs(600), cues.next_line()).await.unwrap().unwrap() {
        on_cue(&cue).await;
        go_on.write_all(b"\n").await.unwrap();
    }
    assert!(node.wait().await.unwrap().success(), "the flow {flow} failed: see its standard error");
}

async fn acts(project: &Project, actor: &str) -> Vec<String> {
    project.database.query(&format!("SELECT action FROM manual_act WHERE actor = '{actor}' ORDER BY seq")).await
}

#[tokio::test]
async fn an_operator_finds_what_is_wrong_and_mends_it() {
    let desk = Desk::start(Engine::Postgres).await;
    let (key, address) = (desk.project.client("ops").await.key, derived(0));
    let scene = json!({"key": key, "hash": desk.hashes[0], "address": address, "hostile": HOSTILE});
    play("operator", &desk.project, scene, async |cue| match cue {
        "pay carol" => _ = desk.anvil.pay(desk.project.address("carol").await, ether("1234.5")).await,
        "revoke the key" => _ = desk.project.ok("key revoke ops --reason left").await,
        _ => panic!("{cue}"),
    })
    .await;

    let expected = ["events.replay", "deposit.approve", "deposit.reject", "rescan.request"];
    assert_eq!(acts(&desk.project, "key:ops").await, expected);
    assert_eq!(desk.deposit_of("bob").await["status"], "credited");
    assert_eq!(desk.deposit_of("carol").await["status"], "rejected");
    assert!(desk.receiver.accepted().iter().any(|event| event["seq"] == 2));
}

#[tokio::test]
async fn finance_uploads_a_ledger_resolves_its_breaks_and_signs_the_day_off() {
    let desk = Desk::start(Engine::Sqlite).await;
    let scene =
        json!({"key": desk.project.client("finance").await.key, "ledger": desk.faulty_ledger(), "hostile": HOSTILE});
    play("finance", &desk.project, scene, async |cue| panic!("{cue}")).await;

    assert_eq!(
        acts(&desk.project, "key:finance").await,
        ["task.cancel", "break.resolve", "break.resolve", "day.sign_off"]
    );
    assert_eq!(desk.project.json("day list").await["data"][0]["signed_by"], "key:finance");
}

#[tokio::test]
async fn on_a_phone_an_outage_is_put_down_to_whoever_caused_it() {
    let Desk { service, anvil, project, api, receiver: _receiver, .. } = Desk::start(Engine::Sqlite).await;
    let (mut service, mut anvil) = (Some(service), Some(anvil));
    play("phone", &project, json!({"key": api.key}), async |cue| match cue {
        "stop the node" => anvil = None,
        "stop the service" => service = None,
        "start the service" => service = Some(project.run().await),
        _ => panic!("{cue}"),
    })
    .await;
}

#[tokio::test]
async fn a_halted_chain_is_resumed_and_a_rescan_cancelled() {
    let anvil = Anvil::with(&["--slots-in-an-epoch", "1"]).await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    project.set("chains.local.confirmations", "finalized");
    let payment = anvil.pay(project.address("alice").await, ether("2")).await;
    anvil.mine(4).await;
    project.ok("sync").await;
    anvil.reorg_from(payment.block).await;
    anvil.mine(6).await;
    project.fails("sync").await;
    // It cannot finish while the chain is halted.
    project.ok("rescan --chain local --from 0 --background").await;

    let (admin, _service) = (project.client("admin").await, project.run().await);
    for user in 0..30 {
        admin.post(&format!("/v1/users/user{user}/freeze"), json!({"reason": "to fill two pages"})).await;
    }
    play("halt", &project, json!({"key": project.client("ops").await.key}), async |cue| panic!("{cue}")).await;
    assert_eq!(acts(&project, "key:ops").await, ["rescan.cancel", "chain.resume", "account.unfreeze"]);
}

#[tokio::test]
async fn sweeps_are_shown_and_a_stuck_transfer_is_settled() {
    let anvil = Anvil::start().await;
    let treasury = Treasury::new(&anvil, Engine::Postgres).await;
    let (project, silent_partner) = (&treasury.project, Port::reserve());
    anvil.pay(project.address("alice").await, ether("20")).await;
    treasury.approve(&format!("policy {TERMS} --daily-cap ETH=100")).await;
    treasury.sweep().await;

    let private_key = |byte: u8| format!("ed25519-private-{}\n", alloy::hex::encode([byte; 32]));
    let theirs = keys::private_key(&private_key(2)).unwrap();
    project.write("ours.key", private_key(1));
    project.write("theirs.keys", alloy::hex::encode(ring::signature::KeyPair::public_key(&theirs)));
    project.set("book_of_record", true);
    let channel = json!({
        "our_id": "wallet", "url": silent_partner.url(), "signing_key_file": "ours.key", "partner_keys_file": "theirs.keys",
        "assets": {"ETH": {"chain": "local", "max_amount": "50", "max_owed": "1000"}},
    });
    project.set("channels.cards", channel);
    let (platform, _service) = (project.client("platform").await, project.run().await);
    let order = json!({"id": "t/1", "channel": "cards", "user_id": "alice", "partner_account": "c7", "asset": "ETH", "amount": "12.5"});
    wait_until("the transfer", async || platform.try_post("/v1/transfers", order.clone()).await.status == 202).await;

    let scene = json!({"key": project.client("finance").await.key, "platformKey": platform.key});
    play("treasury", project, scene, async |cue| panic!("{cue}")).await;
    assert_eq!(platform.list("/v1/users/alice/balances").await[0]["available"], "20");
}
