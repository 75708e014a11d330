//! The files of a run. The CSV files are whole; the page and the workbook keep a part, and say so.

mod page;
mod sheet;
mod text;
mod workbook;

use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rayon::prelude::*;
use tempfile::NamedTempFile;

pub use text::describe;

use self::sheet::{Columns, Line};
use super::{Cause, Field, Item, Outcome, Summary};

/// A late line is still kept while its cause has had fewer than this, so that no cause goes unseen.
const KEPT_OF_EACH_CAUSE: usize = 50;

/// Writes the items as they come. No report in the folder changes before [`Reports::finish`].
pub struct Reports {
    folder: PathBuf,
    columns: Columns,
    breaks: Listing,
    not_credited: Listing,
}

/// All lines on disk, and the first few in memory.
struct Listing {
    file: NamedTempFile,
    lines: u64,
    kept: Vec<Line>,
    by_cause: HashMap<Option<Cause>, usize>,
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

impl Listing {
    fn new(folder: &Path, columns: &Columns) -> Result<Self> {
        let mut file = draft(folder)?;
        file.write_all(&sheet::to_csv([&columns.names[..]])?)?;
        Ok(Self { file, lines: 0, kept: Vec::new(), by_cause: HashMap::new() })
    }

    fn add(&mut self, lines: Vec<Line>) -> Result<()> {
        let chunks = lines.par_chunks(256).map(|lines| sheet::to_csv(lines.iter().map(|line| &line.cells[..])));
        for chunk in chunks.collect::<Result<Vec<_>>>()? {
            self.file.write_all(&chunk)?;
        }
        self.lines += lines.len() as u64;
        for mut line in lines {
            let of_its_cause = self.by_cause.entry(line.cause).or_default();
            *of_its_cause += 1;
            line.is_example = *of_its_cause <= KEPT_OF_EACH_CAUSE;
            if self.kept.len() < workbook::MAX_LINES || line.is_example {
                self.kept.push(line);
            }
        }
        Ok(())
    }

    /// The first lines and the examples of each cause, and a sentence about the rest if there are any.
    fn part(&self, first: usize, whole: &str) -> (Vec<&Line>, Option<String>) {
        let lines = self.kept.iter().enumerate().filter(|(index, line)| *index < first || line.is_example);
        let lines: Vec<_> = lines.map(|(_, line)| line).collect();
        let shown = lines.len() as u64;
        let [some, all, rest] = [shown, self.lines, self.lines - shown].map(text::count);
        (
            lines,
            (shown < self.lines)
                .then(|| format!("This shows {some} of {all} rows and leaves out {rest}. {whole} has them all.")),
        )
    }
}

/// A file that is removed unless it is given its name. It gets the permissions of any new file.
fn draft(folder: &Path) -> Result<NamedTempFile> {
    let create = |path: &Path| fs::File::create_new(path);
    tempfile::Builder::new().prefix(".draft-").make_in(folder, create).with_context(|| cannot_write(folder))
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write the reports in {}", folder.display())
}
