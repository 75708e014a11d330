//! `report.xlsx`. Amounts are text cells, because a number cell keeps only 15 digits; and a text cell never runs.

use anyhow::Result;
use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, IgnoreError, Workbook, Worksheet};

use super::{
    listing::{Listing, MAX_LINES},
    sheet::Columns,
    text,
};
use crate::reconcile::{Outcome, Summary, Verdict};

/// Excel's limit.
const MAX_CELL_LETTERS: usize = 32_767;

struct Styles {
    plain: Format,
    figure: Format,
    count: Format,
    heading: Format,
    total: Format,
}

/// Writes a sheet from the top down.
struct Pen<'a> {
    sheet: &'a mut Worksheet,
    styles: &'a Styles,
    row: u32,
}

pub fn render(summary: &Summary, columns: &Columns, breaks: &Listing, not_credited: &Listing) -> Result<Vec<u8>> {
    let styles = Styles {
        plain: Format::new(),
        figure: Format::new().set_align(FormatAlign::Right),
        count: Format::new().set_num_format("#,##0"),
        heading: Format::new().set_bold().set_background_color("#E8ECF1").set_border_bottom(FormatBorder::Thin),
        total: Format::new().set_bold(),
    };
    let mut workbook = Workbook::new();
    workbook.set_zip_compression_level(1);
    Pen::new(&mut workbook, "Summary", &styles)?.summary(summary)?;
    Pen::new(&mut workbook, "Breaks", &styles)?.listing(columns, breaks, "breaks.csv")?;
    if not_credited.lines > 0 {
        Pen::new(&mut workbook, "Not credited", &styles)?.listing(columns, not_credited, "not_credited.csv")?;
    }
    Pen::new(&mut workbook, "Evidence", &styles)?.evidence(summary)?;
    Ok(workbook.save_to_buffer()?)
}

impl<'a> Pen<'a> {
    fn new(workbook: &'a mut Workbook, name: &str, styles: &'a Styles) -> Result<Self> {
        let sheet = workbook.add_worksheet().set_name(name)?.set_landscape().set_print_fit_to_pages(1, 0);
        Ok(Self { sheet, styles, row: 0 })
    }

    fn summary(&mut self, summary: &Summary) -> Result<()> {
        let styles = self.styles;
        self.widths([20, 30, 12, 44])?.set_screen_gridlines(false);
        let colour = if summary.verdict == Verdict::Breaks { "#B3261E" } else { "#1B6E3C" };
        self.sheet.set_row_height(0, 28)?;
        self.line(&[text::verdict(summary)], &Format::new().set_bold().set_font_size(18).set_font_color(colour))?;
        let window = summary.window.as_ref().map(|window| window.name.clone());
        for sentence in window.into_iter().chain([text::tally(summary)]).chain(summary.notes.iter().cloned()) {
            self.line(&[&sentence], &styles.plain)?;
        }

        self.heading(&["Asset", "Bridge", "Rows", "Amount"], 2)?;
        for totals in &summary.totals {
            for (index, step) in text::bridge(totals).into_iter().enumerate() {
                let style = if step.is_total { styles.total.clone() } else { styles.plain.clone().set_indent(1) };
                self.sheet.write_with_format(self.row, 2, step.count, &styles.count)?;
                self.write(3, &step.amount, &style.clone().set_indent(0).set_align(FormatAlign::Right))?;
                self.line(&[if index == 0 { text::asset_name(totals) } else { "" }, step.label], &style)?;
            }
        }

        self.heading(&["Outcome", "Cause", "Rows"], 2)?;
        for (outcome, rows) in
            summary.counts.by_outcome().into_iter().chain([(Outcome::NotCredited, summary.not_credited)])
        {
            self.sheet.write_with_format(self.row, 2, rows, &styles.count.clone().set_bold())?;
            self.line(&[outcome.label()], &styles.total)?;
            for cause in summary.causes.iter().filter(|cause| cause.outcome == outcome) {
                self.sheet.write_with_format(self.row, 2, cause.count, &styles.count)?;
                self.line(&["", cause.cause.label()], &styles.plain)?;
            }
        }
        self.allow_figures_as_text(4)
    }

