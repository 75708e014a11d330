//! Ethereum's rules, on built blocks and on replies with a fault put in.

use chaintally::{
    evm::decode::{CallTrace, Check, Header, LoneLog},
    model::TransferKind::*,
};

use super::*;
use crate::chain::{Call, CallKind, Log, Withdrawal};

type Fault = fn(&mut Replies);

fn mixed() -> Block {
    let through_wallet = Call::new(ALICE, WALLET, wei(30)).calling([Call::new(WALLET, BOB, wei(20))]);
    let transactions = vec![
        Transaction::payment(0, ALICE, BOB, wei(10)),
        Transaction::token_transfer(1, TOKEN, ALICE, BOB, U256::MAX),
        Transaction::new(2, through_wallet),
        Transaction::payment(3, ALICE, BOB, wei(40)).failed(),
    ];
    let withdrawals = vec![Withdrawal { index: 77, to: BOB, gwei: 5 }, Withdrawal { index: 78, to: BOB, gwei: 0 }];
    built([]).child(Body { transactions, withdrawals, salt: 0 })
}

/// What contracts pay when Alice calls a wallet that makes these calls. Both formats must say the same.
fn paid_under(calls: impl Into<Vec<Call>>) -> Vec<U256> {
    let block = built([Transaction::new(0, Call::new(ALICE, WALLET, wei(1000)).calling(calls))]);
    let nested = Replies::of(&block);
    let transfers = nested.decode(&mainnet()).unwrap();
    assert_eq!(nested.changed(|it| it.traces = json!(block.flat_traces_json())).decode(&mainnet()).unwrap(), transfers);
    assert_eq!(arrivals(&transfers)[0], (Native, WALLET, wei(1000)));
    arrivals(&transfers)[1..].iter().map(|arrival| arrival.2).collect()
}

fn pay(amount: u128) -> Call {
    Call::new(WALLET, BOB, wei(amount))
}

#[test]
fn a_block_gives_its_transfers_in_order_and_says_which_are_proven() {
    let block = mixed();
    let transfers = Replies::of(&block).decode(&mainnet()).unwrap();
    let expected = [
        (Native, BOB, wei(10)),
        (Token, BOB, U256::MAX),
        (Native, WALLET, wei(30)),
        (Internal, BOB, wei(20)),
        (TransferKind::Withdrawal, BOB, wei(5_000_000_000)),
    ];
    assert_eq!(arrivals(&transfers), expected);
    assert_eq!(fees(&transfers), block.body.transactions.iter().map(Transaction::fee).collect::<Vec<_>>());
    assert!(transfers.iter().all(|it| it.proven != matches!(it.kind, Gas | Internal)));
    assert_eq!(transfers.last().unwrap().index, Some(77));

    let tokens_only = Replies::of(&block).decode(&decoder(1, &[AssetId::Token(TOKEN)])).unwrap();
    assert_eq!(tokens_only, [transfers[3]]);
}

#[test]
fn what_only_looks_like_a_token_transfer_is_none() {
    let transfer = |token, to, amount| Transaction::token_transfer(0, token, ALICE, to, wei(amount));
    let logging = |logs| Transaction { logs, ..transfer(TOKEN, BOB, 1) };
    let real = Log::transfer(TOKEN, ALICE, BOB, wei(1));
    for (name, transaction) in [
        ("failed", transfer(TOKEN, BOB, 1).failed()),
        ("failed, with its log kept", Transaction { logs: vec![real.clone()], ..transfer(TOKEN, BOB, 1).failed() }),
        ("returned false", logging(vec![])),
        ("unlisted", transfer(WALLET, BOB, 1)),
        ("zero", transfer(TOKEN, BOB, 0)),
        ("to oneself", transfer(TOKEN, ALICE, 1)),
        ("ERC-721", logging(vec![Log::nft_transfer(TOKEN, ALICE, BOB, wei(1))])),
        ("long data", logging(vec![Log { data: [1; 64].into(), ..real.clone() }])),
    ] {
        assert_eq!(arrivals(&Replies::of(&built([transaction])).decode(&mainnet()).unwrap()), [], "{name}");
    }
}

