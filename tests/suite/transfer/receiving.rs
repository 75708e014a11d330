//! The payee, called as a partner would call it.

use std::sync::LazyLock;

use chaintally::transfer::{keys, signature::Request};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{CARDS_KEY, Pair, Side, WALLET_KEY, private_key};
use crate::support::{Anvil, Engine, http_client, wait_until};

on_both_engines!(the_first_outcome_stands, a_backdated_credit_is_compared_with_the_window_of_its_arrival);

const DAY_MS: i64 = 86_400_000;
const PATH: &str = "/partner/v1/transfers";

static NOW_MS: LazyLock<i64> = LazyLock::new(|| Timestamp::now().as_millisecond());

/// What is signed, which need not be what is sent.
struct Signed {
    path: &'static str,
    parties: (&'static str, &'static str),
    body: Value,
    key: u8,
    age_seconds: i64,
}

fn terms(serial: &str, to: &str, asset: &str, amount: &str) -> Value {
    json!({"payer_serial": serial, "time_ms": *NOW_MS, "from": "alice", "to": to, "asset": asset, "amount": amount})
}

fn backdated(serial: &str, days: i64) -> Value {
    let mut terms = terms(serial, "bob", "ETH", "1");
    terms["time_ms"] = json!(*NOW_MS - days * DAY_MS);
    terms
}

async fn send_spoilt(cards: &Side, body: &Value, spoil: fn(&mut Signed)) -> (u16, Value) {
    let mut s =
        Signed { path: PATH, parties: ("wallet", "cards"), body: body.clone(), key: WALLET_KEY, age_seconds: 0 };
    spoil(&mut s);
    let (key, age) = (keys::private_key(&private_key(s.key)).unwrap(), SignedDuration::from_secs(s.age_seconds));
    let request = Request::new(s.path, s.parties, "n", s.body.to_string().as_bytes());
    let headers = request.covered().sign(&key, Timestamp::now() - age).unwrap();
    let post = http_client().post(cards.project.api.url() + PATH).headers(headers).body(body.to_string());
    let response = post.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn send(cards: &Side, body: &Value) -> (u16, Value) {
    send_spoilt(cards, body, |_| {}).await
}

async fn payee(anvil: &Anvil, engine: Engine) -> Side {
    let mut cards = Side::cards(anvil, engine).await;
    cards.set("assets.ETH.max_owed", "60");
    cards.restart().await;
    cards.fund("bob", "100").await;
    cards
}

async fn the_first_outcome_stands(engine: Engine) {
    let anvil = Anvil::start().await;
    let cards = &payee(&anvil, engine).await;
    let first = terms("s1", "bob", "ETH", "40");
    let answers = join_all((0..20).map(|_| send(cards, &first))).await;
    assert!(answers.iter().all(|answer| *answer == answers[0] && answer.1["status"] == "succeeded"), "{answers:?}");
    assert_eq!(send(cards, &terms("s1", "bob", "ETH", "41")).await.0, 409);

    cards.fund("iced", "1").await;
    cards.project.ok("account freeze iced --reason test").await;
    let refusals = [
        (terms("s2", "carol", "ETH", "1"), "unknown_account"),
        (terms("s3", "iced", "ETH", "1"), "account_frozen"),
        (terms("s4", "bob", "BTC", "1"), "asset_not_allowed"),
        (terms("s5", "bob", "ETH", "0.0000000000000000001"), "amount_too_precise"),
        (terms("s6", "bob", "ETH", "20.1"), "limit_exceeded"),
        (backdated("old", 31), "declined"),
    ];
    for _ in 0..2 {
        for (terms, code) in &refusals {
            assert_eq!(send(cards, terms).await.1["code"], *code);
        }
        // A delayed copy finds the cause gone.
        cards.project.address("carol").await;
    }
    assert_eq!(send(cards, &terms("s7", "carol", "ETH", "20")).await.1["status"], "succeeded");
    assert_eq!([cards.funds("bob").await, cards.funds("carol").await], [["140", "0"], ["20", "0"]]);
    assert_eq!(cards.owed().await, "60");
}

async fn a_backdated_credit_is_compared_with_the_window_of_its_arrival(engine: Engine) {
    let Pair { wallet, cards, .. } = &mut Pair::start(engine).await;
    // The payer has both on record with their old time, and then hides one.
    for serial in ["listed", "hidden"] {
        let (_, reply) = send(cards, &backdated(serial, 3)).await;
        let record = format!(
            "INSERT INTO transfer_record (channel, direction, payer_serial, payee_serial, paid_at, payer_account,
             payee_account, asset, amount, status) VALUES ('cards', 'out', '{serial}', '{}', {}, 'alice', 'bob', 'ETH',
             '1', 'succeeded')",
            reply["payee_serial"].as_str().unwrap(),
            *NOW_MS - 3 * DAY_MS
        );
        wallet.project.database.query(&record).await;
    }
    wallet.project.database.query("DELETE FROM transfer_record WHERE payer_serial = 'hidden'").await;

    let today = cards.so_far().await;
    for how in ["", "--totals"] {
        let (code, result) = cards.reconcile(&format!("{today} {how}")).await;
        let counts = (&result["counts"]["matched"], &result["counts"]["missing_in_ledger"]);
        assert_eq!((code, counts), (1, (&json!(1), &json!(1))), "{how}: {result}");
    }

    // Today's file cannot have them, so they are followed up.
    cards.project.database.query("DELETE FROM day_break").await;
    let statement = wallet.project.ok(&format!("transfer statement {}", wallet.so_far().await)).await;
    cards.project.write("wallet.csv", statement);
    assert_eq!(cards.reconcile(&format!("{today} --statement wallet.csv")).await.1["counts"]["in_transit"], 2);
    cards.restart().await;
    let ends = ["cleared: it succeeded on both sides", "open: we booked it, and the partner did not"];
    wait_until("the follow-up", async || cards.items().await == ends).await;
}

#[tokio::test]
async fn a_request_that_is_unproven_or_malformed_records_nothing() {
    let anvil = Anvil::start().await;
    let cards = &payee(&anvil, Engine::Sqlite).await;
    let good = terms("s1", "bob", "ETH", "1");
    let cases: [fn(&mut Signed); _] = [
        |s| s.key = CARDS_KEY,
        |s| s.path = "/partner/v1/totals",
        |s| s.parties.0 = "stranger",
        |s| s.parties.1 = "another",
        |s| s.body["amount"] = json!("2"),
        |s| s.age_seconds = 310,
        |s| s.age_seconds = -310,
    ];
    for (n, spoil) in cases.into_iter().enumerate() {
        assert_eq!(send_spoilt(cards, &good, spoil).await.0, 401, "case {n}");
    }
    cards.api.try_post(PATH, good.clone()).await.problem(401);
    let tomorrow = *NOW_MS + DAY_MS;
    let spoilt = json!([
        ["amount", "1.0"],
        ["amount", "-1"],
        ["amount", 1],
        ["to", "a\0"],
        ["payer_serial", "=1"],
        ["time_ms", tomorrow],
        ["time_ms", -1],
        ["fee", "1"]
    ]);
    for case in spoilt.as_array().unwrap() {
        let mut terms = good.clone();
        terms[case[0].as_str().unwrap()] = case[1].clone();
        assert_eq!(send(cards, &terms).await.0, 400, "{case}");
    }
    assert_eq!(cards.project.database.count("transfer_record").await, 0);
    assert_eq!(send_spoilt(cards, &good, |s| s.age_seconds = 240).await.1["status"], "succeeded");
}
