//! Reads people's tabular files as they come: CSV and its kin, `#_#` text, JSON and workbooks, gzipped or not.
//!
//! Every format becomes a stream of [`Block`]s of whole rows, which any number of threads can split into cells.
//! No row is passed over except a blank one, and what stands above the header or in a totals footer.

mod block;
mod cursor;
mod delimited;
mod feed;
mod footer;
mod header;
mod input;
mod json;
mod marks;
mod names;
mod packed;
mod row;
mod syntax;
mod workbook;

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use block::{Block, MAX_COLUMNS, MAX_ROW_BYTES, Place};
pub use delimited::SEPARATOR;
pub use encoding_rs::Encoding;
pub use names::{fold_name, without_unit};

use feed::{Feed, Reread};
pub use footer::{FooterLine, beside_total_label};
pub use input::Digest;
use input::{Content, Input};
pub use packed::Batch;
pub use row::{OwnedRow, Row, Rows, clean, utf8};
use syntax::{Layout, Syntax};

const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For text without a byte order mark. UTF-8 unless given.
    pub encoding: Option<&'static Encoding>,
    /// Unless given, the one sheet that has a known header.
    pub sheet: Option<String>,
    /// Whether a workbook's number cells are spelled with a decimal comma, to agree with its text cells.
    pub decimal_comma: bool,
    /// A folder for a nameless copy of rows that cannot be read twice in place. [`Table::row_at`] needs it.
    pub scratch: Option<PathBuf>,
}

pub struct Table {
    name: String,
    format: String,
    layout: Layout,
    sample: Vec<OwnedRow>,
    feed: Mutex<Feed>,
    reread: Option<Reread>,
    input: Input,
}

impl Table {
    /// Opens a file and finds its header: the row with the most `known` column names, however they are cased or spaced.
    pub fn open(path: &Path, options: &Options, known: &[&str]) -> Result<Self> {
        let name = path.display().to_string();
        let known = header::Known::new(known);
        let open = || match input::open(path, options.encoding)? {
            (input, Content::Text(text)) => Self::read(&name, input, text, options, |head| header::find(head, &known)),
            (input, Content::Workbook(bytes)) => {
                let (sheet, rows) = workbook::open(bytes, options.sheet.as_deref(), options.decimal_comma, &known)?;
                let find = |head: &Block| header::find_as(Syntax::Packed, head, &known);
                Ok(Self { format: format!("sheet {sheet:?}"), ..Self::read(&name, input, rows, options, find)? })
            }
        };
        open().with_context(|| name.clone())
    }

    /// Any other source of rows, such as a query. One that ends early must end with an error.
    pub fn from_rows(
        name: &str,
        columns: Vec<String>,
        batches: impl Iterator<Item = Result<Batch>> + Send + 'static,
        options: &Options,
    ) -> Result<Self> {
        let (input, rows) = input::stream(packed::reader(batches));
        let layout = Layout { footers: false, ..Layout::new(Syntax::Packed, columns) };
        Self::read(name, input, rows, options, |_| Ok((layout, Place::START))).with_context(|| name.to_owned())
    }

    fn read(
        name: &str,
        input: Input,
        content: Box<dyn Read + Send>,
        options: &Options,
        find_header: impl FnOnce(&Block) -> Result<(Layout, Place)>,
    ) -> Result<Self> {
        let mut feed = Feed::new(content)?;
        let (layout, first_row) = find_header(&feed.peek())?;
        feed.skip_to(first_row);
        let reread = options.scratch.as_deref().map(|folder| feed.keep(input.in_place(), folder)).transpose()?;

        // A fault in these rows is reported when they are read in earnest.
        let mut head = feed.peek().whole_rows(|text| layout.syntax.last_row_end(text));
        footer::take(&mut head, &layout);
        let mut rows = Rows::new(&layout, &mut head);
        let sample = std::iter::from_fn(|| Some(rows.next_row().ok()??.to_owned())).take(SAMPLE_ROWS).collect();
        let format = layout.syntax.to_string();
        Ok(Self { name: name.into(), format, layout, sample, feed: Mutex::new(feed), reread, input })
    }

    /// Visits every row in order. Any error gains the name of the file and the line.
    pub fn for_each_row(&self, mut visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        let mut block = Block::default();
        while self.next_block(&mut block)? {
            let mut rows = self.rows(&mut block);
            while let Some(row) = rows.next_row().with_context(|| self.name.clone())? {
                let line = row.place.line;
                visit(row).with_context(|| self.locate(line))?;
            }
        }
        Ok(())
    }

