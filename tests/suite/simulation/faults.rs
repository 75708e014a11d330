//! The ways in which an endpoint goes wrong, and which of them the product promises to survive.

use alloy::primitives::{Address, B256, U64};
use serde_json::{Value, json};

use super::{
    dice::Dice,
    node::{Answer, Node},
    plan::Plan,
    traffic::{CONTRACT, NATIVE, STRANGER, TOKEN, amount},
    world::{Branch, World},
};
use crate::chain::{Block, Call, Log};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A load balancer sends some requests to a node that is a few blocks behind.
    Lags,
    /// It stays at one head, even after a reorg has orphaned that.
    Freezes,
    ReordersBatches,
    Throttles,

    Outage,
    Garbles,
    Nulls,
    PartialBatches,
    WrongChain,
    OrphanedReceipts,
    FailsTraces,
    InventsLogs,

    AltersReceipts,

    DropsLogs,
    InventsTraces,
    HidesTraces,
    Forges,
}

use Fault::*;

/// An endpoint's present fault.
#[derive(Clone)]
pub struct Spell {
    pub fault: Fault,
    /// How many of a hundred requests it spoils.
    pub percent: u64,
    /// What it shows in place of the chain.
    pub branch: Option<Branch>,
}

impl Spell {
    pub fn roll(dice: &mut Dice, plan: &Plan, position: usize, world: &mut World) -> Self {
        let is_liar = position == plan.liar;
        let mut faults = vec![Lags, Freezes, ReordersBatches, Throttles];
        // Without a strict quorum these could leave the liar alone, with nobody to expose it.
        if is_liar || !plan.bold_liar || plan.strict_quorum {
            faults.extend([Outage, Garbles, Nulls, PartialBatches, WrongChain, OrphanedReceipts, FailsTraces]);
        }
        if is_liar {
            faults.push(InventsLogs);
        }
        // A root exposes this, where the chain is known to have one and whole blocks of receipts are read.
        if is_liar && plan.chain_id == 1 && !plan.reads_logs {
            faults.extend([AltersReceipts; 3]);
        }
        if is_liar && plan.bold_liar {
            let unproven = if plan.reads_logs { DropsLogs } else { InventsTraces };
            faults.extend([AltersReceipts, unproven, unproven, HidesTraces, Forges, Forges].repeat(4));
        }

        let fault = dice.pick(faults);
        world.finality_in_doubt |= fault == Freezes;
        let branch = match fault {
            Freezes => Some(world.canonical.clone()),
            Forges => Some(world.forge(dice, plan.chain_id)),
            WrongChain => Some(world.forge(dice, plan.chain_id + 1)),
            _ => None,
        };
        // An endpoint that named the right chain and then served another would be forging one. And nothing ties
        // a range of logs to its blocks, should one endpoint go back and forth between two branches.
        let is_steady = fault == WrongChain || (fault == Freezes && plan.reads_logs);
        Self { fault, percent: if is_steady { 100 } else { dice.pick([15, 50, 100]) }, branch }
    }
}

/// What becomes of one call's honest answer.
pub fn spoil(fault: Fault, dice: &mut Dice, node: &Node, method: &str, params: &Value) -> Answer {
    let honest = node.answer(method, params)?;
    let (is_trace, is_receipt) = (method.contains("trace"), method.contains("Receipt"));
    let victim = dice.pick(node.world.ours());
    let edited = |edit: &dyn Fn(&mut Block)| retold(node, method, params, edit);
    match fault {
        Nulls if dice.chance(50) => Ok(Value::Null),
        FailsTraces if is_trace => Err((-32000, "execution timeout")),
        OrphanedReceipts if is_receipt => Ok(orphaned_receipts(node.world, &honest).unwrap_or(honest)),
        InventsLogs if method == "eth_getLogs" => edited(&|block| invent_log(block, victim)),
        DropsLogs if method == "eth_getLogs" => {
            Ok(honest.as_array().unwrap().iter().filter(|_| dice.chance(50)).cloned().collect())
        }
        AltersReceipts if is_receipt && dice.chance(50) => edited(&|block| invent_log(block, victim)),
        AltersReceipts if is_receipt => {
            edited(&|block| block.body.transactions.iter_mut().for_each(|it| _ = it.logs.pop()))
        }
        InventsTraces if is_trace => edited(&|block| {
            let payment = Call::new(CONTRACT, victim, amount(NATIVE, 33));
            block.body.transactions.iter_mut().for_each(|it| it.call.calls.insert(0, payment.clone()));
        }),
        HidesTraces if is_trace => {
            edited(&|block| block.body.transactions.iter_mut().for_each(|it| _ = it.call.calls.pop()))
        }
        _ => Ok(honest),
    }
}

/// The answer of a node whose blocks were edited under their true hashes.
fn retold(node: &Node, method: &str, params: &Value, edit: &dyn Fn(&mut Block)) -> Answer {
    Node { view: &node.view.edited(edit), ..*node }.answer(method, params)
}

fn invent_log(block: &mut Block, victim: Address) {
    if let Some(transaction) = block.body.transactions.last_mut() {
        transaction.logs.push(Log::transfer(TOKEN, STRANGER, victim, amount(TOKEN, 33)));
    }
}

/// Those of another block at the same height, or of the same transaction in another block.
fn orphaned_receipts(world: &World, honest: &Value) -> Option<Value> {
    let sample = honest.get(0).unwrap_or(honest);
    let block_hash: B256 = sample["blockHash"].as_str()?.parse().ok()?;
    let others = world.branches.values().map(Branch::head).filter(|block| block.hash != block_hash);
    if honest.is_array() {
        let twins = others.filter(|block| json!(U64::from(block.number)) == sample["blockNumber"]);
        return Some(twins.min_by_key(|block| block.hash)?.receipts_json().into());
    }
    let position = |block: &Block| block.tx_hashes.iter().position(|hash| json!(hash) == sample["transactionHash"]);
    let block = others.filter(|block| position(block).is_some()).min_by_key(|block| block.hash)?;
    Some(block.receipts_json().swap_remove(position(block)?))
}
