//! Tables and charts as one HTML file, with no script and nothing loaded from elsewhere.

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use crate::eval::Table;

#[derive(Serialize)]
pub struct Page<'a> {
    pub title: String,
    pub notes: Vec<String>,
    pub warnings: &'a [String],
    /// Each with its title.
    pub tables: Vec<(String, Table)>,
    pub charts: Vec<Chart>,
    pub excerpts: Vec<(&'static str, Vec<Excerpt>)>,
}

#[derive(Serialize)]
pub struct Excerpt {
    pub title: String,
    pub text: String,
}

#[derive(Serialize)]
pub struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    has_diagonal: bool,
    lines: Vec<(String, Vec<[f64; 2]>)>,
}

#[derive(Serialize)]
struct Axis {
    label: &'static str,
    range: [f64; 2],
}

impl Page<'_> {
    pub fn to_html(&self) -> String {
        // The name's ending turns escaping on.
        let page = Environment::new().render_named_str(
            "page.html",
            include_str!("page.html"),
            Serde(self),
        );
        page.expect("a template that fits its data")
    }
}

impl Chart {
    pub fn unit_square(title: &str, x: &'static str, y: &'static str) -> Self {
        let [x, y] = [x, y].map(|label| Axis { label, range: [0.0, 1.0] });
        Self { title: title.into(), x, y, has_diagonal: true, lines: Vec::new() }
    }

    pub fn by_layer(title: &str, label: &'static str, range: [f64; 2]) -> Self {
        let (x, y) = (Axis { label: "Layer", range: [0.0, 4.0] }, Axis { label, range });
        Self { title: title.into(), x, y, has_diagonal: false, lines: Vec::new() }
    }

    pub fn add(&mut self, name: &str, points: impl IntoIterator<Item = [f64; 2]>) {
        let points: Vec<_> = points.into_iter().collect();
        if let Some(&[last, _]) = points.last() {
            // An axis has four divisions, which for layers must be whole.
            if last > self.x.range[1] {
                self.x.range[1] = 4.0 * (last / 4.0).ceil();
            }
            self.lines.push((name.into(), points));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}
