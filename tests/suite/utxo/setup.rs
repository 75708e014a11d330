//! Getting connected, and what is refused on the way.

use serde_json::json;

use super::{
    Litecoind, address, following,
    node::{PASSWORD, USER},
};
use crate::support::{Engine, NO_DEPOSITS, Project, Proxy, assert_says};

#[tokio::test]
async fn init_recognises_the_network_and_makes_a_wallet_that_the_node_understands() {
    let (node, mut project) = (Litecoind::start().await, Project::empty(Engine::Sqlite).await);
    project.env("CHAINTALLY_PASSPHRASE", "correct horse battery");
    let made =
        project.json(&format!("init --rpc {} --cookie {} --chain ltc", node.url(), node.cookie().display())).await;

    assert_says(
        &project.read("chaintally.toml"),
        &[r#"network = "litecoin-regtest""#, "confirmations = 24", "/84h/1h/0h]tpub"],
    );
    let derived = node.call("deriveaddresses", json!([made["xpub"], 1])).await;
    assert_eq!(derived, json!([address(&project, "alice").await, address(&project, "bob").await]));
    assert_says(&project.ok("doctor").await, &["Merkle root", "scantxoutset", "no problem found"]);
}

#[tokio::test]
async fn settings_that_do_not_fit_are_refused() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let login = |password| json!([{"url": node.url(), "user": USER, "password": password}]);
    project.set("chains.ltc.rpc", login(PASSWORD));
    project.ok("sync").await;

    for (key, value, parts) in [
        ("network", json!("bitcoin-regtest"), &["serves litecoin-regtest, not bitcoin-regtest", "correct network"][..]),
        ("network", json!("litecoin"), &["line ", "test network's key"]),
        ("rpc", login("wrong-secret"), &["HTTP 401", "password"]),
        ("rpc", json!([{"url": node.url(), "user": USER}]), &["`user` and `password`"]),
        ("confirmations", json!("finalized"), &["set confirmations to a number"]),
        ("assets.LTC.decimals", json!(18), &["decimals = 8"]),
    ] {
        let key = format!("chains.ltc.{key}");
        let right = project.unset(&key);
        project.set(&key, value);
        assert!(!project.refuses("sync", parts).await.contains("wrong-secret"));
        project.set(&key, right);
    }
}

#[tokio::test]
async fn a_node_that_alters_a_block_is_not_believed() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let with_password = node.url().replace("//", &format!("//{USER}:p%40ss%2Fword@"));
    let proxy = Proxy::to_url(&with_password);
    project.set("chains.ltc.rpc", [proxy.url()]);
    node.pay(&address(&project, "alice").await, "1").await;
    node.mine(2).await;
    proxy.rewrite(|_, reply| {
        if let Some(value) = reply.pointer_mut("/result/tx/1/vout/0/value") {
            *value = json!(1000);
        }
    });

    assert_says(&project.fails("sync").await, &["cannot verify", "does not give its hash"]);
    project.expect(NO_DEPOSITS).await;
    project.set("chains.ltc.rpc", [proxy.url(), with_password]);
    project.sync_to(&["alice 1 LTC credited"]).await;
}
