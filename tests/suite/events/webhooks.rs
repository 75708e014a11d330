//! Delivery to receivers that work, fail, hang and come back.

use chaintally::{model::DepositId, store};
use serde_json::json;

use super::{
    Outbox, SECRET, open,
    receiver::{HANG, Receiver},
    seqs,
};
use crate::support::{Anvil, Engine, Port, Project, Service, ether, wait_until};

on_both_engines!(
    each_event_arrives_once_through_a_clean_restart,
    a_failing_receiver_or_message_delays_no_other,
    dead_letters_wait_for_a_replay,
    a_replay_sends_one_event_or_a_range_again,
    a_receiver_that_is_down_costs_little_and_misses_nothing,
    an_outage_past_the_retry_period_leaves_dead_letters,
    one_instance_delivers_and_the_other_takes_over,
    an_event_in_flight_survives_kill_9,
    a_credit_is_unacknowledged_until_every_destination_has_it,
    pruning_keeps_what_a_destination_still_needs,
);

fn all(count: u64) -> Vec<u64> {
    (1..=count).collect()
}

async fn with_receiver(engine: Engine) -> (Outbox, Receiver) {
    let (outbox, receiver) = (Outbox::new(engine).await, Receiver::start().await);
    outbox.webhooks([json!({"name": "wallet", "url": receiver.url(), "timeout_ms": 600_000})]);
    (outbox, receiver)
}

async fn each_event_arrives_once_through_a_clean_restart(engine: Engine) {
    let (outbox, receiver) = with_receiver(engine).await;
    outbox.write(2_500).await;
    let service = outbox.project.run().await;
    receiver.wait_for(1).await;
    assert_eq!(service.terminate().await.code, Some(0));

    let _service = outbox.project.run().await;
    outbox.write(5).await;
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(seqs(&receiver.accepted()), all(2_505));
    assert_eq!(outbox.project.database.count("delivery").await, 0);
}

async fn a_failing_receiver_or_message_delays_no_other(engine: Engine) {
    let outbox = Outbox::new(engine).await;
    let (picky, stuck, down) = (Receiver::start().await, Receiver::start().await, Receiver::down());
    picky.answer(|seq| match seq {
        1..=3 => HANG,
        4..=600 => 500,
        _ => 200,
    });
    stuck.answer(|_| HANG);
    let webhook = |name, receiver: &Receiver| json!({"name": name, "url": receiver.url(), "timeout_ms": 600_000});
    outbox.webhooks([webhook("stuck", &stuck), webhook("down", &down), webhook("picky", &picky)]);
    outbox.write(700).await;
    let service = outbox.project.run().await;
    assert_eq!(picky.wait_for(100).await, all(700)[600..]);
    outbox.wait_for("picky", 600, 0).await;
    assert_eq!(service.metric("chaintally_outbox_backlog", "\"stuck\"").await, Some(700.0));
    wait_until("the backlog to age", async || {
        service.metric("chaintally_outbox_oldest_seconds", "\"picky\"").await >= Some(1.0)
    })
    .await;

    picky.answer(|_| 200);
    assert_eq!(picky.wait_for(697).await, all(700)[3..]);
    let shown = service.log() + &outbox.project.ok("events status").await;
    assert!(shown.contains("cannot connect") && shown.contains("HTTP 500"), "{shown}");
    assert!(!shown.contains("hunter2") && !shown.contains(&SECRET[6..]), "{shown}");
}

async fn dead_letters_wait_for_a_replay(engine: Engine) {
    let (outbox, receiver) = (Outbox::new(engine).await, Receiver::start().await);
    outbox.webhooks([json!({"name": "wallet", "url": receiver.url(), "retry_for_seconds": 1, "timeout_ms": 2_000})]);
    receiver.answer(|seq| [200, 307, 400, HANG][seq as usize - 1]);
    outbox.write(4).await;
    let service = outbox.project.run().await;
    outbox.wait_for("wallet", 0, 3).await;
    assert_eq!(seqs(&receiver.accepted()), [1], "a redirect was followed");
    assert_eq!(service.metric("chaintally_outbox_dead_letters", "\"wallet\"").await, Some(3.0));
    let dead = outbox.project.json("events dead").await["data"].as_array().unwrap().clone();
    assert_eq!(seqs(&dead), [2, 3, 4]);
    assert!(dead.iter().all(|letter| letter["attempts"].as_u64() >= Some(2)), "{dead:?}");
    assert!(dead[0]["last_error"].as_str().unwrap().contains("redirects are not followed"));

    receiver.answer(|_| 200);
    assert_eq!(outbox.project.json("events replay 1 2 --dead --reason fixed").await["queued"], 1);
    outbox.wait_for("wallet", 0, 2).await;
    assert_eq!(outbox.project.json("events replay --dead --reason fixed").await["queued"], 2);
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(seqs(&receiver.accepted()), all(4));
}

