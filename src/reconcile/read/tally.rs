//! The totals of one table, once it is read.

use std::collections::BTreeMap;

use crate::reconcile::decimal::Total;

/// What one table held.
#[derive(Debug, Default)]
pub struct Tally {
    /// By asset, the rows that are expected to have a partner.
    pub counted: BTreeMap<String, Total>,
    /// By asset, all the others.
    pub set_aside: BTreeMap<String, Total>,
    pub excluded: u64,
    pub outside_window: u64,
    /// What became of the lines under the last row.
    pub footer: Vec<String>,
}

impl Tally {
    pub fn rows(&self) -> u64 {
        self.counted.values().chain(self.set_aside.values()).map(|total| total.count).sum()
    }
}
