//! The result of a run, as `summary.json` holds it. The same inputs give the same bytes.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    Cause, Decimal, Field, Item, Outcome, Rules, Side,
    decimal::Total,
    read::{Source, Tally},
};
use crate::{table::Digest, window::ChainWindow};

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub verdict: Verdict,
    pub window: Option<Period>,
    pub counts: Counts,
    /// Deposits without a live credit, which the ledger rightly lacks.
    pub not_credited: u64,
    pub totals: Vec<AssetTotals>,
    /// Most frequent first.
    pub causes: Vec<CauseCount>,
    pub mapping: Vec<Field>,
    pub inputs: Vec<Input>,
    /// The blocks behind the chain side, if it came from the database.
    pub chains: Vec<ChainWindow>,
    pub rules: Rules,
    pub notes: Vec<String>,
    pub version: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Balanced,
    Breaks,
    /// The window is covered, and neither side has anything in it.
    NoActivity,
}

#[derive(Clone, Debug, Serialize)]
pub struct Period {
    pub from: Timestamp,
    /// The first instant that is not part of it.
    pub to: Timestamp,
    /// As a person would name it.
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub matched: u64,
    pub missing_in_ledger: u64,
    pub missing_on_chain: u64,
    pub mismatch: u64,
    pub duplicate: u64,
    pub in_transit: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct AssetTotals {
    /// Empty if assets are not told apart.
    pub asset: String,
    pub chain: Total,
    /// Deposits that earlier windows left in transit.
    pub carried: Total,
    pub ledger: Total,
    /// The ledger's sum less the chain's and what was carried.
    pub difference: Decimal,
    /// What each outcome adds to the difference. Together they are all of it.
    pub bridge: BTreeMap<Outcome, Total>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CauseCount {
    pub outcome: Outcome,
    pub cause: Cause,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Input {
    pub side: Side,
    pub name: String,
    pub format: String,
    pub rows: u64,
    /// Of those rows, how many a filter left out, and how many are dated outside the window.
    pub excluded: u64,
    pub outside_window: u64,
    pub footer: Vec<String>,
    #[serde(flatten)]
    pub digest: Digest,
}

/// Adds up the items as they pass.
#[derive(Default)]
pub(super) struct Running {
    outcomes: BTreeMap<Outcome, u64>,
    causes: BTreeMap<(Outcome, Cause), u64>,
    totals: BTreeMap<String, AssetTotals>,
}

impl Running {
    pub fn new(sources: &[Source], tallies: &[Tally], unlisted_matches: u64) -> Self {
        let mut running = Self { outcomes: [(Outcome::Matched, unlisted_matches)].into(), ..Self::default() };
        for (source, tally) in sources.iter().zip(tallies) {
            for (asset, total) in &tally.counted {
                let totals = running.totals.entry(asset.clone()).or_default();
                *match source.side {
                    Side::Chain if source.carried => &mut totals.carried,
                    Side::Chain => &mut totals.chain,
                    Side::Ledger => &mut totals.ledger,
                } += *total;
            }
        }
        running
    }

    pub fn add(&mut self, item: &Item) {
        let count = u64::from(!item.continued);
        *self.outcomes.entry(item.outcome).or_default() += count;
        let Some(cause) = item.cause else { return };
        *self.causes.entry((item.outcome, cause)).or_default() += count;
        let mut last_asset = None;
        for (asset, sum) in item.effects() {
            let count = if last_asset.replace(asset) == Some(asset) { 0 } else { count };
            if let Some(totals) = self.totals.get_mut(asset) {
                *totals.bridge.entry(item.outcome).or_default() += Total { count, sum };
            }
        }
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.outcomes.get(&outcome).copied().unwrap_or(0)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            matched: self.count(Outcome::Matched),
            missing_in_ledger: self.count(Outcome::MissingInLedger),
            missing_on_chain: self.count(Outcome::MissingOnChain),
            mismatch: self.count(Outcome::Mismatch),
            duplicate: self.count(Outcome::Duplicate),
            in_transit: self.count(Outcome::InTransit),
        }
    }

    pub fn causes(&self) -> Vec<CauseCount> {
        let mut causes: Vec<_> =
            self.causes.iter().map(|(&(outcome, cause), &count)| CauseCount { outcome, cause, count }).collect();
        causes.sort_by_key(|cause| std::cmp::Reverse(cause.count));
        causes
    }

    /// The totals come from one pass over the rows and the bridge from another, so each proves the other.
    pub fn totals(self) -> Result<Vec<AssetTotals>> {
        let prove = |(asset, mut totals): (String, AssetTotals)| {
            totals.bridge.retain(|&outcome, step| outcome != Outcome::Matched || step.sum != Decimal::ZERO);
            let difference = totals.ledger.sum - totals.chain.sum - totals.carried.sum;
            let explained: Decimal = totals.bridge.values().map(|step| step.sum).sum();
            ensure!(
                explained == difference,
                "the breaks of {asset} explain {explained} of a difference of {difference}: did a file change?"
            );
            Ok(AssetTotals { asset, difference, ..totals })
        };
        self.totals.into_iter().map(prove).collect()
    }
}

impl Counts {
    pub fn breaks(&self) -> u64 {
        self.missing_in_ledger + self.missing_on_chain + self.mismatch + self.duplicate
    }

    pub fn by_outcome(&self) -> [(Outcome, u64); 6] {
        [
            (Outcome::Matched, self.matched),
            (Outcome::MissingInLedger, self.missing_in_ledger),
            (Outcome::MissingOnChain, self.missing_on_chain),
            (Outcome::Mismatch, self.mismatch),
            (Outcome::Duplicate, self.duplicate),
            (Outcome::InTransit, self.in_transit),
        ]
    }
}