    /// Fills `block` with the next rows, unless there are none left.
    pub fn next_block(&self, block: &mut Block) -> Result<bool> {
        self.feed().next(block, &self.layout).with_context(|| self.name.clone())
    }

    /// Whether [`Self::next_block`] would have to wait for another thread.
    pub fn is_busy(&self) -> bool {
        self.feed.try_lock().is_err()
    }

    pub fn rows<'a>(&'a self, block: &'a mut Block) -> Rows<'a> {
        Rows::new(&self.layout, block)
    }

    /// Reads again a row that was read before.
    pub fn row_at<T>(&self, place: Place, visit: impl FnOnce(Row<'_>) -> Result<T>) -> Result<T> {
        let reread = self.reread.as_ref().context("the table was opened without a scratch folder")?;
        let mut size = 512;
        while size <= 8 * MAX_ROW_BYTES {
            let mut block = reread.block_at(place, size)?;
            let reaches_the_end = block.last;
            let mut rows = self.rows(&mut block);
            if rows.advance().unwrap_or(false) && (reaches_the_end || !rows.is_exhausted()) {
                return visit(rows.current());
            }
            size *= 8;
        }
        bail!("{} changed while it was being read: run again once it is complete", self.name)
    }

    /// The column with the first of these names that the header has.
    pub fn column(&self, names: &[&str]) -> Result<Option<usize>> {
        header::position(self.columns(), names).with_context(|| self.name.clone())
    }

    /// As [`Self::column`], but it must be there.
    pub fn required_column(&self, names: &[&str]) -> Result<usize> {
        self.column(names)?
            .ok_or_else(|| anyhow!("{} has no column {:?}; {}", self.name, names[0], self.describe_columns()))
    }

    /// What the header holds, for a message about a column that it lacks.
    pub fn describe_columns(&self) -> String {
        if self.columns().iter().any(|name| name.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
            return format!("its header is {}", row::WRONG_ENCODING);
        }
        let names: Vec<_> = self.columns().iter().take(40).map(|name| format!("{name:.80?}")).collect();
        format!("its columns are {}", names.join(", "))
    }

    pub fn columns(&self) -> &[String] {
        &self.layout.columns
    }

    /// Gives columns to a table that has no way to state any: an empty JSON array.
    pub fn assume_columns(&mut self, columns: Vec<String>) {
        if self.columns().is_empty() {
            self.layout = Layout::new(self.layout.syntax, columns);
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The format in words.
    pub fn format(&self) -> &str {
        &self.format
    }

    /// Where the comma is the decimal mark, spreadsheets write semicolons or tabs.
    pub fn may_have_decimal_commas(&self) -> bool {
        matches!(self.layout.syntax, Syntax::Delimited(dialect) if matches!(dialect.delimiter, b';' | b'\t'))
    }

    /// The first rows.
    pub fn sample(&self) -> &[OwnedRow] {
        &self.sample
    }

    /// A line of this table, as a person would look for it.
    pub fn locate(&self, line: u32) -> String {
        format!("{}: {} {line}", self.name, self.layout.syntax.unit())
    }

    /// The lines under the last row. Known once every block is read.
    pub fn footer(&self) -> Vec<FooterLine> {
        self.feed().footer.clone()
    }

    /// The offset at which the rows read so far end.
    pub fn extent(&self) -> u64 {
        self.feed().next.offset
    }

    /// The bytes read so far, and the size of the file if it has one.
    pub fn progress(&self) -> (u64, Option<u64>) {
        self.input.progress()
    }

    /// Of the bytes as they are stored. Known once every block is read.
    pub fn digest(&self) -> Result<Digest> {
        ensure!(
            self.input.is_unchanged()?,
            "{} changed while it was being read: run again once it is complete",
            self.name
        );
        Ok(self.input.digest())
    }

    fn feed(&self) -> MutexGuard<'_, Feed> {
        self.feed.lock().expect("reading a block does not panic")
    }
}

/// An encoding by any of its labels, such as `gbk` or `windows-1252`.
pub fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).with_context(|| {
        format!("{label:?} is not an encoding: use a name such as gbk, big5, windows-1252 or utf-16le")
    })
}

#[cfg(test)]
mod tests;
