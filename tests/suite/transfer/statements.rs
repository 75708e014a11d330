//! Comparing the two sides' records. `CHAINTALLY_STATEMENT_TRANSFERS=1000000` is the full size.

use std::time::Instant;

use serde_json::json;

use super::{Pair, Side, relay::Fault, size};
use crate::support::{Engine, assert_says, wait_until};

on_both_engines!(totals_queries_and_files_find_the_same_breaks, transfers_in_flight_are_followed_to_their_end);

const DAY: &str = "2026-01-01";
const DAY_START_MS: u64 = 1_767_225_600_000;

/// Writes records straight into the table: `s1` to `sCOUNT`, in bursts that grow denser towards the day's start.
async fn record(side: &Side, direction: &str, count: usize) {
    let sql = format!(
        "WITH RECURSIVE n (i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO transfer_record (channel, direction, payer_serial, payee_serial, paid_at, payer_account,
             payee_account, asset, amount, status)
         SELECT '{}', '{direction}', '0-5f0c1d2e3a4b6978-s' || i, '0-9d8c7b6a5f4e3d21-r' || i,
             {DAY_START_MS} + (i / 3 * 3) * 86399999 / {count} * (i / 3 * 3) / {count},
             'user-' || i % 977, 'card-' || i % 991, 'ETH', (i % 49 + 1) || '.25', 'succeeded' FROM n",
        side.partner
    );
    side.project.database.query(&sql).await;
}

/// Spoils ten of the payee's records, and returns the breaks that the payer should find.
async fn plant(cards: &Side, count: usize) -> Vec<String> {
    let update = |change: &str| format!("UPDATE transfer_record SET {change}");
    let plants = [
        ("missing_in_ledger", "DELETE FROM transfer_record".into()),
        ("missing_in_ledger", update("status = 'refused', payee_serial = NULL, refusal = 'declined'")),
        ("mismatch", update("amount = amount || '0000000000000001'")),
        ("mismatch", update("amount = '700'")),
        ("mismatch", update("payee_account = 'mallory'")),
        ("mismatch", update("payer_account = 'mallory'")),
        ("mismatch", update("payee_serial = 'other'")),
        ("mismatch", update("asset = 'BTC'")),
        ("mismatch", update("paid_at = paid_at - 3600000")),
        (
            "missing_on_chain",
            "INSERT INTO transfer_record (channel, direction, payer_serial, payee_serial, paid_at, payer_account,
             payee_account, asset, amount, status) SELECT channel, direction, payer_serial || 'x', 'extra', paid_at,
             payer_account, payee_account, asset, amount, status FROM transfer_record"
                .into(),
        ),
    ];
    let mut breaks = Vec::new();
    for ((kind, change), n) in plants.into_iter().zip(1..) {
        let serial = format!("0-5f0c1d2e3a4b6978-s{}", count * n / 11);
        let row = format!("channel = 'wallet' AND direction = 'in' AND payer_serial = '{serial}'");
        cards.project.database.query(&format!("{change} WHERE {row}")).await;
        breaks.push(format!("{kind} {serial}{}", if kind == "missing_on_chain" { "x" } else { "" }));
    }
    breaks.sort();
    breaks
}

/// The outcome and the payer's serial of each row of `breaks.csv`.
fn breaks(side: &Side) -> Vec<String> {
    let line = |row: csv::StringRecord| format!("{} {}", &row[0], std::cmp::max(&row[4], &row[5]));
    let rows = csv::Reader::from_path(side.project.path("out/breaks.csv")).unwrap().into_records();
    let mut breaks: Vec<_> = rows.map(|row| line(row.unwrap())).collect();
    breaks.sort();
    breaks
}

async fn totals_queries_and_files_find_the_same_breaks(engine: Engine) {
    let Pair { wallet, cards, to_cards, .. } = &Pair::start(engine).await;
    let day = format!("cards --date {DAY}");
    assert_eq!(wallet.reconcile(&day).await.1["verdict"], "no_activity");
    tokio::join!(record(wallet, "out", 1_200), record(cards, "in", 1_200));
    let (code, result) = wallet.reconcile(&format!("{day} --totals")).await;
    assert_eq!(
        (code, &result["transfers"]["directions"][0]["partner_totals"][0]["count"]),
        (0, &json!(1_200)),
        "{result}"
    );

    let planted = plant(cards, 1_200).await;
    let statement = cards.project.ok(&format!("transfer statement wallet --date {DAY}")).await;
    let by_its_ends = cards.project.ok(&format!("transfer statement wallet --from {DAY} --to 2026-01-02")).await;
    assert_eq!(by_its_ends, statement);
    wallet.project.write("cards.csv", format!("\u{feff}{}", statement.replace('\n', "\r\n")));
    for how in ["", "--totals", "--statement cards.csv"] {
        let (code, result) = wallet.reconcile(&format!("{day} {how}")).await;
        assert_eq!((code, breaks(wallet)), (1, planted.clone()), "{how}");
        assert_eq!(result["counts"]["matched"], 1_191, "{how}");
    }
    let open = "day_break WHERE source = 'transfers.cards' AND status = 'open'";
    assert_eq!(wallet.project.database.count(open).await, 10);
    let (_, mirrored) = cards.reconcile(&format!("wallet --date {DAY}")).await;
    assert_eq!((&mirrored["counts"]["missing_on_chain"], &mirrored["counts"]["mismatch"]), (&json!(2), &json!(7)));

    // What cannot be seen whole is never called balanced.
    let undecided = async |arguments: &str, cause| {
        let output = wallet.project.exec(&format!("transfer reconcile {arguments} --out out")).await;
        assert_eq!(output.code, Some(2), "{output}");
        assert_says(&output.stderr, &[cause]);
    };
    undecided("cards --date 2026-01-02 --statement cards.csv", "right day").await;
    undecided("cards --date 2999-01-01", "open until").await;
    to_cards.always(Fault { drop_reply: true, ..Fault::default() });
    undecided(&day, "error sending request").await;
}

