//! Balances at one block, hundreds to a call, through the deployless reader in `contracts/`.

use std::{collections::BTreeMap, sync::Arc};

use alloy::{
    hex,
    primitives::{Bytes, U256},
    sol_types::SolValue,
};
use serde_json::json;

use super::{
    EvmSource,
    confirm::in_order,
    node::{MOST_HOLDERS, Node},
};
use crate::{
    model::{Address, Amount, AssetId, BlockRef},
    rpc::{Call, Fault, FaultKind::*, Lane},
    source::SourceError,
};

const READER: &str = include_str!("../../contracts/artifacts/BalanceReader.hex");
/// A status and a word.
const ENTRY_BYTES: usize = 33;
const CALLS_AT_ONCE: usize = 8;

pub async fn read(
    source: &EvmSource,
    at: BlockRef,
    holdings: &[(Address, AssetId)],
) -> Result<Vec<Amount>, SourceError> {
    source.ready().await?;
    let mut places = BTreeMap::<AssetId, Vec<usize>>::new();
    for (place, (_, asset)) in holdings.iter().enumerate() {
        places.entry(*asset).or_default().push(place);
    }
    let mut jobs = Vec::new();
    for (asset, places) in &places {
        for places in places.chunks(MOST_HOLDERS) {
            let holders = places.iter().map(|place| holdings[*place].0).collect();
            jobs.push(Box::pin(agreed_balances(source, at, *asset, holders)) as _);
        }
    }
    let mut balances = vec![Amount::ZERO; holdings.len()];
    for (place, amount) in places.values().flatten().zip(in_order(jobs, CALLS_AT_ONCE).await?.concat()) {
        balances[*place] = amount;
    }
    Ok(balances)
}

async fn agreed_balances(
    source: &EvmSource,
    at: BlockRef,
    asset: AssetId,
    holders: Vec<Address>,
) -> Result<Vec<Amount>, SourceError> {
    let (what, holders) = (format!("balances of {asset} at block {}", at.number), &holders);
    let ask = |node: Arc<Node>| async move { ask(&node, at, asset, holders).await };
    match source.pool.serve(at.number, ask).await {
        Ok(said) => source.pool.corroborate(&what, at.number, said, ask).await,
        Err(failures) if failures.any(Pruned) && failures.all(&[Pruned, Unsupported, WrongChain, Unreachable]) => {
            Err(SourceError::Pruned(format!("no endpoint still has the {what}: {failures}")))
        }
        Err(failures) => Err(failures.unavailable(what)),
    }
}

/// One node's answer, in as many calls as its gas cap needs.
pub async fn ask(node: &Node, at: BlockRef, asset: AssetId, mut holders: &[Address]) -> Result<Vec<Amount>, Fault> {
    let mut amounts = Vec::with_capacity(holders.len());
    while !holders.is_empty() {
        let (some, rest) = holders.split_at(node.holders.get().min(holders.len()));
        match call_reader(node, at, asset, some).await {
            Ok(read) => {
                node.holders.accepted(some.len());
                amounts.extend(read);
                holders = rest;
            }
            // Running out of gas shows as either.
            Err(fault) if matches!(fault.kind, TooLarge | Reverted) && some.len() > 1 => {
                node.holders.refused(some.len())
            }
            Err(fault) => return Err(node.endpoint.excuse(fault, Some(at.number))),
        }
    }
    Ok(amounts)
}

async fn call_reader(node: &Node, at: BlockRef, asset: AssetId, holders: &[Address]) -> Result<Vec<Amount>, Fault> {
    let token = asset.contract_or_zero();
    let code = READER.trim().trim_start_matches("0x");
    let data = format!("0x{code}{}", hex::encode((token, holders).abi_encode_params()));
    // By hash, so that a reorg cannot change which block is meant.
    let call = Call::new("eth_call", json!([{"data": data}, {"blockHash": at.hash}]));
    let output: Bytes = node.endpoint.call(call, Lane::Data).await?;
    if output.len() != holders.len() * ENTRY_BYTES {
        return Err(Fault::new(Invalid, format!("the balance reader gave {} bytes", output.len())));
    }
    let entries = output.chunks(ENTRY_BYTES).zip(holders).map(|(entry, holder)| match entry[0] {
        1 => Ok(Amount(U256::from_be_slice(&entry[1..]))),
        _ => Err(Fault::new(Unsupported, format!("the contract gave no balanceOf({holder}) at that block"))),
    });
    entries.collect()
}
