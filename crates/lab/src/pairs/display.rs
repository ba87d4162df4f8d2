//! A pair analysis as tables and charts.

use std::fmt::{self, Display, Formatter};

use super::PairAnalysis;
use crate::render::{Chart, Page, Table};

type Series<'a> = Vec<(String, &'a [Option<f64>])>;

const TITLES: [&str; 2] = ["Rank accuracy, out of fold", "Cosine between directions"];

impl PairAnalysis {
    /// The analysis as an HTML page that loads nothing from elsewhere.
    pub fn page(&self) -> String {
        let chart = |index: usize, label, range| {
            let mut chart = Chart::by_layer(TITLES[index], label, range);
            for (name, values) in &self.series()[index] {
                chart.add(
                    name,
                    (0..).zip(*values).filter_map(|(layer, value)| Some([layer.into(), (*value)?])),
                );
            }
            chart
        };
        let note = "A risk's direction is the mean of unsafe less safe last-token states, with each dimension in \
                    deviations. Two halves of one risk show how alike two directions can be.";
        Page {
            title: "Matched pairs".into(),
            notes: vec![note.into()],
            warnings: &self.warnings,
            tables: self.tables(),
            charts: vec![
                chart(0, "Pairs in the right order", [0.0, 1.0]),
                chart(1, "Cosine", [-1.0, 1.0]),
            ],
            excerpts: Vec::new(),
        }
        .to_html()
    }

    /// One for each of [`TITLES`].
    fn series(&self) -> [Series<'_>; 2] {
        let ranks = self.risks.iter().map(|(name, risk)| (name.clone(), &risk.rank_accuracy[..]));
        let halves = self
            .risks
            .iter()
            .map(|(name, risk)| (format!("halves of {name}"), &risk.split_half_cosine[..]));
        let couples = self
            .cosines
            .iter()
            .map(|similarity| (similarity.risks.join(" and "), &similarity.cosine[..]));
        [ranks.collect(), couples.chain(halves).collect()]
    }

    fn tables(&self) -> Vec<(String, Table)> {
        let mut counts = Table::new(&self.by, ["Pairs"]);
        self.risks.iter().for_each(|(name, risk)| counts.push(name, [risk.pairs.to_string()]));
        let by_layer = |series: Series| {
            let mut table = Table::new("Layer", series.iter().map(|(name, _)| name));
            for layer in 0..series[0].1.len() {
                let cell = |(_, values): &(_, &[Option<f64>])| {
                    values[layer].map_or("-".into(), |value| format!("{value:.2}"))
                };
                table.push(&layer.to_string(), series.iter().map(cell));
            }
            table
        };
        let tables = TITLES.map(String::from).into_iter().zip(self.series().map(by_layer));
        [("Risks".into(), counts)].into_iter().chain(tables).collect()
    }
}

impl Display for PairAnalysis {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.tables().iter().try_for_each(|(title, table)| writeln!(out, "{title}\n\n{table}"))
    }
}
