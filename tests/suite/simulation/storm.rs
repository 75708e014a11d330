//! The first part of a run: actions at random, some of them cut short, interrupted or failed by the database.

use std::{future::poll_fn, pin::pin, task::Poll};

use anyhow::{Result, ensure};
use chaintally::{
    lease::LeaseLost,
    ledger,
    model::{BlockRef, Refusal},
    source::SourceError,
    store::chains::Position,
};
use tokio_util::sync::CancellationToken;

use super::{
    actions::{
        Action::{self, *},
        Sim,
    },
    books::Books,
    dice::Dice,
};

#[rustfmt::skip]
const ACTIONS: &[(usize, Action)] = &[
    (14, Mine), (6, Reorg), (3, ReorgBack), (1, ReorgPastFinality), (8, ChangeFaults),
    (26, Step), (9, RescanStep), (2, Heartbeat), (2, Restart), (2, StartRival), (2, Widen),
    (3, Issue), (3, Import), (4, RequestRescan), (1, CancelRescan), (8, Audit), (4, Review), (3, Resume),
];
/// What happens while a reply is on its way.
#[rustfmt::skip]
const INTERRUPTIONS: &[(usize, &[Action])] = &[
    (4, &[Reorg]), (4, &[ReorgBack]), (2, &[Mine]), (2, &[Reorg, Step, Step]), (1, &[ReorgBack, Step, Step]),
    (1, &[Mine, Step]), (1, &[StartRival, Step]), (1, &[Issue, Mine]), (2, &[Import]), (2, &[Mine, Step, Audit]),
    (1, &[RequestRescan, RescanStep]), (1, &[Review]), (1, &[CancelRescan]),
];
const TABLES: &[&str] = &[
    "block",
    "coverage",
    "movement",
    "deposit_record",
    "deposit_history",
    "ledger_entry",
    "user_account",
    "local_message",
    "deposit_address",
    "rescan",
    "manual_act",
];
const DATABASE_FAULT: &str = "the disk is full";

pub async fn storm(sim: &Sim, dice: &mut Dice) -> Result<()> {
    // Rare coincidences need a run with much of a few things, which an even mix would never have.
    let mut biased = |weight| weight * dice.pick([1, 1, 1, 4]);
    let actions: Vec<_> = ACTIONS.iter().map(|(weight, action)| (biased(*weight), *action)).collect();
    let interruptions = [(); 3].map(|()| dice.weighted(INTERRUPTIONS));

    sim.act(Issue, dice).await?;
    (0..sim.plan.start_block + dice.roll(0..=6)).for_each(|_| sim.network().world.mine(dice));
    sim.act(ChangeFaults, dice).await?;
    let (mut commits, mut last_final) = (sim.store.commits(), None);
    for _ in 0..dice.roll(25..=55) {
        let (action, dice) = (dice.weighted(&actions), &mut dice.split());
        let asks_endpoints = matches!(action, Step | RescanStep | Audit | Review);
        match dice.roll(1..=100) {
            1..=45 if asks_endpoints => interrupted(sim, action, &interruptions, dice).await?,
            46..=52 if asks_endpoints => killed(sim, action, dice).await?,
            53..=60 if asks_endpoints || action == Import => with_failing_table(sim, action, dice).await?,
            _ => attempt(sim, action, dice).await?,
        }
        if commits.has_changed()? {
            commits.mark_unchanged();
            check_halted_past_finality(sim, &check(sim).await?, &mut last_final)?;
        }
    }
    Ok(())
}

/// Reads the books, and checks what is always true of them.
pub async fn check(sim: &Sim) -> Result<Books> {
    let imbalances = ledger::prove(&sim.store).await?;
    ensure!(imbalances.is_empty(), "the ledger does not prove: {imbalances:?}");
    let (books, model) = (sim.books().await?, sim.desk().model.clone());
    books.check(&sim.plan, &sim.network().world, &model)?;
    Ok(books)
}

