//! Checks a file's own totals against its rows. A file that disagrees with itself was cut short or edited.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::{Source, Tally, habit::Style};
use crate::{
    reconcile::{Decimal, DecimalMark, decimal::Total, mapping::Mapping, number, roles::Role},
    table::{FooterLine, OwnedRow, Place, Row, beside_total_label, fold_name},
};

const REMEDY: &str = "the file is incomplete or was edited; export it again, or remove its footer";

/// Returns what became of each line of the footer, and of the subtotals among the rows.
pub fn check(source: &Source, mapping: &Mapping, tally: &Tally, subtotals: &[Place]) -> Result<Vec<String>> {
    let footer = Footer { source, mapping, tally };
    let (mut lines, mut remarks) = (source.table.footer(), Vec::new());
    if let Some(first) = subtotals.first() {
        let verdict =
            if footer.check_subtotals(subtotals, &mut lines)? { "agree with them" } else { "were not checked" };
        remarks.push(format!("from line {}: the subtotals are not rows, and {verdict}", first.line));
    }
    for footer_line in lines {
        let (line, checked) = match &footer_line {
            FooterLine::Count { line, rows } => (*line, footer.check_count(rows)),
            FooterLine::Totals(row) => (row.line, footer.check_totals(row)),
            FooterLine::Figure { line, heading, figure } if footer.is_about_amounts(heading) => {
                (*line, footer.check_sum(figure, None))
            }
            FooterLine::Remark(row) => (row.line, footer.check_remark(row, remarks.is_empty())),
            FooterLine::Figure { line, .. } => (*line, Ok(None)),
        };
        let verdict = checked.with_context(|| source.table.locate(line))?;
        let verdict = verdict.map_or_else(
            || "not a row, and nothing in it to check".into(),
            |what| format!("the {what} agrees with the rows"),
        );
        remarks.push(format!("line {line}: {verdict}"));
    }
    remarks.dedup();
    Ok(remarks)
}

/// Whether a row above the footer has a total's label and an amount, and nothing that only a booking would have.
#[cold]
pub fn is_subtotal(row: &Row<'_>, source: &Source, mapping: &Mapping) -> bool {
    let cell = |field: usize| row.get(source.columns[field].index).unwrap_or_default();
    let label = row.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
    let (Some(amount), Some(subject)) = (mapping.amount, beside_total_label(label)) else { return false };
    let is_count = |cell: &[u8]| subject.is_empty() && cell.iter().all(u8::is_ascii_digit);
    let says_nothing = |field| cell(field).is_empty() || cell(field) == label || is_count(cell(field));
    let mut others = (0..mapping.fields.len()).filter(|&field| field != amount && Some(field) != mapping.asset);
    others.all(says_nothing) && number::is_number(&String::from_utf8_lossy(cell(amount)))
}

/// Whether a lone figure under two or more rows is their sum.
pub fn is_total(figure: Decimal, tally: &Tally) -> bool {
    totals(tally, None).iter().any(|total| total.count > 1 && agrees(figure, total.sum, None))
}

struct Footer<'a> {
    source: &'a Source,
    mapping: &'a Mapping,
    tally: &'a Tally,
}

/// The subtotals of one asset, or of all.
#[derive(Default)]
struct Parts {
    first_line: u32,
    sum: Decimal,
    /// Twice what rounding may have changed.
    last_digits: Decimal,
}