    fn listing(&mut self, columns: &Columns, listing: &Listing, whole: &str) -> Result<()> {
        let styles = self.styles;
        let (lines, left_out) = listing.part(MAX_LINES, whole);
        if let Some(sentence) = left_out {
            self.line(&[&sentence], &styles.total)?;
        }
        let (top, shown) = (self.row, columns.for_people());
        for (position, &(column, name)) in shown.iter().enumerate() {
            let longest = lines.iter().take(500).map(|line| line.for_people(column, columns).len()).max().unwrap_or(0);
            self.sheet.set_column_width(position as u16, (longest.max(name.len() + 2) * 11 / 10 + 1).min(76) as u16)?;
            // A format for the whole column costs nothing for each cell.
            if columns.is_figure(column) {
                self.sheet.set_column_format(position as u16, &styles.figure)?;
            }
        }
        self.line(&shown.iter().map(|&(_, name)| name).collect::<Vec<_>>(), &styles.heading)?;
        self.sheet.set_freeze_panes(top + 1, 2)?.autofilter(
            top,
            0,
            top + lines.len() as u32,
            shown.len() as u16 - 1,
        )?;

        let marked = |format: &Format| format.clone().set_background_color("#FCE4E1");
        let (marked_text, marked_figure) = (marked(&styles.plain), marked(&styles.figure));
        for line in lines {
            for (position, &(column, _)) in shown.iter().enumerate() {
                let cell = line.for_people(column, columns);
                if columns.field_of(column).is_some_and(|field| line.differing.contains(&field)) {
                    self.write(position, cell, if columns.is_figure(column) { &marked_figure } else { &marked_text })?;
                } else if !cell.is_empty() {
                    self.sheet.write_string(self.row, position as u16, within_limit(cell))?;
                }
            }
            self.row += 1;
        }
        self.allow_figures_as_text(shown.len())
    }

    fn evidence(&mut self, summary: &Summary) -> Result<()> {
        let plain = &self.styles.plain;
        self.widths([12, 36, 56, 72])?;
        self.line(&["Side", "Input", "Contents", "BLAKE3 digest"], &self.styles.heading)?;
        for input in &summary.inputs {
            self.line(&[&input.side.to_string(), &input.name, &text::contents(input), &input.digest.blake3], plain)?;
        }
        self.heading(&["Use", "Chain column", "Ledger column", "Compared as"], 4)?;
        for field in &summary.mapping {
            self.line(
                &[if field.key { "key" } else { "compare" }, &field.chain, &field.ledger, &text::comparison(field)],
                plain,
            )?;
        }
        if !summary.chains.is_empty() {
            self.heading(&["Chain id", "Chain", "Blocks", "Assets"], 4)?;
        }
        for chain in &summary.chains {
            self.line(
                &[&chain.chain_id.to_string(), &chain.chain, &text::blocks(chain), &chain.assets.join(", ")],
                plain,
            )?;
        }
        self.row += 1;
        self.line(&[&format!("Made by chaintally {}. summary.json has the rules.", summary.version)], plain)?;
        self.allow_figures_as_text(1)
    }

    /// After a blank row. Those from `first_figure` on stand over figures.
    fn heading(&mut self, names: &[&str], first_figure: usize) -> Result<()> {
        self.row += 1;
        for (column, name) in names.iter().enumerate().skip(first_figure) {
            self.write(column, name, &self.styles.heading.clone().set_align(FormatAlign::Right))?;
        }
        self.line(&names[..first_figure], &self.styles.heading)
    }

    fn line(&mut self, cells: &[&str], format: &Format) -> Result<()> {
        for (column, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            self.write(column, cell, format)?;
        }
        self.row += 1;
        Ok(())
    }

    fn write(&mut self, column: usize, cell: &str, format: &Format) -> Result<()> {
        self.sheet.write_string_with_format(self.row, column as u16, within_limit(cell), format)?;
        Ok(())
    }

    fn widths(&mut self, widths: impl IntoIterator<Item = u16>) -> Result<&mut Worksheet> {
        for (width, column) in widths.into_iter().zip(0..) {
            self.sheet.set_column_width(column, width)?;
        }
        Ok(self.sheet)
    }

    /// Or Excel would offer to convert them, and lose their digits.
    fn allow_figures_as_text(&mut self, columns: usize) -> Result<()> {
        self.sheet.ignore_error_range(0, 0, self.row, columns as u16 - 1, IgnoreError::NumberStoredAsText)?;
        Ok(())
    }
}

fn within_limit(cell: &str) -> &str {
    &cell[..cell.floor_char_boundary(MAX_CELL_LETTERS)]
}
