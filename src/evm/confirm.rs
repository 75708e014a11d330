//! Establishes the transfers that touch watched addresses: by a root, a receipt or a second endpoint.

use std::{collections::HashSet, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use serde_json::json;

use super::{
    EvmSource,
    blocks::Depth,
    decode::{Decoder, Receipt, Transaction},
    fetch::reads_logs,
    node::{Node, parse, receipt_call},
    vouch::{Blocks, changed, expect},
};
use crate::{
    model::{AssetId, Block, BlockRef, Hash, Scope, Span, Transfer, TransferKind},
    rpc::{Call, Fault, FaultKind, Lane, off_thread},
    source::{Mined, SourceError, Watched},
};

/// Blocks read again at once, on a second endpoint.
const BLOCKS_AT_ONCE: usize = 32;
/// Blocks whose receipts are asked for together, and how many such groups are under way.
const BLOCKS_IN_A_GROUP: usize = 25;
const GROUPS_AT_ONCE: usize = 64;

/// A block with only our transfers, and who served it.
type Hit = (usize, Block);

pub async fn confirm(
    source: &EvmSource,
    spans: &[Span],
    scope: &Scope,
    watched: Watched<'_>,
) -> Result<Vec<Block>, SourceError> {
    let job = Job { source, scope, decoder: source.decoder(scope).await?, watched };
    let blocks = spans.iter().flat_map(|span| span.blocks.iter().map(|block| (span.served_by, block)));
    let hits = blocks.map(|(served_by, block)| (served_by, block.touching(watched)));
    let hits: Vec<Hit> = hits.filter(|(_, block)| !block.transfers.is_empty()).collect();
    if reads_logs(scope) {
        let groups = hits.chunks(BLOCKS_IN_A_GROUP).map(|group| Box::pin(job.by_receipts(group)) as _);
        Ok(in_order(groups.collect(), GROUPS_AT_ONCE).await?.concat())
    } else {
        in_order(hits.into_iter().map(|hit| Box::pin(job.by_witness(hit)) as _).collect(), BLOCKS_AT_ONCE).await
    }
}

struct Job<'a> {
    source: &'a EvmSource,
    scope: &'a Scope,
    decoder: Decoder,
    watched: Watched<'a>,
}

