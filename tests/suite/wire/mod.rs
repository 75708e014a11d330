//! Reading node replies into transfers: built blocks, each chain's own ways, a real node, and recorded data.

mod built;
mod chains;
mod node;
mod recorded;

use alloy::primitives::{Address, B256, U256};
use chaintally::{
    evm::decode::{self, CallTrace, Checks, DecodeError, Decoder, FlatTrace, Receipt, Traces},
    model::{AssetId, ChainId, Scope, SourceMode, Transfer, TransferKind},
    profile::Profile,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::chain::{Block, Body, Transaction};

const ALICE: Address = Address::repeat_byte(0xa1);
const BOB: Address = Address::repeat_byte(0xb0);
const WALLET: Address = Address::repeat_byte(0xc0);
const TOKEN: Address = Address::repeat_byte(0x70);

/// What a node answers about one block.
#[derive(Clone)]
struct Replies {
    block: Value,
    receipts: Value,
    /// In either format, or null.
    traces: Value,
}

impl Replies {
    fn of(block: &Block) -> Self {
        Self {
            block: block.json(true),
            receipts: json!(block.receipts_json()),
            traces: json!(block.call_traces_json()),
        }
    }

    fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    fn decode(&self, decoder: &Decoder) -> Result<Vec<Transfer>, DecodeError> {
        let (block, receipts) = (self.block.to_string(), self.receipts.to_string());
        let receipts: Vec<Receipt<'_>> = parse(&receipts);
        with_traces(&self.traces, |traces| Ok(decoder.block(&parse(&block), &receipts, traces)?.1.transfers))
    }

    fn self_test(&self) -> Checks {
        let (block, receipts) = (self.block.to_string(), self.receipts.to_string());
        Decoder::self_test(&parse(&block), &parse::<Vec<_>>(&receipts)).unwrap()
    }
}

fn built(transactions: impl Into<Vec<Transaction>>) -> Block {
    Block::genesis(1, 1_700_000_000).child(Body { transactions: transactions.into(), ..Body::default() })
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> T {
    serde_json::from_str(text).unwrap()
}

fn with_traces<T>(traces: &Value, read: impl FnOnce(Option<Traces<'_>>) -> T) -> T {
    match traces {
        Value::Null => read(None),
        _ if traces[0]["action"].is_object() => read(Some(Traces::Flat(&parse::<Vec<FlatTrace>>(&traces.to_string())))),
        _ => read(Some(Traces::Nested(&parse::<Vec<CallTrace>>(&traces.to_string())))),
    }
}

/// One transaction's transfers of any asset. Fields that are not given get plain defaults.
fn lone(chain_id: u64, transaction: Value, receipt: Value, traces: Value) -> Vec<Transfer> {
    let over = |mut defaults: Value, given: Value| {
        defaults.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
        defaults
    };
    let receipt = over(
        json!({
            "transactionHash": transaction.get("hash").unwrap_or(&json!(B256::ZERO)), "blockHash": B256::ZERO,
            "blockNumber": "0x1", "status": "0x1", "gasUsed": "0x0", "logs": [],
        }),
        receipt,
    );
    let transaction =
        over(json!({ "hash": receipt["transactionHash"], "type": receipt["type"], "from": ALICE }), transaction);
    let (transaction, receipt) = (transaction.to_string(), receipt.to_string());
    let transaction: decode::Transaction<'_> = parse(&transaction);
    let decoder = Decoder::of_any_asset(ChainId(chain_id), Checks::ALL);
    with_traces(&traces, |traces| decoder.transaction(&transaction, &parse(&receipt), traces).unwrap().transfers)
}

/// With the profile's checks.
fn decoder(chain_id: u64, assets: &[AssetId]) -> Decoder {
    let scope = Scope { assets: assets.iter().copied().collect(), traces: true, source: SourceMode::Receipts };
    Decoder::new(ChainId(chain_id), checks_of(chain_id), &scope)
}

fn checks_of(chain_id: u64) -> Checks {
    Profile::of(ChainId(chain_id)).and_then(|profile| profile.checks).unwrap()
}

fn mainnet() -> Decoder {
    decoder(1, &[AssetId::Native, AssetId::Token(TOKEN)])
}

fn wei(amount: u128) -> U256 {
    U256::from(amount)
}

/// The kind, recipient and amount of all but fees.
fn arrivals(transfers: &[Transfer]) -> Vec<(TransferKind, Address, U256)> {
    transfers.iter().filter_map(|transfer| Some((transfer.kind, transfer.to?, transfer.amount.0))).collect()
}

fn fees(transfers: &[Transfer]) -> Vec<U256> {
    transfers.iter().filter(|transfer| transfer.kind == TransferKind::Gas).map(|transfer| transfer.amount.0).collect()
}

fn remove(object: &mut Value, field: &str) {
    object.as_object_mut().unwrap().remove(field).unwrap();
}
