//! anvil's own blocks and traces, in each of its network modes.

use chaintally::model::TransferKind::*;

use super::*;
use crate::support::{Anvil, PAYER, TokenKind};

/// The transfers of the latest block, which must be the same from both trace formats.
async fn latest(anvil: &Anvil) -> Vec<Transfer> {
    let block: Value = anvil.call("eth_getBlockByNumber", json!(["latest", true])).await;
    let nested = Replies {
        receipts: anvil.call("eth_getBlockReceipts", json!([block["hash"]])).await,
        traces: anvil.call("debug_traceBlockByHash", json!([block["hash"], { "tracer": "callTracer" }])).await,
        block,
    };
    let flat = Replies { traces: anvil.call("trace_block", json!([nested.block["number"]])).await, ..nested.clone() };
    let decoder = Decoder::of_any_asset(ChainId(31337), checks_of(31337));
    let transfers = nested.decode(&decoder).unwrap();
    assert_eq!(flat.decode(&decoder).unwrap(), transfers);
    transfers
}

async fn to_bob(anvil: &Anvil) -> Vec<(TransferKind, U256, bool)> {
    let transfers = latest(anvil).await;
    transfers.iter().filter(|it| it.to == Some(BOB)).map(|it| (it.kind, it.amount.0, it.proven)).collect()
}

#[tokio::test]
async fn every_way_to_pay_is_read_in_each_network_mode() {
    for options in [&[][..], &["--network", "optimism"], &["--hardfork", "shanghai"]] {
        let anvil = Anvil::with(options).await;
        assert_eq!(latest(&anvil).await, [], "{options:?}");

        let before = anvil.balance(PAYER).await;
        anvil.pay(BOB, wei(5)).await;
        assert_eq!(to_bob(&anvil).await, [(Native, wei(5), true)]);
        assert_eq!(before - anvil.balance(PAYER).await, wei(5) + fees(&latest(&anvil).await)[0], "{options:?}");

        anvil.deploy_token(TokenKind::Plain, 0).await.pay(BOB, "6").await;
        assert_eq!(to_bob(&anvil).await, [(Token, wei(6), true)]);

        let payer = anvil.deploy_batch_payer().await;
        payer.pay_native(&[(BOB, wei(7)), (BOB, wei(7))]).await;
        assert_eq!(to_bob(&anvil).await, [(Internal, wei(7), false); 2]);
        payer.pay_under_revert(BOB, wei(8)).await;
        assert_eq!(to_bob(&anvil).await, []);
        payer.pay_by_self_destruct(BOB, wei(9)).await;
        assert_eq!(to_bob(&anvil).await, [(Internal, wei(9), false)]);

        anvil.set_balance(ALICE, U256::ONE << 64).await;
        anvil.call::<Value>("anvil_impersonateAccount", json!([ALICE])).await;
        anvil.send(json!({ "from": ALICE, "to": BOB, "value": "0xa" })).await;
        assert_eq!(to_bob(&anvil).await, [(Native, wei(10), true)]);
    }
}

#[tokio::test]
async fn an_op_deposit_matches_the_balances_it_leaves() {
    let anvil = Anvil::with(&["--network", "optimism"]).await;
    let deposit = json!({
        "type": "0x7e", "from": PAYER, "to": BOB, "mint": "0x64", "value": "0x3c", "gas": "0x5208",
        "sourceHash": B256::repeat_byte(1), "isSystemTx": false,
    });
    let before = anvil.balance(PAYER).await;
    anvil.send(deposit).await;
    let transfers = latest(&anvil).await;
    assert_eq!(arrivals(&transfers), [(Bridge, PAYER, wei(100)), (Bridge, BOB, wei(60))]);
    assert_eq!((anvil.balance(PAYER).await - before, anvil.balance(BOB).await), (wei(40), wei(60)));
    assert!(transfers.iter().all(|it| it.proven));
}
