//! One list of a report: whole in a draft file, and in part in memory.

use std::{collections::HashMap, fs, io::Write, path::Path};

use anyhow::{Context, Result};
use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::{
    sheet::{self, Columns, Line},
    text,
};
use crate::reconcile::Cause;

pub const MAX_LINES: usize = 10_000;

/// A late line is still kept while its cause has had fewer than this, so that no cause goes unseen.
const KEPT_OF_EACH_CAUSE: usize = 50;

/// All lines on disk, and the first few in memory.
pub(super) struct Listing {
    pub(super) file: NamedTempFile,
    pub(super) lines: u64,
    kept: Vec<Line>,
    by_cause: HashMap<Option<Cause>, usize>,
}

impl Listing {
    pub(super) fn new(folder: &Path, columns: &Columns) -> Result<Self> {
        let mut file = draft(folder)?;
        file.write_all(&sheet::to_csv([&columns.names[..]])?)?;
        Ok(Self { file, lines: 0, kept: Vec::new(), by_cause: HashMap::new() })
    }

    pub(super) fn add(&mut self, lines: Vec<Line>) -> Result<()> {
        let chunks = lines.par_chunks(256).map(|lines| sheet::to_csv(lines.iter().map(|line| &line.cells[..])));
        for chunk in chunks.collect::<Result<Vec<_>>>()? {
            self.file.write_all(&chunk)?;
        }
        self.lines += lines.len() as u64;
        for mut line in lines {
            let of_its_cause = self.by_cause.entry(line.cause).or_default();
            *of_its_cause += 1;
            line.is_example = *of_its_cause <= KEPT_OF_EACH_CAUSE;
            if self.kept.len() < MAX_LINES || line.is_example {
                self.kept.push(line);
            }
        }
        Ok(())
    }

    /// The first lines and the examples of each cause, and a sentence about the rest if there are any.
    pub(super) fn part(&self, first: usize, whole: &str) -> (Vec<&Line>, Option<String>) {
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
pub(super) fn draft(folder: &Path) -> Result<NamedTempFile> {
    let create = |path: &Path| fs::File::create_new(path);
    tempfile::Builder::new().prefix(".draft-").make_in(folder, create).with_context(|| cannot_write(folder))
}

pub(super) fn cannot_write(folder: &Path) -> String {
    format!("cannot write the reports in {}", folder.display())
}
