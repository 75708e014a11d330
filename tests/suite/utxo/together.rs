//! One service, one ledger and one reconciliation for an EVM chain and Litecoin.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Litecoind, address, deposit_in, following, node::NOON};
use crate::support::{Anvil, Engine, assert_says, ether, wait_until};

on_both_engines!(one_service_follows_both_through_a_reorg_a_double_spend_and_a_restart);

const RECONCILE: &str = "reconcile --ledger ledger.csv --date 2025-06-01 --out report";

async fn one_service_follows_both_through_a_reorg_a_double_spend_and_a_restart(engine: Engine) {
    let noon = NOON.parse::<jiff::Timestamp>().unwrap().as_second().to_string();
    let (anvil, mut node) = (Anvil::with(&["--timestamp", &noon]).await, Litecoind::start().await);
    let project = following(&node, engine).await;
    project.set("chains.ltc.start_block", 1);
    project.add_chain("local", &anvil).await;
    let (alice, bob) = (address(&project, "alice").await, address(&project, "bob").await);
    let service = project.run().await;

    let in_ether = anvil.pay(project.address("alice").await, ether("1.5")).await.hash;
    let (doubled, returning) = (node.reward(1).await, node.reward(2).await);
    let to_alice = node.sign("payer", (&doubled, 0), &[(&alice, "49.999")]).await;
    let to_bob = node.sign("payer", (&returning, 0), &[(&bob, "0.29"), (&node.miner, "49.7")]).await;
    let (lost, kept) = (node.send(&to_alice).await, node.send(&to_bob).await);
    let forked = node.mine(2).await;
    project.eventually(&["alice 1.5 ETH credited", "alice 49.999 LTC credited", "bob 0.29 LTC credited"]).await;
    let before = deposit_in(&project, &kept).await;
    assert_eq!([&before["block_hash"], &before["address"], &before["vout"]], [&json!(forked), &json!(bob), &json!(0)]);

    // The new branch spends alice's coin elsewhere, and has bob's payment a block later.
    node.call("invalidateblock", json!([forked])).await;
    node.mine_only(&[&node.sign("payer", (&doubled, 0), &[(&node.miner, "49.99")]).await]).await;
    node.mine_only(&[&to_bob]).await;
    project.eventually(&["alice 1.5 ETH credited", "alice 49.999 LTC reversed", "bob 0.29 LTC pending"]).await;
    assert_eq!(service.metric("chaintally_reorgs_total", r#"chain="ltc""#).await, Some(1.0));

    service.kill().await;
    let while_down = node.pay(&alice, "3").await;
    node.mine(2).await;
    let service = project.run().await;
    let mut booked = vec!["alice 1.5 ETH credited", "alice 49.999 LTC reversed", "bob 0.29 LTC credited"];
    booked.push("alice 3 LTC credited");
    project.eventually(&booked).await;
    assert_eq!(deposit_in(&project, &kept).await["id"], before["id"]);

    node.restart().await;
    node.set_time("2025-06-02T12:00Z").await;
    node.mine(2).await;
    anvil.warp(Duration::from_secs(86_400)).await;
    anvil.mine(1).await;
    let head = node.head().await as f64;
    let followed = async || service.metric("chaintally_cursor_block", r#"chain="ltc""#).await == Some(head);
    wait_until("the service to use the node's new cookie", followed).await;
    service.terminate().await;

    let header =
        format!("txid,address,user_id,asset,amount\n{in_ether},{},alice,ETH,1.5", project.address("alice").await);
    let ledger = format!("{header}\n{kept},{bob},bob,LTC,0.29\n{while_down},{},alice,LTC,3\n", alice.to_uppercase());
    project.write("ledger.csv", &ledger);
    project.ok("sync").await;
    project.refuses(RECONCILE, &["ltc may yet confirm a block"]).await;
    node.mine(4).await;
    project.ok("sync").await;
    project.ok(RECONCILE).await;
    let summary: Value = serde_json::from_str(&project.read("report/summary.json")).unwrap();
    assert_eq!(summary["counts"]["matched"], 3);
    project.ok("audit").await;
    let statement = project.json("day statement --date 2025-06-01").await;
    let line = statement["data"].as_array().unwrap().iter().find(|line| line["chain"] == "ltc").unwrap();
    assert_eq!([&line["deposits"], &line["closing"], &line["difference"]], ["3.29", "3.29", "0"]);

    project.write("ledger.csv", format!("{ledger}{lost},{alice},alice,LTC,49.999\n"));
    assert_eq!(project.exec(RECONCILE).await.code, Some(1));
    let breaks = project.read("report/breaks.csv");
    assert_says(&breaks, &[&lost, &alice, "reorged"]);
    assert!(!breaks.contains(&format!("0x{lost}")), "{breaks}");
}
