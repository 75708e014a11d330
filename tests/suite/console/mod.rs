//! The console: its sessions and routes over HTTP, and its main flows in Chromium.

mod flows;
mod routes;
mod sessions;

use std::time::Duration;

use alloy::primitives::B256;
use serde_json::{Value, json};

use crate::{
    events::{SECRET, receiver::Receiver},
    support::{Anvil, Client, Engine, Project, Service, ether, wait_until},
};

/// A user id that would show if anything took it for markup, or for part of a path.
const HOSTILE: &str = "<img/src=x>&a/b?c#d";

/// A service whose first day, 1 June 2025, is over. Alice paid 1.5 ETH, `HOSTILE` 2, and Bob 60, which is held.
struct Desk {
    service: Service,
    api: Client,
    receiver: Receiver,
    /// Of those three payments.
    hashes: Vec<B256>,
    project: Project,
    anvil: Anvil,
}

impl Desk {
    /// Its webhook refuses the second event, which is Alice's credit, until that is a dead letter.
    async fn start(engine: Engine) -> Self {
        let noon: jiff::Timestamp = "2025-06-01T12:00Z".parse().unwrap();
        let anvil = Anvil::with(&["--timestamp", &noon.as_second().to_string()]).await;
        let (project, receiver) = (Project::following(&anvil, engine).await, Receiver::start().await);
        receiver.answer(|seq| if seq == 2 { 500 } else { 204 });
        project.set(
            "webhooks",
            json!([{"name": "wallet", "url": receiver.url(), "secret": SECRET, "retry_for_seconds": 1}]),
        );
        project.set("chains.local.assets.ETH.review_above", "50");
        project.set("chains.local.stale_after_seconds", 3_600);
        project.set("jobs.ledger", json!({}));
        let mut hashes = Vec::new();
        for (user, amount) in [("alice", "1.5"), (HOSTILE, "2"), ("bob", "60")] {
            hashes.push(anvil.pay(project.address(user).await, ether(amount)).await.hash);
            project.ok("sync").await;
        }
        anvil.warp(Duration::from_secs(86_400)).await;
        anvil.mine(1).await;
        project.ok("sync").await;

        let (api, service) = (project.client("admin").await, project.run().await);
        wait_until("a dead letter", async || api.list("/v1/destinations").await[0]["dead_letters"] == 1).await;
        receiver.answer(|_| 204);
        Self { service, api, receiver, hashes, project, anvil }
    }

    /// Has Alice's amount wrong, and lacks `HOSTILE`'s deposit.
    fn faulty_ledger(&self) -> String {
        format!("tx_hash,user_id,asset,amount\n{},alice,ETH,15\n", self.hashes[0])
    }

    async fn deposit_of(&self, user: &str) -> Value {
        self.api.list(&format!("/v1/deposits?user_id={user}")).await.remove(0)
    }
}
