//! Rows of figures, as Markdown that is aligned so that it reads as well on a terminal.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::bootstrap::Interval;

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
        let rows: Vec<Vec<_>> =
            self.0.iter().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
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

/// Such as `87.5 (81 to 92)`.
pub fn percent(share: Option<f64>, interval: Option<Interval>) -> String {
    // Adding zero turns a negative zero into a plain one.
    let whole = |share: f64| (100.0 * share).round() + 0.0;
    match (share, interval) {
        (None, _) => "-".into(),
        (Some(share), None) => format!("{:.1}", 100.0 * share),
        (Some(share), Some([low, high])) => {
            format!("{:.1} ({} to {})", 100.0 * share, whole(low), whole(high))
        }
    }
}

/// To three places, and never as zero.
pub fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }
}

/// A user's text in Markdown, where it can be neither markup nor a terminal's escape.
pub fn plain(text: &str) -> String {
    let escape = |c: char| match c {
        '|' | '<' | '[' | '`' | '\\' => format!("\\{c}"),
        c if c.is_control() => c.escape_default().to_string(),
        c => c.into(),
    };
    // A bound such as `<0.001` is no tag.
    let is_bound =
        text.strip_prefix('<').is_some_and(|rest| rest.parse::<f64>().is_ok_and(f64::is_finite));
    if is_bound { text.into() } else { text.chars().map(escape).collect() }
}
