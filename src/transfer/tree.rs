//! A Merkle tree over a statement, and the descent that finds where two statements differ.
//!
//! A node is a span of time, and its children are its sixteenths. The shape depends on the window alone, so a line
//! that one side lacks changes one path and shifts nothing.

use anyhow::{Result, ensure};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::{
    Link, Route,
    statement::{Span, check_span, scan},
};
use crate::model::{Flow, Refusal, StatementLine};

const FAN_OUT: u64 = 16;
/// A node with no more lines than this hashes them directly.
const BUCKET_LINES: usize = 16;
const MAX_SPANS: usize = 256;

/// A line's time and hash.
pub type Leaf = (u64, [u8; 32]);
/// How many lines a span has, and its hash in hex.
pub type Node = (usize, String);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Query {
    payer: String,
    spans: Vec<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Children {
    children: Vec<Vec<Node>>,
}

/// Asks the partner for the children of each node that differs, a level at a time. Returns the spans that differ,
/// and how many lines lie in those that agree.
pub(super) async fn differences(link: &Link, flow: Flow, window: &Span) -> Result<(Vec<Span>, u64)> {
    let (mut level, mut found, mut agreed) = (vec![window.clone()], Vec::new(), 0);
    let (mut children, ours) = tokio::try_join!(ask(link, flow, &level), leaves(link, flow, window))?;
    while !level.is_empty() {
        let mut next = Vec::new();
        for (span, theirs) in level.iter().flat_map(split).zip(children) {
            let own = node(&ours, &span);
            if own == theirs {
                agreed += own.0 as u64;
            } else if own.0.min(theirs.0) <= BUCKET_LINES || span.end - span.start <= 1 {
                found.push(span);
            } else {
                next.push(span);
            }
        }
        (children, level) = (ask(link, flow, &next).await?, next);
    }
    found.sort_unstable_by_key(|span| span.start);
    found.dedup_by(|later, earlier| {
        let touch = earlier.end == later.start;
        if touch {
            earlier.end = later.end;
        }
        touch
    });
    Ok((found, agreed))
}

/// The partner's children of each span, in order.
async fn ask(link: &Link, flow: Flow, level: &[Span]) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for parents in level.chunks(MAX_SPANS) {
        let spans = parents.iter().map(|span| (span.start, span.end)).collect();
        let Children { children } = link.call(Route::Tree, &Query { payer: link.payer(flow).into(), spans }).await?;
        let is_whole = children.len() == parents.len() && children.iter().all(|c| c.len() as u64 == FAN_OUT);
        ensure!(is_whole, "the partner's tree does not have {FAN_OUT} children for each span");
        nodes.extend(children.into_iter().flatten());
    }
    Ok(nodes)
}

pub(super) async fn answer(link: &Link, query: &Query) -> Result<Children> {
    let flow = link.flow(&query.payer)?;
    let in_order = query.spans.is_sorted_by(|earlier, later| earlier.1 <= later.0);
    Refusal::unless(in_order && query.spans.len() <= MAX_SPANS, || {
        format!("ask for at most {MAX_SPANS} spans, in order and without overlap")
    })?;
    let mut children = Vec::new();
    for &span in &query.spans {
        let span = check_span(span)?;
        let leaves = leaves(link, flow, &span).await?;
        children.push(split(&span).map(|child| node(&leaves, &child)).collect());
    }
    Ok(Children { children })
}

async fn leaves(link: &Link, flow: Flow, span: &Span) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    scan(&mut link.store.read().await?, link, flow, span, |line| {
        leaves.push(leaf(line));
        Ok(())
    })
    .await?;
    Ok(leaves)
}

pub fn leaf(line: StatementLine) -> Leaf {
    (line.time_ms, sha256(0, [line.cells().join("\n")]))
}

/// `leaves` are in the statement's order, and may reach beyond the span.
pub fn node(leaves: &[Leaf], span: &Span) -> Node {
    (within(leaves, span).len(), alloy::hex::encode(hash(leaves, span)))
}

fn hash(leaves: &[Leaf], span: &Span) -> [u8; 32] {
    let leaves = within(leaves, span);
    if leaves.len() <= BUCKET_LINES || span.end - span.start <= 1 {
        sha256(1, leaves.iter().map(|(_, hash)| hash))
    } else {
        sha256(2, split(span).map(|child| hash(leaves, &child)))
    }
}

fn within<'a>(leaves: &'a [Leaf], span: &Span) -> &'a [Leaf] {
    let first_from = |time| leaves.partition_point(|leaf| leaf.0 < time);
    &leaves[first_from(span.start)..first_from(span.end)]
}

fn split(span: &Span) -> impl Iterator<Item = Span> + use<> {
    let (start, width) = (span.start, span.end - span.start);
    (0..FAN_OUT).map(move |i| start + width * i / FAN_OUT..start + width * (i + 1) / FAN_OUT)
}

fn sha256(tag: u8, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> [u8; 32] {
    let mut context = Context::new(&SHA256);
    context.update(&[tag]);
    parts.into_iter().for_each(|part| context.update(part.as_ref()));
    context.finish().as_ref().try_into().expect("SHA-256 gives 32 bytes")
}
