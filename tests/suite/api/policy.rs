//! Fees, tiers, holds and verdicts.

use std::time::Duration;

use alloy::primitives::U256;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Platform, assert_says, column, path};
use crate::support::{Anvil, Engine, OTHER_PAYER, Project, ether};

on_both_engines!(
    gross_fee_and_net_are_recorded,
    larger_amounts_wait_for_more_confirmations,
    approving_twice_credits_once,
    a_blocked_sender_is_held_at_once,
    too_many_deposits_in_a_window_are_held,
    a_frozen_account_has_its_deposits_held,
    a_verdict_survives_a_reorg,
    a_spray_of_dust_holds_up_no_real_deposit,
);

#[track_caller]
fn assert_is(deposit: &Value, status: &str, reason: &str) {
    assert_eq!(deposit["status"], status, "{deposit}");
    assert_says(&deposit["reason"], reason);
}

fn why(reason: &str) -> Value {
    json!({"reason": reason})
}

async fn gross_fee_and_net_are_recorded(engine: Engine) {
    let platform =
        Platform::with_policy(engine, json!({"min_deposit": "0.05", "fee_flat": "0.1", "fee_bps": 25})).await;
    let deposit = platform.pay("alice", "2").await;
    assert_eq!(["amount", "fee", "net"].map(|field| &deposit[field]), ["2", "0.105", "1.895"]);
    assert_is(&platform.pay("alice", "0.049").await, "ignored", "below the minimum of 0.05 ETH");
    assert_is(&platform.pay("alice", "0.1").await, "ignored", "the fee would take all");
    assert_eq!(platform.funds("alice").await[0], "1.895");
    let fees = platform.project.database.query("SELECT amount FROM ledger_entry WHERE credit = 'fees'").await;
    assert_eq!(fees, [ether("0.105").to_string()]);
}

async fn larger_amounts_wait_for_more_confirmations(engine: Engine) {
    let tiers = json!([{"amount": "1", "confirmations": 4}, {"amount": "10", "confirmations": 7}]);
    let platform = Platform::with_policy(engine, json!({"confirmations_above": tiers})).await;
    for amount in ["11", "2", "1"] {
        platform.pay("alice", amount).await;
    }
    for credited in ["1", "1", "3", "3", "14"] {
        assert_eq!(platform.funds("alice").await[0], credited);
        platform.mine(1).await;
    }
}

async fn approving_twice_credits_once(engine: Engine) {
    let platform = Platform::with_policy(engine, json!({"min_deposit": "1", "review_above": "10"})).await;
    let (api, ops) = (&platform.api, platform.project.client("ops").await);
    let (large, doubtful) = (platform.pay("alice", "11").await, platform.pay("alice", "20").await);
    let small = platform.pay("alice", "0.5").await;
    assert_is(&large, "held", "above the review threshold of 10 ETH");
    assert_eq!(column(&api.list("/v1/deposits?status=held").await, "amount"), ["11", "20"]);
    assert_eq!(platform.funds("alice").await[2], "0");
    let approve = path(&large, "/approve");
    assert!(ops.try_post(&approve, why(" ")).await.problem(400).contains("reason"));

    let command = format!("deposit approve {} --reason checked", large["id"].as_str().unwrap());
    let by_api = join_all((0..8).map(|_| ops.post(&approve, why("checked"))));
    let (answers, _) = tokio::join!(by_api, platform.project.ok(&command));
    answers.iter().for_each(|deposit| assert_is(deposit, "credited", "checked"));
    assert_eq!(platform.funds("alice").await[2], "11");
    assert_eq!(api.list(&format!("/v1/acts?subject={}", large["id"].as_str().unwrap())).await.len(), 1);

    for _ in 0..2 {
        assert_is(&ops.post(&path(&doubtful, "/reject"), why("stolen")).await, "rejected", "key:ops: stolen");
        assert_is(&ops.post(&path(&small, "/approve"), why("goodwill")).await, "credited", "goodwill");
    }
    ops.try_post(&path(&doubtful, "/approve"), why("no")).await.problem(409);
    ops.try_post(&path(&large, "/reject"), why("no")).await.problem(409);
    assert_eq!(platform.funds("alice").await[2], "11.5");
    let acts = api.list("/v1/acts?actor=key:ops&order=desc").await;
    assert_eq!(column(&acts[..2], "action"), ["deposit.approve", "deposit.reject"]);
}

