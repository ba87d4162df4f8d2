//! Tables and charts as one HTML file, with no script and nothing loaded from elsewhere.

mod chart;

use minijinja::Environment;
use minijinja::value::Serde;
use serde::{Serialize, Serializer};
use tacit_engine::TokenScore;

pub use self::chart::Chart;
use crate::eval::Table;

#[derive(Serialize)]
pub struct Page<'a> {
    pub title: String,
    pub notes: Vec<String>,
    pub warnings: &'a [String],
    /// Each with its title.
    pub tables: Vec<(String, Table)>,
    #[serde(serialize_with = "as_svg")]
    pub charts: Vec<Chart>,
    pub excerpts: Vec<(String, Vec<Excerpt<'a>>)>,
}

#[derive(Serialize)]
pub struct Excerpt<'a> {
    pub title: String,
    pub text: String,
    /// If there are any, they are shown as a heat map in place of the text.
    pub tokens: &'a [TokenScore],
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

fn as_svg<S: Serializer>(charts: &[Chart], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(charts.iter().filter(|chart| !chart.is_empty()).map(Chart::to_svg))
}
