//! The ways in which other chains, and other eras, move native value and charge for it.

use alloy::primitives::{address, b256, keccak256};
use chaintally::model::TransferKind::*;

use super::*;
use crate::chain::{self, Call, Log};

const POLYGON_COIN: Address = address!("0000000000000000000000000000000000001010");

fn polygon_log(token: Address, from: Address, to: Address, amount: u128) -> Log {
    let topic = b256!("e6497e3ee548a3372136af2fcb0696db31fc6cf20260707645068bd3fe97f3c4");
    let topics = vec![topic, token.into_word(), from.into_word(), to.into_word()];
    Log { address: POLYGON_COIN, topics, data: [wei(amount).to_be_bytes::<32>(); 5].concat().into() }
}

/// Alice pays a wallet 30, of which it passes 20 to Bob.
fn forwarded(logs: Vec<Log>) -> Replies {
    let call = Call::new(ALICE, WALLET, wei(30)).calling([Call::new(WALLET, BOB, wei(20))]);
    Replies::of(&built([Transaction { logs, ..Transaction::new(0, call) }]))
}

#[test]
fn eip_7708_logs_replace_values_and_traces() {
    let emitter = address!("fffffffffffffffffffffffffffffffffffffffe");
    let replies =
        forwarded(vec![Log::transfer(emitter, ALICE, WALLET, wei(30)), Log::transfer(emitter, WALLET, BOB, wei(20))]);
    for replies in [replies.changed(|it| it.traces = Value::Null), replies] {
        for decoder in [mainnet(), Decoder::of_any_asset(ChainId(1), Checks::ALL)] {
            let transfers = replies.decode(&decoder).unwrap();
            assert_eq!(arrivals(&transfers), [(Native, WALLET, wei(30)), (Internal, BOB, wei(20))]);
            assert!(transfers.iter().all(|it| it.asset == AssetId::Native && (it.proven || it.kind == Gas)));
        }
    }
}

#[test]
fn polygon_counts_each_move_once_and_other_chains_ignore_its_logs() {
    let logs = vec![
        polygon_log(POLYGON_COIN, ALICE, WALLET, 30),
        polygon_log(POLYGON_COIN, WALLET, BOB, 21),
        Log::transfer(POLYGON_COIN, WALLET, BOB, wei(21)),
        polygon_log(TOKEN, WALLET, BOB, 21),
    ];
    let on = |decoder| arrivals(&forwarded(logs.clone()).decode(&decoder).unwrap());
    assert_eq!(
        on(Decoder::of_any_asset(ChainId(137), Checks::ALL)),
        [(Native, WALLET, wei(30)), (Internal, BOB, wei(21))]
    );
    assert_eq!(on(mainnet()), [(Native, WALLET, wei(30)), (Internal, BOB, wei(20))]);
}

#[test]
fn polygons_old_state_sync_is_read_outside_the_roots() {
    let block = built([Transaction::token_transfer(0, TOKEN, ALICE, BOB, wei(1))]);
    let hash = keccak256([b"matic-bor-receipt-".as_slice(), &1u64.to_be_bytes(), block.hash.as_slice()].concat());
    let log = polygon_log(POLYGON_COIN, POLYGON_COIN, BOB, 9);
    let receipt = json!({
        "transactionHash": hash, "blockHash": block.hash, "blockNumber": "0x1", "status": "0x1", "gasUsed": "0x0",
        "logs": [{ "address": log.address, "topics": log.topics, "data": log.data }],
    });
    let list = |it: &mut Replies| {
        it.block["transactions"].as_array_mut().unwrap().push(json!({ "hash": hash, "from": Address::ZERO }))
    };
    let unlisted = Replies::of(&block).changed(|it| it.receipts.as_array_mut().unwrap().push(receipt));
    let polygon = decoder(137, &[AssetId::Native, AssetId::Token(TOKEN)]);
    for replies in [&unlisted, &unlisted.changed(list)] {
        let transfers = replies.decode(&polygon).unwrap();
        assert_eq!(arrivals(&transfers), [(Token, BOB, wei(1)), (Bridge, BOB, wei(9))]);
        assert_eq!((transfers[1].proven, transfers[2].proven), (true, false));
        assert!(replies.decode(&mainnet()).is_err());
    }
    assert!(matches!(Replies::of(&block).changed(list).decode(&polygon), Err(DecodeError::Mismatched(_))));
}

