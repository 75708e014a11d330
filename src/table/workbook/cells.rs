//! What every workbook format shares: sheets, the gathering of a row, and a cell's spelling.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use calamine::Data;

use crate::table::block::MAX_COLUMNS;

#[derive(Clone)]
pub(super) struct Sheet {
    pub(super) name: String,
    /// It is neither hidden nor a chart.
    pub(super) shows_cells: bool,
}

/// Gets each row with its number, and returns whether it wants more.
pub(super) type Take<'a> = &'a mut dyn FnMut(u32, &[Vec<u8>]) -> bool;

/// The cells of the row being read. Their buffers are reused.
pub(super) struct Gathered<'a> {
    pub(super) line: u32,
    pub(super) cells: Vec<Vec<u8>>,
    pub(super) width: usize,
    pub(super) take: Take<'a>,
}

impl Gathered<'_> {
    /// The cell to write to, unless no more rows are wanted. Lines count from 1, and columns from 0.
    #[inline]
    pub(super) fn cell_at(&mut self, (line, column): (u32, u32)) -> Result<Option<&mut Vec<u8>>> {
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

    pub(super) fn hand_on(&mut self) -> bool {
        let cells = &mut self.cells[..std::mem::take(&mut self.width)];
        let more = cells.is_empty() || (self.take)(self.line, cells);
        cells.iter_mut().for_each(Vec::clear);
        more
    }
}

/// A sheet holds numbers as floats. The shortest decimal that gives the same float is the one that was typed.
pub(super) fn spell(value: &Data, text: &mut Vec<u8>) -> io::Result<()> {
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

pub(super) fn use_decimal_comma(number: &mut [u8]) {
    number.iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
}
