//! Tells the totals and remarks under a table from its last rows.

use super::{Block, OwnedRow, Row, Rows, fold_name, names::is_hash_or_address, syntax::Layout, without_unit};

const TOTALS: [&str; 16] = [
    "grand total",
    "subtotal",
    "totals",
    "total",
    "summe",
    "sum",
    "gesamtsumme",
    "gesamt",
    "合计",
    "合計",
    "总计",
    "總計",
    "小计",
    "汇总",
    "总金额",
    "总额",
];
const COUNTS: [&str; 10] = [
    "total count",
    "total rows",
    "total records",
    "row count",
    "record count",
    "count",
    "总交易单数",
    "总笔数",
    "总条数",
    "笔数",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FooterLine {
    /// A label such as "Total", with figures under their columns or simply beside it.
    Totals(OwnedRow),
    /// The number of rows, as the file states it.
    Count {
        line: u32,
        rows: String,
    },
    /// A figure with a heading of its own above it.
    Figure {
        line: u32,
        heading: String,
        figure: String,
    },
    Remark(OwnedRow),
}

/// Takes the footer off a table's last block.
pub fn take(block: &mut Block, layout: &Layout) -> Vec<FooterLine> {
    if !block.last || !layout.footers {
        return Vec::new();
    }
    let mut copy = block.clone();
    let mut rows = Rows::new(layout, &mut copy);
    let (mut footer, mut start) = (Vec::new(), None);
    loop {
        match rows.advance() {
            Ok(true) if belongs(rows.current(), &footer, layout.columns.len()) => {
                start.get_or_insert(rows.current().place.offset);
                footer.push(rows.current().to_owned());
            }
            Ok(true) => (footer, start) = (Vec::new(), None),
            Ok(false) => break,
            // It is reported when the rows are read.
            Err(_) => return Vec::new(),
        }
    }
    if let Some(start) = start {
        block.length = (start - block.start.offset) as usize;
    }
    interpret(footer)
}

fn belongs(row: Row<'_>, above: &[OwnedRow], width: usize) -> bool {
    let filled = || row.cells().filter(|cell| !cell.is_empty());
    // A hash or an address marks a row of data, even that of a user named "total".
    if filled().any(is_hash_or_address) {
        return false;
    }
    let (first, cells) = (String::from_utf8_lossy(filled().next().unwrap_or_default()), filled().count());
    let sparse = cells < width;
    let is_marked = first.starts_with(['#', '-', '=', '*']) || stated_count(&first).is_some();
    let words = first.split(' ').filter(|word| word.chars().all(char::is_alphabetic)).count();
    let is_sentence = words > 1 && (row.len() == 1 || width > 2);
    let remark = sparse && (!above.is_empty() || (cells == 1 && (is_marked || is_sentence)));
    remark
        || has_label(&first, &TOTALS, sparse)
        || has_label(&first, &COUNTS, sparse)
        || above.last().is_some_and(is_headings)
}

/// What a cell says beside a label such as "Subtotal", if it has one.
pub fn beside_total_label(cell: &[u8]) -> Option<String> {
    after_label(&String::from_utf8_lossy(cell), &TOTALS)
}

fn has_label(cell: &str, labels: &[&str], may_say_more: bool) -> bool {
    after_label(cell, labels).is_some_and(|rest| rest.is_empty() || may_say_more)
}

fn interpret(rows: Vec<OwnedRow>) -> Vec<FooterLine> {
    let mut lines = Vec::new();
    let mut rows = rows.into_iter().peekable();
    while let Some(row) = rows.next() {
        let (line, filled) = (row.line, filled(&row));
        if let Some(figures) = rows.next_if(|_| is_headings(&row)) {
            for (heading, figure) in row.cells.into_iter().zip(figures.cells).filter(|(_, figure)| !figure.is_empty()) {
                lines.push(match after_label(&heading, &COUNTS) {
                    Some(_) => FooterLine::Count { line: figures.line, rows: figure },
                    None => FooterLine::Figure { line: figures.line, heading, figure },
                });
            }
        } else if let (Some(rows), [_]) = (stated_count(filled[0]), &filled[..]) {
            lines.push(FooterLine::Count { line, rows });
        } else if let (Some(rest), [_] | [_, _]) = (after_label(filled[0], &COUNTS), &filled[..]) {
            lines.push(FooterLine::Count { line, rows: filled.get(1).map_or(rest, |&rows| rows.into()) });
        } else if after_label(filled[0], &TOTALS).is_some()
            || (row.cells[0].is_empty() && matches!(lines.last(), Some(FooterLine::Totals(_))))
        {
            lines.push(FooterLine::Totals(row));
        } else {
            lines.push(FooterLine::Remark(row));
        }
    }
    lines
}

fn filled(row: &OwnedRow) -> Vec<&str> {
    row.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect()
}

/// A row of labels such as `总笔数,总金额`, whose figures follow on the next.
fn is_headings(row: &OwnedRow) -> bool {
    let filled = filled(row);
    filled.len() > 1
        && filled.iter().all(|cell| !cell.contains(|c: char| c.is_ascii_digit()))
        && filled.iter().any(|cell| after_label(cell, &COUNTS).is_some())
}

/// What follows the label with which a cell starts: `usdt` for `Total USDT:`.
fn after_label(cell: &str, labels: &[&str]) -> Option<String> {
    let cell = cell.to_lowercase();
    let padding = |c: char| c.is_whitespace() || matches!(c, ':' | '：' | '#' | '*');
    labels.iter().find_map(|label| {
        if fold_name(without_unit(&cell)) == fold_name(label) {
            return Some(String::new());
        }
        // As spreadsheets label their subtotals: `USDT Total`.
        if let Some(subject) = cell.strip_suffix(label).filter(|subject| subject.ends_with(' ')) {
            return Some(subject.trim().into());
        }
        let rest = cell.trim_start_matches(padding).strip_prefix(label)?;
        (rest.starts_with(padding) || !label.is_ascii()).then(|| rest.trim_matches(padding).into())
    })
}

/// The number in `(13 rows)`, as database clients print it.
fn stated_count(cell: &str) -> Option<String> {
    let mut words = cell.trim_matches(['(', ')']).split(' ');
    let (number, noun) = (words.next()?, words.next()?);
    (number.parse::<u64>().is_ok() && matches!(noun, "row" | "rows" | "records")).then(|| number.into())
}