#[test]
fn an_op_deposit_mints_to_its_sender_and_then_pays() {
    let deposit = |to: Address, status: &str| {
        let transaction = json!({ "to": to, "mint": "0x64", "value": "0x3c" });
        let receipt = json!({ "type": "0x7e", "status": status, "gasUsed": "0x5208", "effectiveGasPrice": "0x1" });
        let transfers = lone(10, transaction, receipt, Value::Null);
        assert_eq!((transfers[0].from, fees(&transfers)), (None, vec![]));
        arrivals(&transfers)
    };
    let mint = (Bridge, ALICE, wei(100));
    assert_eq!(deposit(BOB, "0x1"), [mint, (Bridge, BOB, wei(60))]);
    assert_eq!(deposit(BOB, "0x0"), [mint]);
    assert_eq!(deposit(ALICE, "0x1"), [mint]);
}

#[test]
fn arbitrum_delivers_bridged_value_once() {
    for (kind, status, delivers) in [
        ("0x64", "0x1", true),
        ("0x68", "0x1", true),
        ("0x68", "0x0", false),
        ("0x69", "0x1", false),
        ("0x6a", "0x1", false),
    ] {
        // People bridge to their own address, which is no payment to oneself.
        let receipt = json!({ "type": kind, "status": status, "gasUsed": "0x1", "effectiveGasPrice": "0x1" });
        let traces = json!([{ "result": { "type": "CALL", "from": BOB, "to": ALICE, "value": "0x7" } }]);
        let transfers = lone(42161, json!({ "to": ALICE, "value": "0x7" }), receipt, traces);
        let found: Vec<_> = transfers.iter().map(|it| (it.kind, it.from, it.to, it.amount.0)).collect();
        assert_eq!(found, Vec::from_iter(delivers.then_some((Bridge, None, Some(ALICE), wei(7)))), "{kind}");
    }
}

#[test]
fn a_fee_holds_all_that_the_sender_was_charged() {
    let operator = |mut receipt: Value| {
        receipt["operatorFeeScalar"] = json!(wei(2_000_000));
        receipt["operatorFeeConstant"] = json!("0x5");
        receipt
    };
    for (name, mut receipt, extra) in [
        ("blobs", json!({ "type": "0x3", "blobGasUsed": "0x20000", "blobGasPrice": "0x2" }), 0x40000),
        ("L1", json!({ "l1Fee": "0x9", "blobGasUsed": "0x20000" }), 9),
        ("Isthmus", operator(json!({})), 100 * 2 + 5),
        ("Jovian", operator(json!({ "daFootprintGasScalar": "0x190" })), 100 * 2_000_000 * 100 + 5),
        ("failed", json!({ "status": "0x0" }), 0),
    ] {
        receipt["gasUsed"] = json!("0x64");
        assert_eq!(fees(&lone(10, json!({ "gasPrice": "0x3" }), receipt, Value::Null)), [wei(300 + extra)], "{name}");
    }
    let in_token = json!({ "gasPrice": "0x3", "feeCurrency": TOKEN });
    assert_eq!(lone(42220, in_token, json!({ "gasUsed": "0x64" }), Value::Null), []);
}

#[test]
fn before_byzantium_a_transaction_that_used_all_its_gas_failed() {
    for (gas, used, paid) in [("0x7530", "0x7000", 1), ("0x7530", "0x7530", 0), ("0x5208", "0x5208", 1)] {
        let receipt = json!({ "status": null, "root": B256::ZERO, "gasUsed": used });
        let transfers = lone(1, json!({ "to": BOB, "value": "0x1", "gas": gas }), receipt, Value::Null);
        assert_eq!(arrivals(&transfers).len(), paid, "{used} of {gas}");
    }
}

#[test]
fn gnosis_withdrawals_are_not_its_native_coin() {
    let withdrawals = vec![chain::Withdrawal { index: 1, to: BOB, gwei: 1 }];
    let replies = Replies::of(&built([]).child(Body { withdrawals, ..Body::default() }));
    let found = |chain_id| replies.decode(&Decoder::of_any_asset(ChainId(chain_id), Checks::ALL)).unwrap().len();
    assert_eq!((found(1), found(100)), (1, 0));
}
