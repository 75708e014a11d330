//! What happens to breaks and days between runs: by the clock, by the chain, and by a person.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use crate::{
    catalog::Catalog,
    deposit::DepositView,
    model::{Act, DepositId, DepositState, Hash, Refusal, ScriptAddress},
    outbox::days,
    reconcile::Outcome,
    store::{
        self, Store, Tx,
        closing::{Break, BreakState, DayRun, DayState, FoundRow},
        cut_off::Left,
    },
};

/// Clears the breaks whose other side has arrived, and makes breaks of items that were too long in transit.
pub async fn refresh(store: &Store) -> Result<()> {
    if store::closing::unsettled(&mut store.read().await?).await?.is_empty() {
        return Ok(());
    }
    let mut tx = store.write().await?;
    let before = store::closing::unsettled(&mut tx).await?;
    let mut after = before.clone();
    settle(&mut tx, &mut after, None).await?;
    let changed: Vec<_> = after.into_iter().zip(before).filter(|(is, was)| is != was).map(|(is, _)| is).collect();
    for item in changed.iter().filter(|item| item.status == BreakState::Open) {
        reopen_day_of(&mut tx, item).await?;
    }
    store::closing::save_breaks(&mut tx, &changed).await?;
    tx.commit().await
}

/// Ends an item in transit that was followed up elsewhere, with a note: it clears, or it is a break.
pub async fn conclude(store: &Store, id: u64, ending: Result<&str, &str>) -> Result<()> {
    let mut tx = store.write().await?;
    let Some(mut item) = store::closing::find_break(&mut tx, id).await?.filter(Break::is_unsettled) else {
        return Ok(());
    };
    match ending {
        Ok(note) => item.clear(note.into(), None, store::now()),
        Err(note) if item.note == note => return Ok(()),
        Err(note) => {
            tracing::error!(source = item.source, "break {id} is open, as {note}: {}", item.finding.explanation);
            (item.status, item.note) = (BreakState::Open, note.into());
            reopen_day_of(&mut tx, &item).await?;
        }
    }
    store::closing::save_breaks(&mut tx, &[item]).await?;
    tx.commit().await
}

pub async fn resolve(store: &Store, id: u64, act: &Act) -> Result<Break> {
    let mut tx = store.write().await?;
    let mut item = store::closing::find_break(&mut tx, id)
        .await?
        .ok_or_else(|| Refusal::NotFound(format!("there is no break {id}")))?;
    if !item.is_unsettled() {
        return Err(Refusal::Conflict(format!("break {id} is {} already", item.status)).into());
    }
    (item.status, item.note, item.closed_at) =
        (BreakState::Resolved, format!("{}: {}", act.actor(), act.reason()), Some(store::now()));
    store::closing::save_breaks(&mut tx, std::slice::from_ref(&item)).await?;
    store::acts::record(&mut tx, act, "break.resolve", &id.to_string()).await?;
    tx.commit().await.map(|()| item)
}

/// Signs the very run that the person saw, if it is still true and has no open break.
pub async fn sign_off(store: &Store, id: u64, act: &Act) -> Result<DayRun> {
    refresh(store).await?;
    let mut tx = store.write().await?;
    let run = super::find_run(&mut tx, id).await?;
    let refuse = |why: String| Err(Refusal::Conflict(format!("{} cannot be signed off: {why}", run.name)).into());
    match run.status {
        DayState::Signed => return Ok(run),
        DayState::Superseded => return refuse(format!("run {id} is superseded; see `chaintally day list`")),
        DayState::Open | DayState::Reopened => {}
    }
    if run.of_deposits && store::closing::is_outdated(&mut tx, &run).await? {
        return refuse("its deposits have changed since this run: reconcile it again".into());
    }
    let is_its_own = |item: &&Break| item.status == BreakState::Open && item.concerns(&run);
    if let open @ 1.. = store::closing::unsettled(&mut tx).await?.iter().filter(is_its_own).count() {
        return refuse(format!("it has {open} open breaks: correct the file, or resolve them"));
    }
    let signed =
        DayRun { status: DayState::Signed, signed_by: Some(act.actor().into()), reopened_because: None, ..run };
    days::announce(&mut tx, "day.signed", &signed).await?;
    store::acts::record(&mut tx, act, "day.sign_off", &format!("run {id} of {}", signed.name)).await?;
    tx.commit().await.map(|()| signed)
}

pub(super) async fn reopen_day_of(tx: &mut Tx, item: &Break) -> Result<()> {
    for run in store::closing::runs(tx, &(item.from..item.to)).await? {
        if run.status == DayState::Signed && item.concerns(&run) {
            days::reopen(tx, run, format!("break {} is open: {}", item.id, item.finding.explanation)).await?;
        }
    }
    Ok(())
}

/// Holds the breaks against the deposits as they are now. `run` is the one being recorded, if any.
pub(super) async fn settle(tx: &mut Tx, breaks: &mut [Break], run: Option<&DayRun>) -> Result<()> {
    let sources: BTreeSet<_> = breaks.iter().map(|item| item.source.clone()).collect();
    for source in sources {
        let mut breaks: Vec<_> = breaks.iter_mut().filter(|item| item.source == source).collect();
        clear_deposits(tx, &source, &mut breaks).await?;
        // What a run has just found was held against the same deposits.
        if run.is_none() {
            clear_bookings(tx, &source, &mut breaks).await?;
        }
    }
    let now = store::now();
    for item in breaks.iter_mut().filter(|item| item.status == BreakState::InTransit && item.due_at <= now) {
        (item.status, item.note) = (BreakState::Open, "it was in transit, and did not clear in time".into());
    }
    Ok(())
}

