//! Debits, adjustments and freezes.

use chaintally::{
    config::Config,
    ledger,
    model::{Act, AssetId, ChainId, Instruction, OperationId, OperationKind, Stake},
    store::Store,
};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Platform, column};
use crate::support::{Answer, Anvil, Engine, Port, Project, Proxy, ether, wait_until};

on_both_engines!(
    a_repeat_gets_the_first_outcome,
    a_freeze_is_resolved_once,
    concurrent_requests_on_two_instances_never_overdraw_or_lose_an_update,
    a_frozen_account_or_a_debt_blocks_debits_and_not_credits,
    a_statement_explains_the_balance,
);

fn request(id: &str, amount: &str) -> Value {
    json!({"id": id, "user_id": "alice", "chain": "local", "asset": "ETH", "amount": amount, "reason": format!("for {id}")})
}

impl Platform {
    async fn ask(&self, route: &str, id: &str, amount: &str) -> Answer {
        self.api.try_post(&format!("/v1/{route}"), request(id, amount)).await
    }

    async fn resolve(&self, id_and_verb: &str, amount: Option<&str>) -> Answer {
        self.api.try_post(&format!("/v1/freezes/{id_and_verb}"), json!({"amount": amount})).await
    }
}

#[track_caller]
fn assert_declined(answer: &Answer, code: &str) {
    answer.problem(409);
    assert_eq!(answer.body["code"], code);
}

async fn a_repeat_gets_the_first_outcome(engine: Engine) {
    let mut platform = Platform::start(engine).await;
    platform.pay("alice", "10").await;
    let first = platform.ask("debits", "d1", "4").await.ok();
    assert_eq!(first["available"], "6");
    let declined = platform.ask("debits", "d2", "6.000000000000000001").await;
    assert_declined(&declined, "insufficient_funds");
    platform.ask("adjustments", "a1", "5").await.ok();

    platform.service.kill().await;
    platform.service = platform.project.run().await;
    platform.api = platform.project.client("platform").await;
    assert_eq!(platform.ask("debits", "d1", "4.0").await.ok(), first);
    assert_eq!(platform.api.get("/v1/operations/d1").await, first);
    assert_eq!(platform.ask("debits", "d2", "6.000000000000000001").await.body, declined.body);
    assert_eq!(platform.api.get("/v1/operations/d2").await["declined"], "insufficient_funds");

    for (field, other) in [("amount", "5"), ("user_id", "bob"), ("reason", "something else")] {
        let mut changed = request("d1", "4");
        changed[field] = json!(other);
        assert_declined(&platform.api.try_post("/v1/debits", changed).await, "conflict");
    }
    assert_declined(&platform.ask("freezes", "d1", "4").await, "conflict");
    assert_declined(&platform.ask("adjustments", "a1", "-5").await, "conflict");
    assert_declined(&platform.ask("adjustments", "a2", "-12").await, "insufficient_funds");
    for amount in ["0", "-1", "1e3", "", "0.0000000000000000001"] {
        platform.ask("debits", "d3", amount).await.problem(400);
    }
    platform.ask("debits", "d3", "11").await.ok();
    assert_eq!(platform.funds("alice").await, ["0", "0", "0"]);
    for change in ["UPDATE ledger_operation SET declined = NULL", "DELETE FROM ledger_operation"] {
        assert!(platform.project.database.try_query(change).await.unwrap_err().to_string().contains("append-only"));
    }
}

