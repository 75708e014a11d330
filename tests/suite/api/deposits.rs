//! Listing deposits.

use serde_json::{Value, json};

use super::{Platform, column, path};
use crate::support::{Anvil, Engine, Project, ether, wait_until};

on_both_engines!(every_mix_of_filters_pages_through_the_same_rows, confirmations_are_live);

async fn every_mix_of_filters_pages_through_the_same_rows(engine: Engine) {
    let (anvil, other) = (Anvil::start().await, Anvil::with(&["--chain-id", "777"]).await);
    let project = Project::following(&anvil, engine).await;
    project.add_chain("other", &other).await;
    project.set("chains.local.assets.ETH.review_above", "2");
    project.set("chains.other.assets.ETH.min_deposit", "2");
    let platform = Platform::of(anvil, project).await;
    let (api, alice, bob) = (&platform.api, platform.address("alice").await, platform.address("bob").await);
    for amount in ["1", "2", "3"] {
        for to in [alice, bob] {
            platform.anvil.pay(to, ether(amount)).await;
            other.pay(to, ether(amount)).await;
        }
    }
    wait_until("every deposit", async || api.list("/v1/deposits").await.len() == 12).await;

    let all = api.list("/v1/deposits").await;
    let choices = [
        ("user_id", json!("alice")),
        ("address", json!(alice.to_string())),
        ("status", json!("credited")),
        ("chain", json!("other")),
        ("tx_hash", all[0]["tx_hash"].clone()),
    ];
    for mask in 0..1 << choices.len() {
        let chosen: Vec<_> = choices.iter().enumerate().filter(|(at, _)| mask >> at & 1 == 1).map(|(_, c)| c).collect();
        let query: String = chosen.iter().map(|(name, value)| format!("&{name}={}", value.as_str().unwrap())).collect();
        let passes = |deposit: &&Value| chosen.iter().all(|(name, value)| deposit[name] == *value);
        let mut expected: Vec<_> = all.iter().filter(passes).cloned().collect();
        assert_eq!(column(&api.list(&format!("/v1/deposits?limit=2{query}")).await, "id"), column(&expected, "id"));
        expected.reverse();
        let newest_first = api.list(&format!("/v1/deposits?limit=3&order=desc{query}")).await;
        assert_eq!(column(&newest_first, "id"), column(&expected, "id"), "{query}");
    }
    assert_eq!(api.get("/v1/deposits?limit=12").await["next"], Value::Null);
    assert!(api.list(&format!("/v1/deposits?user_id=bob&address={alice}")).await.is_empty());

    let balance = |chain, sum| json!({"chain": chain, "asset": "ETH", "available": sum, "frozen": "0", "total": sum});
    assert_eq!(api.list("/v1/users/bob/balances").await, [balance("other", "5"), balance("local", "3")]);
    assert_eq!(column(&api.list("/v1/users/bob/statement?chain=other&asset=ETH").await, "total"), ["2", "5"]);
    assert_eq!(api.get("/v1/users/nobody/balances").await, json!({"data": [], "next": null}));
}

async fn confirmations_are_live(engine: Engine) {
    let platform = Platform::with(engine, &[("chains.local.confirmations", json!(3))]).await;
    let deposit = platform.pay("alice", "1.5").await;
    for (confirmations, status) in [(1, "pending"), (2, "pending"), (3, "credited"), (4, "credited")] {
        let now = platform.api.get(&path(&deposit, "")).await;
        assert_eq!((&now["confirmations"], &now["status"]), (&json!(confirmations), &json!(status)));
        platform.mine(1).await;
    }
    let shown = platform.api.get(&path(&deposit, "")).await;
    assert_eq!(column(shown["history"].as_array().unwrap(), "status"), ["pending", "credited"]);
    for (field, exported) in platform.project.deposits().await[0].as_object().unwrap() {
        assert_eq!(shown[field], *exported, "{field}");
    }
}
