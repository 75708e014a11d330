//! The summary in words: for the terminal, and for the heads of the page and the workbook.

use indicatif::HumanCount;

use crate::{
    reconcile::{AssetTotals, Decimal, Field, Input, Kind, Outcome, PerAsset, Summary, Total, Verdict},
    text::{align, printable},
    window::ChainWindow,
};

/// Beyond this, a terminal is no place to read them.
const MAX_ASSETS: usize = 12;

/// A line of an asset's bridge.
pub struct Step {
    pub label: &'static str,
    pub count: u64,
    pub amount: String,
    /// Whether it is a side's total, and not a step between them.
    pub is_total: bool,
}

/// For a terminal.
pub fn describe(summary: &Summary) -> String {
    let mut blocks = Vec::new();
    let inputs = summary.inputs.iter().map(|input| vec![input.side.to_string(), input.name.clone(), contents(input)]);
    blocks.push(align(inputs, &[]));
    let mapping = summary.mapping.iter().map(|field| {
        vec![
            if field.key { "key" } else { "compare" }.into(),
            format!("{} = {}", field.chain, field.ledger),
            comparison(field),
        ]
    });
    blocks.push(align(mapping, &[]));

    let mut bridges = Vec::new();
    for totals in summary.totals.iter().take(MAX_ASSETS) {
        let lines = bridge(totals).into_iter().enumerate().map(|(index, step)| {
            let asset = if index == 0 { asset_name(totals) } else { "" };
            vec![
                asset.into(),
                format!("{}{}", if step.is_total { "" } else { "  " }, step.label),
                count(step.count),
                step.amount,
            ]
        });
        bridges.extend(lines);
    }
    blocks.push(align(bridges, &[2, 3]));
    if summary.totals.len() > MAX_ASSETS {
        blocks.push(format!("The reports have {} more assets.", summary.totals.len() - MAX_ASSETS));
    }

    let not_credited = Some((Outcome::NotCredited, summary.not_credited)).filter(|&(_, rows)| rows > 0);
    let counts = summary.counts.by_outcome().into_iter().chain(not_credited).map(|(outcome, rows)| {
        let causes = summary.causes.iter().filter(|cause| cause.outcome == outcome);
        let causes: Vec<_> =
            causes.map(|cause| format!("{} {}", count(cause.count), cause.cause.label().to_lowercase())).collect();
        vec![outcome.label().into(), count(rows), causes.join(", ")]
    });
    blocks.push(align(counts, &[1]));
    blocks.push(summary.notes.iter().map(|note| printable(note)).collect::<Vec<_>>().join("\n"));
    let window = summary.window.as_ref().map(|window| format!("{}: ", window.name)).unwrap_or_default();
    blocks.push(format!("{window}{}. {}", verdict(summary), tally(summary)));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

pub fn verdict(summary: &Summary) -> &'static str {
    match summary.verdict {
        Verdict::Balanced => "Balanced",
        Verdict::Breaks => "Out of balance",
        Verdict::NoActivity => "No activity",
    }
}

/// The sentence under the verdict.
pub fn tally(summary: &Summary) -> String {
    let counts = summary.counts;
    let in_transit =
        if counts.in_transit > 0 { format!(", {} in transit", count(counts.in_transit)) } else { String::new() };
    match (summary.verdict, counts.breaks()) {
        (Verdict::NoActivity, _) => "The window is indexed, and neither side has a credit in it.".into(),
        (_, 1) => format!("1 break, {} matched{in_transit}.", count(counts.matched)),
        (_, breaks) => format!("{} breaks, {} matched{in_transit}.", count(breaks), count(counts.matched)),
    }
}

/// From the chain's total to the ledger's.
pub fn bridge(totals: &AssetTotals) -> Vec<Step> {
    let side = |label, total: Total| Step { label, count: total.count, amount: total.sum.to_string(), is_total: true };
    let step = |label, total: Total| {
        let sign = if total.sum > Decimal::ZERO { "+" } else { "" };
        Step { label, count: total.count, amount: format!("{sign}{}", total.sum), is_total: false }
    };
    let mut steps = vec![side("Chain", totals.chain)];
    steps.extend((totals.carried.count > 0).then(|| step("Brought forward", totals.carried)));
    for (&outcome, &total) in &totals.bridge {
        steps.push(step(if outcome == Outcome::Matched { "Within tolerance" } else { outcome.label() }, total));
    }
    steps.push(side("Ledger", totals.ledger));

    // With as many decimals in each, the points stand under one another.
    let decimals = |step: &Step| step.amount.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let most = steps.iter().map(decimals).max().unwrap_or(0);
    for step in steps.iter_mut().filter(|_| most > 0) {
        let missing = most - decimals(step);
        step.amount += &format!("{}{}", if missing == most { "." } else { "" }, "0".repeat(missing));
    }
    steps
}

pub fn asset_name(totals: &AssetTotals) -> &str {
    if totals.asset.is_empty() { "Total" } else { &totals.asset }
}

pub fn contents(input: &Input) -> String {
    let mut parts = vec![format!("{} {}", count(input.rows), if input.rows == 1 { "row" } else { "rows" })];
    for (rows, what) in [(input.excluded, "left out by a filter"), (input.outside_window, "dated outside the window")] {
        parts.extend((rows > 0).then(|| format!("{} {what}", count(rows))));
    }
    let footer: String = input.footer.iter().map(|remark| format!("; {remark}")).collect();
    format!("{} ({}){footer}", parts.join(", "), input.format)
}

pub fn comparison(field: &Field) -> String {
    let tolerance = match &field.tolerance {
        None => return field.kind.describe().into(),
        Some(PerAsset::All(tolerance)) => tolerance.to_string(),
        Some(PerAsset::Each(each)) => {
            each.iter().map(|(asset, tolerance)| format!("{tolerance} {asset}")).collect::<Vec<_>>().join(", ")
        }
    };
    format!("{}, within {tolerance}{}", field.kind.describe(), if field.kind == Kind::Time { " s" } else { "" })
}

pub fn blocks(chain: &ChainWindow) -> String {
    chain
        .first_block
        .zip(chain.last_block)
        .map_or_else(|| "none stored".into(), |(first, last)| format!("{first} to {last}"))
}

pub fn count(rows: u64) -> String {
    HumanCount(rows).to_string()
}