async fn a_blocked_sender_is_held_at_once(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    project.write("blocked.txt", "# nobody yet\n");
    project.set("blocklist", "blocked.txt");
    project.set("chains.local.confirmations", 2);
    let platform = Platform::of(anvil, project).await;
    let Platform { api, anvil, project, .. } = &platform;
    let (alice, entry) = (platform.address("alice").await, format!("/v1/blocklist/{OTHER_PAYER}"));
    let settle = async |mined| {
        anvil.mine(1).await;
        platform.deposit(mined).await
    };
    let pay = async || settle(anvil.pay_from(OTHER_PAYER, alice, ether("1")).await).await;

    let in_flight = anvil.pay_from(OTHER_PAYER, alice, ether("1")).await;
    assert_eq!(platform.deposit(in_flight).await["status"], "pending");
    let blocked = api.call(Method::PUT, &entry, Some(why("sanctioned").to_string())).await.ok();
    assert_eq!(api.list("/v1/blocklist").await, [blocked]);
    assert_is(&settle(in_flight).await, "held", "blocklist");
    assert_is(&settle(anvil.pay(alice, ether("1")).await).await, "credited", "confirmed");
    api.call(Method::DELETE, &entry, None).await.problem(400);
    api.call(Method::DELETE, &format!("{entry}?reason=cleared"), None).await.ok();
    assert_is(&pay().await, "credited", "confirmed");

    project.ok(&format!("blocklist add {OTHER_PAYER:#x} --reason again")).await;
    assert!(project.ok("blocklist list").await.contains("again"));
    assert_is(&pay().await, "held", "blocklist");
    project.ok(&format!("blocklist remove {OTHER_PAYER} --reason mistaken")).await;
    let acts = api.list(&format!("/v1/acts?subject={OTHER_PAYER}")).await;
    assert_eq!(column(&acts, "reason"), ["sanctioned", "cleared", "again", "mistaken"]);

    project.write("blocked.txt", format!("# sanctions\n{OTHER_PAYER}\n"));
    assert_is(&pay().await, "held", "blocklist");
}

async fn too_many_deposits_in_a_window_are_held(engine: Engine) {
    let limit = |deposits| json!({"deposits": deposits, "window_seconds": 3_600});
    let platform = Platform::with_policy(
        engine,
        json!({"dust": "0.001", "max_to_address": limit(2), "max_from_address": limit(4)}),
    )
    .await;
    for (user, status, reason) in [
        ("alice", "credited", "confirmed"),
        ("alice", "credited", "confirmed"),
        ("alice", "held", "more than 2 deposits to"),
        ("bob", "credited", "confirmed"),
        ("carol", "held", "more than 4 deposits from"),
    ] {
        assert_is(&platform.pay(user, "1").await, status, reason);
    }
    platform.anvil.warp(Duration::from_secs(3_700)).await;
    assert_is(&platform.pay("alice", "1").await, "credited", "confirmed");
}

async fn a_frozen_account_has_its_deposits_held(engine: Engine) {
    let platform = Platform::start(engine).await;
    let wallet = platform.project.client("platform").await;
    wallet.post("/v1/users/alice/freeze", why("password reset")).await;
    platform.project.ok("account freeze alice --reason takeover").await;
    wallet.try_post("/v1/users/alice/unfreeze", why("password set")).await.problem(409);
    assert!(platform.project.ok("account frozen").await.contains("takeover"));
    let held = platform.pay("alice", "1").await;
    assert_is(&held, "held", "frozen");
    assert_is(&platform.pay("bob", "1").await, "credited", "confirmed");
    assert_eq!(platform.api.post("/v1/users/alice/unfreeze", why("recovered")).await["frozen"], false);
    assert_is(&platform.pay("alice", "2").await, "credited", "confirmed");
    assert_is(&platform.api.get(&path(&held, "")).await, "held", "frozen");
}

async fn a_verdict_survives_a_reorg(engine: Engine) {
    let platform = Platform::with_policy(engine, json!({"review_above": "10"})).await;
    let (anvil, alice) = (&platform.anvil, platform.address("alice").await);
    for (verdict, gone, back, history) in [
        ("/approve", "reversed", "credited", ["pending", "held", "credited", "reversed", "pending", "credited"]),
        ("/reject", "orphaned", "rejected", ["pending", "held", "rejected", "orphaned", "pending", "rejected"]),
    ] {
        let mined = anvil.pay(alice, ether("11")).await;
        let (deposit, signed) = (platform.deposit(mined).await, anvil.signed(mined.hash).await);
        platform.api.post(&path(&deposit, verdict), why("checked")).await;
        anvil.reorg_from(mined.block).await;
        anvil.mine(1).await;
        platform.once_it_is(&deposit, gone).await;
        platform.api.try_post(&path(&deposit, "/approve"), why("off the chain")).await.problem(409);
        anvil.resend(&signed).await;
        let returned = platform.once_it_is(&deposit, back).await;
        assert_eq!(column(returned["history"].as_array().unwrap(), "status"), history);
        assert_eq!(platform.funds("alice").await[2], "11");
    }
}

async fn a_spray_of_dust_holds_up_no_real_deposit(engine: Engine) {
    let limit = json!({"deposits": 3, "window_seconds": 3_600});
    let platform =
        Platform::with_policy(engine, json!({"dust": "0.001", "max_to_address": limit, "review_above": "10"})).await;
    let (alice, sprayer) = (platform.address("alice").await, platform.anvil.deploy_batch_payer().await);
    for _ in 0..3 {
        sprayer.pay_native(&[(alice, U256::from(1)); 100]).await;
    }
    assert_is(&platform.pay("alice", "1").await, "credited", "confirmed");
    assert_is(&platform.pay("alice", "11").await, "held", "threshold");
    for (status, count) in [("credited", 3 + 1), ("held", 100 + 1), ("ignored", 197)] {
        assert_eq!(platform.api.list(&format!("/v1/deposits?status={status}")).await.len(), count, "{status}");
    }
}
