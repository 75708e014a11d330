//! `result_<name>`: a record for each row of the ledger, in its order, as Data-Reconcile writes them.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::run::stem;
use crate::{
    config::ResultFormat,
    reconcile::{Field, Item, Outcome, Summary},
    table::{SEPARATOR, Table},
};

/// What became of the ledger's rows, in their order. They are kept on disk.
pub struct RowOutcomes(NamedTempFile);

#[derive(Debug, Serialize, Deserialize)]
pub struct RowOutcome {
    pub line: u32,
    /// Absent unless the row is a break.
    pub failure: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    id: &'a str,
    success: bool,
    note: Option<&'a str>,
    state: &'a str,
    fail_reason: Option<&'a str>,
}

const NOT_COMPARED: &str = "Not compared: it is dated outside the window, or the rules leave it out";

/// The input's name, with the result's extension in place of another.
pub fn name(input: &str, format: ResultFormat) -> String {
    if input.contains('.') { format!("result_{}.{format}", stem(input)) } else { format!("result_{input}") }
}

/// Reads the ledger again, so that each id is as the business wrote it and no row goes unanswered.
pub fn write(path: &Path, format: ResultFormat, ledger: &Table, summary: &Summary, rows: &RowOutcomes) -> Result<()> {
    let key = summary.mapping.iter().filter(|field| field.key);
    let key_columns = key.map(|field| ledger.column(&[&field.ledger])).collect::<Result<Vec<_>>>()?;
    let (mut outcomes, mut out) = (rows.read()?, BufWriter::with_capacity(1 << 18, File::create(path)?));
    let (mut next, mut is_first) = (outcomes.next().transpose()?, true);
    let (opening, closing) = match format {
        ResultFormat::Txt => ("id#_#success#_#note#_#state#_#\n", ""),
        ResultFormat::Json => ("[", "]"),
    };
    out.write_all(opening.as_bytes())?;
    ledger.for_each_row(|row| {
        let failure = match next.take_if(|outcome| outcome.line == row.place.line) {
            Some(outcome) => outcomes.next().transpose().map(|following| next = following).map(|()| outcome.failure)?,
            None if row.repeats_header() => return Ok(()),
            None => Some(NOT_COMPARED.into()),
        };
        let cells =
            key_columns.iter().flatten().map(|&column| String::from_utf8_lossy(row.get(column).unwrap_or_default()));
        let (id, note) = (cells.collect::<Vec<_>>().join("|"), failure.map(|why| format!("failed reason : {why}")));
        let (note, success) = (note.as_deref(), note.is_none());
        let state = if success { "success" } else { "failed" };
        match format {
            ResultFormat::Txt => {
                let (id, note) = (as_cell(&id), as_cell(note.unwrap_or("null")));
                writeln!(out, "{id}{SEPARATOR}{success}{SEPARATOR}{note}{SEPARATOR}{state}{SEPARATOR}")?;
            }
            ResultFormat::Json => {
                out.write_all(if std::mem::take(&mut is_first) { b"" } else { b"," })?;
                serde_json::to_writer(&mut out, &Record { id: &id, success, note, state, fail_reason: note })?;
            }
        }
        Ok(())
    })?;
    ensure!(next.is_none(), "the outcomes do not follow the rows of {}", ledger.name());
    out.write_all(closing.as_bytes())?;
    Ok(out.flush()?)
}

/// The format has no quoting, so what would end a cell or a line must not pass for that.
fn as_cell(text: &str) -> String {
    text.replace(['\r', '\n'], " ").replace("#_", "# _")
}

impl RowOutcomes {
    pub fn new(scratch: &Path) -> Result<Self> {
        Ok(Self(NamedTempFile::new_in(scratch)?))
    }

    pub fn extend(&mut self, outcomes: impl IntoIterator<Item = RowOutcome>) -> Result<()> {
        let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(&mut self.0);
        outcomes.into_iter().try_for_each(|outcome| csv.serialize(outcome))?;
        Ok(csv.flush()?)
    }

    pub fn read(&self) -> Result<impl Iterator<Item = csv::Result<RowOutcome>>> {
        Ok(csv::ReaderBuilder::new().has_headers(false).from_reader(self.0.reopen()?).into_deserialize())
    }

    pub(super) fn add(&mut self, items: &[Item], fields: &[Field]) -> Result<()> {
        self.extend(items.iter().filter_map(|item| {
            let failure = item.outcome.is_break().then(|| failure(item, fields));
            Some(RowOutcome { line: item.ledger_line?, failure })
        }))
    }
}

fn failure(item: &Item, fields: &[Field]) -> String {
    match (item.outcome, &item.chain, &item.ledger) {
        (Outcome::MissingOnChain, None, _) => "No matching unique key was found".into(),
        (Outcome::Mismatch, Some(chain), Some(ledger)) if !item.differing.is_empty() => {
            let differs = |&at: &usize| {
                format!(
                    "{} = {}, {} = {}; ",
                    fields[at].chain, chain.entry.cells[at], fields[at].ledger, ledger.entry.cells[at]
                )
            };
            item.differing.iter().map(differs).collect()
        }
        _ => format!("{}. {}", item.outcome.label(), item.explanation),
    }
}
