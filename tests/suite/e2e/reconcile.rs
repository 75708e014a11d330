//! A day's deposits against a platform's ledger.

use std::{fs, time::Duration};

use alloy::primitives::B256;
use serde_json::{Value, json};

use crate::support::{Anvil, Engine, Project, TokenKind, assert_says, ether};

on_both_engines!(a_true_ledger_balances_and_planted_errors_are_found);

const RECONCILE: &str = "reconcile --ledger ledger.csv --date 2025-06-01 --out report";
const HEADER: &str = "tx_hash,user_id,asset,amount";

async fn anvil_at_noon() -> Anvil {
    let noon: jiff::Timestamp = "2025-06-01T12:00Z".parse().unwrap();
    Anvil::with(&["--timestamp", &noon.as_second().to_string()]).await
}

/// Makes four deposits, and returns the rows that a true ledger has for them.
async fn a_days_business(anvil: &Anvil, project: &Project) -> [String; 4] {
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    project.list("USDC", token);
    let (alice, bob) = (project.address("alice").await, project.address("bob").await);
    let rows = [
        format!("{},alice,ETH,1.5", anvil.pay(alice, ether("1.5")).await.hash),
        format!("{},bob,ETH,2", anvil.pay(bob, ether("2")).await.hash),
        format!("{},alice,USDC,30", token.pay(alice, "30").await.hash),
        format!("{},bob,USDC,40", token.pay(bob, "40").await.hash),
    ];
    project.ok("sync").await;
    rows
}

/// A deposit on the next day settles this one, and is no part of it.
async fn end_the_day(anvil: &Anvil, project: &Project) {
    anvil.warp(Duration::from_secs(86_400)).await;
    anvil.pay(project.address("alice").await, ether("9")).await;
    project.ok("sync").await;
}

fn write_ledger(project: &Project, rows: &[String]) {
    project.write("ledger.csv", format!("{HEADER}\n{}\n", rows.join("\n")));
}

fn counts(project: &Project, folder: &str) -> Value {
    let summary: Value = serde_json::from_str(&project.read(&format!("{folder}/summary.json"))).unwrap();
    let kinds = ["matched", "missing_in_ledger", "missing_on_chain", "mismatch", "duplicate"];
    kinds.iter().map(|kind| summary["counts"][kind].clone()).collect()
}

async fn a_true_ledger_balances_and_planted_errors_are_found(engine: Engine) {
    let anvil = anvil_at_noon().await;
    let project = Project::following(&anvil, engine).await;
    let rows = a_days_business(&anvil, &project).await;
    end_the_day(&anvil, &project).await;

    write_ledger(&project, &rows);
    project.ok(RECONCILE).await;
    assert_eq!(counts(&project, "report"), json!([4, 0, 0, 0, 0]));

    let [sound, twice, wrong, forgotten] = rows;
    let invented = format!("{},bob,ETH,7", B256::repeat_byte(7));
    write_ledger(&project, &[sound, twice.clone(), twice.clone(), wrong.replace(",30", ",300"), invented.clone()]);
    assert_eq!(project.exec(RECONCILE).await.code, Some(1));
    assert_eq!(counts(&project, "report"), json!([2, 1, 1, 1, 1]));
    assert_says(&project.read("report/breaks.csv"), &[&twice, &wrong, &forgotten, &invented].map(|row| &row[..66]));

    // The export gives the same result, with no configuration.
    project.write("chain.csv", project.ok("export --date 2025-06-01").await);
    fs::remove_file(project.path("chaintally.toml")).unwrap();
    assert_eq!(project.exec("reconcile --ledger ledger.csv --chain-file chain.csv --out offline").await.code, Some(1));
    assert_eq!(counts(&project, "offline"), json!([2, 1, 1, 1, 1]));
}

#[tokio::test]
async fn a_day_that_is_not_over_is_undecided() {
    let anvil = anvil_at_noon().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    write_ledger(&project, &a_days_business(&anvil, &project).await);

    let outcome = project.exec(RECONCILE).await;

    assert_eq!(outcome.code, Some(2), "{outcome}");
    assert_says(&outcome.to_string(), &["chaintally sync"]);
}

#[tokio::test]
async fn an_unreadable_ledger_gets_one_clear_message() {
    let anvil = anvil_at_noon().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let [row, ..] = a_days_business(&anvil, &project).await;
    end_the_day(&anvil, &project).await;

    project.refuses(RECONCILE, &["ledger.csv"]).await;
    let unclosed_quote = format!("{HEADER}\n\"{row}\n");
    for content in [b"".as_slice(), b"%PDF-1.7\n\x00\xff\xfe\x01", b"colour,size\nred,9\n", unclosed_quote.as_bytes()] {
        project.write("ledger.csv", content);
        project.refuses(RECONCILE, &["ledger.csv"]).await;
        assert!(!project.path("report/summary.json").exists());
    }
}
