//! JSON objects as rows: in an array, one to a line, or alone.
//!
//! Numbers stay as they are spelled, and strings as bytes, so neither a long amount nor a stray byte is harmed.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use super::{
    Block, Place,
    block::MAX_COLUMNS,
    cursor::Cursor,
    marks::{Marks, count},
};

pub const STRING_MARKS: [u8; 3] = [b'"', b'\\', b'\n'];
const MAX_DEPTH: usize = 64;
/// Where an API's answer keeps its rows.
const LIST_KEYS: [&str; 8] = ["data", "rows", "items", "records", "result", "results", "list", "deposits"];
const ABSENT: Range<usize> = 0..0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub container: Container,
    /// Rows are then numbered as records.
    pub on_one_line: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    None,
    Array,
    /// An array in an object, as in `{"data": […]}`.
    Wrapped,
}

/// Whether a text is JSON, and not a title in brackets.
pub fn starts_like_json(text: &[u8]) -> bool {
    let mut tokens = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (tokens.next(), tokens.next()),
        (Some(b'['), Some(b'{' | b'[' | b']') | None) | (Some(b'{'), Some(b'"' | b'}'))
    )
}

/// The columns are the keys of the first objects, in the order in which they appear.
pub fn find_columns(head: &Block) -> Result<(Shape, Vec<String>, Place)> {
    let (container, start) = find_container(head);
    let line = head.start.line + count(b'\n', &head.bytes()[..start]);
    let mut first_row = Place { offset: head.start.offset + start as u64, line };
    let mut shape = Shape { container, on_one_line: false };
    let mut block = head.after(first_row).whole_rows(last_object_end);
    ensure!(block.last || block.length > 0, "its first object is longer than the limit of 256 KiB");
    let mut cursor = cursor_over(block.bytes_mut(), line);
    let (mut columns, mut seen, mut objects) = (Vec::new(), hashbrown::HashSet::new(), 0);
    while skip_to_object(&mut cursor, shape).is_ok() && cursor.at < cursor.text.len() {
        let object_line = cursor.line;
        let keys = members(&mut cursor, |cursor, key| {
            if seen.insert(cursor.text[key.clone()].to_vec()) {
                columns.push(String::from_utf8_lossy(&cursor.text[key]).into_owned());
            }
            value(cursor).map(drop)
        });
        keys.with_context(|| format!("line {object_line}"))?;
        objects += 1;
        shape.on_one_line = objects > 1 && cursor.line == line;
    }
    ensure!(columns.len() <= MAX_COLUMNS, "it has more than the limit of {MAX_COLUMNS} keys");
    if shape.on_one_line {
        first_row.line = 1;
    }
    Ok((shape, columns, first_row))
}

/// What holds the rows, and the position just inside it.
fn find_container(head: &Block) -> (Container, usize) {
    let mut head = head.clone();
    let mut cursor = cursor_over(head.bytes_mut(), 1);
    if peek(&mut cursor) == Some(b'[') {
        return (Container::Array, cursor.at + 1);
    }
    let mut found = (Container::None, 0);
    // The walk ends in an error once the list is found, or where the head breaks off.
    _ = members(&mut cursor, |cursor, key| {
        let list_key = LIST_KEYS.iter().any(|name| name.as_bytes() == &cursor.text[key.clone()]);
        if list_key && peek(cursor) == Some(b'[') && starts_like_json(&cursor.text[cursor.at..]) {
            found = (Container::Wrapped, cursor.at + 1);
            bail!("found");
        }
        value(cursor).map(drop)
    });
    found
}

fn cursor_over(text: &mut [u8], line: u32) -> Cursor<'_> {
    Cursor { text, at: 0, line, marks: Marks::new(STRING_MARKS), cells: Vec::new(), expects_end: false }
}

/// Where the last whole object ends, and how many there are.
pub fn last_object_end(text: &[u8]) -> Option<(usize, u32)> {
    let mut marks = Marks::new([b'"', b'\\', b'{', b'}']);
    let (mut depth, mut in_string, mut from, mut objects, mut end) = (0_usize, false, 0, 0, None);
    loop {
        let mark = marks.next_from(text, from);
        match text.get(mark) {
            None => return end,
            Some(b'"') => in_string = !in_string,
            Some(b'\\') => from = mark + 2,
            Some(_) if in_string => {}
            Some(b'{') => depth += 1,
            Some(_) if depth > 1 => depth -= 1,
            Some(_) => {
                (depth, objects) = (0, objects + 1);
                end = Some((mark + 1, objects));
            }
        }
    }
}

