//! Breaks across days, corrections, sign-off, and the daily statement.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    jobs::support::{Protocol, Shop},
    support::{Anvil, Engine, OTHER_PAYER, Project, assert_says, ether},
};

on_both_engines!(three_days_by_hand);

const HOUR: Duration = Duration::from_secs(3_600);

async fn anvil_on_june_first() -> Anvil {
    let noon: jiff::Timestamp = "2025-06-01T12:00Z".parse().unwrap();
    Anvil::with(&["--timestamp", &noon.as_second().to_string()]).await
}

fn ledger(rows: &[&String]) -> String {
    rows.iter().fold("tx_hash,user_id,asset,amount\n".to_owned(), |all, row| all + row + "\n")
}

/// Reconciles a day of June against these rows, and returns the exit status.
async fn reconcile(project: &Project, day: u8, rows: &[&String]) -> i32 {
    project.write("ledger.csv", ledger(rows));
    let output = project.exec(&format!("reconcile --ledger ledger.csv --date 2025-06-0{day} --out report")).await;
    assert!(matches!(output.code, Some(0 | 1)), "{output}");
    output.code.unwrap()
}

async fn listed(project: &Project, command: &str, fields: &[&str]) -> Vec<String> {
    let list = project.json(command).await;
    let line = |item: &Value| {
        fields.iter().map(|field| item[field].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    list["data"].as_array().unwrap().iter().map(line).collect()
}

async fn breaks(project: &Project) -> Vec<String> {
    let mut breaks = listed(project, "break list", &["status", "outcome"]).await;
    breaks.sort();
    breaks
}

async fn three_days_by_hand(engine: Engine) {
    let anvil = anvil_on_june_first().await;
    let project = Project::following(&anvil, engine).await;
    three_days(&anvil, &project, async |day, rows| reconcile(&project, day, rows).await).await;
}

#[tokio::test]
async fn three_days_by_a_job_over_sftp() {
    let anvil = anvil_on_june_first().await;
    let shop = Shop::new(Project::following(&anvil, Engine::Sqlite).await, Protocol::Sftp);
    let by_job = async |day: u8, rows: &[&String]| {
        shop.inbox.put(&format!("shop_2025-06-0{day}.csv"), ledger(rows));
        shop.run_with(&format!("--date 2025-06-0{day}")).await.0
    };
    three_days(&anvil, &shop, by_job).await;
}

/// With cut-off items, a correction and a sign-off.
async fn three_days(anvil: &Anvil, project: &Project, reconcile: impl AsyncFn(u8, &[&String]) -> i32) {
    project.set("chains.local.assets.ETH.review_above", "50");
    let alice = project.address("alice").await;
    let pay = async |amount: &str| format!("{},alice,ETH,{amount}", anvil.pay(alice, ether(amount)).await.hash);

    let (plain, forgotten, mistyped, held) = (pay("1").await, pay("2").await, pay("3").await, pay("60").await);
    anvil.warp(12 * HOUR - Duration::from_secs(900)).await;
    let (late, lost) = (pay("4").await, pay("5").await);
    anvil.warp(12 * HOUR).await;
    let second = pay("6").await;
    anvil.warp(24 * HOUR).await;
    let third = pay("7").await;
    anvil.warp(24 * HOUR).await;
    anvil.mine(1).await;
    project.ok("sync").await;

    // The first day, and its correction. The held deposit was booked too soon.
    assert_eq!(reconcile(1, &[&plain, &format!("{mistyped}0"), &held]).await, 1);
    let in_transit = "in_transit in_transit";
    assert_eq!(
        breaks(project).await,
        [in_transit, in_transit, "open mismatch", "open missing_in_ledger", "open missing_on_chain"]
    );
    assert_says(&project.fails("day sign-off 1 --reason checked").await, &["3 open breaks"]);
    let ids = listed(project, "break list", &["id", "outcome"]).await;
    reconcile(1, &[&mistyped, &held, &plain]).await;
    let kept = listed(project, "break list", &["id", "outcome"]).await;
    assert_eq!(
        kept,
        ids.into_iter().filter(|item| !item.contains("mismatch")).collect::<Vec<_>>(),
        "breaks keep their age"
    );
    assert_eq!(listed(project, "day list --date 2025-06-01", &["id", "status"]).await, ["1 superseded", "2 open"]);
    assert!(listed(project, "break list --date 2025-06-01", &["status"]).await.contains(&"superseded".into()));
    assert_says(&project.fails("day sign-off 1 --reason checked").await, &["superseded"]);

    // The other sides arrive: a verdict, and the next day's ledger. One item in transit does not.
    let deposit = listed(project, "deposit held", &["id"]).await.remove(0);
    project.ok(&format!("deposit approve {deposit} --reason known")).await;
    assert_eq!(breaks(project).await, [in_transit, in_transit, "open missing_in_ledger"]);
    assert_eq!(reconcile(2, &[&second, &late, &forgotten]).await, 1);
    assert_eq!(breaks(project).await, ["open missing_in_ledger"]);
    assert!(listed(project, "break list", &["from", "chain"]).await[0].starts_with("2025-06-01"), "it keeps its day");
    assert!(listed(project, "break list", &["chain"]).await[0].contains(&lost[..66]));

    // A deposit is matched once over all days.
    assert_eq!(reconcile(3, &[&third, &late, &held]).await, 1);
    assert_eq!(breaks(project).await, ["open duplicate", "open duplicate", "open missing_in_ledger"]);
    assert_eq!(reconcile(3, &[&third]).await, 0);

    let id = listed(project, "break list", &["id"]).await.remove(0);
    project.ok(&format!("break resolve {id} --reason refunded")).await;
    assert_says(&project.fails("day sign-off 2 --reason checked").await, &["changed since"]);
    reconcile(1, &[&mistyped, &held, &plain]).await;
    assert_eq!(breaks(project).await, [""; 0], "what was cleared or resolved stays so");
    project.ok("day sign-off 6 --reason checked").await;
    assert_eq!(listed(project, "day list", &["id", "status"]).await, ["6 signed", "3 open", "5 open"]);

    // A corrected second day takes away what had cleared the first.
    reconcile(2, &[&second, &late]).await;
    assert_eq!(breaks(project).await, ["open missing_in_ledger"]);
    assert_eq!(listed(project, "day list", &["status"]).await[0], "reopened");
}

#[tokio::test]
async fn a_rescan_or_a_reorg_reopens_a_signed_day() {
    let anvil = anvil_on_june_first().await;
    let (project, payer) = (Project::following(&anvil, Engine::Sqlite).await, anvil.deploy_batch_payer().await);
    project.set("chains.local.traces", "off");
    let alice = project.address("alice").await;
    let unseen = format!("{},alice,ETH,2", payer.pay_native(&[(alice, ether("2"))]).await.hash);
    let paid = anvil.pay(alice, ether("1")).await;
    let seen = format!("{},alice,ETH,1", paid.hash);
    anvil.warp(24 * HOUR).await;
    anvil.mine(1).await;
    project.ok("sync").await;
    let reopenings = async || project.database.count("local_message WHERE type = 'day.reopened'").await;

    assert_eq!(reconcile(&project, 1, &[&seen]).await, 0);
    project.ok("day sign-off 1 --reason checked").await;
    project.set("chains.local.traces", "auto");
    assert_says(&project.exec("rescan --chain local --from 1").await.stderr, &["is reopened"]);
    assert_eq!((listed(&project, "day list", &["status"]).await, reopenings().await), (vec!["reopened".into()], 1));
    assert_says(&project.ok("status").await, &["2025-06-01", "reopened"]);

    assert_eq!(reconcile(&project, 1, &[&seen, &unseen]).await, 0);
    project.ok("day sign-off 2 --reason checked").await;
    assert!(!project.ok("status").await.contains("reopened"));
    anvil.reorg_from(paid.block).await;
    project.ok("sync").await;
    assert_eq!((listed(&project, "day list", &["status"]).await, reopenings().await), (vec!["reopened".into()], 2));
}

#[tokio::test]
async fn the_statement_adds_up_and_shows_what_the_books_miss() {
    let anvil = anvil_on_june_first().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    project.set("chains.local.house_senders", [OTHER_PAYER]);
    project.set("chains.local.traces", "off");
    let (alice, payer) = (project.address("alice").await, anvil.deploy_batch_payer().await);
    anvil.pay(alice, ether("10")).await;
    anvil.warp(24 * HOUR).await;
    anvil.pay(alice, ether("3")).await;
    anvil.pay_from(OTHER_PAYER, alice, ether("0.5")).await;
    anvil.pay_from(alice, OTHER_PAYER, ether("8")).await;
    let closing = anvil.balance(alice).await;
    payer.pay_native(&[(alice, ether("0.25"))]).await;
    anvil.warp(24 * HOUR).await;
    anvil.pay(alice, ether("100")).await;
    project.ok("sync").await;

    let line = &project.json("day statement --date 2025-06-02").await["data"][0];
    let figure = |name: &str| ether(line[name].as_str().unwrap());
    assert_eq!(
        json!(["opening", "deposits", "top_ups", "sweeps", "difference"].map(|name| &line[name])),
        json!(["10", "3", "0.5", "8", "0.25"])
    );
    assert_eq!(
        [figure("closing"), figure("gas"), figure("on_chain")],
        [closing, ether("5.5") - closing, closing + ether("0.25")]
    );
    assert_says(&project.fails("day statement --date 2025-06-03").await, &["window ends"]);
}

#[tokio::test]
async fn neither_the_order_of_runs_nor_overlapping_windows_hide_or_multiply_a_break() {
    let anvil = anvil_on_june_first().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let alice = project.address("alice").await;
    anvil.warp(12 * HOUR - Duration::from_secs(900)).await;
    let late = format!("{},alice,ETH,1", anvil.pay(alice, ether("1")).await.hash);
    anvil.warp(96 * HOUR).await;
    anvil.mine(1).await;
    project.ok("sync").await;

    assert_eq!([reconcile(&project, 1, &[]).await, reconcile(&project, 2, &[]).await], [0, 1]);
    reconcile(&project, 1, &[]).await;
    assert_eq!(breaks(&project).await, ["open missing_in_ledger"], "in transit again");

    assert_eq!([reconcile(&project, 2, &[&late]).await, reconcile(&project, 1, &[&late]).await], [0, 1]);
    assert_eq!(breaks(&project).await, ["open duplicate"]);
    assert_eq!(reconcile(&project, 1, &[]).await, 0);
    assert_eq!(breaks(&project).await, [""; 0]);

    project.write("ledger.csv", ledger(&[&format!("0x{},bob,ETH,1", "1".repeat(64))]));
    for (from, to) in [("03T00:00", "04T00:00"), ("03T12:00", "04T12:00"), ("03T00:00", "05T00:00")] {
        project
            .exec(&format!("reconcile --ledger ledger.csv --from 2025-06-{from} --to 2025-06-{to} --out report"))
            .await;
        assert_eq!(breaks(&project).await, ["open missing_on_chain"]);
    }
}
