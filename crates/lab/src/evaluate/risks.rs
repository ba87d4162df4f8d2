//! How well each of a guard's heads ranks the records that are labelled for its risk.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::render::{Table, percent};
use crate::score::Case;
use crate::stats::{auroc, mean};

#[derive(Serialize)]
pub struct RiskReport(BTreeMap<String, RiskMetrics>);

#[derive(Serialize)]
struct RiskMetrics {
    rows: usize,
    risky_rows: usize,
    auroc: Option<f64>,
    mean_when_risky: Option<f64>,
    mean_otherwise: Option<f64>,
}

impl RiskReport {
    pub fn new(cases: &[Case]) -> Self {
        let mut labelled = BTreeMap::<_, (Vec<f32>, Vec<bool>)>::new();
        for case in cases {
            for (name, risk) in case.risks.iter().flat_map(|risks| risks.iter()) {
                let own = labelled.entry(name.to_owned()).or_default();
                own.extend(case.labels.risk(name).map(|is_risky| (risk, is_risky)));
            }
        }
        let figures = |(risks, is_risky): (Vec<f32>, Vec<bool>)| {
            let of_class = |class| {
                let own = risks.iter().zip(&is_risky).filter(move |(_, label)| **label == class);
                own.map(|(&risk, _)| f64::from(risk))
            };
            RiskMetrics {
                rows: risks.len(),
                risky_rows: of_class(true).count(),
                auroc: auroc(&risks, &is_risky, &vec![1.0; risks.len()]),
                mean_when_risky: mean(of_class(true)),
                mean_otherwise: mean(of_class(false)),
            }
        };
        Self(labelled.into_iter().map(|(name, rows)| (name, figures(rows))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn table(&self) -> Table {
        let headings = ["Rows", "Risky", "AUROC", "Mean when risky", "Mean otherwise"];
        let mut table = Table::new("risk", headings);
        for (name, own) in &self.0 {
            let counts = [own.rows, own.risky_rows].map(|count| count.to_string());
            let shares = [own.auroc, own.mean_when_risky, own.mean_otherwise];
            table.push(name, counts.into_iter().chain(shares.map(|share| percent(share, None))));
        }
        table
    }
}
