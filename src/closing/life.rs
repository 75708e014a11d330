//! What a new run does to the breaks on record. Nothing here does I/O.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;

use crate::{
    reconcile::Outcome,
    store::closing::{
        Break,
        BreakState::{self, *},
        DayRun, Finding,
    },
};

impl Break {
    pub fn is_unsettled(&self) -> bool {
        matches!(self.status, InTransit | Open)
    }

    pub(super) fn clear(&mut self, note: String, from: Option<Timestamp>, now: Timestamp) {
        (self.status, self.note, self.closed_at, self.cleared_from) = (Cleared, note, Some(now), from);
    }

    /// Whether the run covers all of its window.
    fn is_of(&self, run: &DayRun) -> bool {
        run.from <= self.from && self.to <= run.to
    }

    /// Sliding windows overlap, and find the same trouble more than once.
    pub fn concerns(&self, run: &DayRun) -> bool {
        run.meets(&self.source, self.from, self.to)
    }
}

impl Finding {
    /// The same when a corrected file has the same trouble, on whichever line.
    fn identity(&self) -> (Option<String>, Option<String>, Option<String>, Option<String>) {
        let (chain, ledger) =
            (self.chain.as_ref().map(|row| row.digest.clone()), self.ledger.as_ref().map(|row| row.digest.clone()));
        let rowless = (chain.is_none() && ledger.is_none()).then(|| self.outcome.clone());
        (self.deposit_id.clone(), chain, ledger, rowless)
    }

    /// For a row that lacks its other side: whether it is the chain's, and its values.
    fn lone_row(&self) -> Option<(bool, &str)> {
        match (&self.chain, &self.ledger) {
            (Some(row), None) => Some((true, &row.digest)),
            (None, Some(row)) if self.outcome == Outcome::MissingOnChain.name() => Some((false, &row.digest)),
            _ => None,
        }
    }
}

/// `breaks` in their order and as they now stand, followed by the new ones.
pub(super) fn after_run(run: &DayRun, mut breaks: Vec<Break>, findings: Vec<Finding>, now: Timestamp) -> Vec<Break> {
    // Whatever was cleared with the window's earlier file must be cleared again with this one.
    for item in breaks.iter_mut().filter(|item| item.status == Cleared) {
        if item.cleared_from == Some(run.from) || item.is_of(run) {
            let status = if item.finding.outcome == Outcome::InTransit.name() { InTransit } else { Open };
            (item.status, item.note, item.closed_at, item.cleared_from) = (status, String::new(), None, None);
        }
    }

    let (mut own, mut awaited) = (HashMap::<_, VecDeque<_>>::new(), HashMap::new());
    for (at, item) in breaks.iter().enumerate() {
        if item.concerns(run) {
            own.entry(item.finding.identity()).or_default().push_back(at);
        } else if item.to <= run.from && item.status != Cleared && item.finding.ledger.is_none() {
            awaited.extend(item.finding.deposit_id.clone().map(|id| (id, at)));
        }
    }
    for finding in findings {
        let status = if finding.outcome == Outcome::InTransit.name() { InTransit } else { Open };
        // An earlier day's item in transit that this day did not book either keeps its day and its age.
        let overdue =
            finding.deposit_id.as_ref().filter(|_| finding.ledger.is_none()).and_then(|id| awaited.remove(id));
        match own.get_mut(&finding.identity()).and_then(VecDeque::pop_front).or(overdue) {
            // What the next day has failed to book is not in transit again because its own day is run again.
            Some(at) if breaks[at].status == Open && status == InTransit => {}
            Some(at) if breaks[at].is_unsettled() => (breaks[at].finding, breaks[at].status) = (finding, status),
            Some(_) => {}
            None => breaks.push(new_break(run, finding, status, now)),
        }
    }
    for at in own.into_values().flatten() {
        let item = &mut breaks[at];
        if item.is_unsettled() && item.is_of(run) {
            (item.status, item.note, item.closed_at) =
                (Superseded, format!("run {} no longer has it", run.id), Some(now));
        }
    }
    pair_across_windows(run, &mut breaks, now);
    breaks
}

fn new_break(run: &DayRun, finding: Finding, status: BreakState, now: Timestamp) -> Break {
    // The next window's length, and as long again for its file to come.
    let due_at = run.to.max(now).checked_add(run.to.duration_since(run.from) * 2).unwrap_or(Timestamp::MAX);
    let (source, note) = (run.source.clone(), String::new());
    Break {
        id: 0,
        source,
        from: run.from,
        to: run.to,
        finding,
        status,
        note,
        opened_at: now,
        due_at,
        closed_at: None,
        cleared_from: None,
    }
}

/// A row that this window has on one side only, and another window on the other side only, are each other's.
fn pair_across_windows(run: &DayRun, breaks: &mut [Break], now: Timestamp) {
    let mut waiting = HashMap::<_, VecDeque<_>>::new();

    for (at, item) in breaks.iter().enumerate().filter(|(_, item)| item.is_unsettled() && !item.concerns(run)) {
        if let Some((of_chain, digest)) = item.finding.lone_row() {
            waiting.entry((of_chain, digest.to_owned())).or_default().push_back(at);
        }
    }
    for at in 0..breaks.len() {
        let lone = breaks[at].finding.lone_row().filter(|_| breaks[at].is_of(run) && breaks[at].is_unsettled());
        let Some(other) =
            lone.and_then(|(of_chain, digest)| waiting.get_mut(&(!of_chain, digest.to_owned()))?.pop_front())
        else {
            continue;
        };
        let other_from = breaks[other].from;
        breaks[other].clear(format!("its other side is in {}", run.name), Some(run.from), now);
        breaks[at].clear(format!("its other side is in the window from {other_from}"), Some(other_from), now);
    }
}
