//! Everyone's transfers in a range, from whichever endpoint can show them complete.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex},
};

use futures_util::stream::BoxStream;

use super::{
    EvmSource,
    blocks::{self, Depth, Reading},
    decode::{Check, Decoder},
    logs::{Logged, Query},
    node::Node,
};
use crate::{
    model::{Alert, AlertKind, AssetId, Block, BlockRef, Header, Scope, SourceMode, Span},
    rpc::{Appetite, Failures, Fault, FaultKind, prefetch},
    source::SourceError,
};

type Blocks = Vec<(Header, Block)>;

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
        let contracts = self.scope.assets.iter().filter_map(|asset| match asset {
            AssetId::Token(contract) => Some(*contract),
            AssetId::Native => None,
        });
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
                return Err(SourceError::Unavailable(format!("block {} changed while it was read", block.at.number)));
            }
            block.transfers.extend(logged.transfers);
        }
        Ok((span, log_bytes + body_bytes))
    }
}

impl EvmSource {
    /// Blocks that recompute or, failing that, that independent endpoints agree on. Also the bytes read.
    pub(super) async fn whole_blocks(
        &self,
        range: RangeInclusive<u64>,
        depth: Depth,
        decoder: &Decoder,
    ) -> Result<(Span, usize), SourceError> {
        let doubted = Mutex::new(BTreeMap::<usize, Reading>::new());
        let (range, doubted) = (&range, &doubted);
        let read = |node: Arc<Node>| async move {
            let reading = blocks::read(&node, range.clone(), depth, decoder).await?;
            let Some(fault) = reading.unproven.clone() else { return Ok(reading) };
            doubted.lock().unwrap().insert(node.endpoint.position, reading);
            // After a hard fork, asking again would only be slow.
            Err(if self.is_unverified() { Fault { kind: FaultKind::Unsupported, ..fault } } else { fault })
        };
        let outcome = self.pool.serve(*range.end(), read).await;
        let doubted = std::mem::take(&mut *doubted.lock().unwrap());
        let (served_by, Reading { mut blocks, bytes, .. }) = match outcome {
            Ok(served) => {
                self.bench_all(&doubted);
                served
            }
            Err(failures) if doubted.is_empty() => return Err(self.unreadable(range, depth, &failures)),
            Err(failures) => return self.on_their_word(range, doubted, &failures),
        };

        let checks = self.ready().await?;
        let root = if depth == Depth::Bodies { Check::TransactionsRoot } else { Check::ReceiptsRoot };
        if !checks.contains(Check::HeaderHash) || !checks.contains(root) {
            // Nothing here shows that no transfer was left out, but a second endpoint can.
            let last = blocks[blocks.len() - 1].0.at;
            let witness =
                |node: Arc<Node>| async move { self.witness(&node, *range.start(), last, depth, decoder).await };
            blocks = self.vouch(&describe(range), last, (served_by, blocks), witness).await?;
        }
        Ok((span(blocks, served_by), bytes))
    }

    /// A second endpoint's reading of the blocks up to `last`.
    pub(super) async fn witness(
        &self,
        node: &Node,
        first: u64,
        last: BlockRef,
        depth: Depth,
        decoder: &Decoder,
    ) -> Result<Blocks, Fault> {
        let Reading { blocks, unproven, .. } = blocks::read(node, first..=last.number, depth, decoder).await?;
        expect(last, blocks[blocks.len() - 1].0.at)?;
        unproven.filter(|_| !self.is_unverified()).map_or(Ok(blocks), Err)
    }

    /// Has the quorum vouch for what one endpoint said of the block `at`.
    pub(super) async fn vouch<T: PartialEq + Clone, F: Future<Output = Result<T, Fault>>>(
        &self,
        what: &str,
        at: BlockRef,
        said: (usize, T),
        ask: impl Fn(Arc<Node>) -> F,
    ) -> Result<T, SourceError> {
        let author = said.0;
        let outcome = self.pool.corroborate(what, at.number, said, ask).await;
        if let Err(SourceError::Unavailable(_)) = outcome {
            self.bench_if_forked(author, at).await?;
        }
        outcome
    }

    /// Nobody can vouch for a block that its endpoint made up, and that endpoint must not serve it again.
    pub(super) async fn bench_if_forked(&self, served_by: usize, at: BlockRef) -> Result<(), SourceError> {
        if self.pool.agreed(at.number).await?.at != at {
            let why = format!("served a block {} that is not on the agreed chain", at.number);
            self.pool.members[served_by].endpoint.bench(&why);
        }
        Ok(())
    }