#[test]
fn only_frames_that_took_effect_and_move_value_count() {
    use CallKind::{CallCode, Create, DelegateCall, SelfDestruct};
    let amounts = |amounts: &[u128]| amounts.iter().copied().map(wei).collect::<Vec<_>>();
    let undone = pay(2).calling([pay(3).calling([pay(4)])]).reverted();
    assert_eq!(paid_under([pay(1), undone, pay(5).calling([pay(6)])]), amounts(&[1, 5, 6]));
    assert_eq!(paid_under([pay(1).of_kind(DelegateCall).calling([pay(2)]), pay(3).of_kind(CallCode)]), amounts(&[2]));
    assert_eq!(paid_under([pay(1).of_kind(Create), pay(2).of_kind(SelfDestruct)]), amounts(&[1, 2]));
    assert_eq!(paid_under([Call { input: [1; 4].into(), ..pay(1) }, pay(1)]), amounts(&[1, 1]));
    assert_eq!(paid_under([pay(1), pay(1).of_kind(SelfDestruct)]), amounts(&[1]), "revm's repeat");
    assert_eq!(paid_under([Call::new(ALICE, WALLET, wei(1000)).of_kind(SelfDestruct)]), [] as [U256; 0]);
}

#[test]
fn calls_nested_to_the_evms_limit_are_read() {
    // Written as text, because a `Value` this deep can be neither built nor parsed.
    let nest = |depth: usize| {
        let open = |level: usize| {
            let (from, error) = (if level == 0 { ALICE } else { WALLET }, (level == 1000).then_some("out of gas"));
            let frame = json!({ "type": "CALL", "from": from, "to": BOB, "value": wei(level as u128), "error": error });
            format!(r#"{},"calls":["#, frame.to_string().trim_end_matches('}'))
        };
        format!(r#"{{"result":{}{}}}"#, (0..=depth).map(open).collect::<String>(), "]}".repeat(depth + 1))
    };
    let block = built([Transaction::payment(0, ALICE, BOB, U256::ZERO)]);
    let (transaction, receipt) = (block.transaction_json(0).to_string(), block.receipts_json()[0].to_string());
    let traces = [parse::<CallTrace>(&nest(1024))];
    let mined = mainnet().transaction(&parse(&transaction), &parse(&receipt), Some(Traces::Nested(&traces))).unwrap();
    assert_eq!(arrivals(&mined.transfers), (1..1000).map(|level| (Internal, BOB, wei(level))).collect::<Vec<_>>());
    assert!(serde_json::from_str::<CallTrace>(&nest(2100).replace(r#""out of gas""#, "null")).is_err());
}

#[test]
fn replies_that_do_not_belong_together_are_refused() {
    let block = mixed();
    let nested = Replies::of(&block);
    let flat = nested.changed(|it| it.traces = json!(block.flat_traces_json()));
    let faults: [(&str, &Replies, Fault); 13] = [
        ("a receipt missing", &nested, |it| drop(it.receipts.as_array_mut().unwrap().pop())),
        ("receipts out of order", &nested, |it| it.receipts.as_array_mut().unwrap().swap(0, 1)),
        ("an orphan's receipt", &nested, |it| it.receipts[1]["blockHash"] = json!(B256::ZERO)),
        ("no status", &nested, |it| remove(&mut it.receipts[0], "status")),
        ("a made-up type", &nested, |it| it.block["transactions"][0]["type"] = json!("0x55")),
        ("no traces", &nested, |it| it.traces = json!([])),
        ("a failed trace", &nested, |it| it.traces[2] = json!({ "error": "execution timeout" })),
        ("another's trace", &nested, |it| it.traces[2]["txHash"] = json!(B256::ZERO)),
        ("a trace of another value", &nested, |it| it.traces[2]["result"]["value"] = json!("0x1")),
        ("a trace that contradicts the status", &nested, |it| remove(&mut it.traces[3]["result"], "error")),
        ("a frame missing", &flat, |it| drop(it.traces.as_array_mut().unwrap().remove(3))),
        ("a transaction's frames missing", &flat, |it| drop(it.traces.as_array_mut().unwrap().remove(0))),
        ("an orphan's frames", &flat, |it| it.traces[3]["blockHash"] = json!(B256::ZERO)),
    ];
    for (name, replies, fault) in faults {
        assert!(matches!(replies.changed(fault).decode(&mainnet()), Err(DecodeError::Mismatched(_))), "{name}");
    }
}

#[test]
fn altered_data_fails_the_check_that_covers_it() {
    let faults: [(Check, Fault); 8] = [
        (Check::HeaderHash, |it| it.block["timestamp"] = json!("0x1")),
        (Check::HeaderHash, |it| it.block["blockAccessListHash"] = json!(B256::ZERO)),
        (Check::ReceiptsRoot, |it| it.receipts[1]["logs"] = json!([])),
        (Check::ReceiptsRoot, |it| it.receipts[1]["logs"][0]["data"] = json!(B256::with_last_byte(1))),
        (Check::ReceiptsRoot, |it| it.receipts[3]["status"] = json!("0x1")),
        (Check::TransactionsRoot, |it| {
            it.block["transactions"].as_array_mut().unwrap().swap(0, 1);
            it.receipts[0]["transactionHash"] = it.block["transactions"][0]["hash"].clone();
            it.receipts[1]["transactionHash"] = it.block["transactions"][1]["hash"].clone();
        }),
        (Check::TransactionHashes, |it| {
            it.block["transactions"][1]["hash"] = json!(B256::ZERO);
            it.receipts[1]["transactionHash"] = json!(B256::ZERO);
        }),
        (Check::WithdrawalsRoot, |it| remove(&mut it.block, "withdrawals")),
    ];
    let honest = Replies::of(&mixed()).changed(|it| it.traces = Value::Null);
    assert_eq!(honest.self_test(), Checks::ALL);
    for (check, fault) in faults {
        let replies = honest.changed(fault);
        let failed = Checks::NONE.with(check);
        assert_eq!(replies.decode(&mainnet()), Err(DecodeError::DoesNotRecompute { block: 2, failed }));
        assert_eq!(replies.self_test(), Checks::ALL.without(failed));
        assert!(replies.decode(&mainnet().without(failed)).is_ok());
    }
    let richer = honest.changed(|it| it.block["transactions"][0]["value"] = json!("0xffff"));
    assert_eq!(
        richer.decode(&mainnet()).unwrap_err().to_string(),
        "block 2 does not recompute: transactionsRoot, transaction hashes"
    );
}

#[test]
fn what_cannot_be_checked_is_read_but_not_proven() {
    let honest = Replies::of(&mixed());
    let proven = |replies: &Replies, decoder: &Decoder| {
        let transfers = replies.decode(decoder).unwrap();
        assert_eq!(arrivals(&transfers), arrivals(&honest.decode(&mainnet()).unwrap()));
        transfers.iter().filter(|it| it.proven).map(|it| it.kind).collect::<Vec<_>>()
    };
    let unsigned = honest.changed(|it| remove(&mut it.block["transactions"][3], "r"));
    assert_eq!(proven(&unsigned, &mainnet()), [Token, TransferKind::Withdrawal]);
    let novel = honest.changed(|it| {
        it.block["transactions"][0]["type"] = json!("0x55");
        it.block["transactions"][0]["novelty"] = json!([{ "a": 1.5 }]);
        it.receipts[0]["type"] = json!("0x55");
    });
    assert_eq!(proven(&novel, &mainnet().without(Checks::NONE.with(Check::ReceiptsRoot))), [TransferKind::Withdrawal]);
    assert_eq!(proven(&honest, &mainnet().without(Checks::NONE.with(Check::HeaderHash))), []);
    let bloomless = honest.changed(|it| remove(&mut it.receipts[1], "logsBloom"));
    assert_eq!(proven(&bloomless, &mainnet()), proven(&honest, &mainnet()));
}

#[test]
fn logs_candidates_and_lone_transactions_agree_with_the_whole_block() {
    let block = mixed();
    let whole = Replies::of(&block).decode(&mainnet()).unwrap();
    let unproven =
        |transfers: &[Transfer]| transfers.iter().map(|&it| Transfer { proven: false, ..it }).collect::<Vec<_>>();

    let log = &block.receipts_json()[1]["logs"][0];
    let from_logs = |logs: Value| mainnet().logs(&parse::<Vec<LoneLog<'_>>>(&logs.to_string()));
    assert_eq!(from_logs(json!([log])).unwrap()[0].transfers, unproven(&whole[3..4]));
    assert!(matches!(from_logs(json!([log, log])), Err(DecodeError::Mismatched(_))));
    let mut removed = log.clone();
    removed["removed"] = json!(true);
    assert_eq!(from_logs(json!([removed])), Ok(vec![]));

    let (header, candidates) = mainnet().candidates(&parse(&block.json(true).to_string())).unwrap();
    let amounts: Vec<_> = arrivals(&candidates.transfers).iter().map(|arrival| arrival.2).collect();
    assert_eq!(amounts, [10, 30, 40, 5_000_000_000].map(wei));
    assert_eq!(mainnet().header(&parse::<Header<'_>>(&block.json(false).to_string())), Ok(header));

    let each = block.receipts_json().into_iter().zip(block.call_traces_json()).enumerate();
    let each = each.flat_map(|(at, (receipt, trace))| lone(1, block.transaction_json(at), receipt, json!([trace])));
    assert_eq!(each.collect::<Vec<_>>(), unproven(&whole[..whole.len() - 1]));
}
