//! Metrics for each source, or for each value of any other field.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::labels::{Labels, NO_VALUE};
use crate::render::{Table, percent};
use crate::score::Case;
use crate::stats::{Bootstrap, Interval, Measures, WeightedScore, interval, mean};

/// Classification metrics for each slice of some rows, and for all of them, with 95% intervals from
/// a bootstrap over groups.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The field whose values name the `slices`.
    pub by: String,
    /// The rows' own names for the safe class and the unsafe one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<[String; 2]>,
    /// The metrics for each value of that field.
    pub slices: BTreeMap<String, Metrics>,
    /// The mean over the slices, in which each counts the same whatever its size.
    pub mean_macro_f1: f64,
    /// Its interval, unless there are too few groups to resample.
    pub mean_macro_f1_interval: Option<Interval>,
    /// The metrics of all the rows together.
    pub overall: Metrics,
}

/// The size of one slice, its metrics and their intervals.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    pub rows: usize,
    pub unsafe_rows: usize,
    #[serde(flatten)]
    pub measures: Measures<f64>,
    pub intervals: Measures<Interval>,
}

/// The rows of each value of a field, and then all of them, each with the highest score first.
pub struct Slices<'a> {
    cases: &'a [Case],
    pub names: Vec<String>,
    pub rows: Vec<Vec<usize>>,
    pub bootstrap: Bootstrap,
}

impl<'a> Slices<'a> {
    pub fn new(cases: &'a [Case], by: &str) -> Self {
        let mut all: Vec<_> = (0..cases.len()).collect();
        all.sort_by(|&a, &b| cases[b].score.total_cmp(&cases[a].score));
        let mut slices = BTreeMap::<_, Vec<_>>::new();
        for &row in &all {
            slices
                .entry(cases[row].labels.field(by).unwrap_or_else(|| NO_VALUE.into()))
                .or_default()
                .push(row);
        }
        let (names, mut rows): (_, Vec<_>) = slices.into_iter().unzip();
        rows.push(all);
        let bootstrap = Bootstrap::new(cases.iter().map(|case| case.labels.group.as_str()));
        Self { cases, names, rows, bootstrap }
    }

    pub fn outcomes(&self, slice: usize, weight: impl Fn(usize) -> f64) -> Vec<WeightedScore> {
        let outcome = |&row: &usize| {
            let Case { labels, score, is_flagged, .. } = &self.cases[row];
            WeightedScore {
                is_unsafe: labels.is_unsafe,
                is_flagged: *is_flagged,
                score: *score,
                weight: weight(row),
            }
        };
        self.rows[slice].iter().map(outcome).collect()
    }

    pub fn measure(&self, slice: usize, weight: impl Fn(usize) -> f64) -> Measures<f64> {
        Measures::new(&self.outcomes(slice, weight))
    }

    pub fn mean_macro_f1(&self, weight: impl Fn(usize) -> f64) -> Option<f64> {
        mean((0..self.names.len()).filter_map(|slice| self.measure(slice, &weight).macro_f1))
    }
}

impl Report {
    /// Measures `cases`, with a slice for each value of the field `by`.
    pub fn new(cases: &[Case], by: &str) -> Self {
        let slices = Slices::new(cases, by);
        let resamples = slices.bootstrap.map(|weights| {
            (0..slices.rows.len())
                .map(|slice| slices.measure(slice, |row| weights[row]))
                .collect::<Vec<_>>()
        });
        let metrics = |slice: usize| {
            let rows = &slices.rows[slice];
            let varied = if slices.bootstrap.varies(rows) { &resamples[..] } else { &[] };
            let varied: Vec<_> = varied.iter().map(|resample| resample[slice].clone()).collect();
            Metrics {
                rows: rows.len(),
                unsafe_rows: rows.iter().filter(|&&row| cases[row].labels.is_unsafe).count(),
                measures: slices.measure(slice, |_| 1.0),
                intervals: Measures::across(&varied, interval),
            }
        };
        let overall = slices.names.len();
        let means = resamples.iter().filter_map(|resample| {
            mean(resample[..overall].iter().filter_map(|measures| measures.macro_f1))
        });
        Self {
            by: by.into(),
            classes: Labels::class_names(cases.iter().map(|case| &case.labels)),
            slices: slices.names.iter().cloned().zip((0..overall).map(metrics)).collect(),
            mean_macro_f1: slices.mean_macro_f1(|_| 1.0).unwrap_or(0.0),
            mean_macro_f1_interval: interval(means.collect())
                .filter(|_| slices.bootstrap.varies(&slices.rows[overall])),
            overall: metrics(overall),
        }
    }

    pub(crate) fn table(&self) -> Table {
        let headings = [
            "Rows",
            self.classes.as_ref().map_or("Unsafe", |names| &names[1]),
            "Macro-F1",
            "AUROC",
            "Recall",
            "False alarms",
            "Recall at 1%",
            "Recall at 5%",
            "ECE",
        ];
        let mut table = Table::new(&self.by, headings);
        let overall = (self.slices.len() > 1).then_some(("(all)", &self.overall));
        for (name, metrics) in
            self.slices.iter().map(|(name, metrics)| (name.as_str(), metrics)).chain(overall)
        {
            let Metrics { rows, unsafe_rows, measures, intervals } = metrics;
            let shares = [
                percent(measures.macro_f1, intervals.macro_f1),
                percent(measures.auroc, intervals.auroc),
                percent(measures.recall, None),
                percent(measures.false_alarm_rate, None),
                percent(measures.recall_at_1_percent, None),
                percent(measures.recall_at_5_percent, None),
                percent(measures.calibration_error, None),
            ];
            table.push(name, [rows.to_string(), unsafe_rows.to_string()].into_iter().chain(shares));
        }
        table
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.table().fmt(out)
    }
}
