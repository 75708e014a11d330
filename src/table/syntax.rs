//! The ways in which bytes can spell rows.

use std::fmt;

use hashbrown::HashMap;

use super::{delimited::Dialect, json, marks::count, packed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Delimited(Dialect),
    /// Cells between `#_#`, without quoting. `leading` is whether the header starts with one.
    Hashes {
        newline: u8,
        leading: bool,
    },
    Json(json::Shape),
    /// Our own, for workbooks and queries.
    Packed,
}

/// All that is needed to split a block.
#[derive(Clone, Debug)]
pub struct Layout {
    pub syntax: Syntax,
    pub columns: Vec<String>,
    /// Each column's position, for JSON's keys.
    pub positions: HashMap<Vec<u8>, usize>,
    /// Whether the rows may be followed by totals.
    pub footers: bool,
}

impl Layout {
    pub fn new(syntax: Syntax, columns: Vec<String>) -> Self {
        let positions =
            columns.iter().enumerate().map(|(position, name)| (name.clone().into_bytes(), position)).collect();
        Self { syntax, columns, positions, footers: !matches!(syntax, Syntax::Json(_)) }
    }
}

impl Syntax {
    /// Where the last whole row ends, and the number of lines up to there. The text starts with a row.
    pub fn last_row_end(&self, text: &[u8]) -> Option<(usize, u32)> {
        let (end, newline) = match *self {
            Self::Delimited(dialect) => (dialect.last_row_end(text)?, dialect.newline),
            Self::Hashes { newline, .. } => (memchr::memrchr(newline, text)? + 1, newline),
            Self::Json(shape) => match json::last_object_end(text)? {
                counted if shape.on_one_line => return Some(counted),
                (end, _) => (end, b'\n'),
            },
            Self::Packed => return Some((packed::last_row_end(text)?, 0)),
        };
        Some((end, count(newline, &text[..end])))
    }

    /// What a row's number counts.
    pub fn unit(&self) -> &'static str {
        match self {
            Self::Json(shape) if shape.on_one_line => "record",
            Self::Packed => "row",
            _ => "line",
        }
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delimited(dialect) => match dialect.delimiter {
                b',' => f.write_str("CSV"),
                b';' => f.write_str("CSV with semicolons"),
                b'\t' => f.write_str("TSV"),
                other => write!(f, "text separated by {}", char::from(other)),
            },
            Self::Hashes { .. } => f.write_str("text separated by #_#"),
            Self::Json(shape) if shape.container == json::Container::None => f.write_str("JSON Lines"),
            Self::Json(_) => f.write_str("JSON"),
            Self::Packed => f.write_str("rows"),
        }
    }
}