async fn a_replay_sends_one_event_or_a_range_again(engine: Engine) {
    let (outbox, wallet, other) = (Outbox::new(engine).await, Receiver::start().await, Receiver::start().await);
    outbox.webhooks([json!({"name": "wallet", "url": wallet.url()}), json!({"name": "other", "url": other.url()})]);
    outbox.write(4).await;
    let (project, _service) = (&outbox.project, outbox.project.run().await);
    wallet.wait_for(4).await;
    project.ok("events replay 1 --reason lost").await;
    project.ok("events replay 3 99 --destination wallet --reason lost").await;
    assert_eq!(wallet.wait_for(7).await, [1, 1, 2, 3, 3, 4, 4]);
    assert_eq!(other.wait_for(5).await, [1, 1, 2, 3, 4]);
    assert_eq!(wallet.accepted()[0], wallet.accepted()[1]);

    for (arguments, error) in [
        ("5", "no event"),
        ("18446744073709551615", "no event"),
        ("3 2", "before it begins"),
        ("1 --destination walet", "other, wallet"),
    ] {
        let said = project.fails(&format!("events replay {arguments} --reason lost")).await;
        assert!(said.contains(error), "{said}");
    }
    let acts = project.database.query("SELECT subject FROM manual_act WHERE action = 'events.replay' ORDER BY seq");
    assert_eq!(acts.await, ["events 1-1 to other, wallet", "events 3-4 to wallet"]);
}

async fn a_receiver_that_is_down_costs_little_and_misses_nothing(engine: Engine) {
    let (outbox, mut receiver) = (Outbox::new(engine).await, Receiver::down());
    outbox.webhooks([json!({"name": "wallet", "url": receiver.url()})]);
    outbox.write(5_000).await;
    let _service = outbox.project.run().await;
    wait_until("a failure", async || outbox.status("wallet").await["failing_since"].is_string()).await;

    // Its proxy comes back before it does.
    receiver.answer(|_| 503);
    receiver.listen().await;
    wait_until("some probes", async || receiver.requests() >= 10).await;
    assert!(outbox.project.database.count("delivery").await < 500);
    assert_eq!(outbox.status("wallet").await["backlog"], 5_000);

    receiver.answer(|_| 200);
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(seqs(&receiver.accepted()), all(5_000));
    assert!(receiver.requests() < 5_600, "{} requests", receiver.requests());
    assert!(outbox.status("wallet").await["failing_since"].is_null());
}

async fn an_outage_past_the_retry_period_leaves_dead_letters(engine: Engine) {
    let (outbox, mut receiver) = (Outbox::new(engine).await, Receiver::down());
    outbox.webhooks([json!({"name": "wallet", "url": receiver.url(), "retry_for_seconds": 2})]);
    outbox.write(2_500).await;
    let _service = outbox.project.run().await;
    outbox.wait_for("wallet", 0, 2_500).await;
    receiver.listen().await;
    outbox.project.ok("events replay --dead --reason back").await;
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(seqs(&receiver.accepted()), all(2_500));
}

async fn one_instance_delivers_and_the_other_takes_over(engine: Engine) {
    let (outbox, receiver) = with_receiver(engine).await;
    let first = outbox.project.run().await;
    outbox.write(10).await;
    outbox.wait_for("wallet", 0, 0).await;

    let port = Port::reserve();
    outbox.project.set("api.listen", port.address);
    let second = Service::spawn(outbox.project.command("run"), port.url()).listening().await;
    outbox.write(200).await;
    outbox.wait_for("wallet", 0, 0).await;

    first.terminate().await;
    wait_until("the second to take over", async || second.log().contains("delivering")).await;
    outbox.write(10).await;
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(seqs(&receiver.accepted()), all(220));
}

