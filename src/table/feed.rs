//! Cuts a stream into blocks of whole rows. This is the only part of reading a table that is serial.

use std::{fs::File, io::Read, os::unix::fs::FileExt, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};

use super::{
    Place,
    block::{Block, MAX_ROW_BYTES},
    footer::{self, FooterLine},
    syntax::Layout,
};

/// Held back from every block but the last, so that the last has the whole footer.
const FOOTER_BYTES: usize = 16 << 10;

pub struct Feed {
    stream: Box<dyn Read + Send>,
    /// What is read and not yet handed out, from `next` on.
    rest: Vec<u8>,
    pub next: Place,
    stream_ended: bool,
    finished: bool,
    copy: Option<Arc<File>>,
    pub footer: Vec<FooterLine>,
}

/// A file that has each row at its offset.
pub struct Reread(Arc<File>);

impl Feed {
    pub fn new(mut stream: Box<dyn Read + Send>) -> Result<Self> {
        let mut head = Block::default();
        let stream_ended = head.read_more(&mut stream)?;
        let rest = head.bytes().to_vec();
        Ok(Self { stream, rest, next: Place::START, stream_ended, finished: false, copy: None, footer: Vec::new() })
    }

    /// What comes next, which may end within a row.
    pub fn peek(&self) -> Block {
        Block::of(self.rest.clone(), self.next, self.stream_ended)
    }

    pub fn skip_to(&mut self, place: Place) {
        self.rest.drain(..(place.offset - self.next.offset) as usize);
        self.next = place;
    }

    /// Makes the rows from here on readable a second time.
    pub fn keep(&mut self, in_place: Option<Arc<File>>, scratch: &Path) -> Result<Reread> {
        if let Some(file) = in_place {
            return Ok(Reread(file));
        }
        let copy = tempfile::tempfile_in(scratch).with_context(|| format!("cannot write in {}", scratch.display()))?;
        Ok(Reread(self.copy.insert(Arc::new(copy)).clone()))
    }

    pub fn next(&mut self, block: &mut Block, layout: &Layout) -> Result<bool> {
        // It stays finished after an error, or the next caller would go on from the wrong place.
        if std::mem::replace(&mut self.finished, true) {
            return Ok(false);
        }
        (block.start, block.length) = (self.next, 0);
        block.extend(self.rest.len()).copy_from_slice(&self.rest);
        let (end, lines) = loop {
            self.stream_ended = self.stream_ended || block.read_more(&mut self.stream)?;
            if self.stream_ended {
                break (block.length, 0);
            }
            let searched = &block.bytes()[..block.length - FOOTER_BYTES];
            if let Some(cut) = layout.syntax.last_row_end(searched) {
                break cut;
            }
            let (unit, line) = (layout.syntax.unit(), self.next.line);
            ensure!(
                searched.len() <= MAX_ROW_BYTES,
                "{unit} {line} is longer than the limit of 4 MiB: is a quote left open?"
            );
        };
        self.rest.clear();
        self.rest.extend_from_slice(&block.bytes()[end..]);
        (block.length, block.last) = (end, self.stream_ended);
        if let Some(copy) = &self.copy {
            copy.write_all_at(block.bytes(), self.next.offset).context("cannot write a scratch copy of it")?;
        }
        let line = self.next.line.checked_add(lines).filter(|&line| line < 4_000_000_000);
        let line = line.context("it has more than the limit of 4 billion lines: split it")?;
        self.next = Place { offset: self.next.offset + end as u64, line };
        if block.last {
            self.footer = footer::take(block, layout);
        }
        self.finished = block.last;
        Ok(true)
    }
}

impl Reread {
    pub fn block_at(&self, start: Place, size: usize) -> Result<Block> {
        let mut buffer = vec![0; size];
        let length = self.0.read_at(&mut buffer, start.offset)?;
        Ok(Block { buffer, length, start, last: length < size })
    }
}
