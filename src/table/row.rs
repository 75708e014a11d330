//! Rows and their cells, borrowed from a block.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Block,
    block::{MAX_COLUMNS, Place},
    cursor::Cursor,
    delimited, json,
    marks::Marks,
    packed,
    syntax::{Layout, Syntax},
};

pub const WRONG_ENCODING: &str = "not text in the encoding it was read with: save the file as UTF-8, \
                                  or name its encoding, as in --encoding gbk";

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub place: Place,
    text: &'a [u8],
    cells: &'a [Range<usize>],
    columns: &'a [String],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedRow {
    pub line: u32,
    pub cells: Vec<String>,
}

/// The rows of one block.
pub struct Rows<'a> {
    layout: &'a Layout,
    cursor: Cursor<'a>,
    block_offset: u64,
    current: Place,
}

impl<'a> Rows<'a> {
    pub(super) fn new(layout: &'a Layout, block: &'a mut Block) -> Self {
        let (start, expects_end) = (block.start, block.last);
        let marks = Marks::new(match layout.syntax {
            Syntax::Delimited(dialect) => [dialect.delimiter, dialect.newline, b'"'],
            Syntax::Hashes { newline, .. } => [b'#', newline, newline],
            Syntax::Json(_) | Syntax::Packed => json::STRING_MARKS,
        });
        let cursor = Cursor { text: block.bytes_mut(), at: 0, line: start.line, marks, cells: Vec::new(), expects_end };
        Self { layout, cursor, block_offset: start.offset, current: start }
    }

    /// The next row that is not blank.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        if !self.advance()? {
            return Ok(None);
        }
        let (row, width) = (self.current(), self.layout.columns.len());
        // Beside a sheet's table there is room for remarks. In text, a cell too many has shifted the others.
        if row.len() > width
            && self.layout.syntax != Syntax::Packed
            && row.cells().skip(width).any(|cell| !cell.is_empty())
        {
            bail!(
                "line {} has {} cells where the header has {width}: put quotes around a value that holds the separator",
                row.place.line,
                row.len()
            );
        }
        Ok(Some(row))
    }

    /// Moves to the next row that is not blank, whatever its width.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool> {
        loop {
            match self.split() {
                Ok(true) if self.current().cells().all(<[u8]>::is_empty) => {}
                Ok(found) => return Ok(found),
                Err(error) => {
                    return Err(error.context(format!("{} {}", self.layout.syntax.unit(), self.current.line)));
                }
            }
        }
    }

    #[inline]
    fn split(&mut self) -> Result<bool> {
        let (cursor, layout) = (&mut self.cursor, self.layout);
        cursor.cells.clear();
        let between =
            if let Syntax::Json(shape) = layout.syntax { json::skip_to_object(cursor, shape) } else { Ok(()) };
        self.current = Place { offset: self.block_offset + cursor.at as u64, line: cursor.line };
        between?;
        if cursor.at >= cursor.text.len() {
            return Ok(false);
        }
        match layout.syntax {
            Syntax::Delimited(dialect) => dialect.split(cursor)?,
            Syntax::Hashes { leading, .. } => delimited::split_at_hashes(cursor, leading, layout.columns.len()),
            Syntax::Json(shape) => json::split(cursor, shape, &layout.columns, &layout.positions)?,
            Syntax::Packed => {
                self.current.line = packed::split(cursor, layout.columns.len()).context("it is cut short")?
            }
        }
        ensure!(cursor.cells.len() <= MAX_COLUMNS, "it has more than the limit of {MAX_COLUMNS} cells");
        Ok(true)
    }

    #[inline]
    pub(super) fn current(&self) -> Row<'_> {
        Row { place: self.current, text: self.cursor.text, cells: &self.cursor.cells, columns: &self.layout.columns }
    }

    /// Where the next row will start.
    pub(super) fn position(&self) -> Place {
        Place { offset: self.block_offset + self.cursor.at.min(self.cursor.text.len()) as u64, line: self.cursor.line }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.cursor.at >= self.cursor.text.len()
    }
}

impl<'a> Row<'a> {
    /// A cell as text, [`clean`]ed. It is an error if the row ends before it, or it is not text.
    pub fn text(&self, column: usize) -> Result<&'a str> {
        utf8(self.bytes(column)?).with_context(|| format!("column {:?}", self.columns[column]))
    }

    /// A cell, [`clean`]ed. It is an error if the row ends before it.
    #[inline(always)]
    pub fn bytes(&self, column: usize) -> Result<&'a [u8]> {
        self.get(column).ok_or_else(|| self.ends_before(column))
    }

    #[inline(always)]
    pub fn get(&self, column: usize) -> Option<&'a [u8]> {
        self.cells.get(column).map(|cell| clean(&self.text[cell.clone()]))
    }

    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let text = self.text;
        self.cells.iter().map(move |cell| clean(&text[cell.clone()]))
    }

    /// Files that were joined end to end have their header more than once.
    pub fn repeats_header(&self) -> bool {
        self.len() >= self.columns.len() && self.cells().zip(self.columns).all(|(cell, name)| cell == name.as_bytes())
    }

    pub fn to_owned(&self) -> OwnedRow {
        OwnedRow {
            line: self.place.line,
            cells: self.cells().map(|cell| String::from_utf8_lossy(cell).into()).collect(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    #[cold]
    fn ends_before(&self, column: usize) -> anyhow::Error {
        anyhow::anyhow!("the row ends before its column {:?}: was the file cut short?", self.columns[column])
    }
}

/// A cell without the space around it, or the guards that keep a spreadsheet from taking it for a number:
/// a leading tab, backtick or apostrophe, or `="…"`.
#[inline(always)]
pub fn clean(cell: &[u8]) -> &[u8] {
    match cell {
        [b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z', .., b'!'..=b'~'] | [] => cell,
        _ => strip_guards(cell),
    }
}

fn strip_guards(cell: &[u8]) -> &[u8] {
    match trim(cell) {
        [b'`' | b'\'', guarded @ ..] | [b'=', b'"', guarded @ .., b'"'] => trim(guarded),
        plain => plain,
    }
}

fn trim(cell: &[u8]) -> &[u8] {
    let mut cell = cell.trim_ascii();
    // Fixed-width exports pad with these.
    while let [rest @ .., 0] = cell {
        cell = rest;
    }
    if cell.is_ascii() {
        return cell;
    }
    str::from_utf8(cell).map_or(cell, |text| text.trim_matches(crate::model::is_invisible).as_bytes())
}

/// A cell as text. A replacement character is where a decoder has already lost some.
pub fn utf8(cell: &[u8]) -> Result<&str> {
    let text = str::from_utf8(cell).ok().filter(|text| text.is_ascii() || !text.contains(char::REPLACEMENT_CHARACTER));
    text.with_context(|| format!("{:.80?} is {WRONG_ENCODING}", String::from_utf8_lossy(cell)))
}
