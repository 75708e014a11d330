//! Finds the blocks in which the chain and the books parted, by bisection.

use std::collections::BTreeMap;

use super::books::{Books, Holding};
use crate::{
    model::{Balance, BlockRef, Checkpoint},
    source::{Source, SourceError},
};

/// Blocks that one audit looks at. A rebasing token drifts in every block, and would never be done.
pub(super) const MAX_PROBES: u32 = 1_000;

/// Between `since_block` and `by`, both included, the balance changed by this much more than the books did.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub holding: Holding,
    pub since_block: u64,
    pub by: Checkpoint,
    pub change: Balance,
}

#[derive(Clone, Copy)]
struct Search {
    finding: Finding,
    /// The drift just before `since_block`.
    drift_before: Balance,
    /// Earlier blocks cannot be read.
    readable_from: u64,
}

/// `apart` has each holding's drift at `pin`. Holdings that need the same block share one read of it.
/// Also returns the blocks that the findings rest on.
pub(super) async fn locate(
    source: &dyn Source,
    books: &Books,
    pin: Checkpoint,
    apart: &[(Holding, Balance)],
    probes_left: &mut u32,
) -> (Vec<Finding>, Vec<BlockRef>) {
    let begin = |&(holding, change): &(Holding, Balance)| {
        let since_block = (books.exact_from(holding) + 1).min(pin.at.number);
        let finding = Finding { holding, since_block, by: pin, change };
        Search { finding, drift_before: Balance::ZERO, readable_from: since_block }
    };
    let (mut searches, mut findings): (Vec<_>, _) = (apart.iter().map(begin).collect(), Vec::new());
    let mut read = vec![pin.at];
    while !searches.is_empty() {
        let mut by_probe: BTreeMap<u64, Vec<Search>> = BTreeMap::new();
        for search in searches.drain(..).filter(|search| search.finding.change != Balance::ZERO) {
            match search.finding.by.at.number {
                end if search.readable_from >= end || *probes_left == 0 => findings.push(search.finding),
                end => by_probe.entry(search.readable_from.midpoint(end - 1)).or_default().push(search),
            }
        }
        for (number, waiting) in by_probe {
            *probes_left = probes_left.saturating_sub(1);
            match probe(source, books, number, &waiting).await {
                Ok((block, halves)) => {
                    read.push(block);
                    searches.extend(halves);
                }
                // Whatever the cause, the finding is only less precise for it.
                Err(_) => {
                    searches.extend(waiting.into_iter().map(|search| Search { readable_from: number + 1, ..search }))
                }
            }
        }
    }
    findings.sort_by_key(|finding| (finding.by.at.number, finding.holding));
    (findings, read)
}

/// Splits each search after this block.
async fn probe(
    source: &dyn Source,
    books: &Books,
    number: u64,
    searches: &[Search],
) -> Result<(BlockRef, Vec<Search>), SourceError> {
    let middle = Checkpoint::from(source.agreed(number).await?);
    let holdings: Vec<_> = searches.iter().map(|search| search.finding.holding).collect();
    let amounts = source.balances(middle.at, &holdings).await?;
    let split = |(search, on_chain): (&Search, _)| {
        let Search { finding, drift_before, .. } = *search;
        let drift = Balance::from(on_chain) - books.at(finding.holding, number).unwrap_or_default().closing();
        let early = Finding { by: middle, change: drift - drift_before, ..finding };
        let late = Finding { since_block: number + 1, change: finding.change - early.change, ..finding };
        [Search { finding: early, ..*search }, Search { finding: late, drift_before: drift, readable_from: number + 1 }]
    };
    Ok((middle.at, searches.iter().zip(amounts).flat_map(split).collect()))
}
