//! A restored backup, which has forgotten transfers that the partner remembers.

use serde_json::json;

use super::{Pair, Side, relay::Fault};
use crate::support::{Database, Engine, assert_says, wait_until};

on_both_engines!(the_partners_statement_brings_back_what_the_backup_lacks);

impl Side {
    async fn back_up(&mut self) -> Database {
        self.service = None;
        let backup = self.project.database.copy().await;
        self.restart().await;
        backup
    }

    async fn restore(&mut self, backup: Database) {
        self.service = None;
        self.project.set("database", &backup.url);
        self.project.database = backup;
        self.project.ok("restored --reason drill").await;
        self.restart().await;
    }

    async fn let_ten_minutes_pass(&self) {
        self.project.database.query("UPDATE transfer_channel SET restored_at = restored_at - 600000").await;
    }
}

async fn the_partners_statement_brings_back_what_the_backup_lacks(engine: Engine) {
    let Pair { wallet, cards, to_cards, to_wallet, .. } = &mut Pair::start(engine).await;
    wallet.pay("before", "alice", "bob", "1").await.ok();
    to_cards.always(Fault { drop_request: true, ..Fault::default() });
    wallet.pay("across", "alice", "bob", "2").await.ok();
    let backup = wallet.back_up().await;
    to_cards.heal();
    wallet.settled("across").await;
    let paid = wallet.pay("since", "alice", "bob", "4").await.ok();
    wallet.pay("refused", "alice", "carol", "8").await.ok();
    cards.pay("since", "bob", "alice", "16").await.ok();
    to_wallet.always(Fault { drop_reply: true, ..Fault::default() });
    cards.pay("unanswered", "bob", "alice", "32").await.ok();

    wallet.restore(backup).await;
    to_wallet.heal();
    wallet.project.wait_for_alert("transfer_stuck").await;
    for id in ["since", "new"] {
        let answer = wallet.pay(id, "alice", "bob", "4").await;
        assert_eq!((answer.status, &answer.body["code"]), (503, &json!("channel_paused")));
    }
    assert_eq!(wallet.pay("before", "alice", "bob", "1").await.status, 200);
    assert_says(cards.pay("paused", "bob", "alice", "0.5").await.body["last_error"].as_str().unwrap(), &["paused"]);
    assert_says(&wallet.project.fails("transfer refuse cards s1 --reason asked").await, &["paused"]);
    assert_says(&wallet.project.fails("transfer resume --reason drill").await, &["transfer recover cards"]);
    for side in [&*wallet, &*cards] {
        let compare = format!("transfer reconcile {} --out paused", side.so_far().await);
        assert_says(&side.project.fails(&compare).await, &["paused"]);
    }
    wallet.api.try_get("/v1/transfers/since").await.problem(503);
    let recover = "transfer recover cards --reason drill";
    assert_says(&wallet.project.fails(recover).await, &["run this again after"]);
    assert_eq!(wallet.funds("alice").await, ["97", "2"]);

    wallet.let_ten_minutes_pass().await;
    assert_eq!(wallet.project.json(recover).await, json!({"paid": 1, "received": 1, "differing": [], "resolved": []}));
    assert_says(wallet.pay("new", "alice", "bob", "4").await.problem(503), &["transfer resume"]);
    wallet.project.ok("transfer resume --reason drill").await;
    assert_eq!(wallet.project.json(recover).await, json!({"paid": 0, "received": 0, "differing": [], "resolved": []}));
    let repeat = wallet.pay("since", "alice", "bob", "4").await.ok();
    for field in ["id", "status", "payer_serial", "payee_serial", "time"] {
        assert_eq!(repeat[field], paid[field], "{field}");
    }
    wallet.pay("since", "alice", "bob", "5").await.problem(409);
    tokio::join!(wallet.settled("across"), cards.settled("unanswered"), cards.settled("paused"));
    assert_eq!([wallet.funds("alice").await, cards.funds("bob").await], [["141.5", "0"], ["58.5", "0"]]);
    assert_eq!([wallet.owed().await, cards.owed().await], ["41.5", "-41.5"]);
    let (code, result) = wallet.reconcile(&wallet.so_far().await).await;
    assert_eq!((code, &result["counts"]["matched"]), (0, &json!(6)), "{result}");
    wait_until("the alert to clear", async || !wallet.project.alerts().await.contains(&"transfer_stuck".into())).await;

    // No statement lists a refusal, and the partner's unique index still keeps its key from being paid.
    cards.fund("carol", "1").await;
    assert_says(wallet.pay("refused", "alice", "carol", "8").await.body["last_error"].as_str().unwrap(), &["409"]);
    assert_eq!(cards.funds("carol").await, ["1", "0"]);
}

#[tokio::test]
async fn a_statement_file_books_only_what_the_restore_explains() {
    let Pair { wallet, cards, .. } = &mut Pair::start(Engine::Sqlite).await;
    let now = jiff::Timestamp::now().as_millisecond();
    let line = |payer: &str, serial: &str, asset: &str| {
        let (from, to) = if payer == "cards" { ("bob", "alice") } else { ("alice", "bob") };
        format!("{payer},{serial},r,{},{from},{to},{asset},7,succeeded\n", now - 3_600_000)
    };
    let statement =
        async |cards: &Side| cards.project.ok(&format!("transfer statement {}", cards.so_far().await)).await;
    wallet.project.write("cards.csv", statement(cards).await + &line("cards", "resolved", "ETH"));
    assert_eq!(wallet.reconcile(&format!("{} --statement cards.csv", wallet.so_far().await)).await.0, 1);
    wallet.project.ok("break resolve 1 --reason adjusted").await;
    let backup = wallet.back_up().await;
    wallet.fund("dave", "3").await;
    wallet.pay("t1", "dave", "bob", "3").await.ok();

    wallet.restore(backup).await;
    wallet.let_ten_minutes_pass().await;
    let (statement, recover) = (statement(cards).await, "transfer recover cards --reason drill --statement");
    wallet.project.write("odd.csv", statement.clone() + &line("cards", "odd", "BTC"));
    assert_says(&wallet.project.fails(&format!("{recover} odd.csv")).await, &["nothing was booked", "odd", "BTC"]);
    assert_eq!(wallet.pay("t1", "dave", "bob", "3").await.status, 503);

    wallet.project.write("empty.csv", statement.lines().next().unwrap());
    assert_says(&wallet.project.ok(&format!("{recover} empty.csv")).await, &["Booked 0 paid"]);
    let old = line("cards", "resolved", "ETH") + &line("wallet", "never-sent", "ETH") + &line("cards", "late", "ETH");
    wallet.project.write("all.csv", statement.clone() + &old);
    wallet.project.write("again.csv", statement);
    let recovered = wallet.project.exec(&format!("--json {recover} all.csv again.csv")).await;
    let expected = json!({"paid": 1, "received": 1, "differing": ["never-sent"], "resolved": ["resolved"]});
    assert_eq!((recovered.code, serde_json::from_str(&recovered.stdout).ok()), (Some(1), Some(expected)));
    // Dave's credit has yet to be repeated.
    assert_eq!([wallet.funds("alice").await, wallet.funds("dave").await], [["107", "0"], ["-3", "0"]]);
}
