//! Picks, from a run's items, those that need following up.

use jiff::Timestamp;

use crate::{
    reconcile::{Field, Item, Located, Outcome},
    store::{
        self,
        closing::{Finding, FoundRow},
    },
};

/// More than people can work through. A run with this many has the wrong file or rules, and its reports have them all.
const MAX_FOLLOWED: usize = 10_000;

pub struct Findings {
    pub(super) began_at: Timestamp,
    followed: Vec<Finding>,
    left_out: u64,
}

impl Findings {
    /// Call it before the chain side is read, since later changes make the run out of date.
    pub fn begin() -> Self {
        Self { began_at: store::now(), followed: Vec::new(), left_out: 0 }
    }

    pub fn add(&mut self, items: &[Item], fields: &[Field]) {
        let row = |Located { entry, .. }: &Located| FoundRow {
            cells: fields.iter().map(|field| field.chain.clone()).zip(entry.cells.iter().cloned()).collect(),
            digest: entry.digest(),
            tx_hash: entry.tx_hash.clone(),
            asset: entry.asset.clone(),
            amount: entry.amount.map(|amount| amount.to_string()),
        };
        // A booking in transit needs no following: it is what clears an earlier window's deposit.
        let awaited = |item: &Item| item.outcome == Outcome::InTransit && item.ledger.is_none();
        for item in items.iter().filter(|item| !item.continued && (item.outcome.is_break() || awaited(item))) {
            if self.followed.len() == MAX_FOLLOWED {
                self.left_out += u64::from(item.outcome.is_break());
                continue;
            }
            self.followed.push(Finding {
                outcome: item.outcome.name().into(),
                explanation: item.explanation.clone(),
                deposit_id: item.deposit_id.clone(),
                chain: item.chain.as_ref().map(row),
                ledger: item.ledger.as_ref().map(row),
            });
        }
    }

    /// Items in transit that the matcher did not see.
    pub fn await_also(&mut self, mut findings: impl Iterator<Item = Finding>) {
        self.followed.extend(findings.by_ref().take(MAX_FOLLOWED - self.followed.len()));
        self.left_out += findings.count() as u64;
    }

    pub(super) fn finish(mut self) -> Vec<Finding> {
        if self.left_out > 0 {
            let explanation = format!("{} more items, which the run's reports list.", self.left_out);
            self.followed.push(Finding {
                outcome: format!("{}_more", self.left_out),
                explanation,
                ..Finding::default()
            });
        }
        self.followed
    }
}
