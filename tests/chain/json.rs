//! A built block as the results of JSON-RPC calls, with every field that geth sends.

use alloy::primitives::{B64, B256, Bytes, U64};
use serde_json::{Value, json};

use super::{BASE_FEE, Block, Call, CallKind, FEE_RECIPIENT, GAS_LIMIT, MAX_FEE, PRIORITY_FEE, no_uncles};

impl Block {
    /// `eth_getBlockByNumber` and `eth_getBlockByHash`.
    pub fn json(&self, full: bool) -> Value {
        let withdrawals = self.body.withdrawals.iter().map(|it| {
            json!({ "index": hex(it.index), "validatorIndex": hex(it.validator()), "address": it.to, "amount": hex(it.gwei) })
        });
        let mut block = json!({
            "hash": self.hash, "parentHash": self.parent, "number": hex(self.number), "timestamp": hex(self.time),
            "sha3Uncles": no_uncles(), "uncles": [], "miner": FEE_RECIPIENT, "stateRoot": self.filler(),
            "transactionsRoot": self.transactions_root, "receiptsRoot": self.receipts_root, "logsBloom": self.bloom(),
            "difficulty": "0x0", "gasLimit": hex(GAS_LIMIT), "gasUsed": hex(self.gas_used()), "size": "0x12000",
            "extraData": Bytes::from(self.body.salt.to_be_bytes()), "mixHash": self.filler(), "nonce": B64::ZERO,
            "baseFeePerGas": hex(BASE_FEE), "withdrawalsRoot": self.withdrawals_root, "blobGasUsed": "0x0",
            "excessBlobGas": "0x0", "parentBeaconBlockRoot": self.filler(), "requestsHash": self.filler(),
        });
        block["withdrawals"] = withdrawals.collect();
        let transaction = |at| if full { self.transaction_json(at) } else { json!(self.tx_hashes[at]) };
        block["transactions"] = (0..self.tx_hashes.len()).map(transaction).collect();
        block
    }

    /// `eth_getTransactionByHash`.
    pub fn transaction_json(&self, position: usize) -> Value {
        let transaction = &self.body.transactions[position];
        let (call, (r, s)) = (&transaction.call, transaction.signature());
        json!({
            "blockHash": self.hash, "blockNumber": hex(self.number), "transactionIndex": hex(position as u64),
            "hash": self.tx_hashes[position], "type": "0x2", "chainId": hex(self.chain_id),
            "nonce": hex(transaction.nonce), "from": call.from, "to": call.to, "value": call.value, "input": call.input,
            "gas": hex(transaction.gas_limit()), "gasPrice": hex(BASE_FEE + PRIORITY_FEE), "maxFeePerGas": hex(MAX_FEE),
            "maxPriorityFeePerGas": hex(PRIORITY_FEE), "accessList": [], "v": "0x1", "yParity": "0x1", "r": r, "s": s,
        })
    }

    /// `eth_getBlockReceipts`. Their `logs` are what `eth_getLogs` gives.
    pub fn receipts_json(&self) -> Vec<Value> {
        let (mut gas_so_far, mut log_indexes) = (0, 0..);
        let receipts = self.body.transactions.iter().enumerate().map(|(position, transaction)| {
            gas_so_far += transaction.gas_used;
            let (tx_hash, index) = (self.tx_hashes[position], hex(position as u64));
            let logs = transaction.logs.iter().zip(&mut log_indexes).map(|(log, log_index)| {
                json!({
                    "address": log.address, "topics": log.topics, "data": log.data, "blockNumber": hex(self.number),
                    "blockHash": self.hash, "transactionHash": tx_hash, "transactionIndex": index,
                    "logIndex": hex(log_index), "removed": false,
                })
            });
            let mut receipt = json!({
                "blockHash": self.hash, "blockNumber": hex(self.number), "transactionHash": tx_hash,
                "transactionIndex": index, "type": "0x2", "from": transaction.call.from, "to": transaction.call.to,
                "contractAddress": null, "status": hex(u64::from(!transaction.call.reverted)),
                "gasUsed": hex(transaction.gas_used), "cumulativeGasUsed": hex(gas_so_far),
                "effectiveGasPrice": hex(BASE_FEE + PRIORITY_FEE), "logsBloom": self.blooms[position],
            });
            receipt["logs"] = logs.collect();
            receipt
        });
        receipts.collect()
    }

    /// `debug_traceBlockByHash` with `callTracer`. Each `result` is what `debug_traceTransaction` gives.
    pub fn call_traces_json(&self) -> Vec<Value> {
        let traces = self.body.transactions.iter().zip(&self.tx_hashes);
        traces.map(|(it, hash)| Value::from_iter([("txHash", json!(hash)), ("result", nested(&it.call))])).collect()
    }

    /// `trace_block`.
    pub fn flat_traces_json(&self) -> Vec<Value> {
        let mut frames = Vec::new();
        for (position, transaction) in self.body.transactions.iter().enumerate() {
            self.flatten(&transaction.call, position, &[], &mut frames);
        }
        frames
    }

    fn flatten(&self, call: &Call, position: usize, path: &[usize], frames: &mut Vec<Value>) {
        let Call { from, to, value, input, .. } = call;
        let (kind, action, result) = match call.kind {
            CallKind::Create => (
                "create",
                json!({ "from": from, "value": value, "gas": "0x30d40", "init": input }),
                json!({ "address": to, "code": "0x", "gasUsed": "0x5208" }),
            ),
            CallKind::SelfDestruct => {
                ("suicide", json!({ "address": from, "refundAddress": to, "balance": value }), Value::Null)
            }
            kind => (
                "call",
                json!({
                    "callType": name(kind).to_lowercase(), "from": from, "to": to, "value": value, "gas": "0x30d40",
                    "input": input,
                }),
                json!({ "gasUsed": "0x5208", "output": "0x" }),
            ),
        };
        let mut frame = json!({
            "type": kind, "action": action, "traceAddress": path, "subtraces": call.calls.len(),
            "blockHash": self.hash, "blockNumber": self.number, "transactionHash": self.tx_hashes[position],
            "transactionPosition": position,
        });
        if call.reverted {
            frame["error"] = json!("Reverted");
        } else {
            frame["result"] = result;
        }
        frames.push(frame);
        for (index, inner) in call.calls.iter().enumerate() {
            self.flatten(inner, position, &[path, &[index]].concat(), frames);
        }
    }
}

fn nested(call: &Call) -> Value {
    let mut frame = json!({
        "type": name(call.kind), "from": call.from, "to": call.to, "gas": "0x30d40", "gasUsed": "0x5208",
        "input": call.input,
    });
    if call.kind != CallKind::StaticCall {
        frame["value"] = json!(call.value);
    }
    if !call.input.is_empty() {
        frame["output"] = json!(B256::with_last_byte(1));
    }
    if call.reverted {
        frame["error"] = json!("execution reverted");
    }
    if !call.calls.is_empty() {
        frame["calls"] = call.calls.iter().map(nested).collect();
    }
    frame
}

fn name(kind: CallKind) -> String {
    format!("{kind:?}").to_uppercase()
}

fn hex(quantity: u64) -> U64 {
    U64::from(quantity)
}
