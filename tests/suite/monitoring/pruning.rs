//! `run` prunes old history, and everything that looks back still works.

use chaintally::{outbox, store};
use jiff::Timestamp;
use serde_json::json;

use super::{DAY, anvil_on_june_first, open};
use crate::support::{Anvil, Engine, OTHER_PAYER, Project, assert_says, derived, ether, wait_until};

on_both_engines!(old_blocks_are_thinned_and_nothing_misses_them, old_events_and_samples_go_unless_kept_for_ever);

const JUNE: &str = "block WHERE time < 1749000000000";

async fn mine_minutes(anvil: &Anvil, minutes: u64) {
    anvil.call::<serde_json::Value>("anvil_mine", json!([minutes, 60])).await;
}

/// Runs the service until it has thinned the blocks of June to at most so many.
async fn prune_to(project: &Project, blocks: usize) {
    let service = project.run().await;
    wait_until("blocks to be pruned", async || project.database.count(JUNE).await <= blocks).await;
    service.terminate().await;
}

async fn old_blocks_are_thinned_and_nothing_misses_them(engine: Engine) {
    let anvil = anvil_on_june_first().await;
    let project = Project::following(&anvil, engine).await;
    let (alice, bob) = (project.address("alice").await, derived(77));
    mine_minutes(&anvil, 20).await;
    let first = anvil.pay(alice, ether("1")).await;
    mine_minutes(&anvil, 3).await;
    let unwatched = anvil.pay_from(OTHER_PAYER, bob, ether("2")).await;
    mine_minutes(&anvil, 15).await;
    anvil.warp(DAY / 2 - DAY / 24).await;
    mine_minutes(&anvil, 40).await;
    anvil.warp(DAY * 40).await;
    anvil.mine(66).await;
    let recent = anvil.pay(alice, ether("3")).await;
    project.sync_to(&["alice 1 ETH credited", "alice 3 ETH credited"]).await;
    project.write("ledger.csv", format!("tx_hash,user_id,asset,amount\n{},alice,ETH,1\n", first.hash));
    let reconcile = "reconcile --ledger ledger.csv --out report";
    let day = async || {
        let report = project.json(&format!("{reconcile} --date 2025-06-01")).await;
        (report["counts"].clone(), report["chains"].clone(), project.json("day statement --date 2025-06-01").await)
    };
    let before = day().await;
    assert_eq!((project.database.count(JUNE).await, &before.0["matched"]), (80, &json!(1)));

    prune_to(&project, 16).await;

    assert_eq!(project.database.count("block").await - project.database.count(JUNE).await, 67, "recent blocks stay");
    assert_eq!(project.database.count(&format!("block WHERE number = {}", unwatched.block)).await, 0);
    assert_eq!(day().await, before);

    // A rescan of pruned blocks holds up a window that has only those of them.
    project.ok("rescan --chain local --from 23 --to 23 --background").await;
    let window = format!("{reconcile} --from 2025-06-01T12:16:00Z --to 2025-06-01T12:28:00Z");
    assert_says(&project.fails(&window).await, &["rescan"]);
    project.import("bob", bob, 1).await;
    project.sync_to(&["alice 1 ETH credited", "bob 2 ETH credited", "alice 3 ETH credited"]).await;
    prune_to(&project, 17).await;

    anvil.reorg_from(recent.block).await;
    project.sync_to(&["alice 1 ETH credited", "bob 2 ETH credited", "alice 3 ETH reversed"]).await;
    assert_eq!(project.json("audit").await["verdict"], "balanced");
}

async fn old_events_and_samples_go_unless_kept_for_ever(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let (now, store) = (Timestamp::now(), open(&project).await);
    let event = |days: u32| outbox::event(days.to_string(), "test.aged", String::new(), &(), now - DAY * days).unwrap();
    let mut tx = store.write().await.unwrap();
    store::outbox::append(&mut tx, &[91, 89].map(event)).await.unwrap();
    tx.commit().await.unwrap();
    for days in [31, 29] {
        let time = (now - DAY * days).as_millisecond();
        project.database.query(&format!("INSERT INTO lag_sample VALUES (31337, {time}, {days}, 0)")).await;
    }
    let left = async |sql: &str| project.database.query(sql).await;
    let events = "SELECT id FROM local_message WHERE type = 'test.aged' ORDER BY seq";
    let samples = "SELECT CAST(lag_blocks AS TEXT) FROM lag_sample WHERE lag_blocks IN (29, 31) AND lag_seconds = 0";

    project.set("retention.event_days", 0);
    let service = project.run().await;
    wait_until("samples to be pruned", async || left(samples).await == ["29"]).await;
    service.terminate().await;
    assert_eq!(left(events).await, ["91", "89"]);

    project.unset("retention");
    let _service = project.run().await;
    wait_until("events to be pruned", async || left(events).await == ["89"]).await;
    assert_eq!(project.database.count("manual_act").await, 0);
}
