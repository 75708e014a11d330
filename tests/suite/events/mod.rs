//! The feed and delivery, through the binary.

mod broker;
mod consumer;
mod feed;
pub mod receiver;
mod webhooks;

use chaintally::{
    config::Config,
    outbox,
    store::{self, Store},
};
use serde_json::{Value, json};

use crate::support::{Anvil, Engine, Project, wait_until};

pub const SECRET: &str = "whsec_Y2hhaW50YWxseSB0ZXN0IHNlY3JldCAwMDAwMDAwMQ==";

/// A project whose events the test writes itself, from another process than the one that serves them.
struct Outbox {
    project: Project,
    store: Store,
    _anvil: Anvil,
}

impl Outbox {
    async fn new(engine: Engine) -> Self {
        let anvil = Anvil::start().await;
        let project = Project::following(&anvil, engine).await;
        let store = open(&project).await;
        Self { project, store, _anvil: anvil }
    }

    /// Configures webhooks, each of which gets `SECRET`.
    fn webhooks<const N: usize>(&self, mut webhooks: [Value; N]) {
        webhooks.iter_mut().for_each(|webhook| webhook["secret"] = SECRET.into());
        self.project.set("webhooks", &webhooks[..]);
    }

    async fn write(&self, count: usize) {
        write(&self.store, "test.event", count).await.commit().await.unwrap();
    }

    async fn status(&self, destination: &str) -> Value {
        let all = self.project.json("events status").await;
        all["data"].as_array().unwrap().iter().find(|status| status["name"] == destination).unwrap().clone()
    }

    async fn wait_for(&self, destination: &str, backlog: u64, dead_letters: u64) {
        wait_until(&format!("a backlog of {backlog} and {dead_letters} dead letters"), async || {
            let status = self.status(destination).await;
            status["backlog"] == backlog && status["dead_letters"] == dead_letters
        })
        .await;
    }
}

async fn open(project: &Project) -> Store {
    Store::open(&Config::load(&project.path("chaintally.toml")).unwrap().database).await.unwrap()
}

/// Appends events, without committing.
async fn write(store: &Store, kind: &str, count: usize) -> store::Tx {
    let event = |_| {
        let id = format!("test_{:x}", rand::random::<u64>());
        outbox::event(id.clone(), kind, id, &json!({"user_id": "Zoë \"z\""}), store::now()).unwrap()
    };
    let mut tx = store.write().await.unwrap();
    store::outbox::append(&mut tx, &(0..count).map(event).collect::<Vec<_>>()).await.unwrap();
    tx
}

fn seqs(events: &[Value]) -> Vec<u64> {
    events.iter().map(|event| event["seq"].as_u64().unwrap()).collect()
}
