//! Tables and charts as one HTML file, with no script and nothing loaded from elsewhere.

use serde::{Serialize, Serializer};
use tacit_engine::TokenScore;

use super::{Chart, Table, template};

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
        template::fill("page.html", include_str!("page.html"), self)
    }
}

fn as_svg<S: Serializer>(charts: &[Chart], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(charts.iter().filter(|chart| !chart.is_empty()).map(Chart::to_svg))
}
