//! The rows of one sheet of an `.xlsx`, `.xls` or `.ods` file, with each cell spelled as text.

use std::{
    fmt::Write,
    io::{Cursor, Read},
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Sheets};

use super::{
    Batch, MAX_COLUMNS,
    header::{self, Known},
    input, packed,
    syntax::Syntax,
};

type Workbook = Sheets<Cursor<Arc<[u8]>>>;

const UNREADABLE: &str = "it is not a workbook that can be read: if it is damaged, has a password, or is a zip archive, \
                          save it again as .xlsx or CSV";

/// The name of the sheet, and its rows, which a thread of their own unpacks.
pub fn open(bytes: Vec<u8>, sheet: Option<&str>, known: &Known) -> Result<(String, Box<dyn Read + Send>)> {
    if let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(&bytes)) {
        let sizes = (0..archive.len()).map(|index| archive.by_index_raw(index).map_or(0, |part| part.size()));
        input::check_growth(bytes.len() as u64, sizes.fold(0, u64::saturating_add))?;
    }
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes.into())).ok().context(UNREADABLE)?;
    let name = choose_sheet(&mut workbook, sheet, known)?;

    let (sender, receiver) = mpsc::sync_channel(64);
    let sheet = name.clone();
    std::thread::spawn(move || {
        let mut batch = Batch::default();
        let read = read_rows(&mut workbook, &sheet, |line, cells| {
            batch.push(line, cells);
            !batch.is_full() || sender.send(Ok(Some(std::mem::take(&mut batch)))).is_ok()
        });
        _ = sender.send(Ok(Some(batch)));
        _ = sender.send(read.map(|()| None).context(UNREADABLE));
    });
    // The end is a message of its own, so that a thread that died does not pass for a sheet that ended.
    let batches = std::iter::from_fn(move || receiver.recv().unwrap_or_else(|_| Err(anyhow!(UNREADABLE))).transpose());
    Ok((name, Box::new(packed::reader(batches))))
}

fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>, known: &Known) -> Result<String> {
    let sheets = workbook.sheets_metadata().to_vec();
    if let Some(wanted) = wanted {
        let names: Vec<_> = sheets.into_iter().map(|sheet| sheet.name).collect();
        let found = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
        return found.cloned().with_context(|| format!("it has no sheet {wanted:?}; its sheets are {names:?}"));
    }
    let mut scores = Vec::new();
    for sheet in
        sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet)
    {
        let (mut head, mut rows) = (Batch::default(), 0);
        read_rows(workbook, &sheet.name, |line, cells| {
            head.push(line, cells);
            rows += 1;
            rows < header::SEARCHED_ROWS
        })
        .context(UNREADABLE)?;
        scores.extend(header::best(Syntax::Packed, &head.into_block(), known).map(|header| (header.known, sheet.name)));
    }
    let best = scores.iter().map(|(score, _)| *score).max().context("it is empty: export it again")?;
    // A sheet of totals knows fewer names. One with a column less may hold bookings too.
    scores.retain(|(score, _)| *score == best || (*score >= 3 && score + 1 == best));
    let mut names: Vec<_> = scores.into_iter().map(|(_, name)| name).collect();
    if best > 0 && names.len() > 1 {
        bail!("the sheets {names:?} could each be the one to read: name it with --sheet");
    }
    Ok(names.swap_remove(0))
}

/// Gives each row, with its number, to `take`, until that returns false.
fn read_rows(workbook: &mut Workbook, sheet: &str, take: impl FnMut(u32, &[String]) -> bool) -> Result<()> {
    let mut row = Gathered { index: 0, cells: Vec::new(), width: 0, take };
    if let Sheets::Xlsx(xlsx) = workbook {
        let mut cells = xlsx.worksheet_cells_reader(sheet)?;
        while let Some(cell) = cells.next_cell()? {
            if *cell.get_value() == DataRef::Empty {
                continue;
            }
            let Some(text) = row.cell_at(cell.get_position())? else { return Ok(()) };
            match cell.get_value() {
                DataRef::SharedString(shared) => text.push_str(shared),
                DataRef::String(inline) => text.push_str(inline),
                other => spell(&other.clone().into(), text)?,
            }
        }
    } else {
        let range = workbook.worksheet_range(sheet)?;
        let (top, left) = range.start().unwrap_or_default();
        for (down, across, value) in range.used_cells() {
            let Some(text) = row.cell_at((top + down as u32, left + across as u32))? else { return Ok(()) };
            spell(value, text)?;
        }
    }
    row.hand_on();
    Ok(())
}

/// The cells of the row being read. Their strings are reused.
struct Gathered<Take> {
    index: u32,
    cells: Vec<String>,
    width: usize,
    take: Take,
}

impl<Take: FnMut(u32, &[String]) -> bool> Gathered<Take> {
    /// The cell to write to, unless no more rows are wanted.
    fn cell_at(&mut self, (index, column): (u32, u32)) -> Result<Option<&mut String>> {
        if index != self.index && !self.hand_on() {
            return Ok(None);
        }
        let column = column as usize;
        ensure!(column < MAX_COLUMNS, "it has more than the limit of {MAX_COLUMNS} columns");
        (self.index, self.width) = (index, self.width.max(column + 1));
        self.cells.resize(self.cells.len().max(self.width), String::new());
        self.cells[column].clear();
        Ok(Some(&mut self.cells[column]))
    }

    fn hand_on(&mut self) -> bool {
        let cells = &mut self.cells[..std::mem::take(&mut self.width)];
        let more = cells.is_empty() || (self.take)(self.index.saturating_add(1), cells);
        cells.iter_mut().for_each(String::clear);
        more
    }
}

/// A sheet holds numbers as floats. The shortest decimal that gives the same float is the one that was typed.
fn spell(value: &Data, text: &mut String) -> std::fmt::Result {
    match value {
        Data::Float(number) => {
            write!(text, "{number}")?;
            // 1.234 could be read as thousands; 1.2340 cannot.
            if text.len() > 4 && text.as_bytes()[text.len() - 4] == b'.' {
                text.push('0');
            }
            Ok(())
        }
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            write!(text, "{year:04}-{month:02}-{day:02}")?;
            if (hour, minute, second) == (0, 0, 0) {
                Ok(())
            } else {
                write!(text, " {hour:02}:{minute:02}:{second:02}")
            }
        }
        other => write!(text, "{other}"),
    }
}
