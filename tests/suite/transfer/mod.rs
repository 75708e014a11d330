//! Transfers between two real instances, and with partners that are not chaintally.

mod paying;
mod protocol;
mod receiving;
mod relay;
mod restoring;
mod statements;
mod storm;

use std::{env, time::Duration};

use chaintally::transfer::keys;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::relay::Relay;
use crate::support::{Answer, Anvil, Client, Engine, Output, Project, Service, wait_for, wait_until};

/// One instance, with a channel that carries ETH.
struct Side {
    service: Option<Service>,
    api: Client,
    project: Project,
    partner: &'static str,
}

/// "wallet" and "cards", each of which reaches the other through a relay.
struct Pair {
    wallet: Side,
    cards: Side,
    to_cards: Relay,
    to_wallet: Relay,
    _anvil: Anvil,
}

/// Test keys are one byte, repeated.
const WALLET_KEY: u8 = 1;
const CARDS_KEY: u8 = 2;

fn seed(key: u8) -> String {
    alloy::hex::encode([key; 32])
}

fn private_key(key: u8) -> String {
    format!("ed25519-private-{}\n", seed(key))
}

fn public_key(key: u8) -> String {
    alloy::hex::encode(ring::signature::KeyPair::public_key(&keys::private_key(&private_key(key)).unwrap()))
}

/// A size that the environment may raise.
fn size(variable: &str, default: usize) -> usize {
    env::var(variable).map_or(default, |size| size.parse().unwrap())
}

impl Pair {
    /// Alice has 100 ETH at the wallet, and Bob has 100 at the cards.
    async fn start(engine: Engine) -> Self {
        let anvil = Anvil::start().await;
        let (mut wallet, mut cards) = tokio::join!(Side::wallet(&anvil, engine), Side::cards(&anvil, engine));
        let (to_cards, to_wallet) =
            (Relay::to(cards.project.api.url()).await, Relay::to(wallet.project.api.url()).await);
        wallet.set("url", &to_cards.url);
        cards.set("url", &to_wallet.url);
        tokio::join!(wallet.restart(), cards.restart());
        tokio::join!(wallet.fund("alice", "100"), cards.fund("bob", "100"));
        Self { wallet, cards, to_cards, to_wallet, _anvil: anvil }
    }
}

impl Side {
    async fn wallet(anvil: &Anvil, engine: Engine) -> Self {
        Self::new(anvil, engine, ("wallet", WALLET_KEY), ("cards", CARDS_KEY)).await
    }

    async fn cards(anvil: &Anvil, engine: Engine) -> Self {
        Self::new(anvil, engine, ("cards", CARDS_KEY), ("wallet", WALLET_KEY)).await
    }

    /// Not running yet, and its own partner until `url` is set.
    async fn new(anvil: &Anvil, engine: Engine, us: (&str, u8), partner: (&'static str, u8)) -> Self {
        let project = Project::following(anvil, engine).await;
        project.write("ours.key", private_key(us.1));
        project.write("theirs.keys", public_key(partner.1));
        project.set("chains.local.poll_interval_ms", 1_000);
        project.set("book_of_record", true);
        let channel = json!({
            "our_id": us.0,
            "url": project.api.url(),
            "signing_key_file": "ours.key",
            "partner_keys_file": "theirs.keys",
            "concurrency": 32,
            "assets": {"ETH": {"chain": "local", "max_amount": "50", "max_owed": "1000000"}},
        });
        project.set(&format!("channels.{}", partner.0), channel);
        Self { service: None, api: project.client("admin").await, project, partner: partner.0 }
    }

    /// A setting of its channel.
    fn set(&self, key: &str, value: impl serde::Serialize) {
        self.project.set(&format!("channels.{}.{key}", self.partner), value);
    }

    /// With `kill -9`, if it is running.
    async fn restart(&mut self) {
        self.service = None;
        self.service = Some(self.project.run().await);
    }

    async fn fund(&self, user: &str, amount: &str) {
        let credit =
            json!({"id": user, "user_id": user, "chain": "local", "asset": "ETH", "amount": amount, "reason": "test"});
        wait_until("ETH to be checked", async || {
            self.api.try_post("/v1/adjustments", credit.clone()).await.status == 200
        })
        .await;
    }

    fn order(&self, id: &str, from: &str, to: &str, amount: &str) -> Value {
        json!({"id": id, "channel": self.partner, "user_id": from, "partner_account": to, "asset": "ETH", "amount": amount})
    }

    async fn pay(&self, id: &str, from: &str, to: &str, amount: &str) -> Answer {
        self.api.try_post("/v1/transfers", self.order(id, from, to, amount)).await
    }

    async fn settled(&self, id: &str) -> Value {
        let path = format!("/v1/transfers/{id}");
        wait_for("the outcome", async || Some(self.api.get(&path).await).filter(|now| now["status"] != "pending")).await
    }

    /// Available and frozen.
    async fn funds(&self, user: &str) -> [String; 2] {
        let balances = self.api.get(&format!("/v1/users/{user}/balances")).await;
        ["available", "frozen"].map(|part| balances["data"][0][part].as_str().unwrap_or("0").into())
    }

    async fn owed(&self) -> String {
        self.api.get("/v1/channels").await["data"][0]["owed"].as_str().unwrap().into()
    }

    /// The status and note of each item that reconciliation follows.
    async fn items(&self) -> Vec<String> {
        self.project.database.query("SELECT status || ': ' || note FROM day_break ORDER BY 1").await
    }

    async fn events(&self) -> Vec<String> {
        self.project.database.query("SELECT type FROM local_message WHERE type LIKE 'transfer.%' ORDER BY seq").await
    }

    /// The channel, and a window that has every transfer so far.
    async fn so_far(&self) -> String {
        tokio::time::sleep(Duration::from_millis(2)).await;
        let now = Timestamp::now();
        format!("{} --from {} --to {now}", self.partner, now - Duration::from_secs(86_400))
    }

    /// The exit status and the result of `transfer reconcile`, which at full size takes long.
    async fn reconcile(&self, arguments: &str) -> (i32, Value) {
        let output = self.patiently(&format!("transfer reconcile {arguments} --out out --json")).await;
        (output.code.unwrap(), serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}")))
    }

    async fn patiently(&self, arguments: &str) -> Output {
        let output = tokio::process::Command::from(self.project.command(arguments)).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
