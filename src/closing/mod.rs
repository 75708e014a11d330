//! What outlasts one reconciliation: breaks that stay open across days, and the signing of a day.
//!
//! ```text
//! in_transit ─► open ─► cleared      the other side arrived
//!     │           ├───► resolved     a person accounted for it
//!     └─► cleared └───► superseded   a corrected file no longer has it
//! ```

mod findings;
mod life;
mod review;
mod sink;
mod standing;

use anyhow::{Context, Result};

pub use findings::Findings;
pub use review::{conclude, refresh, resolve, sign_off};
pub use sink::Sink;
pub use standing::{Day, day, days, find_run};

use crate::{
    outbox::days,
    reconcile::{
        Summary,
        stored::{Memory, UNNAMED_SOURCE},
    },
    store::{
        self, Tx,
        closing::{BreakState, DayRun, DayState},
    },
};

/// Records a window's run and its breaks, in place of any earlier run's.
pub async fn record(tx: &mut Tx, summary: &Summary, findings: Findings, memory: Option<&Memory>) -> Result<DayRun> {
    // First, since the breaks are settled against it.
    if let Some(memory) = memory {
        memory.save(tx).await?;
    }
    let window = summary.window.as_ref().context("only the run of a window can be recorded")?;
    let mut run = DayRun {
        id: 0,
        source: summary.rules.name.as_deref().unwrap_or(UNNAMED_SOURCE).into(),
        from: window.from,
        to: window.to,
        name: window.name.clone(),
        ran_at: findings.began_at,
        of_deposits: !summary.chains.is_empty(),
        status: DayState::Open,
        signed_by: None,
        reopened_because: None,
    };
    let current = |other: &DayRun| other.source == run.source && other.status != DayState::Superseded;
    let overlapping = store::closing::runs(tx, &(run.from..run.to)).await?.into_iter().filter(current);
    let earlier: Vec<_> = overlapping.filter(|other| run.from <= other.from && other.to <= run.to).collect();
    for earlier in earlier {
        if earlier.status == DayState::Signed {
            run.reopened_because = Some("it was reconciled again".into());
            days::reopen(tx, earlier.clone(), "it was reconciled again".into()).await?;
        }
        // It stays loud until it is signed again.
        run.reopened_because = run.reopened_because.or(earlier.reopened_because.clone());
        store::closing::update_run(tx, &DayRun { status: DayState::Superseded, ..earlier }).await?;
    }
    if run.reopened_because.is_some() {
        run.status = DayState::Reopened;
    }
    run.id = store::closing::add_run(tx, &run, &serde_json::to_string(summary)?).await?;

    let before = store::closing::bearing_on(tx, &run).await?;
    let mut after = life::after_run(&run, before.clone(), findings.finish(), store::now());
    review::settle(tx, &mut after, Some(&run)).await?;

    // A day that was signed with a break cleared by this window's earlier file has lost that ground.
    let (known, new) = after.split_at(before.len());
    for (_, item) in
        before.iter().zip(known).filter(|(was, is)| was.status != BreakState::Open && is.status == BreakState::Open)
    {
        review::reopen_day_of(tx, item).await?;
    }
    let changed = before.iter().zip(known).filter(|(was, is)| was != is).map(|(_, is)| is);
    store::closing::save_breaks(tx, &changed.chain(new).cloned().collect::<Vec<_>>()).await?;
    Ok(run)
}