async fn an_event_in_flight_survives_kill_9(engine: Engine) {
    let (outbox, receiver) = with_receiver(engine).await;
    receiver.answer(|seq| if seq == 2 { HANG } else { 200 });
    outbox.write(5).await;
    let service = outbox.project.run().await;
    outbox.wait_for("wallet", 1, 0).await;
    service.kill().await;

    // Were the lease waited for, this test would run out of patience.
    outbox.project.database.query("UPDATE lease SET expires_at = expires_at + 3600000").await;
    receiver.answer(|_| 200);
    let _service = outbox.project.run().await;
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(seqs(&receiver.accepted()), all(5));
}

async fn a_credit_is_unacknowledged_until_every_destination_has_it(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let (wallet, retired) = (Receiver::start().await, Receiver::down());
    let webhook = |receiver: &Receiver| json!({"url": receiver.url(), "secret": SECRET});
    project.set("webhooks", [webhook(&retired), webhook(&wallet)]);
    anvil.pay(project.address("alice").await, ether("1")).await;
    project.ok("sync").await;
    let id: DepositId = project.deposits().await[0]["id"].as_str().unwrap().parse().unwrap();
    let store = open(&project).await;
    let owed = async || store::outbox::unacknowledged(&mut store.read().await.unwrap(), &[id]).await.unwrap();
    assert_eq!(owed().await, [id], "before anything was sent");

    let service = project.run().await;
    wait_until("both to be tried", async || project.database.count("destination WHERE cursor_seq = 2").await == 2)
        .await;
    wallet.wait_for(2).await;
    assert_eq!(owed().await, [id], "while one destination fails");
    service.terminate().await;

    project.set("webhooks", [webhook(&wallet)]);
    let _service = project.run().await;
    assert_eq!(owed().await, [], "once that one has left the configuration");
    let kinds: Vec<_> = wallet.accepted().iter().map(|event| event["type"].clone()).collect();
    assert_eq!(kinds, ["deposit.detected", "deposit.credited"]);
}

async fn pruning_keeps_what_a_destination_still_needs(engine: Engine) {
    let (outbox, receiver) = with_receiver(engine).await;
    let prune = async |days| outbox.project.json(&format!("events prune --keep-days {days} --reason space")).await;
    receiver.answer(|seq| if seq == 4 { 500 } else { 200 });
    outbox.write(6).await;
    assert_eq!(prune(0).await["pruned"], 0);
    let _service = outbox.project.run().await;
    outbox.wait_for("wallet", 1, 0).await;
    assert_eq!(prune(1).await["pruned"], 0);
    assert_eq!(prune(0).await["pruned"], 3);

    receiver.answer(|_| 200);
    outbox.wait_for("wallet", 0, 0).await;
    assert_eq!(prune(0).await["pruned"], 3);
    outbox.write(1).await;
    assert_eq!(receiver.wait_for(7).await, all(7));
}

#[tokio::test]
async fn a_wrong_setting_is_named_and_no_secret_is_shown() {
    let project = Project::empty(Engine::Sqlite).await;
    let url = "http://127.0.0.1:1/hunter2";
    let good = json!({"url": url, "secret": SECRET});
    let cases = [
        ("webhooks", json!([{"url": url, "secret": "hunter2"}]), "openssl rand"),
        ("webhooks", json!([{"url": url}]), "missing field `secret`"),
        ("webhooks", json!([{"url": "hunter2", "secret": SECRET}]), "http://"),
        ("webhooks", json!([{"url": url, "secret": SECRET, "concurrency": 0}]), "concurrency"),
        ("webhooks", json!([{"url": url, "secret": SECRET, "name": "a b"}]), "name must be"),
        ("webhooks", json!([good, good]), "give each a `name`"),
        ("brokers", json!([{"url": "amqp://me:hunter2@127.0.0.1:1"}]), "`queue` or `exchange`"),
        ("brokers", json!([{"url": url, "queue": "q"}]), "amqps://"),
        ("brokers", json!([{"url": "amqp://127.0.0.1:1", "queue": "q".repeat(256)}]), "255 bytes"),
    ];
    for (section, settings, expected) in cases {
        project.set(section, settings);
        let said = project.fails("events status").await;
        assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
        project.unset(section);
    }
}
