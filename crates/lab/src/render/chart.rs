//! A line chart, as an SVG that stands alone and as its numbers.

use std::fs;
use std::path::Path;

use serde::Serialize;

use super::{escape_formula, template};
use crate::Result;
use crate::error::in_file;

#[derive(Serialize)]
pub struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    has_diagonal: bool,
    lines: Vec<(String, Vec<[f64; 2]>)>,
    /// For each line, the 95% interval of each point, or nothing.
    intervals: Vec<Vec<[f64; 2]>>,
}

#[derive(Serialize)]
struct Axis {
    label: &'static str,
    range: [f64; 2],
}

impl Chart {
    pub fn unit_square(title: &str, x: &'static str, y: &'static str) -> Self {
        let [x, y] = [x, y].map(|label| Axis { label, range: [0.0, 1.0] });
        Self {
            title: title.into(),
            x,
            y,
            has_diagonal: false,
            lines: Vec::new(),
            intervals: Vec::new(),
        }
    }

    pub fn with_diagonal(self) -> Self {
        Self { has_diagonal: true, ..self }
    }

    pub fn by_layer(title: &str, label: &'static str, range: [f64; 2]) -> Self {
        let x = Axis { label: "Layer", range: [0.0, 4.0] };
        let y = Axis { label, range };
        Self {
            title: title.into(),
            x,
            y,
            has_diagonal: false,
            lines: Vec::new(),
            intervals: Vec::new(),
        }
    }

    pub fn add(&mut self, name: &str, points: impl IntoIterator<Item = [f64; 2]>) {
        self.add_with_intervals(name, points, Vec::new());
    }

    /// `intervals` has one for each point, or is empty.
    pub fn add_with_intervals(
        &mut self,
        name: &str,
        points: impl IntoIterator<Item = [f64; 2]>,
        intervals: Vec<[f64; 2]>,
    ) {
        let points: Vec<_> = points.into_iter().collect();
        if let Some(&[last, _]) = points.last() {
            // An axis has four divisions, which for layers must be whole.
            if last > self.x.range[1] {
                self.x.range[1] = 4.0 * (last / 4.0).ceil();
            }
            // XML has no way to hold a control character.
            self.lines.push((name.replace(char::is_control, " "), points));
            self.intervals.push(intervals);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Writes `NAME.svg` and `NAME.csv` in `folder`.
    pub fn save(&self, folder: &Path, name: &str) -> Result<()> {
        let [svg, numbers] = ["svg", "csv"].map(|ending| folder.join(name).with_extension(ending));
        fs::write(&svg, self.to_svg()).map_err(in_file(&svg))?;
        let write = || {
            let mut csv = csv::Writer::from_path(&numbers)?;
            let has_intervals = self.intervals.iter().any(|own| !own.is_empty());
            let headings = ["line", self.x.label, self.y.label, "95% low", "95% high"];
            let headings = &headings[..if has_intervals { 5 } else { 3 }];
            csv.write_record(headings)?;
            for ((line, points), intervals) in self.lines.iter().zip(&self.intervals) {
                for (index, point) in points.iter().enumerate() {
                    let numbers = point.iter().chain(intervals.get(index).into_iter().flatten());
                    let mut row = vec![escape_formula(line.clone())];
                    row.extend(numbers.map(f64::to_string));
                    row.resize(headings.len(), String::new());
                    csv.write_record(row)?;
                }
            }
            csv.flush()
        };
        write().map_err(in_file(&numbers))
    }

    pub fn to_svg(&self) -> String {
        template::fill("chart.xml", include_str!("chart.svg"), self)
    }
}
