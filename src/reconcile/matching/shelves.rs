//! Numbered piles of 32-byte slots that many threads fill at once. What exceeds the memory allowed goes to disk.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::{Context, Result, anyhow};

pub const SHELVES: usize = 256;
const PAGE_SLOTS: usize = 256;

pub type Slot = [u8; 32];

pub struct Shelves {
    shelves: Vec<Mutex<Vec<Page>>>,
    allowed_bytes: u64,
    stocked_bytes: AtomicU64,
    folder: PathBuf,
    /// It has no name, so it goes away however the process ends.
    file: OnceLock<std::io::Result<File>>,
}

enum Page {
    InMemory(Vec<Slot>),
    OnDisk { offset: u64, slots: usize },
}

/// One thread's open page for each shelf.
pub struct Stocker<'a> {
    shelves: &'a Shelves,
    pages: Box<[Vec<Slot>; SHELVES]>,
}

impl Shelves {
    pub fn new(allowed_bytes: u64, folder: &Path) -> Self {
        let shelves = (0..SHELVES).map(|_| Mutex::default()).collect();
        Self { shelves, allowed_bytes, stocked_bytes: AtomicU64::new(0), folder: folder.into(), file: OnceLock::new() }
    }

    pub fn stocker(&self) -> Stocker<'_> {
        Stocker { shelves: self, pages: Box::new([const { Vec::new() }; SHELVES]) }
    }

    /// Empties a shelf into `slots`, in no particular order.
    pub fn take(&self, shelf: usize, slots: &mut Vec<Slot>) -> Result<()> {
        slots.clear();
        let pages = std::mem::take(&mut *self.shelves[shelf].lock().expect("stocking does not panic"));
        for page in pages {
            match page {
                Page::InMemory(page) => slots.extend_from_slice(&page),
                Page::OnDisk { offset, slots: count } => {
                    let start = slots.len();
                    slots.resize(start + count, Slot::default());
                    self.file()?.read_exact_at(slots[start..].as_flattened_mut(), offset)?;
                }
            }
        }
        Ok(())
    }

    /// Leaves `open` empty.
    fn put(&self, shelf: usize, open: &mut Vec<Slot>) -> Result<()> {
        let bytes = size_of_val(&open[..]) as u64;
        let page = match self.stocked_bytes.fetch_add(bytes, Relaxed).checked_sub(self.allowed_bytes) {
            None => Page::InMemory(std::mem::take(open)),
            Some(offset) => {
                let written = self.file()?.write_all_at(open.as_flattened(), offset);
                written.with_context(|| format!("cannot write scratch data in {}", self.folder.display()))?;
                Page::OnDisk { offset, slots: open.drain(..).len() }
            }
        };
        self.shelves[shelf].lock().expect("stocking does not panic").push(page);
        Ok(())
    }

    fn file(&self) -> Result<&File> {
        let file = self.file.get_or_init(|| tempfile::tempfile_in(&self.folder));
        file.as_ref().map_err(|error| anyhow!("cannot write scratch data in {}: {error}", self.folder.display()))
    }
}

impl Stocker<'_> {
    #[inline(always)]
    pub fn add(&mut self, shelf: usize, slot: Slot) -> Result<()> {
        let page = &mut self.pages[shelf];
        if page.len() == page.capacity() {
            if !page.is_empty() {
                self.shelves.put(shelf, page)?;
            }
            page.reserve_exact(PAGE_SLOTS);
        }
        page.push(slot);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let mut filled = self.pages.iter_mut().enumerate().filter(|(_, page)| !page.is_empty());
        filled.try_for_each(|(shelf, page)| self.shelves.put(shelf, page))
    }
}
