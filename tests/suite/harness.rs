//! The faults that other tests rely on really happen.

use serde_json::{Value, json};

use crate::support::{Anvil, Database, Engine, PAYER, Proxy, ether, http_client};

on_both_engines!(each_database_starts_empty);

async fn each_database_starts_empty(engine: Engine) {
    let (first, second) = (Database::new(engine).await, Database::new(engine).await);
    match engine {
        Engine::Sqlite => assert_ne!(first.url, second.url),
        Engine::Postgres => {
            first.query("CREATE TABLE mark (n INTEGER)").await;
            let marks = "pg_tables WHERE tablename = 'mark'";
            assert_eq!((first.count(marks).await, second.count(marks).await), (1, 0));
        }
    }
}

#[tokio::test]
async fn a_killed_proxy_cuts_connections_until_revived() {
    let anvil = Anvil::start().await;
    let mut proxy = Proxy::to(&anvil);
    let (client, url) = (http_client(), proxy.url());
    let ask = || client.post(&url).json(&json!({"jsonrpc": "2.0", "id": 1, "method": "eth_chainId"})).send();

    proxy.hold(|_| true);
    let in_flight = tokio::spawn(ask());
    proxy.wait_until_holding().await;
    proxy.kill();
    in_flight.await.unwrap().unwrap_err();
    assert!(ask().await.unwrap_err().is_connect());

    proxy.release();
    proxy.revive();
    assert_eq!(ask().await.unwrap().json::<Value>().await.unwrap()["result"], "0x7a69");
}

#[tokio::test]
async fn a_reorg_drops_a_transaction_that_can_then_return() {
    let anvil = Anvil::start().await;
    let recipient = PAYER.create(7);
    let payment = anvil.pay(recipient, ether("1")).await;
    let signed = anvil.signed(payment.hash).await;
    anvil.mine(2).await;

    anvil.reorg_from(payment.block).await;
    assert_eq!((anvil.head().await, anvil.balance(recipient).await), (3, ether("0")));
    let returned = anvil.resend(&signed).await;
    assert_eq!((returned.hash, returned.block), (payment.hash, 4));
}
