//! The cells of an `.xlsx` file. Calamine, which reads the rarer formats, takes twice as long over these.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use calamine::{Data, ExcelDateTime, ExcelDateTimeType};

use super::{
    cells::{Gathered, Sheet, spell, use_decimal_comma},
    xml::{self, Tag, Text},
};

pub type Archive = zip::ZipArchive<Cursor<Arc<[u8]>>>;

pub const WORKBOOK_PART: &str = "xl/workbook.xml";
/// As many as it takes to spell any float.
const FLOAT_DIGITS: usize = 17;

pub struct Xlsx {
    archive: Archive,
    pub sheets: Vec<Sheet>,
    /// The part of each sheet.
    parts: Vec<String>,
    /// The shared strings, end to end, and where each starts and the last ends.
    strings: Vec<u8>,
    bounds: Vec<usize>,
    /// For each style, whether it shows a number as a date.
    dated: Vec<bool>,
    from_1904: bool,
    /// A program wrote it, and left the formulas for a spreadsheet to work out.
    uncalculated: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Number,
    Date,
    SharedString,
    Boolean,
    /// In a workbook that no spreadsheet has calculated, where 0 stands for no result.
    Formula,
    Text,
}

impl Xlsx {
    pub fn open(mut archive: Archive) -> Result<Self> {
        let (mut by_id, mut by_type) = (HashMap::new(), HashMap::new());
        xml::walk(part(&mut archive, "xl/_rels/workbook.xml.rels")?, |tag| {
            let (target, kind) = (tag.attribute("Target")?, tag.attribute("Type")?);
            let path = target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), String::from);
            let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
            by_id.insert(tag.attribute("Id")?, (kind == "worksheet", path.clone()));
            by_type.insert(kind, path);
            Ok(true)
        })?;

        let (mut sheets, mut parts, mut from_1904) = (Vec::new(), Vec::new(), false);
        let mut uncalculated = false;
        xml::walk(part(&mut archive, WORKBOOK_PART)?, |tag| {
            from_1904 |= tag.name == b"workbookPr" && matches!(&*tag.attribute("date1904")?, "1" | "true");
            uncalculated |= tag.name == b"calcPr" && matches!(&*tag.attribute("fullCalcOnLoad")?, "1" | "true");
            if tag.name == b"sheet" && tag.opens {
                let (has_cells, path) = by_id.get(&tag.attribute("id")?).context("a sheet has no part")?;
                let visible = matches!(&*tag.attribute("state")?, "" | "visible");
                sheets.push(Sheet { name: tag.attribute("name")?, shows_cells: *has_cells && visible });
                parts.push(path.clone());
            }
            Ok(true)
        })?;

        let (mut strings, mut bounds, mut text) = (Vec::new(), vec![0], Text::default());
        if let Some(Ok(shared)) = by_type.get("sharedStrings").map(|path| part(&mut archive, path)) {
            xml::walk(shared, |tag| {
                text.gather(tag, &mut strings)?;
                if tag.name == b"si" && tag.closes {
                    bounds.push(strings.len());
                }
                Ok(true)
            })?;
        }
        let dated =
            by_type.get("styles").map(|path| dated_styles(part(&mut archive, path)?)).transpose()?.unwrap_or_default();
        Ok(Self { archive, sheets, parts, strings, bounds, dated, from_1904, uncalculated })
    }

    pub fn read(&self, sheet: usize, decimal_comma: bool, row: &mut Gathered<'_>) -> Result<()> {
        let (mut position, mut holds, mut value, mut text) = ((0, 0), Holds::Number, Vec::new(), Text::default());
        let mut ended = false;
        xml::walk(part(&mut self.archive.clone(), &self.parts[sheet])?, |tag| {
            text.gather(tag, &mut value)?;
            match tag.name {
                b"c" => {
                    if tag.opens {
                        holds = self.open_cell(tag, &mut position.1);
                        value.clear();
                    }
                    if tag.closes && !value.is_empty() {
                        let cell = row.cell_at((position.0, position.1))?;
                        ended = cell.map(|cell| self.spell(holds, &value, decimal_comma, cell)).transpose()?.is_none();
                    }
                    position.1 = position.1.saturating_add(tag.closes.into());
                }
                b"f" if self.uncalculated && matches!(holds, Holds::Number | Holds::Date) => holds = Holds::Formula,
                b"row" if tag.opens => {
                    let stated = tag.attributes().find(|(name, _)| name == b"r").and_then(|(_, line)| number(line));
                    position = (stated.unwrap_or(position.0.saturating_add(1)), 0);
                }
                b"sheetData" => ended = tag.closes,
                _ => {}
            }
            Ok(!ended)
        })?;
        ensure!(ended, "the sheet is cut short");
        Ok(())
    }

    #[inline(always)]
    fn open_cell(&self, tag: &Tag<'_>, column: &mut u32) -> Holds {
        let (mut holds, mut is_dated) = (Holds::Number, false);
        for attribute in tag.attributes() {
            match attribute {
                (b"r", reference) => {
                    let letters = reference.iter().take(4).take_while(|byte| byte.is_ascii_alphabetic());
                    *column = letters.fold(0, |column, letter| column * 26 + u32::from(letter & 31)).saturating_sub(1);
                }
                (b"s", style) => {
                    is_dated = number(style).is_some_and(|style| self.dated.get(style as usize) == Some(&true))
                }
                (b"t", b"n") => {}
                (b"t", b"s") => holds = Holds::SharedString,
                (b"t", b"b") => holds = Holds::Boolean,
                (b"t", _) => holds = Holds::Text,
                _ => {}
            }
        }
        if holds == Holds::Number && is_dated { Holds::Date } else { holds }
    }

    #[inline]
    fn spell(&self, holds: Holds, value: &[u8], decimal_comma: bool, cell: &mut Vec<u8>) -> Result<()> {
        let float = || str::from_utf8(value).ok()?.parse().ok();
        let holds = if holds == Holds::Formula && value != b"0" { Holds::Number } else { holds };
        let data = match holds {
            Holds::Formula => Some(Data::String("a formula with no result (open and save the workbook)".into())),
            Holds::SharedString => {
                let bounds = number(value).and_then(|index| self.bounds.get(index as usize..index as usize + 2));
                let bounds = bounds.context("a cell names a string that is not there")?;
                cell.extend_from_slice(&self.strings[bounds[0]..bounds[1]]);
                return Ok(());
            }
            Holds::Boolean => Some(Data::Bool(value != b"0")),
            Holds::Date => float()
                .map(|days| Data::DateTime(ExcelDateTime::new(days, ExcelDateTimeType::DateTime, self.from_1904))),
            // A program may have written more digits than a float holds.
            Holds::Number if value.iter().all(u8::is_ascii_digit) => None,
            Holds::Number if significant_digits(value) > FLOAT_DIGITS => None,
            Holds::Number => float().map(Data::Float),
            Holds::Text => None,
        };
        match data {
            Some(data) => spell(&data, cell)?,
            None => cell.extend_from_slice(value),
        }
        if decimal_comma && holds == Holds::Number {
            use_decimal_comma(cell);
        }
        Ok(())
    }
}

