//! Text with a separator between cells: CSV in its dialects, and `#_#` lines.
//!
//! CSV libraries let a quote that never closes swallow the rows after it. Here that is an error.

use anyhow::{Result, ensure};

use super::{cursor::Cursor, marks::Marks};

/// Between the cells of Data-Reconcile's text.
pub const SEPARATOR: &str = "#_#";
pub const HASHES: &[u8] = SEPARATOR.as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    /// A line feed, unless the file has only carriage returns.
    pub newline: u8,
}

impl Dialect {
    #[inline]
    pub fn split(self, cursor: &mut Cursor<'_>) -> Result<()> {
        let mut start = cursor.at;
        loop {
            let mut end = cursor.marks.next(cursor.text);
            if cursor.text.get(end) == Some(&b'"') {
                if !self.opens_cell(cursor.text, end) {
                    continue;
                }
                end = self.split_quoted(cursor, end)?;
            } else {
                cursor.cells.push(start..end);
            }
            start = end + 1;
            if cursor.text.get(end) != Some(&self.delimiter) {
                end_line(cursor, start);
                return Ok(());
            }
        }
    }

    /// Takes the cell whose opening quote is at `open`, and returns the position of what ends it.
    #[inline]
    fn split_quoted(self, cursor: &mut Cursor<'_>, open: usize) -> Result<usize> {
        let (first_line, mut escaped) = (cursor.line, false);
        let close = loop {
            let mark = cursor.marks.next(cursor.text);
            ensure!(mark < cursor.text.len(), "a quote opens and never closes: was the file cut short?");
            match cursor.text[mark] {
                b'"' if cursor.text.get(mark + 1) == Some(&b'"') => {
                    cursor.marks.next(cursor.text);
                    escaped = true;
                }
                b'"' => break mark,
                other => cursor.line += u32::from(other == self.newline),
            }
        };
        let mut end = cursor.marks.next(cursor.text);
        while cursor.text.get(end) == Some(&b'"') {
            end = cursor.marks.next(cursor.text);
        }
        if end > close + 1 && !cursor.text[close + 1..end].trim_ascii().is_empty() {
            ensure!(
                cursor.line == first_line,
                "a quote opens and runs on to line {}: close it, or remove it",
                cursor.line
            );
            cursor.cells.push(open..end);
        } else if escaped {
            let length = unescape(&mut cursor.text[open + 1..close]);
            cursor.cells.push(open + 1..open + 1 + length);
        } else {
            cursor.cells.push(open + 1..close);
        }
        Ok(end)
    }

    /// A quote anywhere but at the start of a cell is just a character, as in `5" disk`.
    #[inline]
    fn opens_cell(self, text: &[u8], quote: usize) -> bool {
        let before = text[..quote].iter().rfind(|&&byte| byte == self.delimiter || !matches!(byte, b' ' | b'\t'));
        before.is_none_or(|&byte| byte == self.delimiter || byte == self.newline)
    }

    pub fn last_row_end(self, text: &[u8]) -> Option<usize> {
        if memchr::memchr(b'"', text).is_none() {
            return Some(memchr::memrchr(self.newline, text)? + 1);
        }
        let mut marks = Marks::new([b'"', self.newline]);
        let (mut quoted, mut end) = (false, None);
        loop {
            let mark = marks.next(text);
            match text.get(mark) {
                None => return end,
                Some(b'"') if !quoted => quoted = self.opens_cell(text, mark),
                Some(b'"') if text.get(mark + 1) == Some(&b'"') => _ = marks.next(text),
                Some(b'"') => quoted = false,
                Some(_) if !quoted => end = Some(mark + 1),
                Some(_) => {}
            }
        }
    }
}

/// Halves each pair of quotes, and returns the new length.
fn unescape(cell: &mut [u8]) -> usize {
    let (mut read, mut written) = (0, 0);
    while read < cell.len() {
        cell[written] = cell[read];
        read += if cell[read] == b'"' { 2 } else { 1 };
        written += 1;
    }
    written
}

/// Lines come with and without a separator at either end, and `null` stands for no value.
pub fn split_at_hashes(cursor: &mut Cursor<'_>, leading: bool, width: usize) {
    let mut start = cursor.at;
    loop {
        let end = cursor.marks.next_from(cursor.text, start);
        let separates = cursor.text[end..].starts_with(HASHES);
        if !separates && cursor.text.get(end) == Some(&b'#') {
            continue;
        }
        let cell = &cursor.text[start..end];
        if separates || !cell.trim_ascii().is_empty() {
            cursor.cells.push(if cell == b"null" { end..end } else { start..end });
        }
        if !separates {
            if cursor.text[cursor.at..].starts_with(HASHES) && (leading || cursor.cells.len() > width) {
                cursor.cells.remove(0);
            }
            return end_line(cursor, end + 1);
        }
        start = end + HASHES.len();
    }
}

#[inline]
fn end_line(cursor: &mut Cursor<'_>, next: usize) {
    if let Some(last) = cursor.cells.last_mut()
        && cursor.text[last.clone()].ends_with(b"\r")
    {
        last.end -= 1;
    }
    cursor.at = next;
    cursor.line += 1;
}
