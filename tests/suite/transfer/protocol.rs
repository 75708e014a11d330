//! The protocol page: its vectors, and the partner that was written from it.

use std::{env, process::Command};

use chaintally::{
    model::{StatementLine, TransferStatus},
    transfer::{keys, signature::Request, tree},
};
use jiff::Timestamp;
use serde_json::json;
use tokio::net::TcpStream;

use super::{CARDS_KEY, Side, WALLET_KEY, private_key, public_key, seed};
use crate::support::{Anvil, Engine, Port, Service, assert_says, wait_until};

const PAGE: &str = include_str!("../../../docs/transfer-protocol.md");

#[test]
fn the_vectors_on_the_page_are_what_we_compute() {
    let bodies: Vec<_> = PAGE.lines().filter(|line| line.starts_with("{\"payer_serial\"")).collect();
    let request = Request::new("/partner/v1/transfers", ("wallet", "cards"), "n-1", bodies[0].as_bytes());
    let messages = [(request.covered(), WALLET_KEY, 0), (request.reply(200, bodies[1].as_bytes()), CARDS_KEY, 1)];
    for (message, key, second) in messages {
        let time = Timestamp::from_second(1_767_225_600 + second).unwrap();
        let headers = message.sign(&keys::private_key(&private_key(key)).unwrap(), time).unwrap();
        assert_says(PAGE, &[headers["signature"].to_str().unwrap(), &public_key(key)]);
    }

    let line = |i: u64| StatementLine {
        payer_serial: format!("s{i}"),
        payee_serial: format!("r{i}"),
        time_ms: 1_000 + 10 * i,
        from: "alice".into(),
        to: "bob".into(),
        asset: "USDT".into(),
        amount: "1.5".into(),
        status: TransferStatus::Succeeded,
    };
    let leaves: Vec<_> = (0..20).map(line).map(tree::leaf).collect();
    assert_says(PAGE, &[&alloy::hex::encode(leaves[0].1)]);
    for span in [0..1_000, 1_000..1_100, 1_000..1_250] {
        let (count, hash) = tree::node(&leaves, &span);
        assert_says(PAGE, &[&format!("| `[{}, {}]` | {count} | `{hash}` |", span.start, span.end)]);
    }
}

#[tokio::test]
async fn the_python_partner_pays_is_paid_and_reconciles() {
    let (anvil, port) = (Anvil::start().await, Port::reserve());
    let mut wallet = Side::wallet(&anvil, Engine::Sqlite).await;
    wallet.set("url", port.url());
    wallet.restart().await;
    wallet.fund("alice", "100").await;

    let mut command =
        Command::new(env::var("CHAINTALLY_TEST_PARTNER_PYTHON").expect("run the tests with scripts/test"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/partner.py")).env("no_proxy", "*");
    command.args([&port.address.port().to_string(), "cards", &seed(CARDS_KEY), "wallet", &public_key(WALLET_KEY)]);
    command.args([&wallet.project.api.url(), "p1,card-1,alice,ETH,2.5", "p2,card-1,nobody,ETH,1"]);
    // Enough for the two sides to compare trees.
    command.args((0..1_000).map(|n| format!("many{n},card-1,alice,ETH,0.001")));
    let _partner = Service::spawn(command, port.url());
    wait_until("the partner to listen", async || TcpStream::connect(port.address).await.is_ok()).await;

    assert_eq!(wallet.pay("t1", "alice", "card-ü", "10").await.ok()["payee_serial"], "P1002");
    assert_eq!(wallet.pay("t2", "alice", "nobody", "10").await.ok()["refusal"], "unknown_account");
    assert_eq!(wallet.funds("alice").await, ["93.5", "0"]);
    for depth in ["", "--totals"] {
        let (code, result) = wallet.reconcile(&format!("{} {depth}", wallet.so_far().await)).await;
        assert_eq!((code, &result["counts"]["matched"]), (0, &json!(1_002)), "{result}");
    }
}
