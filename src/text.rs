//! Text for a terminal: aligned, and unable to drive it.

/// Lines of columns. Those listed in `figures` stand to the right, and the rest to the left.
pub fn align(rows: impl IntoIterator<Item = Vec<String>>, figures: &[usize]) -> String {
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let pad = |(column, cell): (usize, &String)| match widths[column] {
        width if figures.contains(&column) => format!("{cell:>width$}"),
        width => format!("{cell:width$}"),
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A file's text must not be able to drive the terminal.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .take(1000)
        .map(|c| if c.is_control() || reorders(c) { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}
