//! Which endpoint's data to believe: that which recomputes or, failing that, which others vouch for.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex},
};

use super::{
    EvmSource,
    blocks::{self, Depth, Reading},
    decode::{Check, Decoder},
    logs::{Logged, Query},
    node::Node,
};
use crate::{
    model::{Alert, AlertKind, Block, BlockRef, Header, Span},
    rpc::{Failures, Fault, FaultKind},
    source::SourceError,
};

pub type Blocks = Vec<(Header, Block)>;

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
            blocks = self.reread(*range.start(), last, (served_by, blocks), depth, decoder, |blocks| blocks).await?;
        }
        Ok((span(blocks, served_by), bytes))
    }

    /// Has others read the blocks from `first` to `last`, and vouch for the `part` of them that was `said`.
    pub(super) async fn reread<T: PartialEq + Clone>(
        &self,
        first: u64,
        last: BlockRef,
        said: (usize, T),
        depth: Depth,
        decoder: &Decoder,
        part: impl Fn(Blocks) -> T,
    ) -> Result<T, SourceError> {
        let (claim, part) = (&said.1, &part);
        let witness = |node: Arc<Node>| async move {
            let Reading { blocks, unproven, .. } = blocks::read(&node, first..=last.number, depth, decoder).await?;
            expect(last, blocks[blocks.len() - 1].0.at)?;
            let answer = part(blocks);
            // Data that fails its roots can still second a claim, but is too weak to contradict one.
            unproven.filter(|_| answer != *claim && !self.is_unverified()).map_or(Ok(answer), Err)
        };
        self.vouch(&format!("the transfers in {}", describe(&(first..=last.number))), last, said.clone(), witness).await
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

    /// The logs of a range, cross-checked where there is a second endpoint. Also the bytes read.
    pub(super) async fn logged(&self, query: &Query<'_>) -> Result<(Span, usize), SourceError> {
        let what = format!("the logs of {}", describe(&query.range));
        let served = self.pool.serve(*query.range.end(), |node| async move { query.ask(&node).await }).await;
        let (served_by, (logged, bytes)) = served.map_err(|failures| failures.unavailable(&what))?;
        let pinned = logged.last.at;
        let witness = |node: Arc<Node>| async move {
            let (logged, _) = query.ask(&node).await?;
            expect(pinned, logged.last.at).map(|()| logged)
        };
        let Logged { first, last, blocks } = self.vouch(&what, pinned, (served_by, logged), witness).await?;
        Ok((Span { first, last, blocks, spends: Vec::new(), served_by }, bytes))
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

pub fn changed(at: BlockRef) -> SourceError {
    SourceError::Unavailable(format!("block {} changed while it was read", at.number))
}

fn span(blocks: Blocks, served_by: usize) -> Span {
    let (first, last) = (blocks[0].0, blocks[blocks.len() - 1].0);
    Span { first, last, blocks: blocks.into_iter().map(|(_, block)| block).collect(), spends: Vec::new(), served_by }
}

fn describe(range: &RangeInclusive<u64>) -> String {
    match range.clone().into_inner() {
        (start, end) if start == end => format!("block {end}"),
        (start, end) => format!("blocks {start} to {end}"),
    }
}
