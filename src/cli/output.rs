//! Results as text for people, and as exit statuses for scripts.

use std::fmt::Display;

/// Exit status when breaks were found. That of an error, or of a check that could not decide, is 2.
pub(super) const BREAKS: u8 = 1;
pub(super) const UNDECIDED: u8 = 2;

/// Aligns columns under a header: figures to the right, the rest to the left.
pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let is_figure = |cell: &str| cell.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    let columns: [_; N] = std::array::from_fn(|column| {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        (width, rows[1..].iter().all(|row| is_figure(&row[column])))
    });
    let line = |row: &[String; N]| {
        let pad = |(cell, (width, figures))| if figures { format!("{cell:>width$}") } else { format!("{cell:width$}") };
        row.iter().zip(columns).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}
