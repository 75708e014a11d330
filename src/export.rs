//! The chain export: every deposit of a window, in order of block time, from one snapshot.

use std::io::Write;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::{
    catalog::Catalog,
    deposit::DepositView,
    model::Deposit,
    store::{self, Tx},
    window::Window,
};

pub const ALL_TIME: Window = Timestamp::UNIX_EPOCH..Timestamp::MAX;

#[rustfmt::skip]
pub const COLUMNS: [&str; 17] = [
    "id", "chain", "block_number", "block_hash", "block_time", "tx_hash", "kind", "from", "address", "user_id",
    "asset", "amount", "amount_raw", "fee", "net", "status", "credited_at",
];

const PAGE: u64 = 5_000;
const TXT_SEPARATOR: &str = "#_#";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
    /// Data-Reconcile's text, with `#_#` between cells
    Txt,
}

/// Reads a window's deposits a page at a time.
pub struct Pages {
    window: Window,
    after: Option<(Timestamp, u64)>,
}

impl Pages {
    pub fn new(window: Window) -> Self {
        Self { window, after: None }
    }

    pub async fn next(&mut self, tx: &mut Tx) -> Result<Option<Vec<Deposit>>> {
        let page = store::deposits::page_by_time(tx, &self.window, self.after, PAGE).await?;
        let Some((seq, last)) = page.last() else { return Ok(None) };
        self.after = Some((last.block_time, *seq));
        Ok(Some(page.into_iter().map(|(_, deposit)| deposit).collect()))
    }
}

pub async fn write(
    tx: &mut Tx,
    catalog: &Catalog,
    window: Window,
    format: Format,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    write_rows(format, [COLUMNS.map(String::from)], out)?;
    let mut pages = Pages::new(window);
    while let Some(page) = pages.next(tx).await? {
        let views = page.iter().map(|deposit| DepositView::new(deposit, catalog)).collect::<Result<Vec<_>>>()?;
        if format == Format::Jsonl {
            for view in &views {
                writeln!(out, "{}", serde_json::to_string(view)?)?;
            }
        }
        write_rows(format, views.into_iter().map(cells), out)?;
    }
    Ok(out.flush()?)
}

/// In the order of [`COLUMNS`]. What is absent is empty.
pub fn cells(view: DepositView) -> [String; 17] {
    [
        view.id,
        view.chain,
        view.block_number.to_string(),
        view.block_hash,
        view.block_time.to_string(),
        view.tx_hash.unwrap_or_default(),
        view.kind.to_string(),
        view.from.unwrap_or_default(),
        view.address,
        view.user_id,
        view.asset,
        view.amount,
        view.amount_raw,
        view.fee,
        view.net,
        view.status.to_string(),
        view.credited_at.map(|time| time.to_string()).unwrap_or_default(),
    ]
}

fn write_rows(format: Format, rows: impl IntoIterator<Item = [String; 17]>, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Jsonl => {}
        Format::Csv => {
            let mut csv = csv::Writer::from_writer(Vec::new());
            rows.into_iter().try_for_each(|row| csv.write_record(row.map(as_text)))?;
            out.write_all(&csv.into_inner()?)?;
        }
        Format::Txt => {
            for row in rows {
                // Split as a reader would, since a cell that ends in "#_" shifts the separator too.
                let line = row.join(TXT_SEPARATOR) + TXT_SEPARATOR;
                let survives = line.split_terminator(TXT_SEPARATOR).eq(&row);
                ensure!(survives, "txt has no way to write the {TXT_SEPARATOR} in {}: use csv or jsonl", row[0]);
                writeln!(out, "{TXT_SEPARATOR}{line}")?;
            }
        }
    }
    Ok(())
}

/// Keeps a spreadsheet from running the cell as a formula. `reconcile` reads it back without the guard.
pub fn as_text(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '\'', '`']) { format!("'{cell}") } else { cell }
}
