//! Aligned tables.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::output::{STRONG, printable};

pub fn write<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<[String; N]> = rows
        .into_iter()
        .map(|row| row.map(|cell| printable(&cell).into_owned()))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|i| {
        rows.iter()
            .map(|row| row[i].width())
            .fold(header[i].len(), usize::max)
    });
    let line = |row: [&str; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)));
        cells.collect::<String>().trim_end().to_owned()
    };
    writeln!(out, "{STRONG}{}{STRONG:#}", line(header))?;
    rows.iter()
        .try_for_each(|row| writeln!(out, "{}", line(row.each_ref().map(String::as_str))))
}
