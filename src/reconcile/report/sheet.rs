//! An item as a line of cells, which every report shows.

use std::borrow::Cow;

use anyhow::Result;

use crate::reconcile::{Cause, Decimal, Field, Item, Kind, Outcome, Side};

const SIDES: [Side; 2] = [Side::Chain, Side::Ledger];
/// The cells before the fields, and those after.
const LEADING: [&str; 2] = ["outcome", "cause"];
const TRAILING: [&str; 8] =
    ["difference", "chain_file", "chain_line", "ledger_file", "ledger_line", "deposit_id", "explanation", "suggestion"];

pub struct Columns {
    pub names: Vec<String>,
    pub fields: Vec<Field>,
}

pub struct Line {
    pub outcome: Outcome,
    pub cause: Option<Cause>,
    pub cells: Vec<String>,
    pub differing: Vec<usize>,
    pub link: Option<String>,
    /// Whether it is among the first of its cause.
    pub is_example: bool,
}

impl Columns {
    pub fn new(fields: &[Field]) -> Self {
        let values = fields.iter().flat_map(|field| SIDES.map(|side| format!("{side}_{}", field.chain)));
        let names = LEADING.map(String::from).into_iter().chain(values).chain(TRAILING.map(String::from)).collect();
        Self { names, fields: fields.to_vec() }
    }

    pub fn line(&self, mut item: Item) -> Line {
        let mut cells = Vec::with_capacity(self.names.len());
        cells.extend([item.outcome.into(), item.cause.map_or("", Into::into)].map(String::from));
        for field in 0..self.fields.len() {
            for row in [&mut item.chain, &mut item.ledger] {
                // Numbers are spelled in one way, so that the two sides can be compared by eye.
                cells.push(row.as_mut().map_or_else(String::new, |row| match row.entry.values[field].number() {
                    Some(number) => number.to_string(),
                    None => std::mem::take(&mut row.entry.cells[field]),
                }));
            }
        }
        let has_amounts = SIDES.iter().filter_map(|&side| item.row(side)).any(|row| row.entry.amount.is_some());
        cells.push(item.difference().filter(|_| has_amounts).map(|sum| sum.to_string()).unwrap_or_default());
        for side in SIDES {
            cells.extend(
                item.row(side).map(|row| [row.file.to_string(), row.entry.spot.line.to_string()]).unwrap_or_default(),
            );
        }
        cells.extend([item.deposit_id.unwrap_or_default(), item.explanation, item.suggestion.unwrap_or_default()]);
        Line {
            outcome: item.outcome,
            cause: item.cause,
            cells,
            differing: item.differing,
            link: item.link,
            is_example: false,
        }
    }

    /// The columns and their names in the order for reading: the explanation early, and each part of the key once.
    pub fn for_people(&self) -> Vec<(usize, &str)> {
        let mut shown: Vec<_> = (self.names.iter().enumerate())
            .filter_map(|(column, name)| match self.key_of(column) {
                Some(key) => {
                    self.key_of(column + 1).filter(|&next| next == key).map(|_| (column, &*self.fields[key].chain))
                }
                None => Some((column, name.as_str())),
            })
            .collect();
        shown[LEADING.len()..].sort_by_key(|&(_, name)| name != "explanation");
        shown
    }

    fn key_of(&self, column: usize) -> Option<usize> {
        self.field_of(column).filter(|&field| self.fields[field].key)
    }

    /// The field whose value a column holds.
    pub fn field_of(&self, column: usize) -> Option<usize> {
        Some(column.checked_sub(LEADING.len())? / SIDES.len()).filter(|&field| field < self.fields.len())
    }

    pub fn is_figure(&self, column: usize) -> bool {
        match self.field_of(column) {
            Some(field) => self.fields[field].kind == Kind::Number,
            None => matches!(self.names[column].as_str(), "difference" | "chain_line" | "ledger_line"),
        }
    }
}

impl Line {
    /// The cell for one of [`Columns::for_people`].
    pub fn for_people(&self, column: usize, columns: &Columns) -> &str {
        match (column, columns.key_of(column)) {
            (0, _) => self.outcome.label(),
            (1, _) => self.cause.map_or("", Cause::label),
            (_, Some(key)) if self.cells[column].is_empty() => self.value(key, Side::Ledger),
            _ => &self.cells[column],
        }
    }

    pub fn value(&self, field: usize, side: Side) -> &str {
        &self.cells[LEADING.len() + SIDES.len() * field + side as usize]
    }

    /// One of the cells after the fields.
    pub fn cell(&self, name: &str) -> &str {
        let from_end = TRAILING.iter().rev().position(|&trailing| trailing == name).expect("it is a trailing column");
        &self.cells[self.cells.len() - 1 - from_end]
    }
}

pub fn to_csv<'a>(rows: impl IntoIterator<Item = &'a [String]>) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for row in rows {
        row.iter().try_for_each(|cell| csv.write_field(as_text(cell).as_bytes()))?;
        csv.write_record(None::<&[u8]>)?;
    }
    Ok(csv.into_inner()?)
}

/// Keeps a spreadsheet from running the cell as a formula, also where it splits the line at semicolons or tabs.
fn as_text(cell: &str) -> Cow<'_, str> {
    let runs = |text: &str| text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']);
    if memchr::memchr3(b';', b'\t', b'\n', cell.as_bytes()).is_none()
        && (!runs(cell) || cell.parse::<Decimal>().is_ok())
    {
        return cell.into();
    }
    cell.split_inclusive([';', '\t', '\n'])
        .flat_map(|part| [if runs(part) { "'" } else { "" }, part])
        .collect::<String>()
        .into()
}
