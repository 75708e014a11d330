//! Finds the header below any titles, and with it the separator: the right one is that which splits it into names.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Block, Place, Rows,
    delimited::{Dialect, HASHES},
    json,
    names::{fold_name, is_hash_or_address, without_unit},
    syntax::{Layout, Syntax},
};

/// How far down the header may be.
pub const SEARCHED_ROWS: usize = 100;
const EMPTY: &str = "it is empty, without even a header: export it again";

/// The column names that the caller can use.
pub struct Known(HashSet<String>);

/// The best header under one syntax.
pub struct Candidate {
    /// How many of its names are known.
    pub known: usize,
    names: usize,
    layout: Layout,
    first_row: Place,
}

impl Known {
    pub fn new(names: &[&str]) -> Self {
        Self(names.iter().map(|name| fold_name(name)).collect())
    }

    fn count_in(&self, cells: &[String]) -> usize {
        let names = cells.iter().flat_map(|cell| [fold_name(cell), fold_name(without_unit(cell))]);
        names.filter(|name| self.0.contains(name)).collect::<HashSet<_>>().len()
    }
}

/// The layout of a text, and the place of its first row.
pub fn find(head: &Block, known: &Known) -> Result<(Layout, Place)> {
    let bom = if head.bytes().starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let head = head.after(Place { offset: bom, line: 1 });
    let text = head.bytes();
    if json::starts_like_json(text) {
        let (shape, columns, first_row) = json::find_columns(&head)?;
        return Ok((Layout::new(Syntax::Json(shape), columns), first_row));
    }
    let line_end = text.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
    ensure!(head.last || line_end.is_some(), "its first line is longer than the limit of 256 KiB: is it a table?");
    let after_break = line_end.map_or(&[][..], |end| &text[end..]).iter().find(|&&byte| byte != b'\r');
    let newline = if line_end.is_none() || after_break == Some(&b'\n') { b'\n' } else { b'\r' };
    let delimited = |delimiter| Syntax::Delimited(Dialect { delimiter, newline });

    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] = *text.strip_prefix(b"\"").unwrap_or(text) {
        ensure!(
            delimiter == b'\t' || delimiter.is_ascii_punctuation() && delimiter != b'"',
            "its sep= line names no separator"
        );
        let second_line = memchr::memchr(newline, text).map_or(text.len(), |end| end + 1);
        return find_as(delimited(delimiter), &head.after(Place { offset: bom + second_line as u64, line: 2 }), known);
    }
    let syntaxes = b",;\t|".map(delimited).into_iter().chain([Syntax::Hashes { newline, leading: false }]);
    let candidates = syntaxes.filter_map(|syntax| best(syntax, &head, known));
    let best = candidates.reduce(|best, next| if next.rank() > best.rank() { next } else { best });
    if best.is_none() && !text.trim_ascii().is_empty() {
        bail!("no header can be made out in it: is it a table?");
    }
    best.map(|best| (best.layout, best.first_row)).context(EMPTY)
}

pub fn find_as(syntax: Syntax, head: &Block, known: &Known) -> Result<(Layout, Place)> {
    best(syntax, head, known).map(|best| (best.layout, best.first_row)).context(EMPTY)
}

pub fn best(syntax: Syntax, head: &Block, known: &Known) -> Option<Candidate> {
    let (layout, mut block) =
        (Layout::new(syntax, Vec::new()), head.clone().whole_rows(|text| syntax.last_row_end(text)));
    let mut rows = Rows::new(&layout, &mut block);
    let mut best: Option<Candidate> = None;
    for _ in 0..SEARCHED_ROWS {
        if !rows.advance().unwrap_or(false) {
            break;
        }
        let row = rows.current();
        // The table has begun. A better header further down is a second table's, and must not hide these rows.
        let is_data = |best: &Candidate| {
            best.known > 1 && row.cells().count() >= best.names && row.cells().any(is_hash_or_address)
        };
        if best.as_ref().is_some_and(is_data) {
            break;
        }
        let mut columns = row.to_owned().cells;
        columns.truncate(columns.iter().rposition(|name| !name.is_empty())? + 1);
        let (known, names) = (known.count_in(&columns), columns.iter().filter(|name| !name.is_empty()).count());
        // Where no name is known, the header is the first row that is not a lone title.
        if best.as_ref().is_none_or(|best| (known, names > 1) > (best.known, best.names > 1)) {
            let mut syntax = syntax;
            if let Syntax::Hashes { leading, .. } = &mut syntax {
                *leading = head.bytes()[(row.place.offset - head.start.offset) as usize..].starts_with(HASHES);
            }
            best = Some(Candidate { known, names, layout: Layout::new(syntax, columns), first_row: rows.position() });
        }
    }
    best
}

impl Candidate {
    fn rank(&self) -> (usize, usize) {
        (self.known, self.names)
    }
}

/// The column with the first of `names` that any has. A name as it is spelled beats one that is only alike.
pub fn position(columns: &[String], names: &[&str]) -> Result<Option<usize>> {
    let folded: Vec<_> = columns.iter().map(|column| fold_name(column)).collect();
    let bare: Vec<_> = columns.iter().map(|column| fold_name(without_unit(column))).collect();
    let spelled = names.iter().flat_map(|&name| [(columns, name.to_owned()), (&folded[..], fold_name(name))]);
    for (spellings, name) in spelled.chain(names.iter().map(|name| (&bare[..], fold_name(name)))) {
        let mut hits = (0..columns.len()).filter(|&column| !name.is_empty() && spellings[column] == name);
        match (hits.next(), hits.next()) {
            (Some(first), Some(second)) => bail!(
                "columns {} ({:?}) and {} ({:?}) could both be {name:?}: rename one",
                first + 1,
                columns[first],
                second + 1,
                columns[second]
            ),
            (Some(only), None) => return Ok(Some(only)),
            _ => {}
        }
    }
    Ok(None)
}
