//! The HTTP API, the ledger and the deposit policy, through the real binary.

mod access;
mod addresses;
mod deposits;
mod fuzz;
mod ledger;
mod lookup;
mod policy;

use serde_json::{Value, json};

use crate::support::{Anvil, Client, Engine, Mined, Project, Service, ether, wait_for, wait_until};

/// A running service that follows a node as "local", and an admin's client.
struct Platform {
    service: Service,
    api: Client,
    project: Project,
    anvil: Anvil,
}

impl Platform {
    async fn start(engine: Engine) -> Self {
        Self::with(engine, &[]).await
    }

    async fn with(engine: Engine, settings: &[(&str, Value)]) -> Self {
        let anvil = Anvil::start().await;
        let project = Project::following(&anvil, engine).await;
        settings.iter().for_each(|(path, value)| project.set(path, value));
        Self::of(anvil, project).await
    }

    /// With these settings for ETH, besides its decimals.
    async fn with_policy(engine: Engine, mut policy: Value) -> Self {
        policy["decimals"] = json!(18);
        Self::with(engine, &[("chains.local.assets.ETH", policy)]).await
    }

    async fn of(anvil: Anvil, project: Project) -> Self {
        let platform = Self { api: project.client("admin").await, service: project.run().await, project, anvil };
        platform.mine(1).await;
        platform
    }

    async fn address(&self, user: &str) -> alloy::primitives::Address {
        let issued = self.api.post("/v1/addresses", json!({"user_id": user, "chain": "local"})).await;
        issued["address"].as_str().unwrap().parse().unwrap()
    }

    /// Pays the user some ETH, and returns the deposit once its block is indexed.
    async fn pay(&self, user: &str, amount: &str) -> Value {
        self.deposit(self.anvil.pay(self.address(user).await, ether(amount)).await).await
    }

    async fn deposit(&self, mined: Mined) -> Value {
        self.catch_up().await;
        self.api.get(&format!("/v1/deposits?tx_hash={}", mined.hash)).await["data"][0].take()
    }

    async fn mine(&self, blocks: u64) {
        self.anvil.mine(blocks).await;
        self.catch_up().await;
    }

    async fn catch_up(&self) {
        let head = self.anvil.head().await;
        wait_until("the head to be indexed", async || {
            let chains = self.api.list("/v1/status").await;
            chains.iter().any(|status| status["chain"] == "local" && status["cursor"] == head)
        })
        .await;
    }

    async fn once_it_is(&self, deposit: &Value, status: &str) -> Value {
        wait_for(status, async || Some(self.api.get(&path(deposit, "")).await).filter(|now| now["status"] == status))
            .await
    }

    /// Available, frozen and total, in the user's first asset.
    async fn funds(&self, user: &str) -> [String; 3] {
        let balances = self.api.get(&format!("/v1/users/{user}/balances")).await;
        ["available", "frozen", "total"].map(|part| balances["data"][0][part].as_str().unwrap_or("0").into())
    }
}

fn path(deposit: &Value, rest: &str) -> String {
    format!("/v1/deposits/{}{rest}", deposit["id"].as_str().unwrap())
}

/// One text field of each item.
fn column<'a>(items: &'a [Value], field: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[field].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(text.as_str().unwrap().contains(part), "{text} does not say {part:?}");
}
