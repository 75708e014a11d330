//! The rows of one sheet of an `.xlsx`, `.xls` or `.ods` file, with each cell spelled as text.

mod xlsx;
mod xml;

use std::{
    io::{self, Cursor, Read, Write},
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};

use self::xlsx::{Archive, Xlsx};
use super::{
    Batch, MAX_COLUMNS, Options,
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

#[derive(Clone)]
struct Sheet {
    name: String,
    /// It is neither hidden nor a chart.
    shows_cells: bool,
}

/// Gets each row with its number, and returns whether it wants more.
type Take<'a> = &'a mut dyn FnMut(u32, &[Vec<u8>]) -> bool;

/// The cells of the row being read. Their buffers are reused.
struct Gathered<'a> {
    line: u32,
    cells: Vec<Vec<u8>>,
    width: usize,
    take: Take<'a>,
}

/// The name of the sheet, and its rows, which a thread of their own unpacks.
pub fn open(bytes: Vec<u8>, options: &Options, known: &Known) -> Result<(String, Box<dyn Read + Send>)> {
    let mut workbook = Workbook::open(bytes.into())?;
    let sheets = workbook.sheets();
    let sheet = choose_sheet(&mut workbook, &sheets, options.sheet.as_deref(), known)?;
    let decimal_comma = options.decimal_comma;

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

impl Gathered<'_> {
    /// The cell to write to, unless no more rows are wanted. Lines count from 1, and columns from 0.
    #[inline]
    fn cell_at(&mut self, (line, column): (u32, u32)) -> Result<Option<&mut Vec<u8>>> {
        if line != self.line && !self.hand_on() {
            return Ok(None);
        }
        let column = column as usize;
        ensure!(column < MAX_COLUMNS, "it has more than the limit of {MAX_COLUMNS} columns");
        (self.line, self.width) = (line, self.width.max(column + 1));
        self.cells.resize_with(self.cells.len().max(self.width), Vec::new);
        self.cells[column].clear();
        Ok(Some(&mut self.cells[column]))
    }

    fn hand_on(&mut self) -> bool {
        let cells = &mut self.cells[..std::mem::take(&mut self.width)];
        let more = cells.is_empty() || (self.take)(self.line, cells);
        cells.iter_mut().for_each(Vec::clear);
        more
    }
}

/// A sheet holds numbers as floats. The shortest decimal that gives the same float is the one that was typed.
fn spell(value: &Data, text: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Data::Float(number) => {
            write!(text, "{number}")?;
            // 1.234 could be read as thousands; 1.2340 cannot.
            if let [.., b'.', _, _, _] = text[..] {
                text.push(b'0');
            }
            Ok(())
        }
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let clock = format!("{hour:02}:{minute:02}:{second:02}");
            match time.as_f64() {
                ..1.0 => write!(text, "{clock}"),
                days if days.fract() == 0.0 => write!(text, "{year:04}-{month:02}-{day:02}"),
                _ => write!(text, "{year:04}-{month:02}-{day:02} {clock}"),
            }
        }
        other => write!(text, "{other}"),
    }
}

fn use_decimal_comma(number: &mut [u8]) {
    number.iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
}
