//! Results as text for people, and as exit statuses for scripts.

use std::fmt::Display;

use crate::text::align;

/// Exit status when breaks were found. That of an error, or of a check that could not decide, is 2.
pub(super) const BREAKS: u8 = 1;
pub(super) const UNDECIDED: u8 = 2;

/// Aligns columns under a header: figures to the right, the rest to the left.
pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let is_figure = |cell: &str| cell.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    let figures: Vec<_> = (0..N).filter(|&column| rows.iter().all(|row| is_figure(&row[column]))).collect();
    align(std::iter::once(header.map(String::from)).chain(rows).map(Vec::from), &figures) + "\n"
}

pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}