/// Moves to the next object, or else to the end of the text.
#[inline]
pub fn skip_to_object(cursor: &mut Cursor<'_>, shape: Shape) -> Result<()> {
    let record = cursor.line;
    if peek(cursor) == Some(b',') {
        cursor.at += 1;
    }
    let next = peek(cursor);
    if shape.on_one_line {
        cursor.line = record;
    }
    let open = shape.container != Container::None && cursor.expects_end;
    match next {
        Some(b'{') => {}
        None => ensure!(!open, "the array never closes: was the file cut short?"),
        Some(b']') if open => {
            let rest = &cursor.text[cursor.at + 1..];
            let ends_well = match shape.container {
                Container::Wrapped => {
                    let others = serde_json::from_slice::<serde_json::Map<_, _>>(&[br#"{"":0"#, rest].concat());
                    others.is_ok_and(|others| !others.values().any(|other| other[0].is_object()))
                }
                _ => rest.trim_ascii().is_empty(),
            };
            ensure!(ends_well, "more follows the array of rows: give each array a file of its own");
            (cursor.at, cursor.expects_end) = (cursor.text.len(), false);
        }
        Some(_) => bail!("each row must be a JSON object, with the names of its columns as keys"),
    }
    Ok(())
}

#[inline]
pub fn split(
    cursor: &mut Cursor<'_>,
    shape: Shape,
    columns: &[String],
    positions: &HashMap<Vec<u8>, usize>,
) -> Result<()> {
    let record = cursor.line;
    cursor.cells.resize(columns.len(), ABSENT);
    let mut expected = 0;
    members(cursor, |cursor, key| {
        let key = &cursor.text[key];
        let column = match columns.get(expected) {
            Some(name) if name.as_bytes() == key => Some(expected),
            _ => positions.get(key).copied(),
        };
        let value = value(cursor)?;
        if let Some(column) = column {
            ensure!(cursor.cells[column] == ABSENT, "it has the key {:?} twice: keep one", columns[column]);
            (cursor.cells[column], expected) = (value, column + 1);
        }
        Ok(())
    })?;
    // Or it would pass for a blank row.
    ensure!(expected > 0, "it has none of the keys of the objects before it");
    if shape.on_one_line {
        cursor.line = record + 1;
    }
    Ok(())
}

/// Walks the object at the cursor. `take_value` gets each key, and must move past its value.
#[inline(always)]
fn members(
    cursor: &mut Cursor<'_>,
    mut take_value: impl FnMut(&mut Cursor<'_>, Range<usize>) -> Result<()>,
) -> Result<()> {
    expect(cursor, b'{')?;
    while peek(cursor) != Some(b'}') {
        let key = string(cursor)?;
        expect(cursor, b':')?;
        take_value(cursor, key)?;
        if peek(cursor) != Some(b'}') {
            expect(cursor, b',')?;
        }
    }
    cursor.at += 1;
    Ok(())
}

#[inline(always)]
fn value(cursor: &mut Cursor<'_>) -> Result<Range<usize>> {
    match peek(cursor) {
        Some(b'"') => string(cursor),
        Some(b'{' | b'[') => nested(cursor),
        _ => {
            let (start, rest) = (cursor.at, &cursor.text[cursor.at..]);
            let length =
                rest.iter().take_while(|byte| matches!(byte, b'-'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'+')).count();
            ensure!(length > 0, "it is not valid JSON: a value is missing");
            cursor.at += length;
            Ok(if &rest[..length] == b"null" { start..start } else { start..cursor.at })
        }
    }
}

#[inline(always)]
fn string(cursor: &mut Cursor<'_>) -> Result<Range<usize>> {
    expect(cursor, b'"')?;
    let start = cursor.at;
    let escaped = skip_string(cursor)?;
    if escaped { Ok(unescape(cursor.text, start..cursor.at - 1)) } else { Ok(start..cursor.at - 1) }
}

/// Moves past the closing quote, and returns whether there were escapes.
#[inline(always)]
fn skip_string(cursor: &mut Cursor<'_>) -> Result<bool> {
    let mut escaped = false;
    loop {
        let mark = cursor.marks.next_from(cursor.text, cursor.at);
        match cursor.text.get(mark) {
            Some(b'"') => {
                cursor.at = mark + 1;
                return Ok(escaped);
            }
            Some(b'\\') => (cursor.at, escaped) = (mark + 2, true),
            _ => bail!("it is not valid JSON: a string never closes; was the file cut short?"),
        }
    }
}

/// A string that cannot be unescaped stays as it is, which matters only if its column is used.
fn unescape(text: &mut [u8], string: Range<usize>) -> Range<usize> {
    let Ok(plain) = serde_json::from_slice::<String>(&text[string.start - 1..=string.end]) else { return string };
    let shorter = string.start..string.start + plain.len();
    text[shorter.clone()].copy_from_slice(plain.as_bytes());
    shorter
}

/// An array or object within a row is one cell, spelled as it is in the file.
fn nested(cursor: &mut Cursor<'_>) -> Result<Range<usize>> {
    let (start, mut depth) = (cursor.at, 0);
    loop {
        let byte = peek(cursor).context("it is not valid JSON: a bracket never closes; was the file cut short?")?;
        cursor.at += 1;
        match byte {
            b'"' => _ = skip_string(cursor)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Ok(start..cursor.at),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        ensure!(depth <= MAX_DEPTH, "it is nested deeper than the limit of {MAX_DEPTH} levels");
    }
}

#[inline(always)]
fn expect(cursor: &mut Cursor<'_>, token: u8) -> Result<()> {
    ensure!(
        peek(cursor) == Some(token),
        "it is not valid JSON: expected `{}`; was the file cut short?",
        char::from(token)
    );
    cursor.at += 1;
    Ok(())
}

/// Moves past white space, to the byte that it returns.
#[inline(always)]
fn peek(cursor: &mut Cursor<'_>) -> Option<u8> {
    loop {
        let byte = *cursor.text.get(cursor.at)?;
        if byte > b' ' || !byte.is_ascii_whitespace() {
            return Some(byte);
        }
        cursor.line += u32::from(byte == b'\n');
        cursor.at += 1;
    }
}
