//! The rows of one sheet of an `.xlsx`, `.xls` or `.ods` file, with each cell spelled as text.

mod cells;
mod xlsx;
mod xml;

use std::{
    io::{Cursor, Read},
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result, anyhow, bail};
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};

use self::{
    cells::{Gathered, Sheet, Take, spell, use_decimal_comma},
    xlsx::{Archive, Xlsx},
};
use super::{
    Batch,
    header::{self, Known},
    input, packed,
    syntax::Syntax,
};

const UNREADABLE: &str = "it is not a workbook that can be read: if it is damaged, has a password, or is a zip archive, \
                          save it again as .xlsx or CSV";

enum Workbook {
    Xlsx(Xlsx),
    Other(Box<Sheets<Cursor<Arc<[u8]>>>>),
}

/// The name of the sheet, and its rows, which a thread of their own unpacks.
pub fn open(
    bytes: Vec<u8>,
    sheet: Option<&str>,
    decimal_comma: bool,
    known: &Known,
) -> Result<(String, Box<dyn Read + Send>)> {
    let mut workbook = Workbook::open(bytes.into())?;
    let sheets = workbook.sheets();
    let sheet = choose_sheet(&mut workbook, &sheets, sheet, known)?;

    let (sender, receiver) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let mut batch = Batch::default();
        let read = workbook.read(sheet, decimal_comma, &mut |line, cells| {
            batch.push(line, cells);
            !batch.is_full() || sender.send(Ok(Some(std::mem::take(&mut batch)))).is_ok()
        });
        _ = sender.send(Ok(Some(batch)));
        _ = sender.send(read.map(|()| None));
    });
    // The end is a message of its own, so that a thread that died does not pass for a sheet that ended.
    let batches = std::iter::from_fn(move || receiver.recv().unwrap_or_else(|_| Err(anyhow!(UNREADABLE))).transpose());
    Ok((sheets[sheet].name.clone(), Box::new(packed::reader(batches))))
}

fn choose_sheet(workbook: &mut Workbook, sheets: &[Sheet], wanted: Option<&str>, known: &Known) -> Result<usize> {
    if let Some(wanted) = wanted {
        let names: Vec<_> = sheets.iter().map(|sheet| &sheet.name).collect();
        let found = names.iter().position(|name| name.to_lowercase() == wanted.to_lowercase());
        return found.with_context(|| format!("it has no sheet {wanted:?}; its sheets are {names:?}"));
    }
    let mut scores = Vec::new();
    for sheet in (0..sheets.len()).filter(|&sheet| sheets[sheet].shows_cells) {
        let (mut head, mut rows) = (Batch::default(), 0);
        workbook.read(sheet, false, &mut |line, cells| {
            head.push(line, cells);
            rows += 1;
            rows < header::SEARCHED_ROWS
        })?;
        scores.extend(header::best(Syntax::Packed, &head.into_block(), known).map(|header| (header.known, sheet)));
    }
    let best = scores.iter().map(|(score, _)| *score).max().context("it is empty: export it again")?;
    // A sheet of totals knows fewer names. One with a column less may hold bookings too.
    scores.retain(|(score, _)| *score == best || (*score >= 3 && score + 1 == best));
    let names: Vec<_> = scores.iter().map(|&(_, sheet)| &sheets[sheet].name).collect();
    if best > 0 && names.len() > 1 {
        bail!("the sheets {names:?} could each be the one to read: name it with --sheet");
    }
    Ok(scores[0].1)
}

impl Workbook {
    fn open(bytes: Arc<[u8]>) -> Result<Self> {
        if let Ok(mut archive) = Archive::new(Cursor::new(bytes.clone())) {
            let sizes = (0..archive.len()).map(|index| archive.by_index_raw(index).map_or(0, |part| part.size()));
            input::check_growth(bytes.len() as u64, sizes.fold(0, u64::saturating_add))?;
            if archive.index_for_name(xlsx::WORKBOOK_PART).is_some() {
                return Xlsx::open(archive).map(Self::Xlsx).context(UNREADABLE);
            }
        }
        let sheets = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).ok().context(UNREADABLE)?;
        Ok(Self::Other(sheets.into()))
    }

    fn sheets(&self) -> Vec<Sheet> {
        let describe = |sheet: &calamine::Sheet| Sheet {
            name: sheet.name.clone(),
            shows_cells: sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
        };
        match self {
            Self::Xlsx(xlsx) => xlsx.sheets.clone(),
            Self::Other(sheets) => sheets.sheets_metadata().iter().map(describe).collect(),
        }
    }

    fn read(&mut self, sheet: usize, decimal_comma: bool, take: Take<'_>) -> Result<()> {
        let mut row = Gathered { line: 0, cells: Vec::new(), width: 0, take };
        match self {
            Self::Xlsx(xlsx) => xlsx.read(sheet, decimal_comma, &mut row).context(UNREADABLE)?,
            Self::Other(sheets) => {
                let range = sheets.worksheet_range_at(sheet).context(UNREADABLE)?.context(UNREADABLE)?;
                let (top, left) = range.start().unwrap_or_default();
                for (down, across, value) in range.used_cells() {
                    let Some(cell) = row.cell_at((top + down as u32 + 1, left + across as u32))? else { break };
                    spell(value, cell)?;
                    if decimal_comma && matches!(value, Data::Float(_)) {
                        use_decimal_comma(cell);
                    }
                }
            }
        }
        row.hand_on();
        Ok(())
    }
}
