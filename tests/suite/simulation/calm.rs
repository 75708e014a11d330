//! The second part of a run: the faults stop, and the books must come right.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use chaintally::{
    audit::Drift,
    follow::{Step, operate::RescanRequest},
    lease::LeaseLost,
};

use super::{
    actions::{Process, Sim, by_hand},
    model::Arrival,
    plan::Settings,
    storm::check,
    traffic::ShownBy,
};

/// Enough to confirm every deposit, and for the chain to outgrow any branch that it has left.
const QUIET_BLOCKS: u64 = 8;
/// An endpoint rejoins the quorum only after a probe, so the first tries may fail.
const TRIES: usize = 25;

pub async fn calm(sim: &Sim) -> Result<()> {
    sim.note("== the faults stop".into());
    {
        let mut network = sim.network();
        network.spells.fill(None);
        (0..QUIET_BLOCKS).for_each(|_| network.world.mine_empty());
    }
    let process = catch_up(sim).await?;
    let (model, branch) = (sim.desk().model.clone(), sim.network().world.canonical.clone());
    let in_sight: Vec<_> = model.deposits(&branch).into_iter().filter(|it| was_in_sight(sim, it)).collect();
    check(sim).await?.check_recorded(&in_sight)?;
    // A hidden top-up counts too: an audit cannot tell it from a deposit, and a rescan must.
    if model.arrivals(&branch).iter().all(|it| was_in_sight(sim, it)) {
        check_balances(sim, &process).await?;
    }

    sim.note("== an audit finds what was hidden, and a rescan must not double it".into());
    insist(sim, async || sim.audit(&process).await).await?;
    review_all(sim, &process).await?;
    check(sim).await?;
    sim.desk().settings = Settings::EVERYTHING;
    let process = insist(sim, async || sim.restart().await).await?;
    let everything = RescanRequest { from_block: Some(1), ..RescanRequest::default() };
    process.station.request_rescan(&everything, &by_hand()).await?;
    catch_up(sim).await?;

    let report = insist(sim, async || sim.audit(&process).await).await?;
    let only_rewards = |drift: &Drift| sim.plan.block_rewards && drift.deposit.is_some();
    ensure!(report.drifts.iter().all(only_rewards), "the audit found {:?}", report.drifts);
    check_balances(sim, &process).await
}

/// Whether the follower had to find it without an audit, or a rescan that the operator asks for.
fn was_in_sight(sim: &Sim, Arrival { block_number, moved }: &Arrival) -> bool {
    let desk = sim.desk();
    let is_shown = match moved.shown_by {
        ShownBy::BlockOrReceipt => true,
        ShownBy::NativeLog => !(sim.plan.reads_logs && desk.untraced),
        ShownBy::Trace => !desk.untraced,
        ShownBy::Balance => false,
    };
    let is_covered = match desk.model.owners[&moved.to].credit_from {
        Some(_) => !desk.cancelled_a_rescan,
        None => *block_number >= sim.plan.start_block,
    };
    is_shown && is_covered && Some(moved.asset) != sim.plan.at_first.unlisted
}

async fn check_balances(sim: &Sim, process: &Process) -> Result<()> {
    review_all(sim, process).await?;
    let found = check(sim).await?.balances;
    let model = sim.desk().model.clone();
    let expected = model.balances(&sim.network().world.canonical);
    ensure!(found == expected, "balances are {found:?}, and should be {expected:?}");
    Ok(())
}

async fn review_all(sim: &Sim, process: &Process) -> Result<()> {
    for deposit in sim.books().await?.deposits {
        insist(sim, async || process.review(&deposit).await).await?;
    }
    Ok(())
}

/// The process that weathered the storm must recover by itself, if it still holds the lease.
async fn catch_up(sim: &Sim) -> Result<Arc<Process>> {
    insist(sim, async || {
        let running = sim.desk().processes.first().cloned();
        let process = match running {
            Some(process) => process,
            None => sim.restart().await?,
        };
        match process.step().await {
            Ok(Step::CaughtUp) => {}
            Ok(Step::Halted(_)) => {
                process.station.resume(&by_hand()).await?;
                bail!("resumed");
            }
            Ok(step) => bail!("{step:?}"),
            Err(error) => {
                if error.is::<LeaseLost>() {
                    sim.desk().processes.clear();
                }
                return Err(error);
            }
        }
        while process.rescan_step().await? {}
        let cursor = sim.books().await?.state.and_then(|state| state.position.cursor);
        ensure!(cursor.map(|it| it.at.hash) == Some(sim.network().world.canonical.head().hash), "not at the head");
        Ok(process)
    })
    .await
}

async fn insist<T>(sim: &Sim, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 0..TRIES {
        match attempt().await {
            Ok(outcome) => return Ok(outcome),
            Err(error) => sim.note(format!("  again: {error:#}")),
        }
    }
    attempt().await.map_err(|error| error.context("stuck, though the faults have stopped"))
}