async fn a_freeze_is_resolved_once(engine: Engine) {
    let platform = Platform::start(engine).await;
    platform.pay("alice", "10").await;
    for (id, amount) in [("whole", "1"), ("part", "2"), ("none", "3"), ("raced", "1"), ("whole", "1")] {
        platform.ask("freezes", id, amount).await.ok();
    }
    assert_eq!(platform.funds("alice").await, ["3", "7", "10"]);
    assert_declined(&platform.ask("debits", "d1", "4").await, "insufficient_funds");
    let open = platform.api.list("/v1/freezes?user_id=alice&status=open&limit=3").await;
    assert_eq!(column(&open, "reason"), ["for whole", "for part", "for none", "for raced"]);

    platform.resolve("part/capture", Some("2.1")).await.problem(400);
    platform.resolve("none/release", Some("0.5")).await.problem(400);
    platform.resolve("unknown/capture", None).await.problem(404);
    for (path, amount) in [("whole/capture", None), ("part/capture", Some("0.5")), ("none/release", None)] {
        assert_eq!(platform.resolve(path, amount).await.ok(), platform.resolve(path, amount).await.ok());
    }
    for path in ["whole/release", "part/capture", "none/capture"] {
        platform.resolve(path, None).await.problem(409);
    }
    assert_eq!(platform.funds("alice").await, ["7.5", "1", "8.5"]);
    assert_eq!(platform.api.get("/v1/freezes/part").await["captured"], "0.5");
    assert_eq!(column(&platform.api.list("/v1/freezes?status=open").await, "id"), ["raced"]);

    let race =
        join_all(["raced/capture", "raced/release"].repeat(5).into_iter().map(|path| platform.resolve(path, None)));
    let won: Vec<_> = race.await.into_iter().filter(|answer| answer.status == 200).map(Answer::ok).collect();
    assert_eq!(won, vec![won[0].clone(); 5]);
    let left = if won[0]["status"] == "captured" { "7.5" } else { "8.5" };
    assert_eq!(platform.funds("alice").await, [left, "0", left]);
    assert!(platform.project.database.try_query("UPDATE freeze_record SET status = 'open'").await.is_err());
}

async fn concurrent_requests_on_two_instances_never_overdraw_or_lose_an_update(engine: Engine) {
    let mut platform = Platform::start(engine).await;
    platform.pay("alice", "25").await;
    let _first_port = std::mem::replace(&mut platform.project.api, Port::reserve());
    platform.project.set("api.listen", platform.project.api.address);
    let _second = platform.project.run().await;
    let instances = [platform.api.clone(), platform.project.client_with(&platform.api.key)];

    // Sixty requests for 1 of the 25, each sent to both instances.
    let route = |n: usize| ["/v1/debits", "/v1/freezes"][n % 2];
    let both = |n| join_all(instances.iter().map(move |api| api.try_post(route(n), request(&format!("r{n}"), "1"))));
    let mut done = [0; 2];
    for (n, answers) in join_all((0..60).map(both)).await.iter().enumerate() {
        assert_eq!(answers[0].body, answers[1].body);
        if answers[0].status == 200 {
            done[n % 2] += 1;
        } else {
            assert_declined(&answers[0], "insufficient_funds");
        }
    }
    assert_eq!(done[0] + done[1], 25);
    assert_eq!(platform.funds("alice").await, [0, done[1], done[1]].map(|amount| amount.to_string()));

    let credits = (0..40).map(|n| instances[n % 2].try_post("/v1/adjustments", request(&format!("a{n}"), "0.25")));
    let (_, answers) = tokio::join!(platform.pay("alice", "1"), join_all(credits));
    assert!(answers.iter().all(|answer| answer.status == 200));
    assert_eq!(platform.funds("alice").await[0], "11");
    platform.project.ok("audit").await;
}

async fn a_frozen_account_or_a_debt_blocks_debits_and_not_credits(engine: Engine) {
    let platform = Platform::start(engine).await;
    let paid = platform.anvil.pay(platform.address("alice").await, ether("10")).await;
    let deposit = platform.deposit(paid).await;
    platform.ask("freezes", "before", "6").await.ok();

    let standing = platform.api.post("/v1/users/alice/freeze", json!({"reason": "court order"})).await;
    assert_eq!(platform.api.post("/v1/users/alice/freeze", json!({"reason": "again"})).await, standing);
    assert_eq!(platform.api.get("/v1/users/alice").await, standing);
    assert_eq!(platform.api.list("/v1/frozen-users").await, [standing]);
    for (route, amount) in [("debits", "1"), ("freezes", "1"), ("adjustments", "-1")] {
        assert_declined(&platform.ask(route, route, amount).await, "account_frozen");
    }
    platform.ask("adjustments", "gift", "1").await.ok();
    platform.project.ok("account unfreeze alice --reason lifted").await;
    assert_eq!(column(&platform.api.list("/v1/acts?subject=alice").await, "reason"), ["court order", "lifted"]);
    platform.ask("debits", "after", "1").await.ok();

    platform.anvil.reorg_from(paid.block).await;
    platform.anvil.mine(1).await;
    platform.once_it_is(&deposit, "reversed").await;
    assert_eq!(platform.funds("alice").await, ["-6", "6", "0"]);
    assert_declined(&platform.ask("debits", "in debt", "1").await, "negative_balance");
    platform.resolve("before/capture", None).await.ok();
    platform.pay("alice", "7").await;
    platform.ask("debits", "repaid", "1").await.ok();
    assert_eq!(platform.funds("alice").await, ["0", "0", "0"]);
}

