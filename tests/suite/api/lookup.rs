//! Why a transaction was not credited.

use alloy::primitives::{Address, B256, U256};
use serde_json::{Value, json};

use super::{Platform, assert_says, column};
use crate::support::{Anvil, Engine, OTHER_PAYER, Project, Proxy, TokenKind, ether, wait_until};

const GAS_WALLET: Address = Address::repeat_byte(0x66);

on_both_engines!(each_cause_is_named);

impl Platform {
    async fn look_up(&self, hash: B256, query: &str) -> Value {
        self.api.get(&format!("/v1/transactions/{hash}{query}")).await
    }
}

async fn each_cause_is_named(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let tiers = json!([{"amount": "20", "confirmations": 500}]);
    let policy = json!({"decimals": 18, "min_deposit": "1", "review_above": "10", "confirmations_above": tiers});
    project.set("chains.local.assets.ETH", policy);
    project.set("chains.local.house_senders", [OTHER_PAYER]);
    let platform = Platform::of(anvil, project).await;
    let committee = json!({"deployment": B256::ZERO, "threshold": 1, "approvers": {"ann": OTHER_PAYER}});
    platform
        .project
        .database
        .query(&format!("INSERT INTO sweep_setup VALUES ('{GAS_WALLET:#x}', '{committee}', 0)"))
        .await;
    let (anvil, alice, stranger) = (&platform.anvil, platform.address("alice").await, Address::repeat_byte(0x77));
    anvil.pay(GAS_WALLET, ether("3")).await;
    let (unlisted, payer) = (anvil.deploy_token(TokenKind::Plain, 6).await, anvil.deploy_batch_payer().await);
    let mixed = payer.pay_native(&[(stranger, ether("1")), (alice, ether("2")), (alice, ether("0.1"))]).await;
    let cases = [
        (anvil.pay(alice, ether("2")).await, "credited", "2 ETH was credited".into()),
        (anvil.pay(alice, ether("0.5")).await, "below_minimum", "minimum of 1 ETH".into()),
        (anvil.pay(alice, ether("11")).await, "held", "under review".into()),
        (anvil.pay(alice, ether("21")).await, "pending", "of the 500 confirmations".into()),
        (anvil.pay(stranger, ether("2")).await, "not_our_address", stranger.to_string()),
        (unlisted.pay(alice, "5").await, "unlisted_token", unlisted.address.to_string()),
        (unlisted.pay_from(OTHER_PAYER, alice, "5").await, "failed", "failed".into()),
        (anvil.pay(alice, U256::ZERO).await, "no_transfer", "no coin or token".into()),
        (anvil.pay_from(OTHER_PAYER, alice, ether("2")).await, "internal", "top-up".into()),
        (anvil.pay_from(GAS_WALLET, alice, ether("2")).await, "internal", "top-up".into()),
        (mixed, "below_minimum", "0.1 ETH".into()),
    ];
    platform.catch_up().await;
    for (mined, outcome, words) in cases {
        let lookup = platform.look_up(mined.hash, "").await;
        assert_eq!(lookup["outcome"], outcome, "{lookup}");
        assert_says(&lookup["explanation"], &words);
        assert_eq!(lookup["findings"][0]["block_number"], mined.block);
    }
    let findings = platform.look_up(mixed.hash, "").await["findings"].take();
    assert_eq!(column(findings.as_array().unwrap(), "outcome"), ["below_minimum", "credited"]);
    assert_eq!(platform.look_up(B256::repeat_byte(1), "").await["outcome"], "not_found");

    let doomed = anvil.pay(alice, ether("3")).await;
    let deposit = platform.deposit(doomed).await;
    anvil.reorg_from(doomed.block).await;
    anvil.mine(1).await;
    platform.once_it_is(&deposit, "reversed").await;
    assert_eq!(platform.look_up(doomed.hash, "").await["outcome"], "reorged");
}

#[tokio::test]
async fn every_chain_is_asked_and_one_that_is_down_is_not_taken_for_a_no() {
    let (anvil, other) = (Anvil::start().await, Anvil::with(&["--chain-id", "777"]).await);
    let (project, mut proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&other));
    project.add_chain("other", &other).await;
    project.set("chains.other.rpc", [proxy.url()]);
    project.set("chains.other.start_block", 2);
    let (alice, imported) = (project.address("alice").await, Address::repeat_byte(0x11));
    project.write("old.csv", format!("user_id,address\nbob,{imported}\n"));
    project.ok("address import old.csv --chain local --credit-from 1").await;
    let early = other.pay(alice, ether("3")).await;
    let (elsewhere, unwatched) = (other.pay(alice, ether("1")).await, other.pay(imported, ether("1")).await);
    let platform = Platform::of(anvil, project).await;
    wait_until("the other chain", async || platform.funds("alice").await[0] == "1").await;

    assert_eq!(platform.look_up(elsewhere.hash, "?chain=other").await["outcome"], "credited");
    let lookup = platform.look_up(elsewhere.hash, "?chain=local").await;
    assert_eq!(lookup["outcome"], "other_chain");
    assert_says(&lookup["explanation"], "sent on other, not local; there: 1 ETH was credited");
    let lookup = platform.look_up(unwatched.hash, "").await;
    assert_eq!(
        (&lookup["outcome"], &lookup["findings"][0]["payment"]["user_id"]),
        (&json!("other_chain"), &json!("bob"))
    );
    assert_eq!(platform.look_up(early.hash, "").await["outcome"], "not_scanned");

    proxy.kill();
    let answer = platform.api.try_get(&format!("/v1/transactions/{}", unwatched.hash)).await;
    assert!(answer.problem(503).starts_with("other ") && !answer.problem(503).contains(&proxy.url()), "{answer:?}");
    let lookup = platform.look_up(elsewhere.hash, "").await;
    assert_eq!((&lookup["outcome"], &lookup["unchecked_chains"]), (&json!("credited"), &json!(["other"])));
}

#[tokio::test]
async fn a_payment_ahead_of_the_cursor_is_not_indexed_yet() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    project.set("chains.local.poll_interval_ms", 600_000);
    anvil.mine(1).await;
    let platform = Platform { api: project.client("admin").await, service: project.run().await, project, anvil };
    platform.catch_up().await;
    let mined = platform.anvil.pay(platform.address("alice").await, ether("1")).await;
    assert_eq!(platform.look_up(mined.hash, "").await["outcome"], "not_indexed_yet");
}
