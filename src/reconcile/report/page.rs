//! `report.html`: one file that loads nothing. The template escapes every value.

use anyhow::Result;
use askama::Template;

use super::{
    listing::Listing,
    sheet::{Columns, Line},
    text,
};
use crate::reconcile::{CauseCount, Field, Kind, Outcome, Side, Summary, Verdict};

/// As many as a browser lays out and filters at once.
const MAX_LINES: usize = 1_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: &'a Summary,
    columns: &'a Columns,
    lists: [List<'a>; 2],
}

struct List<'a> {
    title: &'static str,
    remark: &'static str,
    lines: Vec<&'a Line>,
    left_out: Option<String>,
}

/// A field of a line: one value if the sides agree or only one has the row, and else both.
struct Shown<'a> {
    value: &'a str,
    in_ledger: Option<&'a str>,
    link: Option<&'a str>,
    class: &'static str,
}

pub fn render(summary: &Summary, columns: &Columns, breaks: &Listing, not_credited: &Listing) -> Result<Vec<u8>> {
    let list = |title, remark, (lines, left_out)| List { title, remark, lines, left_out };
    let lists = [
        list("Breaks and items in transit", "", breaks.part(MAX_LINES, "breaks.csv")),
        list(
            "Not credited",
            "These deposits hold no credit, and the ledger rightly lacks them. They do not affect the verdict.",
            not_credited.part(MAX_LINES, "not_credited.csv"),
        ),
    ];
    Ok(Page { summary, columns, lists }.render()?.into_bytes())
}

impl Page<'_> {
    fn tone(&self) -> &'static str {
        if self.summary.verdict == Verdict::Breaks { "bad" } else { "good" }
    }

    /// The causes of all that is listed, each with the length of its bar in percent.
    fn causes(&self) -> Vec<(&CauseCount, u64)> {
        let listed = self.summary.causes.iter().filter(|cause| cause.outcome != Outcome::Matched);
        let most = listed.clone().map(|cause| cause.count).max().unwrap_or(1).max(1);
        listed.map(|cause| (cause, (100 * cause.count / most).max(1))).collect()
    }

    fn shown<'a>(&self, line: &'a Line) -> Vec<Shown<'a>> {
        let show = |(index, field): (usize, &Field)| {
            let [chain, ledger] = [Side::Chain, Side::Ledger].map(|side| line.value(index, side));
            let differs = line.differing.contains(&index);
            let class = match field.kind {
                Kind::Number => "figure",
                Kind::Hex => "hex",
                _ if field.key => "hex",
                _ => "text",
            };
            let value = if differs || !chain.is_empty() { chain } else { ledger };
            Shown {
                value,
                in_ledger: differs.then_some(ledger),
                link: line.link.as_deref().filter(|_| index == 0),
                class,
            }
        };
        self.columns.fields.iter().enumerate().map(show).collect()
    }
}
