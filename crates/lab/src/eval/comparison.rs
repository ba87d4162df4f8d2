//! Two guards on the same rows.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::bootstrap::{Interval, interval};
use super::case::Case;
use super::report::{Report, Slices};
use super::table::{Table, p_value, percent};

/// A baseline or another guard, and the probe's lead over it.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    #[serde(flatten)]
    pub report: Report,
    pub leads: BTreeMap<String, Lead>,
    /// In the mean over slices.
    pub mean_lead: Lead,
}

/// The probe's macro-F1 less the other's. Both see each resample, so the interval is a paired one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lead {
    pub macro_f1: Option<f64>,
    pub interval: Option<Interval>,
    /// Of the rows that only one got right. It takes rows as independent, which the interval does not.
    pub mcnemar_p: f64,
}

impl Comparison {
    /// The two lists are of the same rows, in one order.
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
        let (found, resamples) = (leads(&vec![1.0; ours.len()]), our_slices.bootstrap.map(leads));
        let lead = |slice: usize| {
            let rows = &our_slices.rows[slice];
            let is_right = |case: &Case| case.is_flagged == case.labels.is_unsafe;
            Lead {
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
        let mut push = |name: &str, rows: usize, f1, auroc, lead: &Lead| {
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

/// The exact, two-sided p-value that the first of each pair is true as often as the second.
pub fn mcnemar(pairs: impl Iterator<Item = (bool, bool)>) -> f64 {
    let mut only = [0, 0];
    pairs
        .filter(|(first, second)| first != second)
        .for_each(|(first, _)| only[usize::from(first)] += 1);
    let chance = Binomial::new(0.5, only[0] + only[1]).expect("a valid probability");
    (2.0 * chance.cdf(only[0].min(only[1]))).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mcnemar_counts_only_the_pairs_that_differ() {
        let pairs = [[(true, false); 9].as_slice(), &[(false, true)], &[(true, true); 50]].concat();
        assert!((mcnemar(pairs.into_iter()) - 22.0 / 1024.0).abs() < 1e-12);
        assert_eq!(mcnemar([(true, true)].into_iter()), 1.0);
    }
}
