//! Rows of figures, as Markdown that is aligned so that it reads as well on a terminal.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::escape_markdown;

/// The first row is the headings, and the first column names the rows.
#[derive(Serialize)]
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(corner: &str, headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut table = Self(Vec::new());
        table.push(corner, headings.into_iter().map(Into::into));
        table
    }

    pub fn push(&mut self, name: &str, cells: impl IntoIterator<Item = String>) {
        self.0.push([name.to_owned()].into_iter().chain(cells).collect());
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let rows: Vec<Vec<_>> = self
            .0
            .iter()
            .map(|row| row.iter().map(|cell| escape_markdown(cell)).collect())
            .collect();
        // Past this, padding helps no reader, and the formatter has a limit.
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200)
        };
        let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
        for (index, row) in rows.iter().enumerate() {
            write!(out, "| {:1$} |", row[0], widths[0])?;
            row.iter()
                .zip(&widths)
                .skip(1)
                .try_for_each(|(cell, &width)| write!(out, " {cell:>width$} |"))?;
            if index == 0 {
                write!(out, "\n|{}|", "-".repeat(widths[0] + 2))?;
                widths[1..]
                    .iter()
                    .try_for_each(|width| write!(out, "{}:|", "-".repeat(width + 1)))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
