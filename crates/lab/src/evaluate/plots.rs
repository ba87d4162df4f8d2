//! An evaluation's charts.

use std::fs;
use std::path::Path;

use tacit_readout::SweepCell;

use super::Evaluation;
use crate::Result;
use crate::error::in_file;
use crate::fit::PoolingSet;
use crate::measure::Slices;
use crate::render::Chart;
use crate::stats::{reliability, roc};

/// More lines than this cannot be told apart.
const MAX_CURVES: usize = 8;
const SCORE_BINS: usize = 10;

impl Evaluation<'_> {
    /// The names of the plots, each of which is an SVG file and a CSV file.
    pub const PLOTS: [&'static str; 4] = ["layers", "roc", "reliability", "scores"];

    /// Writes those of [`Self::PLOTS`] that have anything to show.
    pub fn write_plots(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).map_err(in_file(folder))?;
        let charts = self.charts().into_iter().zip(Self::PLOTS);
        charts
            .filter(|own| !own.0.is_empty())
            .try_for_each(|(chart, name)| chart.save(folder, name))
    }

    pub(super) fn charts(&self) -> [Chart; 4] {
        let slices = Slices::new(&self.cases, &self.report.by);
        let outcomes = slices.outcomes(slices.names.len(), |_| 1.0);
        let mut calibration =
            Chart::unit_square("Reliability", "Mean score", "Share that is positive")
                .with_diagonal();
        let bins = reliability(&outcomes);
        calibration.add(self.bundle.name(), bins.iter().map(|bin| [bin.score, bin.unsafe_share]));
        [self.layers(), self.curves(&slices), calibration, self.scores()]
    }

    fn layers(&self) -> Chart {
        let training = &self.bundle.description().training;
        if training.sweep.is_empty() {
            let mut chart = Chart::by_layer("Validation F1 by layer", "Mean macro-F1", [0.0, 1.0]);
            let points = training.f1_by_layer.iter().map(|&(layer, f1)| [layer as f64, f1]);
            chart.add("the best probe of each layer", points);
            return chart;
        }
        let lowest = |cell: &SweepCell| cell.auroc_interval.map_or(cell.auroc, |[low, _]| low);
        let least = if training.sweep.iter().all(|cell| lowest(cell) >= 0.4) { 0.4 } else { 0.0 };
        let mut chart = Chart::by_layer("Validation AUROC by layer", "AUROC", [least, 1.0]);
        for (pooling, _) in PoolingSet::NAMED {
            let cells = training.sweep.iter().filter(|cell| cell.pooling == pooling);
            let intervals: Option<_> = cells.clone().map(|cell| cell.auroc_interval).collect();
            let points = cells.map(|cell| [cell.layer as f64, cell.auroc]);
            chart.add_with_intervals(pooling, points, intervals.unwrap_or_default());
        }
        chart
    }

    /// One for each probe, if there are several, or else for each slice.
    fn curves(&self, slices: &Slices) -> Chart {
        let mut chart = Chart::unit_square("ROC", "False-alarm rate", "Recall").with_diagonal();
        let curve =
            |slices: &Slices, slice| roc(&slices.outcomes(slice, |_| 1.0)).unwrap_or_default();
        let all = slices.names.len();
        if self.other_cases.is_empty() && (2..=MAX_CURVES).contains(&all) {
            (0..all).for_each(|slice| chart.add(&slices.names[slice], curve(slices, slice)));
        }
        if chart.is_empty() {
            chart.add(self.bundle.name(), curve(slices, all));
        }
        for (name, cases) in &self.other_cases {
            let slices = Slices::new(cases, &self.report.by);
            chart.add(name, curve(&slices, slices.names.len()));
        }
        chart
    }

    fn scores(&self) -> Chart {
        let mut chart = Chart::unit_square("Scores by class", "Score", "Share of the class");
        for (is_unsafe, name) in [false, true].into_iter().zip(self.class_names()) {
            let mut counts = [0.0; SCORE_BINS];
            for case in self.cases.iter().filter(|case| case.labels.is_unsafe == is_unsafe) {
                counts[((case.score * SCORE_BINS as f32) as usize).min(SCORE_BINS - 1)] += 1.0;
            }
            let total: f64 = counts.iter().sum();
            let point = |bin: usize| [(bin as f64 + 0.5) / SCORE_BINS as f64, counts[bin] / total];
            chart.add(name, (0..SCORE_BINS).filter(|_| total > 0.0).map(point));
        }
        chart
    }
}
