//! Replies recorded from real nodes, against their descriptions and other tools' output.

use std::{collections::HashMap, fs};

use chaintally::{
    evm::decode::{Check, Header, LoneLog},
    model::TransferKind::*,
};
use serde_json::value::RawValue;

use super::*;
use crate::support::shared_data;

fn text(path: &str) -> String {
    fs::read_to_string(shared_data("rpc").join(path)).unwrap()
}

fn value(path: &str) -> Value {
    parse(&text(path))
}

fn files(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(shared_data("rpc").join(folder)).unwrap();
    let paths: Vec<_> = entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect();
    assert!(!paths.is_empty());
    paths
}

fn recorded(folder: &str) -> Replies {
    let traces = format!("{folder}/call-traces.json");
    Replies {
        block: value(&format!("{folder}/block.json")),
        receipts: value(&format!("{folder}/receipts.json")),
        traces: if shared_data("rpc").join(&traces).exists() { value(&traces) } else { Value::Null },
    }
}

fn everything(chain_id: u64) -> Decoder {
    Decoder::of_any_asset(ChainId(chain_id), checks_of(chain_id))
}

fn of_kind(kind: TransferKind, transfers: &[Transfer]) -> Vec<Transfer> {
    transfers.iter().filter(|it| it.kind == kind).copied().collect()
}

/// Transaction, token, sender, recipient and amount, as other tools write them.
fn token_rows(transfers: &[Transfer]) -> Vec<[String; 5]> {
    let row = |it: &Transfer| {
        let (from, to) = (format!("{:#x}", it.from.unwrap()), format!("{:#x}", it.to.unwrap()));
        [it.tx_hash.unwrap().to_string(), it.asset.to_string(), from, to, it.amount.to_string()]
    };
    of_kind(Token, transfers).iter().map(row).collect()
}

/// What a trace's transaction paid, going by its outermost frame for what the transaction was.
fn traced(traces: Value) -> Vec<Transfer> {
    let first = &traces[0];
    let (outer, error) = match first.get("action") {
        Some(action) => (action, &first["error"]),
        None => (&first["result"], &first["result"]["error"]),
    };
    let hash = first.get("transactionHash").cloned().unwrap_or(json!(B256::ZERO));
    let transaction = json!({ "hash": hash, "from": outer["from"], "to": outer["to"], "value": outer["value"] });
    let block_hash = first.get("blockHash").cloned().unwrap_or(json!(B256::ZERO));
    let receipt = json!({ "blockHash": block_hash, "status": if error.is_null() { "0x1" } else { "0x0" } });
    lone(1, transaction, receipt, traces)
}

#[test]
#[ignore = "reads recorded data"]
fn whole_blocks_recompute_and_give_their_transfers() {
    // Token counts are of ERC-20 logs, less those of zero and those to oneself.
    for (folder, chain_id, [native, tokens, internal, withdrawals]) in [
        ("ethereum/1000000", 1, [2, 0, 0, 0]),
        ("ethereum/13998626", 1, [3, 6, 5, 0]),
        ("ethereum/16899757", 1, [73, 204 - 13, 93, 0]),
        ("ethereum/17053184", 1, [60, 74 - 5, 48, 16]),
        ("ethereum/18000000", 1, [39, 141 - 50, 0, 16]),
        ("optimism/154497277", 10, [2, 47, 0, 0]),
        ("base-goerli/1041847", 8453, [49, 0, 0, 0]),
        ("arbitrum/150000000", 42161, [1, 10, 0, 0]),
        ("polygon/38102393", 137, [5, 72 - 22, 11, 0]),
        ("bsc/363", 56, [3, 0, 0, 0]),
    ] {
        let replies = recorded(folder);
        let transfers = replies.decode(&everything(chain_id)).unwrap();
        let counts = [Native, Token, Internal, Withdrawal, Bridge].map(|kind| of_kind(kind, &transfers).len());
        assert_eq!(counts, [native, tokens, internal, withdrawals, 0], "{folder}");
        let coverable = |it: &&Transfer| it.kind != Gas && it.kind != Internal && folder != "ethereum/1000000";
        assert!(transfers.iter().filter(coverable).all(|it| it.proven), "{folder}");
        let unrecomputable = if chain_id == 10 { Checks::NONE.with(Check::WithdrawalsRoot) } else { Checks::NONE };
        assert_eq!(replies.self_test(), Checks::ALL.without(unrecomputable), "{folder}");
    }
    let long = recorded("polygon/50000000").decode(&everything(137)).unwrap();
    assert_eq!([Native, Token, Gas].map(|kind| of_kind(kind, &long).len()), [17, 68 - 26, 564]);
}

#[test]
#[ignore = "reads recorded data"]
fn polygons_logs_equal_its_traces() {
    let native =
        |chain_id| arrivals(&recorded("polygon/38102393").decode(&decoder(chain_id, &[AssetId::Native])).unwrap());
    assert_eq!(native(137).len(), 16);
    assert_eq!(native(137), native(1));
}

