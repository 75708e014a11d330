//! Rows that never were text, laid out as bytes so that they take the same path as those that were.
//!
//! A row is its length, its number, then each cell after its own length.

use std::io::{self, Read};

use anyhow::Result;

use super::{Block, Place, cursor::Cursor};

/// Some rows for [`super::Table::from_rows`].
#[derive(Debug, Default)]
pub struct Batch(Vec<u8>);

impl Batch {
    pub fn push<Cell: AsRef<[u8]>>(&mut self, line: u32, cells: impl IntoIterator<Item = Cell>) {
        let start = self.0.len();
        self.0.extend_from_slice(&[0; 4]);
        self.0.extend_from_slice(&line.to_le_bytes());
        for cell in cells {
            self.0.extend_from_slice(&(cell.as_ref().len() as u32).to_le_bytes());
            self.0.extend_from_slice(cell.as_ref());
        }
        let length = (self.0.len() - start) as u32;
        self.0[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    /// Whether it is large enough to hand on.
    pub fn is_full(&self) -> bool {
        self.0.len() >= 64 << 10
    }

    /// For [`super::Table::rows`] of a table that was made from batches.
    pub fn into_block(self) -> Block {
        Block::of(self.0, Place::START, true)
    }
}

pub fn reader(batches: impl Iterator<Item = Result<Batch>> + Send) -> impl Read + Send {
    Reader { batches: batches.fuse(), current: io::Cursor::default() }
}

struct Reader<I> {
    batches: I,
    current: io::Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Batch>>> Read for Reader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(batch) = self.batches.next() else { return Ok(0) };
            self.current = io::Cursor::new(batch.map_err(|error| io::Error::other(format!("{error:#}")))?.0);
        }
        self.current.read(buffer)
    }
}

pub fn last_row_end(bytes: &[u8]) -> Option<usize> {
    let next = |&start: &usize| Some(start + number_at(bytes, start)?).filter(|&end| end <= bytes.len());
    std::iter::successors(next(&0), next).last()
}

/// Returns the row's number. Cells left off its end are blank.
#[inline]
pub fn split(cursor: &mut Cursor<'_>, width: usize) -> Option<u32> {
    let row = cursor.text.get(..cursor.at + number_at(cursor.text, cursor.at)?)?;
    let line = number_at(row, cursor.at + 4)? as u32;
    cursor.at += 8;
    while let Some(length) = number_at(row, cursor.at) {
        cursor.cells.push(cursor.at + 4..cursor.at + 4 + length);
        cursor.at += 4 + length;
    }
    cursor.cells.resize(cursor.cells.len().max(width), 0..0);
    Some(line)
}

#[inline]
fn number_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}
