//! What moves frozen funds, and what must not.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, StatusCode};
use chaintally::transfer::{keys, signature::Request};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    CARDS_KEY, Pair, Side, WALLET_KEY, private_key, public_key,
    relay::{Fault, Reply},
};
use crate::support::{Anvil, Engine, assert_says, wait_until};

on_both_engines!(a_transfer_moves_money_once, a_stuck_transfer_alerts_and_is_settled_by_hand);

async fn a_transfer_moves_money_once(engine: Engine) {
    let Pair { wallet, cards, to_cards, .. } = &Pair::start(engine).await;
    let paid = wallet.pay("t1", "alice", "bob", "12.50").await.ok();
    let received = &cards.api.list("/v1/transfers?direction=in&channel=wallet").await[0];
    assert_eq!((&paid["status"], &paid["amount"]), (&json!("succeeded"), &json!("12.5")));
    for shared in ["payer_serial", "payee_serial", "time", "amount"] {
        assert!(paid[shared].is_string() && paid[shared] == received[shared], "{shared}");
    }
    assert_eq!(wallet.pay("t1", "alice", "bob", "12.5").await.ok(), paid);
    wallet.pay("t1", "alice", "carol", "12.5").await.problem(409);

    let refused = wallet.pay("t2", "alice", "nobody", "1").await.ok();
    assert_eq!((&refused["status"], &refused["refusal"]), (&json!("refused"), &json!("unknown_account")));
    assert_eq!(wallet.pay("t3", "pauper", "bob", "1").await.body["code"], "insufficient_funds");
    wallet.fund("pauper", "5").await;
    assert_eq!(wallet.pay("t3", "pauper", "bob", "1").await.body["code"], "insufficient_funds");
    for (amount, cause) in
        [("51", "at most 50"), ("0", "above zero"), ("1e3", "decimal"), ("0.0000000000000000001", "18")]
    {
        assert_says(wallet.pay("t4", "alice", "bob", amount).await.problem(400), &[cause]);
    }

    // The partner has credited it, and the payer cannot know.
    to_cards.always(Fault { drop_reply: true, ..Fault::default() });
    assert_eq!(wallet.pay("t4", "alice", "bob", "2").await.status, 202);
    assert_eq!(wallet.funds("alice").await, ["85.5", "2"]);
    wallet.api.try_post("/v1/freezes/t4/release", json!({})).await.problem(404);
    to_cards.heal();
    assert_eq!(wallet.settled("t4").await["status"], "succeeded");

    assert_eq!([wallet.funds("alice").await, cards.funds("bob").await], [["85.5", "0"], ["114.5", "0"]]);
    assert_eq!([wallet.owed().await, cards.owed().await], ["-14.5", "14.5"]);
    assert_eq!(wallet.events().await, ["transfer.succeeded", "transfer.refused", "transfer.succeeded"]);
    assert_eq!(cards.events().await, ["transfer.received"; 2]);
}

/// A refusal that is good in every way until a case spoils it.
struct Forgery {
    request: Request,
    status: u16,
    body: Value,
    key: Option<u8>,
    age_seconds: i64,
}

type Spoil = fn(&mut Forgery);

fn forge(spoil: Spoil, headers: &HeaderMap, body: &[u8]) -> Reply {
    let serial = &serde_json::from_slice::<Value>(body).unwrap()["payer_serial"];
    let mut forgery = Forgery {
        request: Request::received("/partner/v1/transfers", headers, body).unwrap(),
        status: 200,
        body: json!({"payer_serial": serial, "status": "refused", "code": "declined"}),
        key: Some(CARDS_KEY),
        age_seconds: 0,
    };
    spoil(&mut forgery);
    let (body, time) = (forgery.body.to_string(), Timestamp::now() - SignedDuration::from_secs(forgery.age_seconds));
    let key = forgery.key.map(|key| keys::private_key(&private_key(key)).unwrap());
    let headers = key.map(|key| forgery.request.reply(forgery.status, body.as_bytes()).sign(&key, time).unwrap());
    (StatusCode::from_u16(forgery.status).unwrap(), headers.unwrap_or_default(), body.into())
}

