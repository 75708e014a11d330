//! One transaction, found by its hash.

use super::{
    EvmSource,
    blocks::Depth,
    decode::{Decoder, Receipt},
    node::{Node, receipt_call},
    vouch::changed,
};
use crate::{
    config::Traces,
    model::Hash,
    rpc::{Failures, Fault, FaultKind, Lane},
    source::{Mined, SourceError},
};

/// It is unknown only when no endpoint in service has it on the agreed chain.
pub async fn find(source: &EvmSource, hash: Hash) -> Result<Option<Mined>, SourceError> {
    let decoder = Decoder::of_any_asset(source.chain.id, source.ready().await?);
    let mut failures = Failures::default();
    for node in source.pool.ranked(0) {
        match node.endpoint.insist(|| locate(node, hash, &decoder)).await {
            Ok(Some(mined)) if source.pool.agreed(mined.block.number).await?.at == mined.block => {
                return with_transfers(source, hash, mined, &decoder).await.map(Some);
            }
            Ok(_) => {}
            Err(fault) => failures.add(&node.endpoint, &fault),
        }
    }
    if failures.is_empty() { Ok(None) } else { Err(failures.unavailable(format!("transaction {hash}"))) }
}

async fn locate(node: &Node, hash: Hash, decoder: &Decoder) -> Result<Option<Mined>, Fault> {
    match node.endpoint.ask(&[receipt_call(&hash)], Lane::Data).await?.parse::<Receipt>() {
        Err(fault) if fault.kind == FaultKind::Missing => Ok(None),
        receipts => Ok(Some(decoder.receipt(&receipts?[0])?)),
    }
}

/// Takes them from the whole block, whose roots prove them. Traces are a bonus.
async fn with_transfers(source: &EvmSource, hash: Hash, mined: Mined, decoder: &Decoder) -> Result<Mined, SourceError> {
    let read = |depth| source.whole_blocks(mined.block.number..=mined.block.number, depth, decoder);
    let traced = if source.chain.traces == Traces::Auto { read(Depth::Traces).await.ok() } else { None };
    let (span, _) = match traced {
        Some(traced) => traced,
        None => read(Depth::Receipts).await?,
    };
    if span.last.at != mined.block {
        return Err(changed(mined.block));
    }
    let transfers = span.blocks[0].transfers.iter().filter(|transfer| transfer.tx_hash == Some(hash));
    Ok(Mined { transfers: transfers.copied().collect(), ..mined })
}