impl Footer<'_> {
    /// Each is a total of its own, or else a part: an asset's parts must add up to its rows, with those that begin
    /// the footer. Returns whether all could be checked.
    fn check_subtotals(&self, places: &[Place], footer: &mut Vec<FooterLine>) -> Result<bool> {
        let (table, mut parts, mut all_checked) = (&self.source.table, BTreeMap::new(), true);
        for &place in places {
            let row = table.row_at(place, |row| Ok(row.to_owned()))?;
            match self.check_totals(&row) {
                Ok(checked) => all_checked &= checked.is_some(),
                Err(_) => self.add_part(&row, &mut parts),
            }
        }
        while let Some(FooterLine::Totals(row)) = footer.first()
            && parts.contains_key(&self.asset_of(row))
            && self.check_totals(row).is_err()
        {
            self.add_part(row, &mut parts);
            footer.remove(0);
        }
        for (asset, Parts { first_line, sum, last_digits }) in parts {
            let totals = totals(self.tally, asset.as_deref());
            let is_rounded = |error: Decimal| error + error <= last_digits;
            ensure!(
                totals.iter().any(|total| agrees(sum, total.sum, None) || is_rounded((sum - total.sum).abs())),
                "{}: the subtotals from here on add up to {sum}, but the rows to {}: export the file again, or remove them",
                table.locate(first_line),
                totals[0].sum
            );
        }
        Ok(all_checked)
    }

    fn add_part(&self, row: &OwnedRow, parts: &mut BTreeMap<Option<String>, Parts>) {
        let asset = self.asset_of(row);
        let read = self.readings(self.amount_cell(row).unwrap_or_default(), asset.as_deref()).unwrap_or_default();
        let (figure, decimals) = read.first().copied().unwrap_or_default();
        let parts = parts.entry(asset).or_insert(Parts { first_line: row.line, ..Parts::default() });
        parts.sum += figure;
        parts.last_digits += decimals.map(|decimals| Decimal::power_of_ten(-decimals)).unwrap_or_default();
    }

    fn check_count(&self, stated: &str) -> Result<Option<&'static str>> {
        let Ok(stated) = stated.replace([',', '.', ' ', '笔'], "").parse::<u64>() else { return Ok(None) };
        let totals = totals(self.tally, None);
        let rows = totals[0].count;
        ensure!(
            totals.iter().any(|total| total.count == stated),
            "the footer counts {stated} rows, but there are {rows}: {REMEDY}"
        );
        Ok(Some("count"))
    }

    fn check_remark(&self, row: &OwnedRow, is_first: bool) -> Result<Option<&'static str>> {
        // A row needs its amount, which tells it from a sentence. Where none is compared, nothing does.
        let key = row.cells.get(self.source.columns[0].index).filter(|_| is_first && self.mapping.amount.is_none());
        ensure!(
            !key.is_some_and(|key| key.starts_with(char::is_alphabetic)),
            "it may be a row or a closing remark: fill in its other cells, or else remove it"
        );
        ensure!(
            !self.amount_cell(row).is_some_and(number::is_number),
            "it has an amount, and reads like a footer: fill in its other cells if it is a row, or else remove it"
        );
        Ok(None)
    }

    fn amount_cell<'r>(&self, row: &'r OwnedRow) -> Option<&'r str> {
        row.cells.get(self.source.columns[self.mapping.amount?].index).map(String::as_str)
    }

    /// The figures of a sentence such as `Total: 30 USDT (2 rows)`, each of which must be a count or a sum.
    fn check_sentence(&self, text: &str, asset: Option<&str>) -> Result<Option<&'static str>> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !".,-/".contains(c));
        let figures = words.map(|word| word.trim_matches(['.', ','])).filter(|word| number::is_number(word));
        let mut checked = None;
        for figure in figures {
            let as_count =
                figure.bytes().all(|byte| byte.is_ascii_digit()).then(|| self.check_count(figure).ok()).flatten();
            checked = as_count.map_or_else(|| self.check_sum(figure, asset), Ok)?;
        }
        Ok(checked)
    }

    fn check_totals(&self, row: &OwnedRow) -> Result<Option<&'static str>> {
        if self.mapping.amount.is_none() {
            return Ok(None);
        }
        let filled: Vec<_> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
        let (asset, in_column) = (self.asset_of(row), self.amount_cell(row).unwrap_or_default());
        if number::is_number(in_column) {
            return self.check_sum(in_column, asset.as_deref());
        }
        ensure!(!in_column.starts_with('#') || filled.len() == 1, "the footer's total is {in_column:.40}: {REMEDY}");
        // Elsewhere a figure may be a count, or the total of another column.
        let beside_label = match filled[..] {
            [only] => match only.split_once([':', '：']).map(|(_, figure)| figure.trim()) {
                Some(figure) if number::is_number(figure) => Some(figure),
                _ => return self.check_sentence(only, asset.as_deref()),
            },
            [_, figure] if row.cells.len() < self.source.table.columns().len() || row.cells[1] == *figure => {
                Some(figure.as_str())
            }
            _ => None,
        };
        match beside_label.filter(|figure| number::is_number(figure)) {
            Some(figure) if figure.bytes().all(|byte| byte.is_ascii_digit()) => {
                self.check_count(figure).or_else(|_| self.check_sum(figure, asset.as_deref()))
            }
            Some(figure) => self.check_sum(figure, asset.as_deref()),
            None => Ok(None),
        }
    }

    fn asset_of(&self, row: &OwnedRow) -> Option<String> {
        let column = &self.source.columns[self.mapping.asset?];
        let words = row.cells.iter().flat_map(|cell| cell.split([' ', ':', '(', ')'])).filter(|word| !word.is_empty());
        let alias = |word: &str| column.aliases.get(word.to_lowercase().as_bytes());
        let mut names =
            words.map(|word| alias(word).map_or(word.into(), |to| String::from_utf8_lossy(to)).to_uppercase());
        // An asset without rows is not to be taken for all assets.
        let label = row.cells.iter().find(|cell| !cell.is_empty());
        let is_ticker = |cell: &&String| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_uppercase());
        let named = || row.cells.get(column.index).filter(is_ticker).filter(|cell| Some(*cell) != label).cloned();
        names.find(|name| self.tally.counted.contains_key(name)).or_else(named)
    }

    fn is_about_amounts(&self, heading: &str) -> bool {
        let heading = fold_name(heading).replace("total", "").replace('总', "");
        matches!(heading.as_str(), "" | "sum" | "额" | "合计" | "交易额") || Role::of(&heading) == Some(Role::Amount)
    }

    fn check_sum(&self, figure: &str, asset: Option<&str>) -> Result<Option<&'static str>> {
        let (Some(readings), totals) = (self.readings(figure, asset), totals(self.tally, asset)) else {
            return Ok(None);
        };
        let agreed = |&(stated, decimals): &(_, _)| totals.iter().any(|total| agrees(stated, total.sum, decimals));
        let sum = totals[0].sum;
        ensure!(readings.iter().any(agreed), "the footer's total is {figure}, but the rows add up to {sum}: {REMEDY}");
        Ok(Some("total"))
    }

    /// What a figure may mean, each with the decimals that it shows, unless there is nothing to check it against.
    fn readings(&self, figure: &str, asset: Option<&str>) -> Option<Vec<(Decimal, Option<i32>)>> {
        // Base units of different assets have no sum that the scaled rows could give.
        let scale =
            self.source.scale.as_ref().map_or(Some(0), |scale| scale.of(asset.unwrap_or_default().as_bytes()))?;
        let marks =
            self.source.habits[self.mapping.amount?].mark.known().map_or(DecimalMark::BOTH.into(), |mark| vec![mark]);
        let read = |mark| {
            let fraction = figure.rsplit_once(if mark == DecimalMark::Point { '.' } else { ',' });
            let shown = fraction.map(|(_, fraction)| fraction.bytes().take_while(u8::is_ascii_digit).count() as i32);
            Some((
                number::parse(figure.as_bytes(), mark, scale)?.0.to_decimal(),
                shown.map(|shown| shown + i32::from(scale)),
            ))
        };
        Some(marks.into_iter().filter_map(read).collect())
    }
}

/// A footer may cover all the rows, or only those that the filters keep.
fn totals(tally: &Tally, asset: Option<&str>) -> [Total; 2] {
    let [counted, set_aside] = [&tally.counted, &tally.set_aside].map(|totals| {
        let wanted = totals.iter().filter(|(name, _)| asset.is_none_or(|asset| asset == *name));
        wanted.fold(Total::default(), |sum, (_, total)| sum + *total)
    });
    [counted + set_aside, counted]
}

/// Equal, or so once rounded to the `decimals` shown, or as near as a spreadsheet's floats add up.
fn agrees(stated: Decimal, sum: Decimal, decimals: Option<i32>) -> bool {
    let (error, (digits, last)) = ((stated - sum).abs(), stated.significand());
    let rounded = decimals.is_some_and(|decimals| error + error <= Decimal::power_of_ten(-decimals));
    let from_floats =
        (15..=17).contains(&digits.len()) && error < Decimal::power_of_ten(last + digits.len() as i32 - 13);
    stated == sum || rounded || from_floats
}
