//! The files of a run. The CSV files are whole; the page and the workbook keep a part, and say so.

mod listing;
mod page;
mod sheet;
mod text;
mod workbook;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rayon::prelude::*;

pub use text::describe;

use self::{
    listing::{Listing, cannot_write, draft},
    sheet::Columns,
};
use super::{Field, Item, Outcome, Summary};

/// Writes the items as they come. No report in the folder changes before [`Reports::finish`].
pub struct Reports {
    folder: PathBuf,
    columns: Columns,
    breaks: Listing,
    not_credited: Listing,
}

impl Reports {
    pub const FILES: [&str; 5] = ["report.html", "report.xlsx", "breaks.csv", "not_credited.csv", "summary.json"];

    pub fn new(folder: &Path, fields: &[Field]) -> Result<Self> {
        let columns = Columns::new(fields);
        let (breaks, not_credited) = (Listing::new(folder, &columns)?, Listing::new(folder, &columns)?);
        Ok(Self { folder: folder.into(), columns, breaks, not_credited })
    }

    pub fn add(&mut self, items: Vec<Item>) -> Result<()> {
        let listed = items.into_par_iter().with_min_len(64).filter(|item| item.outcome != Outcome::Matched);
        let lines: Vec<_> = listed.map(|item| self.columns.line(item)).collect();
        let (not_credited, breaks) = lines.into_iter().partition(|line| line.outcome == Outcome::NotCredited);
        let written = self.breaks.add(breaks).and_then(|()| self.not_credited.add(not_credited));
        written.with_context(|| cannot_write(&self.folder))
    }

    pub fn finish(self, summary: &Summary) -> Result<()> {
        let Self { folder, columns, breaks, not_credited } = self;
        let write = |content: Result<Vec<u8>>| {
            let mut file = draft(&folder)?;
            file.write_all(&content?).with_context(|| cannot_write(&folder))?;
            anyhow::Ok(file)
        };
        let (workbook, page) = rayon::join(
            || write(workbook::render(summary, &columns, &breaks, &not_credited)),
            || write(page::render(summary, &columns, &breaks, &not_credited)),
        );
        let json = write(Ok((serde_json::to_string_pretty(summary)? + "\n").into_bytes()));
        // The summary goes last, so that whoever waits for it finds the rest.
        for (file, name) in [page?, workbook?, breaks.file, not_credited.file, json?].into_iter().zip(Self::FILES) {
            file.persist(folder.join(name))
                .with_context(|| format!("cannot replace {}", folder.join(name).display()))?;
        }
        Ok(())
    }
}