#[tokio::test]
async fn only_a_signed_refusal_from_the_list_unfreezes() {
    let Pair { wallet, to_cards, .. } = &Pair::start(Engine::Sqlite).await;
    let forging =
        |spoil| Fault { forge: Some(Arc::new(move |h: &HeaderMap, b: &[u8]| forge(spoil, h, b))), ..Fault::default() };
    let cases: [(&str, Spoil); _] = [
        ("signature-input is missing", |f| f.key = None),
        ("keyid", |f| f.key = Some(WALLET_KEY)),
        ("clocks", |f| f.age_seconds = 310),
        ("clocks", |f| f.age_seconds = -310),
        ("does not fit", |f| f.request = Request::new("/partner/v1/transfers", ("wallet", "cards"), "other", b"{}")),
        ("401", |f| f.status = 401),
        ("409", |f| f.status = 409),
        ("500", |f| f.status = 500),
        ("unreadable", |f| f.body["code"] = json!("try_later")),
        ("unreadable", |f| f.body = json!("refused")),
        ("another serial", |f| f.body["payer_serial"] = json!("other")),
    ];
    for (n, (cause, spoil)) in cases.into_iter().enumerate() {
        to_cards.always(forging(spoil));
        let answer = wallet.pay(&format!("t{n}"), "alice", "bob", "1").await;
        assert_eq!(answer.status, 202, "{cause}");
        assert_says(answer.body["last_error"].as_str().unwrap(), &[cause]);
    }
    assert_eq!(wallet.funds("alice").await, ["89", "11"]);
    to_cards.always(forging(|_| {}));
    wait_until("the refusals", async || wallet.funds("alice").await == ["100", "0"]).await;
}

async fn a_stuck_transfer_alerts_and_is_settled_by_hand(engine: Engine) {
    let Pair { wallet, to_cards, .. } = &mut Pair::start(engine).await;
    wallet.set("alert_after_seconds", 1);
    wallet.set("timeout_ms", 200);
    wallet.restart().await;
    to_cards.always(Fault { delay: Duration::from_secs(600), ..Fault::default() });
    for id in ["t1", "t2"] {
        assert_eq!(wallet.pay(id, "alice", "bob", "10").await.status, 202);
    }
    wallet.project.wait_for_alert("transfer_stuck").await;
    assert_says(&wallet.project.ok("transfer list --status pending").await, &["t1", "t2", "timed out"]);

    wallet.set("our_id", "renamed");
    assert_says(&wallet.project.fails("run").await, &["our_id = \"wallet\""]);
    wallet.set("our_id", "wallet");
    let channels = wallet.project.unset("channels");
    assert_says(&wallet.project.fails("run").await, &["in flight", "[channels.cards]"]);
    wallet.project.set("channels", channels);

    let settle = async |body| wallet.api.try_post("/v1/transfers/t1/settle", body).await;
    settle(json!({"status": "succeeded", "reason": "they say so"})).await.problem(400);
    settle(json!({"status": "refused", "reason": " "})).await.problem(400);
    for _ in 0..2 {
        settle(json!({"status": "succeeded", "payee_serial": "B-1", "reason": "they say so"})).await.ok();
    }
    settle(json!({"status": "refused", "reason": "second thoughts"})).await.problem(409);
    wallet.project.ok("transfer settle t2 --refused --reason confirmed").await;
    assert_eq!(wallet.funds("alice").await, ["90", "0"]);
    assert_eq!(wallet.project.database.count("manual_act WHERE action = 'transfer.settle'").await, 2);
    wait_until("the alert to clear", async || !wallet.project.alerts().await.contains(&"transfer_stuck".into())).await;
    assert_eq!(wallet.project.database.count("local_message WHERE data LIKE '%transfer_stuck%'").await, 2);
}

#[tokio::test]
async fn a_release_by_hand_is_safe_once_the_payee_has_refused_the_serial() {
    let Pair { wallet, cards, to_cards, .. } = &mut Pair::start(Engine::Sqlite).await;
    wallet.set("timeout_ms", 60_000);
    wallet.restart().await;
    let (wallet, cards) = (&*wallet, &*cards);
    let release_while_under_way = async |id: &str, is_refused_there: bool| {
        let hold = CancellationToken::new();
        to_cards.always(Fault { hold: Some(hold.clone()), ..Fault::default() });
        let operators = async {
            let path = format!("/v1/transfers/{id}");
            wait_until("the transfer", async || wallet.api.try_get(&path).await.status == 200).await;
            let serial = wallet.api.get(&path).await["payer_serial"].as_str().unwrap().to_owned();
            if is_refused_there {
                cards.project.ok(&format!("transfer refuse wallet {serial} --reason asked")).await;
            }
            wallet.project.ok(&format!("transfer settle {id} --refused --reason stuck")).await;
            hold.cancel();
            serial
        };
        let (answer, serial) = tokio::join!(wallet.pay(id, "alice", "bob", "10"), operators);
        assert_eq!(answer.ok()["status"], "refused");
        serial
    };

    release_while_under_way("safe", true).await;
    assert_eq!([wallet.funds("alice").await, cards.funds("bob").await], [["100", "0"], ["100", "0"]]);
    assert_eq!(cards.api.list("/v1/transfers").await[0]["refusal"], "declined");
    assert_eq!(cards.project.database.count("manual_act WHERE action = 'transfer.refuse'").await, 1);
    assert_eq!(wallet.events().await, ["transfer.refused"]);

    let serial = release_while_under_way("rash", false).await;
    assert_eq!([wallet.funds("alice").await, cards.funds("bob").await], [["100", "0"], ["110", "0"]]);
    assert_eq!(wallet.events().await, ["transfer.refused", "transfer.refused", "transfer.contradicted"]);
    let too_late = cards.project.fails(&format!("transfer refuse wallet {serial} --reason asked")).await;
    assert_says(
        &too_late,
        &["is credited", cards.api.list("/v1/transfers").await[1]["payee_serial"].as_str().unwrap()],
    );
}

