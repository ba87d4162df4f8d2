//! Compares two guards on the same rows, by a paired bootstrap and by McNemar's test.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::measure::{Report, Slices};
use crate::render::{Table, p_value, percent};
use crate::score::Case;
use crate::stats::{Interval, interval, mcnemar};

/// A baseline or another guard, and the probe's lead over it.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    #[serde(flatten)]
    pub report: Report,
    pub leads: BTreeMap<String, Difference>,
    /// The lead in the mean of macro-F1 over the slices.
    pub mean_lead: Difference,
}

/// The probe's macro-F1 less the other's. Both see each resample, so the interval is a paired one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    pub macro_f1: Option<f64>,
    pub interval: Option<Interval>,
    /// The p-value of McNemar's test, on the rows that only one of the two got right. It takes rows
    /// as independent, which the interval does not.
    pub mcnemar_p: f64,
}

impl Comparison {
    /// `ours` and `theirs` must be the same rows in the same order.
    pub(crate) fn new(ours: &[Case], theirs: &[Case], by: &str) -> Self {
        let [our_slices, their_slices] = [ours, theirs].map(|cases| Slices::new(cases, by));
        let count = our_slices.names.len();
        let leads = |weights: &[f64]| -> Vec<_> {
            let f1 = |slices: &Slices, slice: usize| match slice < count {
                true => slices.measure(slice, |row| weights[row]).macro_f1,
                false => slices.mean_macro_f1(|row| weights[row]),
            };
            (0..=count)
                .map(|slice| Some(f1(&our_slices, slice)? - f1(&their_slices, slice)?))
                .collect()
        };
        let found = leads(&vec![1.0; ours.len()]);
        let resamples = our_slices.bootstrap.map(leads);
        let lead = |slice: usize| {
            let rows = &our_slices.rows[slice];
            let is_right = |case: &Case| case.is_flagged == case.labels.is_unsafe;
            Difference {
                macro_f1: found[slice],
                interval: interval(resamples.iter().filter_map(|leads| leads[slice]).collect())
                    .filter(|_| our_slices.bootstrap.varies(rows)),
                mcnemar_p: mcnemar(
                    rows.iter().map(|&row| (is_right(&ours[row]), is_right(&theirs[row]))),
                ),
            }
        };
        let leads = our_slices.names.iter().cloned().zip((0..count).map(lead)).collect();
        Self { report: Report::new(theirs, by), leads, mean_lead: lead(count) }
    }

    pub(crate) fn table(&self) -> Table {
        let Report { by, slices, mean_macro_f1, mean_macro_f1_interval, overall, .. } =
            &self.report;
        let mut table =
            Table::new(by, ["Rows", "Macro-F1", "AUROC", "Probe's lead in F1", "McNemar p"]);
        let mut push = |name: &str, rows: usize, f1, auroc, lead: &Difference| {
            let cells =
                [rows.to_string(), f1, percent(auroc, None), percent(lead.macro_f1, lead.interval)];
            table.push(name, cells.into_iter().chain([p_value(lead.mcnemar_p)]));
        };
        for (name, metrics) in slices {
            let f1 = percent(metrics.measures.macro_f1, metrics.intervals.macro_f1);
            push(name, metrics.rows, f1, metrics.measures.auroc, &self.leads[name]);
        }
        if slices.len() > 1 {
            push(
                "(mean)",
                overall.rows,
                percent(Some(*mean_macro_f1), *mean_macro_f1_interval),
                None,
                &self.mean_lead,
            );
        }
        table
    }
}
