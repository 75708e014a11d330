//! How each day stands: its run, and what is left to do before it can be signed.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    model::Refusal,
    store::{
        self, Tx,
        closing::{BreakState, DayRun, DayState},
        days::BreakCount,
    },
};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Day {
    #[serde(flatten)]
    pub run: DayRun,
    /// Null for a superseded run, as `in_transit` is.
    pub open_breaks: Option<u64>,
    pub in_transit: Option<u64>,
}

pub async fn find_run(tx: &mut Tx, id: u64) -> Result<DayRun> {
    Ok(store::closing::run(tx, id).await?.ok_or_else(|| Refusal::NotFound(format!("there is no run {id}")))?)
}

pub async fn day(tx: &mut Tx, run: DayRun) -> Result<Day> {
    Ok(days(tx, vec![run]).await?.remove(0))
}

pub async fn days(tx: &mut Tx, runs: Vec<DayRun>) -> Result<Vec<Day>> {
    let unsettled = store::days::count_unsettled(tx).await?;
    let day = |run: DayRun| {
        let count = |state| {
            let counts = |some: &&BreakCount| some.status == state && run.meets(&some.source, some.from, some.to);
            (run.status != DayState::Superseded).then(|| unsettled.iter().filter(counts).map(|some| some.count).sum())
        };
        Day { open_breaks: count(BreakState::Open), in_transit: count(BreakState::InTransit), run }
    };
    Ok(runs.into_iter().map(day).collect())
}

impl DayRun {
    /// Whether it is of this source, and overlaps this window.
    pub(super) fn meets(&self, source: &str, from: Timestamp, to: Timestamp) -> bool {
        self.source == source && from < self.to && self.from < to
    }
}
