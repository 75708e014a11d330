//! Delivery to a real RabbitMQ.

use std::{
    env, fs,
    process::{Child, Command},
    time::{Duration, Instant},
};

use chaintally::{config::Route, outbox::transport::rabbitmq};
use lapin::{
    Channel,
    options::{BasicGetOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Outbox, seqs, write};
use crate::support::{Engine, Port, wait_until};

/// A broker of one test's own, which it may kill.
struct Broker {
    folder: TempDir,
    port: Port,
    script: Option<Child>,
}

impl Broker {
    async fn start(&mut self) {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/rabbitmq"));
        let script = command.arg(self.folder.path()).arg(self.port.address.port().to_string()).spawn().unwrap();
        let script = self.script.insert(script);
        // On a busy machine Erlang needs more patience than `wait_until` has.
        let deadline = Instant::now() + Duration::from_secs(300);
        while !self.folder.path().join("ready").exists() {
            assert!(script.try_wait().unwrap().is_none() && Instant::now() < deadline, "RabbitMQ did not start");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// RabbitMQ may take seconds to write a new queue's definition, and forgets the queue if it dies before.
    async fn wait_until_stored(&self, queue: &str) {
        let mut search = Command::new("grep");
        search.args(["-rq", "--exclude-dir=msg_stores", queue]).arg(self.folder.path().join("data"));
        wait_until("the queue's definition on disk", async || search.status().unwrap().success()).await;
    }

    async fn kill(&mut self) {
        signal("KILL", &fs::read_to_string(self.folder.path().join("pid")).unwrap());
        let mut script = self.script.take().unwrap();
        wait_until("RabbitMQ to end", async || script.try_wait().unwrap().is_some()).await;
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(mut script) = self.script.take() {
            signal("TERM", &script.id().to_string());
            let _ = script.wait();
        }
    }
}

fn signal(name: &str, pid: &str) {
    let _ = Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status();
}

/// The broker that tests share, and a name that no other uses on it.
fn shared_broker() -> (String, String) {
    let url = env::var("CHAINTALLY_TEST_RABBITMQ");
    (url.expect("CHAINTALLY_TEST_RABBITMQ is not set: use scripts/test"), format!("test-{}", rand::random::<u64>()))
}

async fn connect(url: &str, route: Route) -> Channel {
    rabbitmq::connect(&url.parse().unwrap(), &route).await.unwrap()
}

/// Empties the queue, and checks each message's properties.
async fn drain(channel: &Channel, queue: &str) -> Vec<u64> {
    let mut events = Vec::new();
    while let Some(message) = channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await.unwrap() {
        let event: Value = serde_json::from_slice(&message.data).unwrap();
        assert_eq!(message.properties.delivery_mode(), &Some(2));
        assert_eq!(message.properties.message_id().as_ref().unwrap().as_str(), event["id"]);
        events.push(event);
    }
    seqs(&events)
}

#[tokio::test]
async fn confirmed_and_unsent_events_both_survive_a_killed_broker() {
    let mut broker = Broker { folder: TempDir::new().unwrap(), port: Port::reserve(), script: None };
    let (outbox, url) = (Outbox::new(Engine::Sqlite).await, format!("amqp://guest:guest@{}/", broker.port.address));
    outbox.project.set("brokers", [json!({"name": "queue", "url": url, "queue": "deposits"})]);
    broker.start().await;
    let service = outbox.project.run().await;
    outbox.write(1_200).await;
    outbox.wait_for("queue", 0, 0).await;

    broker.wait_until_stored("deposits").await;
    broker.kill().await;
    outbox.write(1_200).await;
    wait_until("a failure", async || outbox.status("queue").await["failing_since"].is_string()).await;
    broker.start().await;
    outbox.wait_for("queue", 0, 0).await;

    let mut arrived = drain(&connect(&url, Route::Queue("deposits".into())).await, "deposits").await;
    assert_eq!(arrived[..1_200], (1..=1_200).collect::<Vec<_>>());
    arrived.sort_unstable();
    assert_eq!(arrived, (1..=2_400).collect::<Vec<_>>());
    assert!(!service.log().contains("guest"), "{}", service.log());
}

#[tokio::test]
async fn an_unroutable_event_is_kept_until_a_queue_takes_it() {
    let (outbox, (url, name)) = (Outbox::new(Engine::Sqlite).await, shared_broker());
    outbox.project.set("brokers", [json!({"name": "topic", "url": url, "exchange": name})]);
    connect(&url, Route::Exchange(name.clone())).await;
    let channel = connect(&url, Route::Queue(name.clone())).await;
    let bind = async |key: &str| {
        let (queue, exchange) = (name.as_str().into(), name.as_str().into());
        channel.queue_bind(queue, exchange, key.into(), Default::default(), Default::default()).await.unwrap();
    };
    bind("test.early").await;
    for kind in ["test.early", "test.late", "test.early", "test.late"] {
        write(&outbox.store, kind, 2).await.commit().await.unwrap();
    }
    let _service = outbox.project.run().await;
    outbox.wait_for("topic", 4, 0).await;
    assert_eq!(drain(&channel, &name).await, [1, 2, 5, 6]);

    bind("test.late").await;
    outbox.wait_for("topic", 0, 0).await;
    let mut late = drain(&channel, &name).await;
    late.sort_unstable();
    assert_eq!(late, [3, 4, 7, 8]);
}

#[tokio::test]
async fn a_full_or_deleted_queue_loses_nothing() {
    let (outbox, (url, name)) = (Outbox::new(Engine::Postgres).await, shared_broker());
    outbox.project.set("brokers", [json!({"name": "queue", "url": url, "queue": name})]);
    let (channel, mut limits) = (connect(&url, Route::Exchange("amq.topic".into())).await, FieldTable::default());
    limits.insert("x-max-length".into(), AMQPValue::LongInt(2));
    limits.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    channel.queue_declare(name.as_str().into(), QueueDeclareOptions::durable(), limits).await.unwrap();
    outbox.write(3).await;
    let _service = outbox.project.run().await;
    outbox.wait_for("queue", 1, 0).await;
    let mut arrived = drain(&channel, &name).await;
    outbox.wait_for("queue", 0, 0).await;
    arrived.extend(drain(&channel, &name).await);
    assert_eq!(arrived, [1, 2, 3]);

    channel.queue_delete(name.as_str().into(), Default::default()).await.unwrap();
    outbox.write(1).await;
    outbox.wait_for("queue", 0, 0).await;
    assert_eq!(drain(&channel, &name).await, [4]);
}
