//! Everyone's transfers in a range, from whichever endpoint can show them complete.

use std::{ops::RangeInclusive, sync::Arc};

use futures_util::stream::BoxStream;

use super::{EvmSource, blocks::Depth, decode::Decoder, logs::Query, vouch::changed};
use crate::{
    model::{AssetId, Block, Scope, SourceMode, Span},
    rpc::{Appetite, prefetch},
    source::SourceError,
};

pub fn spans(
    source: Arc<EvmSource>,
    range: RangeInclusive<u64>,
    scope: Scope,
) -> BoxStream<'static, Result<Span, SourceError>> {
    let appetite = Arc::new(match (reads_logs(&scope), scope.assets.contains(&AssetId::Native)) {
        (true, false) => Appetite::new(32 << 10, 2 << 10),
        (true, true) => Appetite::new(256 << 10, 32 << 10),
        (false, _) => Appetite::new(1 << 20, 64 << 10),
    });
    let (job, end) = (Arc::new(Job { source: source.clone(), scope, appetite: appetite.clone() }), *range.end());
    let window = move || source.pool.ranked(end).next().map_or(1, |node| node.endpoint.window_requests());
    prefetch(range, appetite, window, move |piece| job.clone().piece(piece))
}

/// Traces cannot be read without the receipts, which then leave nothing for the logs to add.
pub fn reads_logs(scope: &Scope) -> bool {
    scope.source == SourceMode::Logs && !scope.traces
}

struct Job {
    source: Arc<EvmSource>,
    scope: Scope,
    appetite: Arc<Appetite>,
}

impl Job {
    /// Where the data itself is in doubt it goes block by block, so that the chain gets up to the doubtful one.
    async fn piece(self: Arc<Self>, range: RangeInclusive<u64>) -> Vec<Result<Span, SourceError>> {
        match self.span(range.clone()).await {
            Err(SourceError::Unverifiable(_) | SourceError::Disagreement(_)) if range.start() < range.end() => {}
            span => return vec![span],
        }
        let mut spans = Vec::new();
        for number in range {
            if spans.push_mut(self.span(number..=number).await).is_err() {
                break;
            }
        }
        spans
    }

    async fn span(&self, range: RangeInclusive<u64>) -> Result<Span, SourceError> {
        let decoder = self.source.decoder(&self.scope).await?;
        let (span, bytes) = if reads_logs(&self.scope) {
            self.by_logs(range.clone(), &decoder).await?
        } else {
            let depth = if self.scope.traces { Depth::Traces } else { Depth::Receipts };
            self.source.whole_blocks(range.clone(), depth, &decoder).await?
        };
        self.appetite.observe(bytes, &range);
        Ok(span)
    }

    async fn by_logs(&self, range: RangeInclusive<u64>, decoder: &Decoder) -> Result<(Span, usize), SourceError> {
        let contracts = self.scope.assets.iter().filter_map(|asset| asset.contract());
        let query = Query { range: range.clone(), contracts: &contracts.collect::<Vec<_>>(), decoder };
        let (tokens, bodies) = (self.source.logged(&query), self.source.whole_blocks(range, Depth::Bodies, decoder));
        if !self.scope.assets.contains(&AssetId::Native) {
            return tokens.await;
        } else if query.contracts.is_empty() {
            return bodies.await;
        }
        let ((tokens, log_bytes), (mut span, body_bytes)) = tokio::try_join!(tokens, bodies)?;
        let ends = [tokens.last.at].map(|at| Block { at, time: None, transfers: Vec::new() });
        for logged in tokens.blocks.into_iter().chain(ends) {
            let block = &mut span.blocks[(logged.at.number - span.first.at.number) as usize];
            if block.at != logged.at {
                self.source.bench_if_forked(span.served_by, block.at).await?;
                self.source.bench_if_forked(tokens.served_by, logged.at).await?;
                return Err(changed(block.at));
            }
            block.transfers.extend(logged.transfers);
        }
        Ok((span, log_bytes + body_bytes))
    }
}