#[tokio::test]
async fn keys_rotate_while_both_sides_run() {
    let Pair { wallet, cards, .. } = &Pair::start(Engine::Sqlite).await;
    let replace = |side: &Side, name: &str, content: String| {
        side.project.write("next", content);
        std::fs::rename(side.project.path("next"), side.project.path(name)).unwrap();
    };
    let new_key = wallet.project.ok("transfer keygen new.key").await;
    assert_says(&wallet.project.fails("transfer keygen new.key").await, &["cannot create"]);
    let steps = [
        (cards, "theirs.keys", format!("\u{feff}{} # old\r\n\r\n{new_key}", public_key(WALLET_KEY))),
        (wallet, "ours.key", wallet.project.read("new.key")),
        (cards, "theirs.keys", new_key),
    ];
    for (n, (side, file, content)) in steps.into_iter().enumerate() {
        replace(side, file, content);
        tokio::time::sleep(Duration::from_millis(1_100)).await;
        assert_eq!(wallet.pay(&format!("t{n}"), "alice", "bob", "1").await.status, 200);
        assert_eq!(cards.pay(&format!("t{n}"), "bob", "alice", "1").await.status, 200);
    }
    replace(wallet, "ours.key", private_key(WALLET_KEY));
    tokio::time::sleep(Duration::from_millis(1_100)).await;
    assert_says(wallet.pay("old", "alice", "bob", "1").await.body["last_error"].as_str().unwrap(), &["401", "keyid"]);
}

#[tokio::test]
async fn transfers_are_off_until_the_books_are_declared_ours() {
    let anvil = Anvil::start().await;
    let mut wallet = Side::wallet(&anvil, Engine::Sqlite).await;
    wallet.project.write("theirs.keys", private_key(CARDS_KEY));
    assert_says(&wallet.project.fails("run").await, &["partner_keys_file", "line 1"]);
    wallet.project.unset("book_of_record");
    assert_says(&wallet.project.fails("run").await, &["book_of_record", "twice"]);
    wallet.project.unset("channels");
    wallet.restart().await;
    assert_says(wallet.pay("t1", "alice", "bob", "1").await.problem(409), &["transfers are off"]);
    wallet.api.try_post("/partner/v1/transfers", json!({})).await.problem(404);
}

#[tokio::test]
async fn a_repayment_lowers_the_debt_once() {
    let Pair { wallet, cards, .. } = &Pair::start(Engine::Sqlite).await;
    wallet.pay("t1", "alice", "bob", "10").await.ok();
    for _ in 0..2 {
        wallet.project.ok("transfer repaid cards 4 ETH --direction out --id 0xab --reason monthly").await;
        cards.project.ok("transfer repaid wallet 4 ETH --direction in --id 0xab --reason monthly").await;
    }
    let other = "transfer repaid cards 5 ETH --direction out --id 0xab --reason monthly";
    assert_says(&wallet.project.fails(other).await, &["another repayment"]);
    let excess = "transfer repaid cards 7 ETH --direction out --id 0xcd --reason monthly";
    assert_says(&wallet.project.fails(excess).await, &["6 ETH", "--in-advance"]);
    assert_eq!([wallet.owed().await, cards.owed().await], ["-6", "6"]);
    let entries = cards.project.database.query("SELECT credit FROM ledger_entry WHERE debit = 'repayments'").await;
    assert_eq!(entries, ["partner"]);
}