/// No longer than the archive says, since that is what was held against the limit.
fn part<'a>(archive: &'a mut Archive, path: &str) -> Result<impl Read + use<'a>> {
    let part = archive.by_name(path)?;
    let size = part.size();
    Ok(part.take(size + 1))
}

fn dated_styles(styles: impl Read) -> Result<Vec<bool>> {
    let (mut custom, mut dated, mut in_cell_styles) = (HashMap::new(), Vec::new(), false);
    xml::walk(styles, |tag| {
        match tag.name {
            b"numFmt" if tag.opens => {
                _ = custom.insert(tag.attribute("numFmtId")?, shows_date(&tag.attribute("formatCode")?))
            }
            b"cellXfs" => in_cell_styles = !tag.closes,
            b"xf" if tag.opens && in_cell_styles => {
                let id = tag.attribute("numFmtId")?;
                let built_in = matches!(id.parse::<u32>(), Ok(14..=22 | 27..=36 | 45..=47 | 50..=58));
                dated.push(custom.get(&id).copied().unwrap_or(built_in));
            }
            _ => {}
        }
        Ok(true)
    })?;
    Ok(dated)
}

/// Whether a number format has a part of a date outside its quotes and brackets, and no digits: `0.00 ETH` is none.
fn shows_date(code: &str) -> bool {
    let (mut letters, mut bare) = (code.chars(), String::new());
    while let Some(letter) = letters.next() {
        match letter {
            '"' => _ = letters.find(|&letter| letter == '"'),
            '[' => _ = letters.find(|&letter| letter == ']'),
            '\\' | '_' | '*' => _ = letters.next(),
            letter => bare.push(letter.to_ascii_lowercase()),
        }
    }
    let bare = bare.split("general").next().unwrap_or_default();
    let before_digits = bare.split(['0', '#', '?']).next().unwrap_or_default();
    before_digits.contains(['y', 'm', 'd', 'h']) && (before_digits == bare || before_digits.ends_with("s."))
}

fn significant_digits(number: &[u8]) -> usize {
    let digits = number.iter().take_while(|byte| !matches!(byte, b'e' | b'E')).filter(|byte| byte.is_ascii_digit());
    digits.skip_while(|&&digit| digit == b'0').count()
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0_u32, |number, &digit| number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?))
}
