//! Checks a file's own totals against its rows. A file that disagrees with itself was cut short or edited.

use anyhow::{Context, Result, ensure};

use super::{Source, Tally, habit::Style, number};
use crate::{
    reconcile::{Decimal, DecimalMark, mapping::Mapping, roles::Role, summary::Total},
    table::{FooterLine, OwnedRow, Place, fold_name},
};

const REMEDY: &str = "the file is incomplete or was edited; export it again, or remove its footer";

/// Returns what became of each line of the footer, and of the subtotals among the rows.
pub fn check(source: &Source, mapping: &Mapping, tally: &Tally, subtotals: &[Place]) -> Result<Vec<String>> {
    let footer = Footer { source, mapping, tally };
    let (mut lines, mut remarks) = (source.table.footer(), Vec::new());
    if let Some(first) = subtotals.first() {
        footer.check_subtotals(subtotals, &mut lines)?;
        remarks.push(format!("from line {}: the subtotals are not rows, and agree with them", first.line));
    }
    for footer_line in lines {
        let (line, checked) = match &footer_line {
            FooterLine::Count { line, rows } => (*line, footer.check_count(rows)),
            FooterLine::Totals(row) => (row.line, footer.check_totals(row)),
            FooterLine::Figure { line, heading, figure } if footer.is_about_amounts(heading) => {
                (*line, footer.check_sum(figure, None))
            }
            FooterLine::Remark(row) => (row.line, footer.check_remark(row)),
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

/// Whether a lone figure under two or more rows is their sum.
pub fn is_total(figure: Decimal, tally: &Tally) -> bool {
    totals(tally, None).iter().any(|total| total.count > 1 && agrees(figure, total.sum, None))
}

struct Footer<'a> {
    source: &'a Source,
    mapping: &'a Mapping,
    tally: &'a Tally,
}

impl Footer<'_> {
    /// Each is the total of an asset or of all rows, or else they add up to the rows, with the footer's first line
    /// if that is the last of them.
    fn check_subtotals(&self, places: &[Place], footer: &mut Vec<FooterLine>) -> Result<()> {
        let (table, mut sum, mut first) = (&self.source.table, Decimal::default(), None);
        let mut add = |row: &OwnedRow| {
            let is_part = self.check_totals(row).is_err();
            if is_part {
                first.get_or_insert(row.line);
                sum += self.amount_of(row).unwrap_or_default();
            }
            is_part
        };
        let mut has_parts = false;
        for &place in places {
            has_parts |= table.row_at(place, |row| Ok(add(&row.to_owned())))?;
        }
        if has_parts && matches!(footer.first(), Some(FooterLine::Totals(row)) if add(row)) {
            footer.remove(0);
        }
        let Some(line) = first else { return Ok(()) };
        let totals = totals(self.tally, None);
        ensure!(
            totals.iter().any(|total| agrees(sum, total.sum, None)),
            "{}: the subtotals from here on add up to {sum}, but the rows to {}: export the file again, or remove them",
            table.locate(line),
            totals[0].sum
        );
        Ok(())
    }

    fn amount_of(&self, row: &OwnedRow) -> Option<Decimal> {
        let mark = self.source.habits[self.mapping.amount?].mark.known().unwrap_or(DecimalMark::Point);
        let scale = self.source.scale.as_ref().map_or(Some(0), |scale| scale.of(b""))?;
        Some(number::parse(self.amount_cell(row)?.as_bytes(), mark, scale)?.0.to_decimal())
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

    fn check_remark(&self, row: &OwnedRow) -> Result<Option<&'static str>> {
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
        let words = filled.iter().flat_map(|cell| cell.split([' ', ':', '(', ')'])).map(str::to_uppercase);
        let aliases = self.mapping.asset.map(|asset| &self.source.columns[asset].aliases);
        let alias =
            |word: &str| Some(String::from_utf8_lossy(aliases?.get(word.to_lowercase().as_bytes())?).to_uppercase());
        let asset = words
            .map(|word| alias(&word).unwrap_or(word))
            .find(|word| !word.is_empty() && self.tally.counted.contains_key(word));

        let in_column = self.amount_cell(row).unwrap_or_default();
        if number::is_number(in_column) {
            // An asset without rows is not to be taken for all assets.
            let own_column =
                self.mapping.asset.map(|asset| self.source.columns[asset].index).filter(|column| *column > 0);
            let named = own_column.and_then(|column| row.cells.get(column)).filter(|cell| {
                filled[0] != *cell && !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_uppercase())
            });
            return self.check_sum(in_column, asset.as_ref().or(named).map(String::as_str));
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

    fn is_about_amounts(&self, heading: &str) -> bool {
        let heading = fold_name(heading).replace("total", "").replace('总', "");
        matches!(heading.as_str(), "" | "sum" | "额" | "合计" | "交易额") || Role::of(&heading) == Some(Role::Amount)
    }

    fn check_sum(&self, figure: &str, asset: Option<&str>) -> Result<Option<&'static str>> {
        let Some(amount) = self.mapping.amount else { return Ok(None) };
        // Base units of different assets have no sum that the scaled rows could give.
        let scale = self.source.scale.as_ref().map_or(Some(0), |scale| scale.of(asset.unwrap_or_default().as_bytes()));
        let Some(scale) = scale else { return Ok(None) };
        let marks = self.source.habits[amount].mark.known().map_or(DecimalMark::BOTH.into(), |mark| vec![mark]);
        let totals = totals(self.tally, asset);
        let agreed = marks.into_iter().any(|mark| {
            let fraction =
                figure.rsplit_once(if mark == DecimalMark::Point { '.' } else { ',' }).map(|(_, fraction)| fraction);
            let decimals = fraction
                .map(|fraction| fraction.bytes().take_while(u8::is_ascii_digit).count() as i32 + i32::from(scale));
            let stated = number::parse(figure.as_bytes(), mark, scale).map(|(number, _)| number.to_decimal());
            stated.is_some_and(|stated| totals.iter().any(|total| agrees(stated, total.sum, decimals)))
        });
        ensure!(agreed, "the footer's total is {figure}, but the rows add up to {}: {REMEDY}", totals[0].sum);
        Ok(Some("total"))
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