#[tokio::test]
async fn a_job_makes_tasks_and_breaks_of_a_comparison() {
    let Pair { wallet, cards, .. } = &mut Pair::start(Engine::Sqlite).await;
    // It does not know these jobs.
    wallet.service = None;
    tokio::join!(record(wallet, "out", 100), record(cards, "in", 100));
    let wallet = &wallet.project;
    let jobs = json!({
        "hourly": {"channel": "cards", "totals": true, "window_hours": 1},
        "daily": {"channel": "cards"},
        "filed": {"channel": "cards", "fetch": {"folder": "inbox"}, "quiet_seconds": 0},
    });
    wallet.set("jobs", jobs);
    let run = async |job: &str| {
        let output = wallet.exec(&format!("job run {job} --date {DAY} --json")).await;
        let task: serde_json::Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
        (task["report"]["verdict"].clone(), task["report"]["counts"]["matched"].clone())
    };
    assert_eq!(run("hourly").await, (json!("balanced"), json!(20)));

    plant(cards, 100).await;
    std::fs::create_dir(wallet.path("inbox")).unwrap();
    let statement = cards.project.ok(&format!("transfer statement wallet --date {DAY}")).await;
    wallet.write(&format!("inbox/filed_{DAY}.csv"), statement);
    for job in ["daily", "filed"] {
        assert_eq!(run(job).await, (json!("breaks"), json!(91)), "{job}");
        assert_eq!(wallet.database.count(&format!("day_break WHERE source = '{job}' AND status = 'open'")).await, 10);
    }
    assert_eq!(wallet.database.count("task_info WHERE status = 2").await, 3);
}

async fn transfers_in_flight_are_followed_to_their_end(engine: Engine) {
    let Pair { wallet, cards, to_cards, .. } = &mut Pair::start(engine).await;
    wallet.pay("settled", "alice", "bob", "1").await.ok();
    to_cards.always(Fault { drop_reply: true, ..Fault::default() });
    wallet.pay("credited", "alice", "bob", "2").await.ok();
    wallet.pay("released", "alice", "bob", "2").await.ok();
    to_cards.always(Fault { drop_request: true, ..Fault::default() });
    wallet.pay("lost", "alice", "bob", "3").await.ok();
    wallet.pay("refused", "alice", "nobody", "3").await.ok();

    wallet.project.write("cards.csv", cards.project.ok(&format!("transfer statement {}", cards.so_far().await)).await);
    let (ours, theirs) = (wallet.so_far().await, cards.so_far().await);
    for (side, how) in
        [(&cards, theirs.clone()), (&cards, theirs + " --totals"), (&wallet, ours + " --statement cards.csv")]
    {
        let (code, result) = side.reconcile(&how).await;
        let counts = (&result["counts"]["matched"], &result["counts"]["in_transit"]);
        assert_eq!((code, counts), (0, (&json!(1), &json!(4))), "{how}: {result}");
    }
    cards.project.database.query("DELETE FROM day_break WHERE source = 'transfer_totals.wallet'").await;
    for side in [&wallet, &cards] {
        assert_eq!(side.items().await, ["in_transit: "; 4]);
        side.project.ok("day sign-off 1 --reason checked").await;
    }

    wallet.project.ok("transfer settle released --refused --reason mistake").await;
    to_cards.heal();
    for id in ["credited", "lost", "refused"] {
        wallet.settled(id).await;
    }
    for (side, fault) in
        [(wallet, "the partner booked it, and we did not"), (cards, "we booked it, and the partner did not")]
    {
        // It follows up as it starts, and then only every minute.
        side.restart().await;
        let succeeded = "cleared: it succeeded on both sides";
        let ends = ["cleared: it moved nothing on either side", succeeded, succeeded, &format!("open: {fault}")];
        wait_until("the follow-up", async || side.items().await == ends).await;
        assert_eq!(side.project.database.query("SELECT status FROM day_run WHERE seq = 1").await, ["reopened"]);
    }
}

#[tokio::test]
async fn ten_differences_cost_under_a_hundredth_of_the_statement() {
    let count = size("CHAINTALLY_STATEMENT_TRANSFERS", 80_000);
    let Pair { wallet, cards, .. } = &Pair::start(Engine::Sqlite).await;
    record(wallet, "out", count).await;
    record(cards, "in", count).await;
    let planted = plant(cards, count).await;
    let began = Instant::now();
    let (_, result) = wallet.reconcile(&format!("cards --date {DAY}")).await;
    let took = began.elapsed();
    let statement = cards.patiently(&format!("transfer statement wallet --date {DAY}")).await;
    assert_eq!(breaks(wallet), planted);
    assert_eq!(result["counts"]["matched"], count - 9);
    let (exchanged, whole) = (result["transfers"]["bytes_exchanged"].as_u64().unwrap(), statement.stdout.len() as u64);
    println!("{exchanged} bytes exchanged in {took:.1?}; the statement has {whole}");
    assert!(exchanged * 100 < whole, "{exchanged} of {whole}");
}
