//! Follows one chain: fetch, decide, commit. It knows no chain family.
//!
//! Only blocks on which the endpoints agree are stored, and they are stored with their deposits,
//! entries, events and the cursor in one transaction. A restart is just the next step.

mod advance;
mod anchor;
mod lease;
pub mod operate;
mod rescan;
mod scan;
mod scope;
mod unwind;
mod watchlist;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use tokio::time::Instant;

pub(crate) use anchor::Anchor;
pub use scope::check_scope;
use watchlist::Watchlist;

use crate::{
    config::Chain,
    deposit::{self, Blocklist, Journal},
    lease::Lease,
    model::{Alert, Scope},
    source::{Source, SourceError, Survey},
    store::{Store, Tx, chains::ChainState},
};

const SURVEY_AT_LEAST_EVERY: Duration = Duration::from_secs(5);

/// What it takes to work on one chain.
#[derive(Clone)]
pub struct Station {
    pub chain: Arc<Chain>,
    pub store: Store,
    pub source: Arc<dyn Source>,
    pub blocklist: Arc<Blocklist>,
}

/// The holder of a chain's lease.
pub struct Follower {
    station: Station,
    lease: Lease,
    scope: Scope,
    /// Whether native payments by contracts go unseen although the configuration wants them.
    lacks_traces: bool,
    watchlist: Watchlist,
    condition: Mutex<Condition>,
}

/// What the next heartbeat reports.
#[derive(Default)]
struct Condition {
    /// Absent while a survey is under way.
    surveyed_at: Option<Instant>,
    head_number: Option<u64>,
    lacks_finalized: bool,
    paused_because: Option<Alert>,
    rescan_paused_because: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The cursor is at the tip that the step began with.
    CaughtUp,
    /// There is more to do at once.
    Unfinished,
    /// The endpoints are behind the cursor, on its branch.
    Ahead,
    /// It waits for an operator, for this reason.
    Halted(String),
}

/// Blames the endpoints only for what they did.
pub fn pause_alert(error: &anyhow::Error) -> Alert {
    Alert::paused(!error.is::<SourceError>(), format!("{error:#}"))
}

impl Station {
    /// Settles what is due at this state, and commits it with the journal.
    pub(crate) async fn settle_and_commit(&self, mut tx: Tx, mut journal: Journal, state: &ChainState) -> Result<()> {
        let blocked = self.blocklist.current()?;
        deposit::settle(&mut tx, &mut journal, &self.chain, state, &blocked).await?;
        journal.write(&mut tx).await?;
        tx.commit().await
    }
}

impl Follower {
    pub async fn step(&self) -> Result<Step> {
        let survey = self.survey().await;
        let state = self.fenced(&mut self.station.store.read().await?).await?;
        if let Some(reason) = state.halted_because {
            return Ok(Step::Halted(reason));
        }
        let survey = survey?;
        match state.position.cursor {
            Some(cursor) if survey.tip.at.number <= cursor.at.number && survey.tip.at != cursor.at => {
                let unwound = self.unwind(&state, survey.tip.at.number).await?;
                Ok(if unwound { Step::Unfinished } else { Step::Ahead })
            }
            _ => self.advance(state, &survey).await,
        }
    }

    /// Keeps the head and the endpoints' health up to date while a step takes long.
    pub async fn survey_if_overdue(&self) {
        let overdue = SURVEY_AT_LEAST_EVERY.max(self.station.chain.poll_interval * 2);
        if self.condition().surveyed_at.is_some_and(|at| at.elapsed() >= overdue) {
            // A failure shows in the endpoints' health.
            _ = self.survey().await;
        }
    }

    /// Says why the chain is not advancing, or that it is again. The next heartbeat makes it an alert.
    pub fn set_paused(&self, because: Option<&anyhow::Error>) {
        self.condition().paused_because = because.map(pause_alert);
    }

    pub fn set_rescan_paused(&self, because: Option<String>) {
        self.condition().rescan_paused_because = because;
    }

    async fn survey(&self) -> Result<Survey, SourceError> {
        self.condition().surveyed_at = None;
        let survey = self.station.source.survey().await;
        let mut condition = self.condition();
        condition.surveyed_at = Some(Instant::now());
        if let Ok(survey) = &survey {
            condition.head_number = Some(survey.tip.at.number);
            condition.lacks_finalized = survey.finalized.is_none();
        }
        survey
    }

    fn condition(&self) -> std::sync::MutexGuard<'_, Condition> {
        self.condition.lock().expect("no holder panics")
    }
}
