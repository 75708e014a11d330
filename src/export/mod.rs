//! The chain export: every deposit of a window, in order of block time, from one snapshot.

mod rows;

use std::io::Write;

use anyhow::{Result, ensure};
use jiff::Timestamp;

pub use rows::{Cells, Column, Page, Pages};

use crate::{
    catalog::Catalog,
    deposit::DepositView,
    store::{self, Tx},
    table::SEPARATOR,
    window::Window,
};

pub const ALL_TIME: Window = Timestamp::UNIX_EPOCH..Timestamp::MAX;

const OBJECTS_A_PAGE: u64 = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
    /// Data-Reconcile's text, with `#_#` between cells
    Txt,
}

type Out<'a> = &'a mut (dyn Write + Send);

pub async fn write(tx: &mut Tx, catalog: &Catalog, window: Window, format: Format, out: Out<'_>) -> Result<()> {
    match format {
        Format::Jsonl => write_objects(tx, catalog, window, out).await?,
        Format::Txt => write_rows(tx, catalog, window, |cells| write_txt(cells, out)).await?,
        Format::Csv => {
            let mut csv = csv::WriterBuilder::new().buffer_capacity(64 << 10).from_writer(&mut *out);
            let write = |cells: &mut [String]| {
                cells.iter_mut().for_each(guard);
                // As an I/O error, so that a reader who left is known for one.
                csv.write_record(&*cells).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => error.into(),
                    other => anyhow::anyhow!("{other:?}"),
                })
            };
            write_rows(tx, catalog, window, write).await?;
            csv.flush()?;
        }
    }
    Ok(out.flush()?)
}

async fn write_rows(
    tx: &mut Tx,
    catalog: &Catalog,
    window: Window,
    mut write: impl FnMut(&mut [String]) -> Result<()>,
) -> Result<()> {
    write(&mut Column::names())?;
    let mut pages = Pages::new(window);
    let mut next = pages.next(tx, Column::ALL).await?;
    while let Some(page) = next {
        // The database works on the next page while this one is spelled.
        let spell = async { page.for_each_row(catalog, |cells| write(cells)) };
        (next, ()) = tokio::try_join!(biased; pages.next(tx, Column::ALL), spell)?;
    }
    Ok(())
}

/// As the API shows them.
async fn write_objects(tx: &mut Tx, catalog: &Catalog, window: Window, out: Out<'_>) -> Result<()> {
    let mut after = None;
    loop {
        let page = store::deposits::page_by_time(tx, &window, after, OBJECTS_A_PAGE).await?;
        let Some((seq, last)) = page.last() else { return Ok(()) };
        after = Some((last.block_time, *seq));
        for (_, deposit) in &page {
            writeln!(out, "{}", serde_json::to_string(&DepositView::new(deposit, catalog)?)?)?;
        }
    }
}

fn write_txt(cells: &[String], out: Out<'_>) -> Result<()> {
    // Split as a reader would, since a cell that ends in "#_" shifts the separator too.
    let line = cells.join(SEPARATOR) + SEPARATOR;
    let survives = line.split_terminator(SEPARATOR).eq(cells);
    ensure!(survives, "txt has no way to write the {SEPARATOR} in {}: use csv or jsonl", cells[0]);
    Ok(writeln!(out, "{SEPARATOR}{line}")?)
}

/// Keeps a spreadsheet from running the cell as a formula. `reconcile` reads it back without the guard.
pub fn guard(cell: &mut String) {
    if let [b'=' | b'+' | b'-' | b'@' | b'\'' | b'`', ..] = cell.as_bytes() {
        cell.insert(0, '\'');
    }
}

/// The cell with its [`guard`].
pub fn as_text(mut cell: String) -> String {
    guard(&mut cell);
    cell
}
