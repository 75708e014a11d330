//! Days and cut-offs, against the deposits of a real chain.

use std::collections::HashMap;

use alloy::primitives::Address;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Report, hash};
use crate::support::{Anvil, Engine, Port, Project, assert_says, ether};

on_both_engines!(
    a_deposit_in_transit_clears_the_next_day_or_is_a_duplicate,
    each_break_is_explained_from_what_the_indexer_knows,
    a_day_of_many_pages_is_exported_and_compared_whole,
);

/// A chain whose clock starts on 30 November 2025, and one user on it.
struct Story {
    anvil: Anvil,
    project: Project,
    alice: Address,
}

impl Story {
    async fn new(engine: Engine) -> Self {
        let anvil = Anvil::with(&["--timestamp", "1764460800"]).await;
        let project = Project::following(&anvil, engine).await;
        let alice = project.address("alice").await;
        Self { anvil, project, alice }
    }

    /// `time` is a day of December 2025 and a time in UTC, such as "01T23:58".
    async fn set_clock(&self, time: &str) {
        let time: Timestamp = format!("2025-12-{time}Z").parse().unwrap();
        self.anvil.call::<Value>("evm_setNextBlockTimestamp", json!([time.as_second()])).await;
    }

    /// Returns the ledger's line for it.
    async fn pay(&self, time: &str, amount: &str) -> String {
        self.set_clock(time).await;
        format!("{},alice,ETH,{amount}", self.anvil.pay(self.alice, ether(amount)).await.hash)
    }

    async fn sync_to(&self, time: &str) {
        self.set_clock(time).await;
        self.anvil.mine(1).await;
        self.project.ok("sync").await;
    }

    async fn reconcile(&self, window: &str, lines: &[&str]) -> Report {
        self.project.write("ledger.csv", format!("tx_hash,user_id,asset,amount,booked_at\n{}", lines.join("\n")));
        let output = self.project.exec(&format!("reconcile --ledger ledger.csv --out out {window}")).await;
        Report::read(&self.project.path("out"), output.code.unwrap(), &output.stderr)
    }
}

async fn a_deposit_in_transit_clears_the_next_day_or_is_a_duplicate(engine: Engine) {
    let story = Story::new(engine).await;
    let (noon, late) = (story.pay("01T12:00", "1").await, story.pay("01T23:58", "2").await);
    let midnight = story.pay("02T00:00", "3").await;
    story.sync_to("04T00:00").await;
    let (first, second, third) = ("--date 2025-12-01", "--date 2025-12-02", "--date 2025-12-03");

    // Before its own day is reconciled, nothing shows whether it was booked there.
    story.reconcile(second, &[&late, &midnight]).await.expect(1, &["in_transit cut_off"]);

    let report = story.reconcile(first, &[&noon]).await;
    assert_eq!(report.expect(1, &["in_transit cut_off"]).summary["verdict"], "balanced");
    assert_eq!(report.summary["chains"][0]["last_block"], 2);
    story.reconcile(second, &[&midnight]).await.expect(1, &["missing_in_ledger overdue"]);
    story.reconcile(third, &[&late, &late]).await.expect(0, &["in_transit cut_off", "duplicate credited_twice"]);
    assert_eq!(story.reconcile(third, &[]).await.summary["verdict"], "no_activity");
    let report = story.reconcile(second, &[&late, &midnight]).await;
    assert_eq!(report.expect(2, &[]).summary["totals"][0]["carried"], json!({"count": 1, "sum": "2"}));
    story.reconcile(third, &[&late]).await.expect(0, &["duplicate credited_twice"]);

    story.reconcile(third, &[]).await;
    let both_days = ["duplicate booked_in_another_window", "missing_in_ledger not_booked"];
    story.reconcile(first, &[&late]).await.expect(0, &both_days);
    story.reconcile(second, &[&late, &midnight]).await.expect(1, &["duplicate credited_twice"]);
}

async fn each_break_is_explained_from_what_the_indexer_knows(engine: Engine) {
    let (story, nobody) = (Story::new(engine).await, Port::reserve());
    story.project.set("chains.local.assets.ETH.min_deposit", "0.1");
    story.project.set("chains.local.assets.ETH.review_above", "50");
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    story.project.set("webhooks", json!([{"url": nobody.url(), "secret": secret}]));
    story.project.run().await.terminate().await;
    let (dust, held) = (story.pay("01T10:00", "0.01").await, story.pay("01T11:00", "60").await);
    story.pay("01T12:00", "0.02").await;
    story.pay("01T13:00", "1").await;
    let reorged = story.pay("01T14:00", "2").await;
    story.project.ok("sync").await;
    story.anvil.reorg_from(story.anvil.head().await).await;
    story.sync_to("02T00:10").await;
    story.project.set("chains.local.confirmations", 2);
    let confirming = story.pay("02T01:00", "3").await;
    story.project.ok("sync").await;

    let unknown = format!("{},alice,ETH,4", hash(1));
    let report = story.reconcile("--date 2025-12-01", &[&dust, &held, &reorged, &confirming, &unknown]).await;
    let bookings = ["below_minimum", "held", "reorged", "still_confirming", "hash_unknown"]
        .map(|cause| format!("missing_on_chain {cause}"));
    let expected: Vec<_> =
        bookings.iter().map(String::as_str).chain(["missing_in_ledger event_not_acknowledged"]).collect();
    assert_eq!(report.expect(0, &expected).summary["not_credited"], 1);
}

