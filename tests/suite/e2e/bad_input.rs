//! A mistake gets one message that says what to do, and changes nothing stored.

use std::fs;

use serde_json::json;

use crate::support::{Anvil, Engine, Port, Project, TokenKind, XPUB, assert_says, ether};

/// The private key behind `XPUB`.
const XPRV: &str =
    "xprv9zDSoJv1aBcjX6sNgEpE2J9K6MV2MUnXuqXsFgzVn3zY2aHyupaFQdYCtdCbNMkvcTdx9FeN49sgXw6mjrhrFLRSzJVnRYPfSCCgjeg4GxY";

/// A project with one credit, and another deposit that a successful `sync` would store.
async fn in_use(anvil: &Anvil) -> Project {
    let project = Project::following(anvil, Engine::Sqlite).await;
    let alice = project.address("alice").await;
    anvil.pay(alice, ether("1")).await;
    project.ok("sync").await;
    anvil.pay(alice, ether("2")).await;
    project
}

#[tokio::test]
async fn bad_configuration_names_its_cause() {
    let anvil = Anvil::start().await;
    let project = in_use(&anvil).await;
    let mistyped = "0xdAC17F958D2ee523a2206206994597C13D831eC7";
    for (setting, value, advice) in [
        ("confirmation", json!(3), &["line ", "`confirmation`", "`confirmations`"][..]),
        ("confirmations", json!(0), &["line ", "a number from 1 up"]),
        ("rpc", json!([]), &["list at least one URL"]),
        ("rpc", json!(["ws://127.0.0.1"]), &["line ", "http://"]),
        ("rpc", json!(["${MISSING_RPC}"]), &["set the environment variable MISSING_RPC"]),
        ("xpub", json!(XPUB.replace("ATt", "ATu")), &["line ", "copy all 111 characters"]),
        ("assets.USDT", json!({"contract": mistyped, "decimals": 6}), &["checksum", "copy it again"]),
        ("assets.USDT", json!({"decimals": 6}), &["add the contract"]),
        ("assets.ETH.min_deposit", json!("1,5"), &["min_deposit"]),
    ] {
        project.add_chain("local", &anvil).await;
        project.set(&format!("chains.local.{setting}"), value);
        for command in ["sync", "run"] {
            project.refuses(command, &[&["chaintally.toml"], advice].concat()).await;
        }
    }
    project.write("chaintally.toml", "database = \"sqlite://chaintally.db\"\n[chains.local\n");
    project.refuses("sync", &["chaintally.toml", "line 2"]).await;
    project.refuses("sync --config missing.toml", &["missing.toml", "chaintally init"]).await;
}

#[tokio::test]
async fn an_unreachable_endpoint_is_named() {
    let (anvil, closed) = (Anvil::start().await, Port::reserve());
    let project = in_use(&anvil).await;
    project.set("chains.local.rpc", [closed.url()]);

    project.refuses("sync", &["local", "rpc1", "check"]).await;
}

#[tokio::test]
async fn an_endpoint_on_another_chain_is_refused() {
    let (anvil, other) = (Anvil::start().await, Anvil::with(&["--chain-id", "5"]).await);
    let project = in_use(&anvil).await;
    project.set("chains.local.rpc", [other.url()]);

    project.refuses("sync", &["rpc1", "chain 5", "31337"]).await;
    assert_says(&project.fails("run").await, &["rpc1", "chain 5", "31337"]);
}

#[tokio::test]
async fn wrong_decimals_or_a_missing_contract_are_refused_and_can_be_corrected() {
    let anvil = Anvil::start().await;
    let (project, token) = (in_use(&anvil).await, anvil.deploy_token(TokenKind::Plain, 18).await);

    project.set("chains.local.assets.USDT", json!({"contract": token.address, "decimals": 6}));
    project.refuses("sync", &["USDT", "18"]).await;
    project.set("chains.local.assets.USDT", json!({"contract": token.address.create(1), "decimals": 18}));
    project.refuses("sync", &["USDT", "contract"]).await;

    project.list("USDT", token);
    project.sync_to(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;
}

#[tokio::test]
async fn a_private_key_given_as_xpub_is_refused_and_not_repeated() {
    let anvil = Anvil::start().await;
    let project = in_use(&anvil).await;
    for secret in [XPRV, &"4c".repeat(32), &format!("{}about", "abandon ".repeat(11))] {
        project.set("chains.local.xpub", secret);
        let message = project.refuses("sync", &["private key", "give the account's xpub"]).await;
        assert!(!message.contains(&secret[4..20]), "{message}");
    }
}

#[tokio::test]
async fn a_refused_init_leaves_the_folder_empty() {
    let (anvil, closed) = (Anvil::start().await, Port::reserve());
    let (mut project, rpc) = (Project::empty(Engine::Sqlite).await, anvil.url());
    for (arguments, passphrase, advice) in [
        (String::new(), None, "--rpc URL"),
        (format!("--rpc {} --xpub {XPUB}", closed.url()), None, "check"),
        (format!("--rpc {rpc} --xpub {XPRV}"), None, "private key"),
        (format!("--rpc {rpc}"), None, "CHAINTALLY_PASSPHRASE"),
        (format!("--rpc {rpc}"), Some("short"), "12 characters"),
    ] {
        if let Some(passphrase) = passphrase {
            project.env("CHAINTALLY_PASSPHRASE", passphrase);
        }
        let message = project.fails(&format!("init {arguments}")).await;

        assert_says(&message, &[advice]);
        assert!(message.lines().count() == 1 && !message.contains(&XPRV[4..20]), "{message}");
        assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 0, "after {message}");
    }
}
