//! Follows a transfer that a comparison could not decide, as an item in transit of that window, to its end.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{Link, pause::Paused, statement};
use crate::{
    closing,
    model::{Flow, StatementLine, TransferStatus},
    reconcile::Outcome,
    store::{
        self,
        closing::{Break, Finding, FoundRow},
    },
};

/// Asks the partner about the channel's items. One clears when both sides have the same, and is a break otherwise.
pub async fn follow_up(link: &Link) -> Result<()> {
    let name = link.channel.name.as_str();
    if Paused::records_are_incomplete(&mut link.store.read().await?, name).await? {
        return Ok(());
    }
    let items = store::closing::unsettled(&mut link.store.read().await?).await?;
    for flow in [Flow::Out, Flow::In] {
        // The payer is read first, as in a comparison.
        let mut wanted = Vec::new();
        for item in items.iter().filter(|item| is_of(item, name, flow)) {
            let (serial, time_ms) = (cell(item, "payer_serial"), cell(item, "time_ms").parse::<u64>());
            let is_in_flight = our_line(link, flow, serial).await?.is_some_and(|line| is_pending(&line));
            if !is_in_flight {
                wanted.push((item.id, serial, time_ms.with_context(|| format!("break {}", item.id))?));
            }
        }
        let lines = statement::fetch_around(link, flow, wanted.iter().map(|(.., time_ms)| *time_ms)).await?;
        let theirs: HashMap<_, _> = lines.iter().map(|line| (line.payer_serial.as_str(), line)).collect();
        for (id, serial, _) in wanted {
            let theirs = theirs.get(serial).copied();
            if !theirs.is_some_and(is_pending) {
                let ending = ending(our_line(link, flow, serial).await?.as_ref(), theirs);
                closing::conclude(&link.store, id, ending).await?;
            }
        }
    }
    Ok(())
}

/// The item that stands for an undecided line.
pub(super) fn finding(channel: &str, flow: Flow, line: &StatementLine) -> Finding {
    let why = if is_pending(line) { "is in flight" } else { "was credited late, and belongs to an earlier statement" };
    let names = ["channel", "direction"].into_iter().chain(StatementLine::COLUMNS).map(String::from);
    let row = FoundRow {
        cells: names.zip([channel.into(), flow.to_string()].into_iter().chain(line.clone().cells())).collect(),
        digest: format!("{channel} {flow} {}", line.payer_serial),
        tx_hash: None,
        asset: line.asset.clone(),
        amount: Some(line.amount.clone()),
    };
    let explanation = format!("The transfer {} {why}.", line.payer_serial.escape_debug());
    Finding { outcome: Outcome::InTransit.name().into(), explanation, chain: Some(row), ..Finding::default() }
}

/// Why the item clears, or why it is a break.
fn ending(ours: Option<&StatementLine>, theirs: Option<&StatementLine>) -> Result<&'static str, &'static str> {
    match (ours, theirs) {
        (None, None) => Ok("it moved nothing on either side"),
        (Some(ours), Some(theirs)) if ours == theirs => Ok("it succeeded on both sides"),
        (Some(_), Some(_)) => Err("the two sides booked it differently"),
        (Some(_), None) => Err("we booked it, and the partner did not"),
        (None, Some(_)) => Err("the partner booked it, and we did not"),
    }
}

async fn our_line(link: &Link, flow: Flow, serial: &str) -> Result<Option<StatementLine>> {
    let transfer = store::transfers::find(&mut link.store.read().await?, (&link.channel.name, flow), serial).await?;
    Ok(transfer.and_then(|transfer| transfer.line()))
}

fn is_pending(line: &StatementLine) -> bool {
    line.status == TransferStatus::Pending
}

fn is_of(item: &Break, channel: &str, flow: Flow) -> bool {
    item.finding.outcome == Outcome::InTransit.name()
        && cell(item, "channel") == channel
        && cell(item, "direction") == flow.to_string()
}

fn cell<'a>(item: &'a Break, column: &str) -> &'a str {
    item.finding.chain.as_ref().map_or("", |row| row.cell(column))
}