async fn a_statement_explains_the_balance(engine: Engine) {
    let platform = Platform::with_policy(engine, json!({"fee_flat": "1", "review_above": "50"})).await;
    let deposit = platform.pay("alice", "11").await;
    platform.pay("alice", "60").await;
    platform.pay("bob", "5").await;
    for (route, id, amount) in [("debits", "d", "1"), ("adjustments", "a", "-0.5"), ("freezes", "f", "3")] {
        platform.ask(route, id, amount).await.ok();
    }
    platform.resolve("f/capture", Some("2")).await.ok();

    let lines = platform.api.list("/v1/users/alice/statement?limit=4").await;
    assert_eq!(column(&lines, "kind"), ["deposit", "debit", "adjustment", "freeze", "capture", "release"]);
    assert_eq!(column(&lines, "reference"), [deposit["id"].as_str().unwrap(), "d", "a", "f", "f", "f"]);
    assert_eq!(column(&lines, "change"), ["10", "-1", "-0.5", "0", "-2", "0"]);
    assert_eq!(column(&lines, "available"), ["10", "9", "8.5", "5.5", "5.5", "6.5"]);
    assert_eq!(column(&lines, "total"), ["10", "9", "8.5", "8.5", "6.5", "6.5"]);
    let cut = lines[1]["posted_at"].as_str().unwrap();
    assert_eq!(platform.api.list(&format!("/v1/users/alice/statement?to={cut}")).await, lines[..1]);
    assert_eq!(platform.api.list(&format!("/v1/users/alice/statement?from={cut}")).await, lines[1..]);
    let acts = platform.api.list("/v1/acts?actor=key:admin").await;
    assert_eq!(
        ["action", "subject", "reason"].map(|field| column(&acts, field)),
        [["ledger.adjust"], ["a"], ["for a"]]
    );

    platform.project.ok("audit").await;
    platform.project.database.query("UPDATE user_account SET available = '7' WHERE user_id = 'alice'").await;
    let audit = platform.project.exec("audit").await;
    assert!(audit.code == Some(1) && audit.stdout.contains("alice"), "{audit}");
}

#[tokio::test]
async fn a_freeze_of_another_origin_is_listed_and_cannot_be_resolved_through_the_api() {
    let platform = Platform::start(Engine::Sqlite).await;
    platform.pay("alice", "10").await;
    let store = Store::open(&Config::load(&platform.project.path("chaintally.toml")).unwrap().database).await.unwrap();
    let instruction = Instruction {
        id: OperationId { origin: "elsewhere".into(), id: "f".into() },
        kind: OperationKind::Freeze,
        stake: Stake { user_id: "alice".into(), chain: ChainId(31337), asset: AssetId::Native },
        amount: 10u128.pow(18).into(),
    };
    let mut tx = store.write().await.unwrap();
    ledger::operate(&mut tx, instruction, &Act::new("test", "a payment").unwrap()).await.unwrap();
    tx.commit().await.unwrap();

    platform.resolve("f/release", None).await.problem(404);
    platform.ask("freezes", "f", "2").await.ok();
    assert_eq!(column(&platform.api.list("/v1/freezes").await, "origin"), ["elsewhere", "platform"]);
    assert_eq!(platform.funds("alice").await, ["7", "3", "10"]);
}

#[tokio::test]
async fn nothing_is_posted_in_an_asset_until_the_chain_has_confirmed_it() {
    let anvil = Anvil::start().await;
    let (project, mut proxy) = (Project::following(&anvil, Engine::Sqlite).await, Proxy::to(&anvil));
    project.set("chains.local.rpc", [proxy.url()]);
    proxy.kill();
    let (api, _service) = (project.client("finance").await, project.run().await);
    let adjust = async || api.try_post("/v1/adjustments", request("opening", "1")).await;
    assert!(adjust().await.problem(503).contains("not checked"));
    proxy.revive();
    wait_until("the asset to be checked", async || adjust().await.status == 200).await;
}
