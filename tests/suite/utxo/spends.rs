//! What leaves our addresses: sweeps, change, and the audit that checks them.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Litecoind, add_signer, address, following};
use crate::support::{Engine, NO_DEPOSITS, Project, assert_says};

on_both_engines!(the_nodes_wallet_signs_our_psbt_and_the_ledger_shows_the_sweep);

/// The net debit of a house account, in base units.
async fn debited(project: &Project, account: &str) -> i64 {
    let sql = format!(
        "SELECT amount FROM ledger_entry WHERE debit = '{account}'
        UNION ALL SELECT '-' || amount FROM ledger_entry WHERE credit = '{account}'"
    );
    project.database.query(&sql).await.iter().map(|amount| amount.parse::<i64>().unwrap()).sum()
}

async fn signed(node: &Litecoind, plan: &Value) -> String {
    let processed = node.wallet("signer", "walletprocesspsbt", json!([plan["psbt"]])).await;
    assert_eq!(processed["complete"], true, "{processed}");
    node.call("finalizepsbt", json!([processed["psbt"]])).await["hex"].as_str().unwrap().into()
}

async fn the_nodes_wallet_signs_our_psbt_and_the_ledger_shows_the_sweep(engine: Engine) {
    let node = Litecoind::start().await;
    let project = following(&node, engine).await;
    project.set("chains.ltc.assets.LTC.review_above", "10");
    let (alice, bob) = (address(&project, "alice").await, address(&project, "bob").await);
    let plan_to = |treasury: &str| format!("sweep plan --chain ltc --treasury {treasury} --out sweep.psbt");
    let treasury = node.new_address("legacy").await;
    assert_says(&project.ok(&plan_to(&treasury)).await, &["nothing to sweep"]);
    for (address, amount) in [(&alice, "1"), (&alice, "2"), (&bob, "4"), (&bob, "11")] {
        node.pay(address, amount).await;
    }
    node.mine(2).await;
    let deposits = ["alice 1 LTC credited", "alice 2 LTC credited", "bob 4 LTC credited", "bob 11 LTC held"];
    project.sync_to(&deposits).await;
    project.refuses(&plan_to(&alice), &["is a deposit address"]).await;
    project.refuses("sweep plan --chain ltc", &["--treasury"]).await;

    let slow = project.json(&plan_to(&treasury)).await;
    assert_eq!((&slow["inputs"], &slow["amount"]), (&json!(3), &json!("7")));
    assert_eq!(slow["psbt"], BASE64_STANDARD.encode(std::fs::read(project.path("sweep.psbt")).unwrap()));
    let decoded = node.call("decodepsbt", json!([slow["psbt"]])).await;
    let inputs = decoded["inputs"].as_array().unwrap();
    let mut paths: Vec<_> = inputs.iter().map(|input| input["bip32_derivs"][0]["path"].as_str().unwrap()).collect();
    paths.sort();
    assert_eq!(paths, ["m/84'/1'/0'/0/0", "m/84'/1'/0'/0/0", "m/84'/1'/0'/0/1"]);
    assert!(inputs.iter().all(|input| input["non_witness_utxo"].is_object() && input["witness_utxo"].is_object()));

    add_signer(&node).await;
    assert_eq!(slow["tx_hash"], node.send(&signed(&node, &slow).await).await);
    let fast = project.json(&format!("{} --fee-rate 20", plan_to(&treasury))).await;
    let replacement = node.send(&signed(&node, &fast).await).await;
    assert_eq!(node.call("getrawmempool", json!([])).await, json!([replacement]));
    let block = node.mine(1).await;
    project.sync_to(&deposits).await;
    let fee = chaintally::model::Amount::from_decimal(fast["fee"].as_str().unwrap(), 8).unwrap().0.to::<i64>();
    assert!((4_900..5_100).contains(&fee), "{fee}");
    let books = async || {
        [debited(&project, "treasury").await, debited(&project, "gas").await, debited(&project, "custody").await]
    };
    assert_eq!(books().await, [700_000_000 - fee, fee, 1_100_000_000]);
    let events = project.database.query("SELECT data FROM local_message WHERE type = 'sweep.completed'").await;
    assert_says(&events.concat(), &[&alice, &bob, &treasury, &replacement]);
    assert_eq!(project.json("audit").await["chains"][0]["assets"][0]["on_chain"], "11");

    node.call("invalidateblock", json!([block])).await;
    node.mine_only(&[]).await;
    project.sync_to(&deposits).await;
    assert_eq!(books().await, [0, 0, 1_800_000_000]);
    project.ok("audit").await;
    node.mine(1).await;
    project.sync_to(&deposits).await;
    assert_eq!(books().await, [700_000_000 - fee, fee, 1_100_000_000]);
    let states = project.database.query("SELECT status FROM sweep ORDER BY seq").await;
    assert_eq!(states, ["cancelled", "cancelled", "done", "done"]);
}

#[tokio::test]
async fn the_treasury_is_never_issued_to_a_user() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let public = node.call("getdescriptorinfo", json!([super::account().0])).await["descriptor"].take();
    let next = node.call("deriveaddresses", json!([public, 1])).await;
    project.ok(&format!("sweep plan --chain ltc --treasury {}", next[0].as_str().unwrap())).await;
    assert_eq!(address(&project, "alice").await, next[1]);

    let bitcoins = "2MzQwSSnBHWHqSAqtTVQ6v47XtaisrJa1Vc";
    project.refuses(&format!("sweep plan --chain ltc --treasury {bitcoins}"), &["may be a Bitcoin address"]).await;
}

