//! Issuing addresses.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::json;

use super::{Platform, column};
use crate::support::{Anvil, Engine, Project, TokenKind};

on_both_engines!(each_user_has_one_address_however_it_is_asked_for);

/// m/44'/60'/0'/0/0 of BIP39's first test phrase, as every wallet shows it.
const FIRST: &str = "0x9858EfFD232B4033E47d90003D41EC34EcaEda94";

async fn each_user_has_one_address_however_it_is_asked_for(engine: Engine) {
    let platform = Platform::start(engine).await;
    let api = &platform.api;
    assert_eq!(platform.address("alice").await.to_string(), FIRST);

    let mut users: Vec<_> = (0..300).map(|n| format!("user/{n} é")).collect();
    users.extend(["alice".into(), users[0].clone()]);
    let bulk = || api.post("/v1/addresses/bulk", json!({"chain": "local", "user_ids": users}));
    let answers = join_all([bulk(), bulk(), bulk()]).await;
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    let issued = answers[0]["data"].as_array().unwrap();
    assert_eq!(column(issued, "user_id"), users);
    assert_eq!(HashSet::<_>::from_iter(column(issued, "address")).len(), 301);
    assert_eq!((&issued[300]["address"], &issued[301]), (&json!(FIRST), &issued[0]));
    assert_eq!(platform.project.address("alice").await.to_string(), FIRST);

    assert_eq!(api.list("/v1/users/user%2F7%20%C3%A9/addresses").await, issued[7..8]);
    assert_eq!(api.list(&format!("/v1/addresses/{}", FIRST.to_lowercase())).await, issued[300..301]);
    assert!(api.list(&format!("/v1/addresses/0x{}", "1".repeat(40))).await.is_empty());

    for user_ids in [vec!["bob", ""], vec!["bob"; 10_001]] {
        api.try_post("/v1/addresses/bulk", json!({"chain": "local", "user_ids": user_ids})).await.problem(400);
    }
    assert_eq!(platform.project.database.count("deposit_address").await, 301);
}

#[tokio::test]
async fn links_follow_eip_681() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    project.list("USD", token);
    let transfer = format!("ethereum:{}@31337/transfer?address={FIRST}", token.address);
    let Platform { api, .. } = &Platform::of(anvil, project).await;
    let request = |asset, amount| json!({"user_id": "alice", "chain": "local", "asset": asset, "amount": amount});
    for (asset, amount, link) in [
        (None, None, format!("ethereum:{FIRST}@31337")),
        (Some("ETH"), Some("0.5"), format!("ethereum:{FIRST}@31337?value=500000000000000000")),
        (Some("USD"), None, transfer.clone()),
        (Some("USD"), Some("12.5"), format!("{transfer}&uint256=12500000")),
    ] {
        assert_eq!(api.post("/v1/addresses", request(asset, amount)).await["link"], link);
    }
    for (asset, amount) in [(None, Some("1")), (Some("BTC"), None), (Some("USD"), Some("0.0000001"))] {
        api.try_post("/v1/addresses", request(asset, amount)).await.problem(400);
    }
}
