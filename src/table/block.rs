//! A run of whole rows as bytes, where it lies in its table, and the limits on its size.

use std::io::{self, Read};

/// The longest row. One that is longer most likely has a quote that never closes.
pub const MAX_ROW_BYTES: usize = 4 << 20;

pub const MAX_COLUMNS: usize = 16_384;

/// Small enough to stay in a core's cache from the read, through the digest, to the last cell.
pub const READ_BYTES: usize = 256 << 10;

/// Where a row starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// In the unpacked and decoded content.
    pub offset: u64,
    /// From 1. In a workbook it is the row, and in JSON that is all on one line, the record.
    pub line: u32,
}

impl Place {
    pub const START: Self = Self { offset: 0, line: 1 };
}

/// Whole rows. Reuse one from call to call.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Kept at its greatest length, so that it is not cleared before each read.
    pub(super) buffer: Vec<u8>,
    pub(super) length: usize,
    pub(super) start: Place,
    pub(super) last: bool,
}

impl Block {
    pub(super) fn of(buffer: Vec<u8>, start: Place, last: bool) -> Self {
        Self { length: buffer.len(), buffer, start, last }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.length]
    }

    /// Without the row in which it breaks off.
    pub(super) fn whole_rows(mut self, last_row_end: impl FnOnce(&[u8]) -> Option<(usize, u32)>) -> Self {
        if !self.last {
            self.length = last_row_end(self.bytes()).map_or(0, |(end, _)| end);
        }
        self
    }

    /// What follows a place in it.
    pub(super) fn after(&self, start: Place) -> Self {
        Self::of(self.bytes()[(start.offset - self.start.offset) as usize..].to_vec(), start, self.last)
    }

    pub(super) fn extend(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.length;
        self.length += bytes;
        self.buffer.resize(self.buffer.len().max(self.length), 0);
        &mut self.buffer[start..self.length]
    }

    /// Returns whether the stream ended.
    pub(super) fn read_more(&mut self, stream: &mut dyn Read) -> io::Result<bool> {
        let mut room = self.extend(READ_BYTES);
        while !room.is_empty() {
            match stream.read(room) {
                Ok(0) => break,
                Ok(length) => room = &mut room[length..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let unfilled = room.len();
        self.length -= unfilled;
        Ok(unfilled > 0)
    }
}