/// `last_final` is the last block that the books held and called final, and how many halts they had then.
fn check_halted_past_finality(sim: &Sim, books: &Books, last_final: &mut Option<(BlockRef, usize)>) -> Result<()> {
    let Some(Position { cursor: Some(cursor), finalized, .. }) = books.state.as_ref().map(|it| it.position) else {
        return Ok(());
    };
    let branch = &sim.network().world.branches[&cursor.at.hash];
    if let Some((block, _)) = last_final.filter(|(_, halts)| *halts == books.halts()) {
        let is_replaced = block.number <= cursor.at.number && !branch.holds(block.number, block.hash);
        ensure!(!is_replaced, "{block:?} was final and is gone, and the chain did not halt");
    }
    if let Some(block) = finalized.filter(|block| branch.holds(block.number, block.hash)) {
        *last_final = Some((block, books.halts()));
    }
    Ok(())
}

/// An action may fail, but only for a reason that the run has given it.
pub async fn attempt(sim: &Sim, action: Action, dice: &mut Dice) -> Result<()> {
    let (head, finalized) = {
        let branch = &sim.network().world.canonical;
        (format!("{} {:.6}", branch.height(), branch.head().hash.to_string()), branch.finalized)
    };
    sim.note(format!("{action:?} (head {head}, final {finalized})"));
    let Err(error) = sim.act(action, dice).await else { return Ok(()) };
    let text = format!("{error:#}");
    sim.note(format!("  {action:?} failed: {text}"));
    let is_foreseen = error.is::<SourceError>()
        || error.is::<LeaseLost>()
        || error.is::<Refusal>()
        || [DATABASE_FAULT, "audit again", "is halted", "rescan to finish", "chain narrow"]
            .iter()
            .any(|it| text.contains(it));
    if is_foreseen { Ok(()) } else { Err(error) }
}

async fn interrupted(sim: &Sim, action: Action, choices: &[&[Action]], dice: &mut Dice) -> Result<()> {
    let (mut own_dice, over) = (dice.split(), CancellationToken::new());
    let interruptions = async {
        // A reorg there and back while one range of logs is read shows only to a second endpoint.
        let most = if sim.plan.reads_logs && !sim.plan.strict_quorum { 1 } else { 3 };
        for _ in 0..dice.roll(1..=most) {
            let longest = dice.pick([2, 6, 12, 30]);
            let hold = sim.network().hold_after(dice.roll(0..=longest));
            let Some(Ok(_held)) = over.run_until_cancelled(hold).await else { break };
            sim.note(format!("-- during {action:?}:"));
            for action in *dice.pick(choices) {
                attempt(sim, *action, dice).await?;
            }
            sim.note(format!("-- {action:?} goes on"));
        }
        anyhow::Ok(())
    };
    let interrupted = async {
        let _ends_them = over.drop_guard_ref();
        attempt(sim, action, &mut own_dice).await
    };
    let (first, second) = tokio::join!(biased; interruptions, interrupted);
    first.and(second)
}

/// Drops the action at one of its awaits, as a process that is killed would.
async fn killed(sim: &Sim, action: Action, dice: &mut Dice) -> Result<()> {
    let mut polls = 0..dice.roll(1..=60);
    {
        let mut doomed = pin!(attempt(sim, action, dice));
        poll_fn(|context| if polls.next().is_some() { doomed.as_mut().poll(context) } else { Poll::Ready(Ok(())) })
            .await?;
    }
    sim.note("  killed".into());
    // It may have been starting, and have settled for no traces.
    let scope = sim.books().await?.state.and_then(|state| state.scope);
    sim.desk().untraced |= scope.is_some_and(|scope| !scope.traces);
    sim.desk().processes.clear();
    Ok(())
}

/// A trigger, put in through another connection, fails each insert into one table.
async fn with_failing_table(sim: &Sim, action: Action, dice: &mut Dice) -> Result<()> {
    let table = dice.pick(TABLES);
    let trigger = format!("CREATE TRIGGER fault BEFORE INSERT ON {table}");
    let (before, after) = if sim.database.url.starts_with("sqlite") {
        (vec![format!("{trigger} BEGIN SELECT RAISE(ABORT, '{DATABASE_FAULT}'); END")], "DROP TRIGGER fault")
    } else {
        let function = format!(
            "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '{DATABASE_FAULT}'; END $$"
        );
        (vec![function, format!("{trigger} EXECUTE FUNCTION fault()")], "DROP FUNCTION fault CASCADE")
    };
    for statement in before {
        sim.database.query(&statement).await;
    }
    let outcome = attempt(sim, action, dice).await;
    sim.database.query(after).await;
    outcome
}