#[tokio::test]
async fn a_window_is_in_the_configured_zone_and_must_be_settled() {
    let story = Story::new(Engine::Sqlite).await;
    story.project.set("time_zone", "Asia/Shanghai");
    let (morning, evening) = (story.pay("01T02:00", "1").await, story.pay("01T14:00", "2").await);
    let next_day = story.pay("01T17:00", "3").await;
    story.sync_to("01T18:00").await;

    // The ledger's own dates put each line in its day.
    let lines = [
        format!("{morning},2025-12-01 10:05"),
        format!("{evening},2025-12-02 00:11"),
        format!("{next_day},2025-12-01T17:01Z"),
    ];
    let lines = lines.each_ref().map(String::as_str);
    let report = story.reconcile("--date 2025-12-01", &lines).await;
    assert_eq!(report.expect(1, &["in_transit cut_off"]).summary["inputs"][1]["outside_window"], 2);
    story.reconcile("--from 2025-12-02 --to 2025-12-01T18:00Z", &lines).await.expect(2, &[]);

    let output = story.project.exec("reconcile --ledger ledger.csv --out out --date 2025-12-02").await;
    assert_eq!(output.code, Some(2));
    assert_says(&output.stderr, &["local", "block 4", "2025-12-02T16:00:00Z"]);
}

async fn a_day_of_many_pages_is_exported_and_compared_whole(engine: Engine) {
    let story = Story::new(engine).await;
    story.pay("01T01:00", "1").await;
    story.sync_to("02T01:00").await;
    // Seven to a block; the first of each has no transaction, and every other pays a fee.
    let multiply = "WITH RECURSIVE up(n) AS (SELECT 7000 UNION ALL SELECT n + 1 FROM up WHERE n < 15998)
        INSERT INTO deposit_record (id, chain_id, block_number, block_hash, block_time, tx_hash, kind, sender, address,
            user_id, asset, amount, fee, status, reason, version, detected_at, credited_at)
        SELECT substr(id, 1, 30) || (100000 + n), chain_id, block_number, block_hash, block_time - 3000000 + n / 7,
            CASE WHEN n % 7 > 0 THEN substr(tx_hash, 1, 60) || (100000 + n) END, kind, sender, address, '-' || n,
            asset, n || '000', CAST(n % 2 AS TEXT), status, reason, version, detected_at, credited_at
        FROM deposit_record, up RETURNING id";
    story.project.database.query(multiply).await;

    let (export, objects) = (story.project.ok("export").await, story.project.deposits().await);
    let mut table = csv::Reader::from_reader(export.as_bytes());
    let rows: Vec<HashMap<String, String>> = table.deserialize().map(Result::unwrap).collect();
    assert_eq!((rows.len(), objects.len()), (9_000, 9_000));
    for (row, object) in rows.iter().zip(&objects) {
        for (column, cell) in row {
            let shown =
                object[column].as_str().map_or_else(|| object[column].to_string().replace("null", ""), Into::into);
            assert_eq!(cell.trim_start_matches('\''), shown, "{column} of {object}");
        }
    }

    let line = |row: &HashMap<_, String>| ["id", "address", "user_id", "amount"].map(|name| &*row[name]).join(",");
    let mut ledger: Vec<_> = rows.iter().map(line).collect();
    ledger[8_500] += "1";
    ledger.remove(4_500);
    story.project.write("ledger.csv", format!("id,address,user_id,amount\n{}", ledger.join("\n")));
    let output = story.project.exec("reconcile --ledger ledger.csv --out out --date 2025-12-01").await;
    let report = Report::read(&story.project.path("out"), output.code.unwrap(), &output.stderr);
    assert_eq!(report.summary["counts"]["matched"], 8_998);
    let found: Vec<_> =
        report.rows.iter().map(|row| [&*row["outcome"], &row["chain_line"], &row["deposit_id"]]).collect();
    assert_eq!(found, [["mismatch", "8502", &rows[8_500]["id"]], ["missing_in_ledger", "4502", &rows[4_500]["id"]]]);
}