    async fn logged(&self, query: &Query<'_>) -> Result<(Span, usize), SourceError> {
        let what = format!("the logs of {}", describe(&query.range));
        let served = self.pool.serve(*query.range.end(), |node| async move { query.ask(&node).await }).await;
        let (served_by, (logged, bytes)) = served.map_err(|failures| failures.unavailable(&what))?;
        let pinned = logged.last.at;
        let witness = |node: Arc<Node>| async move {
            let (logged, _) = query.ask(&node).await?;
            expect(pinned, logged.last.at).map(|()| logged)
        };
        let Logged { first, last, blocks } = self.vouch(&what, pinned, (served_by, logged), witness).await?;
        Ok((Span { first, last, blocks, served_by }, bytes))
    }

    /// No endpoint's blocks recompute. That is a hard fork if they agree on the transfers too.
    fn on_their_word(
        &self,
        range: &RangeInclusive<u64>,
        doubted: BTreeMap<usize, Reading>,
        failures: &Failures,
    ) -> Result<(Span, usize), SourceError> {
        if doubted.len() == 1 {
            self.bench_all(&doubted);
            if !failures.all(&[FaultKind::Unproven, FaultKind::Unsupported, FaultKind::Pruned]) {
                return Err(failures.unavailable(describe(range)));
            }
            return Err(SourceError::Unverifiable(format!(
                "{failures}. The endpoint alters data, or a hard fork changed the format: upgrade chaintally, \
                 or add an independent endpoint, and the chain goes on if the two agree"
            )));
        }
        let bytes = doubted.values().map(|reading| reading.bytes).max().unwrap_or_default();
        let votes: Vec<_> = doubted.into_iter().map(|(at, reading)| (at, reading.blocks)).collect();
        let blocks = self.pool.settle(format!("the transfers in {}", describe(range)), &votes, failures)?;
        let message = format!(
            "{failures}. The endpoints agree on the transfers, so the chain goes on without that proof. \
             This is likely a hard fork: upgrade chaintally"
        );
        self.unverified.lock().unwrap().get_or_insert_with(|| {
            tracing::warn!(chain = self.chain.name, "{message}");
            Alert::new(AlertKind::Unverified, "", message)
        });
        let served_by = votes.iter().find(|(_, vote)| vote == blocks).map_or(0, |(at, _)| *at);
        Ok((span(blocks.clone(), served_by), bytes))
    }

    fn unreadable(&self, range: &RangeInclusive<u64>, depth: Depth, failures: &Failures) -> SourceError {
        let unavailable = failures.unavailable(describe(range));
        if depth != Depth::Traces || !(failures.any(FaultKind::Unsupported) || failures.any(FaultKind::Pruned)) {
            return unavailable;
        }
        self.pool.members.iter().for_each(|node| node.forget_methods());
        SourceError::Unavailable(format!("{unavailable}. Traces are waited for: add an endpoint that has them"))
    }

    fn bench_all(&self, doubted: &BTreeMap<usize, Reading>) {
        for (position, fault) in doubted.iter().filter_map(|(at, reading)| Some((at, reading.unproven.as_ref()?))) {
            self.pool.members[*position].endpoint.bench(&fault.text);
        }
    }

    fn is_unverified(&self) -> bool {
        self.unverified.lock().unwrap().is_some()
    }
}

/// An endpoint on another fork is not contradicting the data. Which fork is right is for a vote to say.
pub fn expect(wanted: BlockRef, found: BlockRef) -> Result<(), Fault> {
    let elsewhere = || Fault::new(FaultKind::Behind, format!("has another block {}", wanted.number));
    (found == wanted).then_some(()).ok_or_else(elsewhere)
}

fn span(blocks: Blocks, served_by: usize) -> Span {
    let (first, last) = (blocks[0].0, blocks[blocks.len() - 1].0);
    Span { first, last, blocks: blocks.into_iter().map(|(_, block)| block).collect(), served_by }
}

fn describe(range: &RangeInclusive<u64>) -> String {
    match range.clone().into_inner() {
        (start, end) if start == end => format!("block {end}"),
        (start, end) => format!("blocks {start} to {end}"),
    }
}
