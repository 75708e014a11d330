//! The feed and the delivery routes, over HTTP.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Outbox, open, receiver::Receiver, seqs, write};
use crate::support::{Client, Engine, wait_until};

on_both_engines!(
    a_reader_skips_nothing_while_other_processes_write,
    a_cursor_that_would_skip_events_is_gone,
    dead_letters_are_listed_and_replayed_by_those_who_may,
);

async fn page(client: &Client, query: &str) -> (Vec<Value>, String) {
    let page = client.get(&format!("/v1/events?{query}")).await;
    (page["data"].as_array().unwrap().clone(), page["next"].as_str().unwrap().into())
}

async fn a_reader_skips_nothing_while_other_processes_write(engine: Engine) {
    let outbox = Outbox::new(engine).await;
    let (client, _service) = (outbox.project.client("platform").await, outbox.project.run().await);
    let (none, mut cursor) = page(&client, "").await;
    assert!(none.is_empty());

    // Each has connections of its own, lingers between numbering its events and committing, and abandons some.
    let writer = async |number: u64| {
        let store = open(&outbox.project).await;
        for round in 0..12 {
            let tx = write(&store, "test.event", 5).await;
            tokio::time::sleep(std::time::Duration::from_millis((number + round) % 4 * 3)).await;
            if round % 6 > 0 {
                tx.commit().await.unwrap();
            }
        }
    };
    let reader = async {
        let mut read = Vec::new();
        while read.len() < 200 {
            let (events, next) = page(&client, &format!("after={cursor}&wait=50&limit=7")).await;
            assert!((1..=7).contains(&events.len()), "a long poll ended with {} events", events.len());
            read.extend(events.iter().map(|event| event["id"].as_str().unwrap().to_owned()));
            cursor = next;
        }
        read
    };
    let (read, _) = tokio::join!(reader, join_all((0..4).map(writer)));
    assert_eq!(read, outbox.project.database.query("SELECT id FROM local_message ORDER BY seq").await);
    assert_eq!(page(&client, &format!("after={cursor}&wait=1")).await, (vec![], cursor));
}

async fn a_cursor_that_would_skip_events_is_gone(engine: Engine) {
    let outbox = Outbox::new(engine).await;
    let (project, client) = (&outbox.project, outbox.project.client("platform").await);
    let refusal =
        async |query: &str, status| client.try_get(&format!("/v1/events?{query}")).await.problem(status).to_owned();
    let _service = project.run().await;
    outbox.write(3).await;
    let (_, early) = page(&client, "limit=1").await;
    assert_eq!(seqs(&page(&client, "after=1").await.0), [2, 3]);
    assert!(refusal("after=4", 410).await.contains("beyond the last event"));
    for malformed in ["after=x", "after=-1", "after=", "limit=0", "wait=-1"] {
        refusal(malformed, 400).await;
    }

    project.ok("events prune --keep-days 0 --reason space").await;
    outbox.write(2).await;
    assert!(refusal(&format!("after={early}"), 410).await.contains("pruned"));
    let (kept, before_restore) = page(&client, "after=3").await;
    assert_eq!(seqs(&kept), [4, 5]);

    project.ok("restored --reason drill").await;
    assert!(refusal(&format!("after={before_restore}"), 410).await.contains("restored"));
    assert!(refusal("after=4", 410).await.contains("restored"));
    // The follower tells of the halt in its own time.
    project.wait_for_alert("halted").await;
    let (again, after_restore) = page(&client, "").await;
    assert_eq!(again[..2], kept);
    outbox.write(1).await;
    assert_eq!(seqs(&page(&client, &format!("after={after_restore}")).await.0), [seqs(&again).last().unwrap() + 1]);
}

async fn dead_letters_are_listed_and_replayed_by_those_who_may(engine: Engine) {
    let (outbox, receiver) = (Outbox::new(engine).await, Receiver::start().await);
    outbox.webhooks([json!({"name": "wallet", "url": receiver.url(), "retry_for_seconds": 0})]);
    receiver.answer(|seq| if seq == 2 { 200 } else { 500 });
    outbox.write(4).await;
    let (project, _service) = (&outbox.project, outbox.project.run().await);
    let (ops, finance) = (project.client("ops").await, project.client("finance").await);
    wait_until("dead letters", async || finance.list("/v1/destinations").await[0]["dead_letters"] == 3).await;
    assert_eq!(seqs(&ops.list("/v1/destinations/wallet/dead-letters?limit=2").await), [1, 3, 4]);
    ops.try_get("/v1/destinations/walet/dead-letters").await.problem(404);

    receiver.answer(|_| 200);
    let dead = json!({"only_dead": true, "reason": "fixed"});
    finance.try_post("/v1/events/replay", dead.clone()).await.problem(403);
    project.client_with("").try_get("/v1/events").await.problem(401);
    ops.try_post("/v1/events/replay", json!({"reason": "fixed"})).await.problem(400);
    ops.try_post("/v1/events/replay", json!({"first": 1, "reason": " "})).await.problem(400);
    assert_eq!(ops.post("/v1/events/replay", dead).await["queued"], 3);
    assert_eq!(receiver.wait_for(4).await, [1, 2, 3, 4]);
    assert_eq!(receiver.accepted(), page(&ops, "").await.0, "a webhook's body is the feed's item");
    assert_eq!(ops.post("/v1/events/replay", json!({"first": 2, "last": 3, "reason": "lost"})).await["queued"], 2);
    assert_eq!(receiver.wait_for(6).await, [1, 2, 2, 3, 3, 4]);
    assert_eq!(project.database.count("manual_act WHERE action = 'events.replay' AND actor = 'key:ops'").await, 2);
}