#[tokio::test]
async fn an_opening_leaves_custody_alone_when_it_is_swept() {
    let node = Litecoind::start().await;
    let old = node.new_address("legacy").await;
    let paid = node.send(&node.sign("payer", (&node.reward(1).await, 0), &[(&old, "49.99")]).await).await;
    node.mine(2).await;
    let project = following(&node, Engine::Sqlite).await;
    project.write("import.csv", format!("user_id,address\nann,{old}\n"));
    project.ok("address import import.csv --chain ltc --credit-from 112").await;
    project.sync_to(NO_DEPOSITS).await;
    assert_eq!(project.json("audit").await["chains"][0]["assets"][0]["opening"], "49.99");

    project.ok(&format!("sweep plan --chain ltc --treasury {}", node.miner)).await;
    let half = node.send(&node.sign("payer", (&paid, 0), &[(&node.miner, "20"), (&old, "29.98")]).await).await;
    node.send(&node.sign("payer", (&half, 1), &[(&node.miner, "29.97")]).await).await;
    node.mine(2).await;
    project.sync_to(NO_DEPOSITS).await;
    assert_eq!(debited(&project, "custody").await, 0);
    assert_eq!(project.json("audit").await["chains"][0]["assets"][0]["on_chain"], "0");
}

#[tokio::test]
async fn change_is_never_credited() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let (alice, bob) = (address(&project, "alice").await, address(&project, "bob").await);
    add_signer(&node).await;
    let paid = node.send(&node.sign("payer", (&node.reward(1).await, 0), &[(&alice, "49.99")]).await).await;
    let outputs = [(&*node.miner, "10"), (&alice, "38"), (&bob, "1.98")];
    node.send(&node.sign("signer", (&paid, 0), &outputs).await).await;
    node.mine(2).await;

    let booked = ["alice 49.99 LTC credited", "bob 1.98 LTC held"];
    project.sync_to(&booked).await;
    project.ok("rescan --chain ltc --from 1").await;
    project.expect(&booked).await;
    let totals = project.json("audit").await["chains"][0]["assets"][0].take();
    assert_eq!([&totals["out"], &totals["on_chain"]], ["49.99", "39.98"]);
}

#[tokio::test]
async fn an_imported_address_opens_with_its_old_outputs() {
    let node = Litecoind::start().await;
    let old = node.new_address("legacy").await;
    let halves = [(&*old, "24.99"), (&old, "25")];
    let paid = node.send(&node.sign("payer", (&node.reward(1).await, 0), &halves).await).await;
    node.mine(2).await;
    let project = following(&node, Engine::Sqlite).await;
    project.write("import.csv", format!("user_id,address\nann,{old}\n"));
    project.ok("address import import.csv --chain ltc --credit-from 112").await;

    // Nothing is known of this output, but its input shows whose it was.
    node.send(&node.sign("payer", (&paid, 0), &[(&old, "24.98")]).await).await;
    node.mine(2).await;
    project.sync_to(&["ann 24.98 LTC held"]).await;
    assert_eq!(project.json("audit").await["chains"][0]["assets"][0]["opening"], "25");

    node.send(&node.sign("payer", (&paid, 1), &[(&node.miner, "20"), (&old, "4.99")]).await).await;
    node.mine(2).await;
    project.sync_to(&["ann 24.98 LTC held"]).await;
    assert_eq!(project.json("audit").await["chains"][0]["assets"][0]["on_chain"], "29.97");
}

#[tokio::test]
async fn the_audit_names_each_output_that_differs_and_a_rescan_mends_it() {
    let node = Litecoind::start().await;
    let project = following(&node, Engine::Sqlite).await;
    let public = node.call("getdescriptorinfo", json!([super::account().0])).await["descriptor"].take();
    let unissued = node.call("deriveaddresses", json!([public, 0])).await[0].take();
    let halves = [(unissued.as_str().unwrap(), "24.99"), (unissued.as_str().unwrap(), "25")];
    let paid = node.send(&node.sign("payer", (&node.reward(1).await, 0), &halves).await).await;
    node.mine(1).await;
    add_signer(&node).await;
    node.send(&node.sign("signer", (&paid, 0), &[(&node.miner, "24.98")]).await).await;
    node.mine(2).await;
    project.sync_to(NO_DEPOSITS).await;
    assert_eq!(address(&project, "alice").await, unissued);

    let audit = project.exec("audit").await;
    assert_eq!(audit.code, Some(1), "{audit}");
    assert_says(&audit.stdout, &[&format!("{paid}:1"), unissued.as_str().unwrap(), "111"]);
    assert_eq!(project.alerts().await, ["audit_drift"]);

    // The spend lies beyond the rescanned block, and is found all the same.
    project.ok(&format!("rescan --chain ltc --tx {paid}")).await;
    project.expect(&["alice 24.99 LTC credited", "alice 25 LTC credited"]).await;
    project.ok("audit").await;

    project.database.query("UPDATE output_record SET spent_in_block = NULL, spent_by = NULL").await;
    assert_says(&project.exec("audit").await.stdout, &[&format!("{paid}:0"), "-24.99"]);
    project.refuses(&format!("sweep plan --chain ltc --treasury {}", node.miner), &["are spent"]).await;
}