impl Job<'_> {
    /// Has a second endpoint read the block if no root covers one of our transfers in it.
    async fn by_witness(&self, (served_by, block): Hit) -> Result<Block, SourceError> {
        let is_traced = |transfer: &Transfer| self.scope.traces && transfer.kind == TransferKind::Internal;
        // Apart, since an endpoint without traces can still vouch for the rest.
        for (depth, traced) in [(Depth::Receipts, false), (Depth::Traces, true)] {
            let part = |block: &Block| -> Vec<_> {
                let transfers = block.transfers.iter().filter(|it| is_traced(it) == traced && it.touches(self.watched));
                transfers.map(|transfer| Transfer { proven: false, ..*transfer }).collect()
            };
            if block.transfers.iter().all(|transfer| transfer.proven || is_traced(transfer) != traced) {
                continue;
            }
            let (at, said) = (block.at, part(&block));
            let (claim, part) = ((served_by, said.clone()), |blocks: Blocks| part(&blocks[0].1));
            let upheld = self.source.reread(at.number, at, claim, depth, &self.decoder, part).await?;
            if upheld != said {
                // The endpoint is benched by now. Patching its block would lose the order of execution.
                return Err(SourceError::Unavailable(format!(
                    "block {} was served wrongly, and is read again",
                    at.number
                )));
            }
        }
        Ok(block)
    }

    /// Replaces what logs and block bodies suggested with what the receipts say.
    async fn by_receipts(&self, hits: &[Hit]) -> Result<Vec<Block>, SourceError> {
        let (served_by, last) = (hits[hits.len() - 1].0, hits[hits.len() - 1].1.at);
        let what = format!("the receipts of deposits in blocks {} to {}", hits[0].1.at.number, last.number);
        let ask = |node: Arc<Node>| async move { self.receipts(&node, hits).await };
        let said = match self.source.pool.serve(last.number, ask).await {
            Ok(said) => said,
            Err(failures) => {
                self.source.bench_if_forked(served_by, last).await?;
                return Err(failures.unavailable(what));
            }
        };
        let mut blocks = self.source.vouch(&what, last, said, ask).await?;
        for (block, (_, logged)) in blocks.iter_mut().zip(hits) {
            if !tokens(block).eq(tokens(logged)) {
                *block = self.by_root(block.at).await?;
            }
        }
        Ok(blocks)
    }

    /// Where logs and receipts differ either may be wrong, and the block's root decides.
    async fn by_root(&self, at: BlockRef) -> Result<Block, SourceError> {
        let (span, _) = self.source.whole_blocks(at.number..=at.number, Depth::Receipts, &self.decoder).await?;
        if span.last.at != at {
            return Err(changed(at));
        }
        self.by_witness((span.served_by, span.blocks[0].touching(self.watched))).await
    }

    /// One node's account of the hits: each with its time, and with the transfers that its receipts show.
    async fn receipts(&self, node: &Node, hits: &[Hit]) -> Result<Vec<Block>, Fault> {
        let hashes: Vec<Vec<Hash>> = hits.iter().map(|(_, block)| transactions_of(block)).collect();
        let untimed: Vec<_> = hits.iter().filter(|(_, block)| block.time.is_none()).map(|it| it.1.at.number).collect();
        let all = hashes.concat();
        let (headers, mined) = tokio::try_join!(node.headers(&untimed, Lane::Data), self.mined(node, &all))
            .map_err(|fault| node.endpoint.excuse(fault, hits.last().map(|(_, block)| block.at.number)))?;

        let (mut headers, mut mined) = (headers.into_iter(), mined.into_iter());
        let mut blocks = Vec::with_capacity(hits.len());
        for ((_, hit), hashes) in hits.iter().zip(&hashes) {
            let mut block = Block { at: hit.at, time: hit.time, transfers: Vec::new() };
            if let Some(header) = hit.time.is_none().then(|| headers.next()).flatten() {
                expect(hit.at, header.at)?;
                block.time = Some(header.time);
            }
            for mined in mined.by_ref().take(hashes.len()) {
                expect(hit.at, mined.block)?;
                block.transfers.extend(mined.transfers.into_iter().filter(|it| it.touches(self.watched)));
            }
            block.transfers.extend(hit.transfers.iter().filter(|transfer| transfer.tx_hash.is_none()));
            blocks.push(block);
        }
        Ok(blocks)
    }

    /// What each transaction did. Its native value is only in the transaction itself.
    async fn mined(&self, node: &Node, hashes: &[Hash]) -> Result<Vec<Mined>, Fault> {
        let (decoder, asked) = (self.decoder.clone(), hashes.to_vec());
        let check = move |receipts: &[Receipt<'_>]| match receipts.iter().map(|it| &it.transaction_hash.0).eq(&asked) {
            true => Ok(()),
            false => Err(Fault::new(FaultKind::Invalid, "answered with the receipt of another transaction")),
        };
        let receipt_calls: Vec<_> = hashes.iter().map(receipt_call).collect();
        let receipts = node.endpoint.ask(&receipt_calls, Lane::Data);
        if !self.scope.assets.contains(&AssetId::Native) {
            return parse(receipts.await?, move |receipts| {
                let receipts = receipts.parse()?;
                check(&receipts)?;
                receipts.iter().map(|receipt| Ok(decoder.receipt(receipt)?)).collect()
            })
            .await;
        }
        let calls: Vec<_> = hashes.iter().map(|hash| Call::new("eth_getTransactionByHash", json!([hash]))).collect();
        let (receipts, transactions) = tokio::try_join!(receipts, node.endpoint.ask(&calls, Lane::Data))?;
        off_thread(receipts.bytes() + transactions.bytes(), move || {
            let (receipts, transactions) = (receipts.parse()?, transactions.parse::<Transaction>()?);
            check(&receipts)?;
            transactions
                .iter()
                .zip(&receipts)
                .map(|(it, receipt)| Ok(decoder.transaction(it, receipt, None)?))
                .collect()
        })
        .await
    }
}

/// Each once, in order of first appearance.
fn transactions_of(block: &Block) -> Vec<Hash> {
    let mut seen = HashSet::new();
    block.transfers.iter().filter_map(|transfer| transfer.tx_hash).filter(|hash| seen.insert(*hash)).collect()
}

/// By transaction, and in order of execution within each.
fn tokens(block: &Block) -> impl Iterator<Item = &Transfer> {
    let mut tokens: Vec<_> = block.transfers.iter().filter(|transfer| transfer.asset != AssetId::Native).collect();
    tokens.sort_by_key(|transfer| transfer.tx_hash);
    tokens.into_iter()
}

pub async fn in_order<T>(
    jobs: Vec<BoxFuture<'_, Result<T, SourceError>>>,
    at_once: usize,
) -> Result<Vec<T>, SourceError> {
    stream::iter(jobs).buffered(at_once).try_collect().await
}