#[test]
#[ignore = "reads recorded data"]
fn token_transfers_equal_those_of_other_tools() {
    let folder = "ethereum/17173049";
    let rows = |file: &str| -> Vec<HashMap<String, Box<RawValue>>> {
        text(&format!("{folder}/{file}")).lines().map(parse).collect()
    };
    let logs = rows("etl-logs.jsonl");
    let is_erc20 =
        |index: &str| logs.iter().any(|log| log["log_index"].get() == index && log["data"].get() != r#""0x""#);
    let mut expected = rows("etl-token-transfers.jsonl");
    expected.retain(|row| is_erc20(row["log_index"].get()));
    assert_eq!(expected.len(), 106);
    let columns = ["transaction_hash", "token_address", "from_address", "to_address", "value"];
    let expected = expected.iter().map(|row| columns.map(|column| row[column].get().trim_matches('"').to_owned()));
    let expected: Vec<_> = expected.filter(|[_, _, from, to, value]| value != "0" && from != to).collect();
    let replies = Replies {
        block: value(&format!("{folder}/block.rebuilt.json")),
        receipts: value(&format!("{folder}/receipts.rebuilt.json")),
        traces: Value::Null,
    };
    let no_header = Checks::NONE.with(Check::HeaderHash);
    assert_eq!(replies.self_test(), Checks::ALL.without(no_header));
    assert_eq!(token_rows(&replies.decode(&everything(1).without(no_header)).unwrap()), expected);

    let columns = ["transactionHash", "tokenAddress", "fromAddress", "toAddress", "value"];
    let expected: Vec<Value> = parse(&text("arbitrum/150000000/expected-token-transfers.json"));
    let expected: Vec<_> = expected.iter().map(|row| columns.map(|it| row[it].as_str().unwrap().to_owned())).collect();
    assert_eq!(token_rows(&recorded("arbitrum/150000000").decode(&everything(42161)).unwrap()), expected);

    let from_logs = everything(1).logs(&parse::<Vec<LoneLog<'_>>>(&text("ethereum/18000000/logs.json"))).unwrap();
    let from_receipts = recorded("ethereum/18000000").decode(&everything(1)).unwrap();
    assert_eq!(token_rows(&from_logs[0].transfers), token_rows(&from_receipts));
}

#[test]
#[ignore = "reads recorded data"]
fn both_trace_formats_give_ethereum_etls_payments() {
    for folder in files("traces-both-formats") {
        let expected = |file: &str| {
            let rows = text(&format!("{folder}/{file}"));
            let rows: Vec<HashMap<String, String>> =
                csv::Reader::from_reader(rows.as_bytes()).deserialize().map(Result::unwrap).collect();
            let paid = rows.into_iter().filter(|row| row["trace_type"] == "suicide" || row["call_type"] == "call");
            let paid = paid.filter(|row| row["error"].is_empty() && !["", "0"].contains(&row["value"].as_str()));
            paid.map(|row| (row["to_address"].parse().unwrap(), row["value"].parse().unwrap()))
                .collect::<Vec<(Address, U256)>>()
        };
        let found = |each: Vec<&[Value]>| {
            let transfers: Vec<_> = each.into_iter().flat_map(|traces| traced(json!(traces))).collect();
            arrivals(&transfers).into_iter().map(|(_, to, amount)| (to, amount)).collect::<Vec<_>>()
        };
        let nested: Vec<Value> = parse(&text(&format!("{folder}/call-traces.json")));
        assert_eq!(found(nested.chunks(1).collect()), expected("expected-from-call-traces.csv"), "{folder}");
        let flat: Vec<Value> = parse(&text(&format!("{folder}/trace-block.json")));
        let each = flat.chunk_by(|a, b| a["transactionHash"] == b["transactionHash"] || b["type"] == "reward");
        assert_eq!(found(each.collect()), expected("expected-from-trace-block.csv"), "{folder}");
    }
    let with =
        |file| recorded("ethereum/1000000").changed(|it| it.traces = value(file)).decode(&everything(1)).unwrap();
    assert_eq!(
        with("traces-both-formats/1000000-subtraces/trace-block.json"),
        with("traces-both-formats/1000000-subtraces/call-traces.json")
    );
}

#[test]
#[ignore = "reads recorded data"]
fn of_geths_tracer_cases_only_two_pay_from_a_contract() {
    for path in ["geth-tracer/nested", "geth-tracer/with-log", "geth-tracer/flat"].into_iter().flat_map(files) {
        let traces = value(&path);
        let transfers = traced(if traces.is_array() { traces } else { json!([{ "result": traces }]) });
        let expected: &[U256] = match path.as_str() {
            "geth-tracer/nested/simple.json" => &[wei(0x6f05b59d3b20000)],
            "geth-tracer/nested/selfdestruct.json" => &[wei(0x4d87094125a369d9bd5)],
            _ => &[],
        };
        assert_eq!(of_kind(Internal, &transfers).iter().map(|it| it.amount.0).collect::<Vec<_>>(), expected, "{path}");
    }
}

#[test]
#[ignore = "reads recorded data"]
fn zksync_moves_are_its_logs_less_fees() {
    let native = |name: &str| {
        let recorded = value(&format!("zksync/receipts-ethers-shape/{name}.json"));
        let receipt = json!({ "logs": recorded["logs"], "status": wei(recorded["status"].as_u64().unwrap().into()) });
        let transfers = lone(324, json!({}), receipt, Value::Null);
        let native = transfers.iter().filter(|it| it.asset == AssetId::Native);
        native.map(|it| (it.from.is_some(), it.amount.0)).collect::<Vec<_>>()
    };
    assert_eq!(native("eth-transfer"), [(true, wei(10_000_000_000_000_000))]);
    assert_eq!(native("eth-deposit"), [(false, wei(10_000_000_000_000_000)), (false, wei(46_089_825_600_256))]);
    assert_eq!(native("eth-deposit-to-different-address")[1], (true, wei(5_000_000_000_000_000)));
    assert!(native("multiTransfer-multi-eth-transfer").len() > 1);
    for name in ["erc20-transfer", "paymasters-transfer", "failedTx-erc20-transfer-to-zero-address"] {
        assert_eq!(native(name), [], "{name}");
    }
    for path in files("zksync/call-traces") {
        let traces = json!([{ "result": value(&path) }]);
        assert_eq!(lone(324, json!({}), json!({}), traces), [], "its traces are never a source");
    }
}

#[test]
#[ignore = "reads recorded data"]
fn lone_headers_transactions_and_receipts_are_read() {
    let alone = |chain_id, path| lone(chain_id, json!({}), value(path), Value::Null);
    assert_eq!(fees(&alone(10, "optimism/pre-bedrock-receipt.json")), [wei(0x1eed4 * 0x3b9aca00 + 0x57f2d0d43d4)]);
    assert_eq!(fees(&alone(42161, "arbitrum/classic-receipt-0x78.json")), [wei(0xd6a06 * 0x11af79d2)]);
    assert_eq!(alone(8453, "optimism/base-deposit-receipt-0x7e.json"), []);
    // This receipt was recorded with another block's hash and number. Its logs have the right ones.
    let mut synced = value("polygon/34155965-state-sync-receipt.json");
    for field in ["blockHash", "blockNumber"] {
        synced[field] = synced["logs"][0][field].clone();
    }
    let synced = lone(137, json!({}), synced, Value::Null);
    assert_eq!(synced.iter().map(|it| it.kind).collect::<Vec<_>>()[..2], [Token, Bridge]);
    lone(1, value("ethereum/sepolia-tx-0x04.json"), json!({}), Value::Null);

    let mut cancun = value("ethereum/21925176/block-hashes-only.json");
    let unsigned = |hash: &Value| json!({ "hash": hash, "from": ALICE, "type": "0x2" });
    cancun["transactions"] = cancun["transactions"].as_array().unwrap().iter().map(unsigned).collect();
    let mut cancun = Replies { block: cancun, receipts: value("ethereum/21925176/receipts.json"), traces: Value::Null };
    for position in 0..202 {
        cancun.block["transactions"][position]["type"] = cancun.receipts[position]["type"].clone();
    }
    let tokens = of_kind(Token, &cancun.decode(&everything(1)).unwrap());
    assert!(!tokens.is_empty() && tokens.iter().all(|it| it.proven));

    let result = |case: &str| {
        let exchange = text(&format!("execution-apis/{case}.io"));
        parse::<Value>(exchange.lines().find_map(|line| line.strip_prefix("<< ")).unwrap())["result"].take()
    };
    let prague = result("eth_getBlockByNumber.get-block-prague-fork").to_string();
    assert_eq!(everything(1).header(&parse::<Header<'_>>(&prague)).unwrap().at.number, 0x2d);
    for (case, blob_fee) in [("get-blob-tx", 0x20000), ("get-setcode-tx", 0)] {
        let receipt = result(&format!("eth_getTransactionReceipt.{case}"));
        let [used, price] = ["gasUsed", "effectiveGasPrice"].map(|field| U256::deserialize(&receipt[field]).unwrap());
        let transfers = lone(1, result(&format!("eth_getTransactionByHash.{case}")), receipt, Value::Null);
        assert_eq!(fees(&transfers), [used * price + wei(blob_fee)]);
    }
    let receipts = |case: &str| parse::<Option<Vec<Receipt<'_>>>>(&result(case).to_string()).map(|it| it.len());
    assert_eq!(receipts("eth_getBlockReceipts.get-block-receipts-0"), Some(0));
    assert_eq!(receipts("eth_getBlockReceipts.get-block-receipts-future"), None);
    let logs = result("eth_getLogs.filter-with-blockHash").to_string();
    assert_eq!(everything(1).logs(&parse::<Vec<LoneLog<'_>>>(&logs)), Ok(vec![]));
}