/// A deposit without a booking clears when another window books it, or when it loses its credit.
async fn clear_deposits(tx: &mut Tx, source: &str, breaks: &mut [&mut Break]) -> Result<()> {
    let id_of = |item: &Break| {
        item.finding.deposit_id.as_ref().filter(|_| item.finding.ledger.is_none())?.parse::<DepositId>().ok()
    };
    let ids: Vec<_> = breaks.iter().filter_map(|item| id_of(item)).collect();
    let noted = store::cut_off::noted(tx, source, &ids).await?;
    let deposits = store::deposits::by_ids(tx, &ids).await?;
    let reversed: HashSet<_> =
        deposits.iter().filter(|deposit| !deposit.state.is_on_chain()).map(|deposit| deposit.id).collect();
    for item in breaks {
        let Some(id) = id_of(item) else { continue };
        let booked = noted.get(&id).into_iter().flatten().find(|(_, left)| *left == Left::Booked);
        match (booked, item.cleared_from) {
            (Some((window, _)), _) if item.is_unsettled() => {
                item.clear(format!("booked in the window from {}", window.start), Some(window.start), store::now());
            }
            (None, _) if item.is_unsettled() && reversed.contains(&id) => {
                item.clear("a reorg took the deposit".into(), None, store::now())
            }
            // Paired with another window's booking: any further one is a duplicate.
            (None, Some(booked_from)) => store::cut_off::note_booked(tx, source, booked_from, id).await?,
            _ => {}
        }
    }
    Ok(())
}

/// A booking without a deposit clears when one like it is credited in its window, after a verdict or a rescan.
async fn clear_bookings(tx: &mut Tx, source: &str, breaks: &mut [&mut Break]) -> Result<()> {
    let (catalog, runs) = (Catalog::stored(tx).await?, store::cut_off::runs(tx, source).await?);
    let mut waiting: Vec<_> = breaks
        .iter_mut()
        .filter(|item| item.is_unsettled() && item.finding.outcome == Outcome::MissingOnChain.name())
        .collect();
    let hash_of = |item: &Break| item.finding.ledger.as_ref()?.tx_hash.as_ref()?.parse::<Hash>().ok();
    let id_of = |item: &Break| item.finding.deposit_id.as_ref()?.parse::<DepositId>().ok();
    let hashes: Vec<_> = waiting.iter().filter_map(|item| hash_of(item)).collect();
    let ids: Vec<_> = waiting.iter().filter_map(|item| id_of(item)).collect();
    let mut by_hash = HashMap::<_, Vec<_>>::new();
    for deposit in store::deposits::by_transactions(tx, &hashes).await? {
        by_hash.entry(deposit.tx_hash).or_default().push(deposit);
    }
    let by_id: HashMap<_, _> = store::deposits::by_ids(tx, &ids).await?.into_iter().map(|it| (it.id, it)).collect();

    for item in &mut waiting {
        let Some(booking) = item.finding.ledger.clone() else { continue };
        let in_transaction = hash_of(item).and_then(|hash| by_hash.get(&Some(hash))).into_iter().flatten();
        let candidates: Vec<_> = in_transaction.chain(id_of(item).and_then(|id| by_id.get(&id))).collect();
        // Only a credit that the window's last run did not see can be without a booking of its own.
        let Some(run) = runs.iter().find(|run| (run.start, run.end) == (item.from, item.to)) else { continue };
        for deposit in candidates {
            let is_new = deposit.state == DepositState::Credited && deposit.credited_at > Some(run.ran_at);
            if !is_new
                || !(item.from..item.to).contains(&deposit.block_time)
                || !books(&booking, &DepositView::new(deposit, &catalog)?)?
            {
                continue;
            }
            let noted = store::cut_off::noted(tx, source, &[deposit.id]).await?;
            if noted.values().flatten().all(|(_, left)| *left != Left::Booked) {
                store::cut_off::note_booked(tx, source, item.from, deposit.id).await?;
                item.clear(format!("{} was credited since", deposit.id), None, store::now());
                break;
            }
        }
    }
    Ok(())
}

/// Whether the booking plainly says what the deposit does. Anything subtler waits for the day to be run again.
fn books(booking: &FoundRow, deposit: &DepositView) -> Result<bool> {
    let fields = serde_json::to_value(deposit)?;
    let bare = |text: &str| text.to_ascii_lowercase().trim_start_matches("0x").to_owned();
    let agrees = |(column, cell): &(String, String)| match (column.as_str(), fields[column].as_str()) {
        ("amount" | "net", amount) => booking.amount.as_deref() == amount,
        ("asset", Some(asset)) => booking.asset.eq_ignore_ascii_case(asset),
        ("user_id", user) => user == Some(cell),
        ("address", Some(address)) if address.parse::<ScriptAddress>().is_ok() => {
            address.parse::<ScriptAddress>().ok() == cell.parse().ok()
        }
        (_, value) => value.map(bare) == Some(bare(cell)),
    };
    Ok(booking.cells.iter().all(agrees))
}
