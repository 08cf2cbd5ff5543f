//! Prints tables with aligned columns.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::output::{STRONG, printable};

/// The number of spaces between two columns.
const GAP: usize = 2;

/// Each column is as wide as its widest cell. Control characters in the rows are spelt out.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<[String; N]> = rows
        .into_iter()
        .map(|row| row.map(|cell| printable(&cell).into_owned()))
        .collect();
    let mut widths = header.map(UnicodeWidthStr::width);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    writeln!(out, "{STRONG}{}{STRONG:#}", line(&header, &widths))?;
    for row in &rows {
        writeln!(out, "{}", line(row, &widths))?;
    }
    Ok(())
}

fn line(cells: &[impl AsRef<str>], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        let cell = cell.as_ref();
        line += cell;
        line += &" ".repeat(width - cell.width() + GAP);
    }
    line.trim_end().to_owned()
}
