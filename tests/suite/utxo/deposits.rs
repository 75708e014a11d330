//! Which outputs are deposits, and when they are credited.

use serde_json::json;

use super::{Litecoind, address, deposit_in, following};
use crate::support::{Engine, NO_DEPOSITS, assert_says};

#[tokio::test]
async fn every_mined_output_counts_and_nothing_else() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let (alice, coin) = (address(&project, "alice").await, node.reward(1).await);

    node.send(&node.sign("payer", (&coin, 0), &[(&alice, "49.999")]).await).await;
    project.sync_to(NO_DEPOSITS).await;
    let replacement = [(&*alice, "0.29"), (&node.miner, "49"), (&alice, "0.29"), (&alice, "0.00012345")];
    node.send(&node.sign("payer", (&coin, 0), &replacement).await).await;
    node.mine(2).await;

    project.sync_to(&["alice 0.29 LTC credited", "alice 0.29 LTC credited", "alice 0.00012345 LTC credited"]).await;
    let outputs: Vec<_> = project.deposits().await.iter().map(|deposit| deposit["vout"].clone()).collect();
    assert_eq!(outputs, [0, 2, 3]);
}

#[tokio::test]
async fn rewards_and_peg_outs_wait_until_they_are_mature() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let alice = address(&project, "alice").await;
    node.call("generatetoaddress", json!([1, alice])).await;
    node.mine(98).await;
    project.sync_to(&["alice 50 LTC pending"]).await;
    node.mine(1).await;
    project.sync_to(&["alice 50 LTC credited"]).await;

    // MWEB begins at block 432, which must peg something in.
    node.mine(431 - node.head().await).await;
    node.call("createwallet", json!(["hidden"])).await;
    let hidden = node.wallet("hidden", "getnewaddress", json!(["", "mweb"])).await;
    node.pay(hidden.as_str().unwrap(), "5").await;
    node.mine(1).await;
    node.wallet("hidden", "sendtoaddress", json!([alice, "1.5"])).await;
    node.mine(5).await;
    project.sync_to(&["alice 50 LTC credited", "alice 1.5 LTC pending"]).await;
    node.mine(1).await;
    project.sync_to(&["alice 50 LTC credited", "alice 1.5 LTC credited"]).await;

    let kinds: Vec<_> = project.deposits().await.iter().map(|deposit| deposit["kind"].clone()).collect();
    assert_eq!(kinds, ["coinbase", "peg_out"]);
    project.ok("audit").await;
    let plan = project.json(&format!("sweep plan --chain ltc --treasury {}", node.miner)).await;
    assert_eq!((&plan["amount"], plan["notes"].as_array().unwrap().len()), (&json!("51.5"), 1), "{plan}");
}

#[tokio::test]
async fn imported_addresses_of_each_type_keep_their_spelling() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    project.set("chains.ltc.start_block", 1);
    let mut addresses = vec![node.new_address("legacy").await, node.new_address("p2sh-segwit").await];
    for script in [format!("0020{}", "11".repeat(32)), format!("5120{}", "22".repeat(32))] {
        addresses.push(node.call("decodescript", json!([script])).await["addresses"][0].as_str().unwrap().into());
    }
    let outputs: Vec<_> = addresses.iter().map(|address| (&**address, "12.49")).collect();
    let hash = node.send(&node.sign("payer", (&node.reward(1).await, 0), &outputs).await).await;
    node.mine(2).await;
    project.sync_to(NO_DEPOSITS).await;

    let import = "address import import.csv --chain ltc --credit-from 100";
    for (wrong, why) in
        [("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "another network"), (&addresses[0].to_lowercase(), "mistyped")]
    {
        project.write("import.csv", format!("user_id,address\nann,{wrong}\n"));
        project.refuses(import, &["line 2", why]).await;
    }
    let rows: String = addresses.iter().map(|address| format!("ann,{address}\n")).collect();
    project.write("import.csv", format!("user_id,address\n{rows}"));
    project.ok(import).await;
    project.sync_to(&["ann 12.49 LTC credited"; 4]).await;
    let shown: Vec<_> = project.deposits().await.iter().map(|deposit| deposit["address"].clone()).collect();
    assert_eq!(shown, addresses);

    node.set_time("2025-06-02T12:00Z").await;
    node.mine(6).await;
    project.ok("sync").await;
    let reconcile = "reconcile --ledger ledger.csv --date 2025-06-01 --out report";
    let ledger: String = addresses.iter().map(|address| format!("{hash},{address},12.49\n")).collect();
    project.write("ledger.csv", format!("txid,address,amount\n{ledger}"));
    project.ok(reconcile).await;
    project.write("ledger.csv", project.read("ledger.csv").replace(&addresses[0], &addresses[0].to_lowercase()));
    assert_eq!(project.exec(reconcile).await.code, Some(1));
    assert_says(&project.read("report/breaks.csv"), &["Wrong address", &addresses[0]]);
}

#[tokio::test]
async fn the_api_and_the_policy_speak_the_networks_language() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let (platform, _service) = (project.client("platform").await, project.run().await);
    let asked = json!({"user_id": "alice", "chain": "ltc", "asset": "LTC", "amount": "0.25"});
    let issued = platform.post("/v1/addresses", asked).await;
    let alice = issued["address"].as_str().unwrap();
    assert_eq!(issued["link"], format!("litecoin:{alice}?amount=0.25"));

    project.ok(&format!("blocklist add {} --reason theft", node.miner)).await;
    assert_says(&project.ok("blocklist list").await, &[&node.miner]);
    let (hash, elsewhere) = (node.pay(alice, "2").await, node.pay(&node.miner, "1").await);
    node.mine(2).await;
    project.eventually(&["alice 2 LTC held"]).await;
    assert_says(deposit_in(&project, &hash).await["reason"].as_str().unwrap(), &["blocklist"]);

    assert_eq!(platform.list(&format!("/v1/deposits?tx_hash={hash}&address={alice}")).await.len(), 1);
    assert_eq!(platform.list(&format!("/v1/addresses/{alice}")).await[0]["user_id"], "alice");
    let event = &platform.get("/v1/events").await["data"][0]["data"];
    assert_eq!([&event["tx_hash"], &event["address"]], [&*hash, alice]);
    for (hash, outcome) in [(&hash, "held"), (&elsewhere, "not_our_address"), (&"ab".repeat(32), "not_found")] {
        let lookup = platform.get(&format!("/v1/transactions/{hash}")).await;
        assert_eq!([&lookup["tx_hash"], &lookup["outcome"]], [&**hash, outcome]);
    }
}
