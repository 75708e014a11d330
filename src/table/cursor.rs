//! The position within a block while its rows are split.

use std::ops::Range;

use super::marks::Marks;

/// What a syntax works on while it splits a row.
pub struct Cursor<'a> {
    /// Mutable, so that a cell can be unescaped where it lies.
    pub text: &'a mut [u8],
    pub at: usize,
    pub line: u32,
    pub marks: Marks<3>,
    pub cells: Vec<Range<usize>>,
    /// Whether the table must end within this text.
    pub expects_end: bool,
}
