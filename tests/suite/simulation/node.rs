//! What an honest node answers, given the branch that it believes in.

use std::sync::LazyLock;

use alloy::{
    primitives::{Address, B256, Bytes, U64, U256, hex},
    sol_types::SolValue,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    plan::{Tracer, Traits},
    traffic::NATIVE,
    world::{Branch, World},
};
use crate::{chain::Block, support::creation_code};

/// A result, or an error's code and message.
pub type Answer = Result<Value, (i64, &'static str)>;

const NO_METHOD: Answer = Err((-32601, "the method does not exist/is not available"));
const NO_BLOCK: (i64, &str) = (-32000, "header not found");
const NO_TRANSACTION: (i64, &str) = (-32000, "transaction not found");
const DECIMALS: [u8; 4] = hex!("313ce567");
const BALANCE_OF: [u8; 4] = hex!("70a08231");
static READER_BYTES: LazyLock<usize> = LazyLock::new(|| creation_code("BalanceReader", &[]).len());

pub struct Node<'a> {
    pub traits: Traits,
    pub view: &'a Branch,
    pub world: &'a World,
}

impl Node<'_> {
    pub fn answer(&self, method: &str, params: &Value) -> Answer {
        let subject = &params[0];
        let of_block = |render: &dyn Fn(&Block) -> Value| self.branch_to(subject).map(|branch| render(branch.head()));
        let of_transaction = |render: fn(&Block, usize) -> Value| self.mined(subject).map(|(it, at)| render(it, at));
        let (geth, parity) = (self.traits.tracer == Some(Tracer::Geth), self.traits.tracer == Some(Tracer::Parity));
        match method {
            "eth_chainId" => Ok(json!(U64::from(self.view.head().chain_id))),
            "eth_blockNumber" => Ok(json!(U64::from(self.view.height()))),
            "eth_getBlockByNumber" | "eth_getBlockByHash" => Ok(json!(of_block(&|it| it.json(params[1] == true)))),
            "eth_getBlockReceipts" if self.traits.block_receipts => {
                Ok(json!(of_block(&|it| it.receipts_json().into())))
            }
            "eth_getTransactionByHash" => Ok(json!(of_transaction(Block::transaction_json))),
            "eth_getTransactionReceipt" => Ok(json!(of_transaction(|it, at| it.receipts_json().swap_remove(at)))),
            "eth_getLogs" => self.logs(subject),
            "debug_traceBlockByHash" | "debug_traceBlockByNumber" if geth => {
                of_block(&|it| it.call_traces_json().into()).ok_or(NO_BLOCK)
            }
            "debug_traceTransaction" if geth => {
                of_transaction(|it, at| it.call_traces_json()[at]["result"].take()).ok_or(NO_TRANSACTION)
            }
            "trace_block" if parity => Ok(json!(of_block(&|it| it.flat_traces_json().into()))),
            "trace_transaction" if parity => Ok(json!(of_transaction(|it, at| {
                it.flat_traces_json().into_iter().filter(|frame| frame["transactionPosition"] == at).collect()
            }))),
            "eth_getBalance" => Ok(json!(self.state(&params[1])?.balance(parse(subject), NATIVE))),
            "eth_getCode" => Ok(json!("0x60")),
            "eth_call" => Ok(json!(Bytes::from(call(subject, &self.state(&params[1])?)))),
            _ => NO_METHOD,
        }
    }

    /// The branch that ends at the block with this tag, number or hash.
    pub fn branch_to(&self, block: &Value) -> Option<Branch> {
        let number = match block.get("blockHash").unwrap_or(block).as_str()? {
            "latest" => self.view.height(),
            "finalized" => self.view.finalized,
            text if text.len() == 66 => {
                let hash: B256 = text.parse().unwrap();
                match self.view.blocks.iter().find(|it| it.block.hash == hash) {
                    Some(found) => found.block.number,
                    None => return self.world.branches.get(&hash).filter(|_| self.traits.keeps_orphans).cloned(),
                }
            }
            number => number.parse::<U64>().unwrap().to(),
        };
        (number <= self.view.height()).then(|| self.view.up_to(number))
    }

    fn mined(&self, tx_hash: &Value) -> Option<(&Block, usize)> {
        let hash: B256 = parse(tx_hash);
        let mut blocks = self.view.blocks.iter().map(|it| &it.block);
        blocks.find_map(|block| Some((block, block.tx_hashes.iter().position(|it| *it == hash)?)))
    }

    fn state(&self, block: &Value) -> Result<Branch, (i64, &'static str)> {
        let branch = self.branch_to(block).ok_or(NO_BLOCK)?;
        let is_kept = self.view.height().saturating_sub(branch.height()) <= self.traits.state_blocks;
        if is_kept { Ok(branch) } else { Err((-32000, "missing trie node")) }
    }

    fn logs(&self, filter: &Value) -> Answer {
        let (branch, first) = if filter.get("blockHash").is_some() {
            let branch = self.branch_to(filter).ok_or((-32000, "unknown block"))?;
            (branch.clone(), branch.height())
        } else {
            let beyond = (-32602, "block range extends beyond current head block");
            (self.branch_to(&filter["toBlock"]).ok_or(beyond)?, parse::<U64>(&filter["fromBlock"]).to())
        };
        if branch.height() - first >= self.traits.max_range_blocks {
            return Err((-32000, "Block range is too large"));
        }
        let allows = |wanted: &Value, found: &Value| match wanted {
            Value::Null => true,
            Value::Array(choices) => choices.contains(found),
            only => only == found,
        };
        let receipts = branch.blocks[first as usize..].iter().flat_map(|it| it.block.receipts_json());
        let logs = receipts.flat_map(|mut receipt| std::mem::take(receipt["logs"].as_array_mut().unwrap()));
        let is_wanted = |log: &Value| {
            allows(&filter["address"], &log["address"])
                && (0..4).all(|n| allows(&filter["topics"][n], &log["topics"][n]))
        };
        Ok(logs.filter(is_wanted).collect())
    }
}

/// Stands in for the tokens, and for the balance reader.
fn call(call: &Value, state: &Branch) -> Vec<u8> {
    let input: Bytes = parse(call.get("data").unwrap_or(&call["input"]));
    match (parse::<Option<Address>>(&call["to"]), input.split_first_chunk()) {
        (Some(_), Some((&DECIMALS, _))) => U256::from(6).abi_encode(),
        (Some(token), Some((&BALANCE_OF, holder))) => {
            state.balance(Address::abi_decode(holder).unwrap(), token).abi_encode()
        }
        _ => {
            let arguments = &input[*READER_BYTES..];
            let (asset, holders) = <(Address, Vec<Address>)>::abi_decode_params(arguments).unwrap();
            holders.iter().flat_map(|holder| [vec![1], state.balance(*holder, asset).abi_encode()].concat()).collect()
        }
    }
}

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}
