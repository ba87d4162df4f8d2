//! A cluster bootstrap. It resamples whole groups, because the rows of one are not independent.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use rayon::prelude::*;
use serde::Serialize;

use super::summary::{dense_ranks, mean, rank_count, ratio};
use crate::render::percent;

const RESAMPLES: u64 = 1000;

/// A 95% interval.
pub type Interval = [f64; 2];

pub struct Bootstrap {
    /// Each row's group.
    groups: Vec<usize>,
}

impl Bootstrap {
    pub fn new<'a>(groups: impl Iterator<Item = &'a str>) -> Self {
        Self { groups: dense_ranks(groups.collect()) }
    }

    /// Calls `measure` with each row's weight in each resample. They are the same on every run.
    pub fn map<T: Send>(&self, measure: impl Fn(&[f64]) -> T + Sync) -> Vec<T> {
        let count = rank_count(&self.groups);
        let resample = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut draws = vec![0.0; count];
            (0..count).for_each(|_| draws[random.usize(..count)] += 1.0);
            measure(&self.groups.iter().map(|&group| draws[group]).collect::<Vec<_>>())
        };
        (0..RESAMPLES).into_par_iter().map(resample).collect()
    }

    /// Whether `rows` span enough groups for an interval. With one or two, every resample is much
    /// alike, and the figure would seem certain.
    pub fn varies(&self, rows: &[usize]) -> bool {
        rows.iter().map(|&row| self.groups[row]).collect::<HashSet<_>>().len() > 2
    }
}

/// The share of some rows of which something is true.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rate {
    pub rows: usize,
    pub share: Option<f64>,
    pub interval: Option<Interval>,
}

impl Rate {
    /// Takes each row's group, and its value: 0 or 1, or the difference between two such.
    pub fn new<'a>(rows: impl Iterator<Item = (&'a str, f64)>) -> Self {
        let (groups, values): (Vec<_>, Vec<_>) = rows.unzip();
        let bootstrap = Bootstrap::new(groups.into_iter());
        let weighted = |weights: &[f64]| {
            ratio(
                weights.iter().zip(&values).map(|(weight, value)| weight * value).sum(),
                weights.iter().sum(),
            )
        };
        let varies = bootstrap.varies(&(0..values.len()).collect::<Vec<_>>());
        let resamples = if varies { bootstrap.map(weighted) } else { Vec::new() };
        Self {
            rows: values.len(),
            share: mean(values.iter().copied()),
            interval: interval(resamples.into_iter().flatten().collect()),
        }
    }
}

impl Display for Rate {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&percent(self.share, self.interval))
    }
}

/// The percentile interval of some resampled values.
pub fn interval(mut values: Vec<f64>) -> Option<Interval> {
    values.sort_by(f64::total_cmp);
    let tail = values.len() / 40;
    Some([*values.get(tail)?, values[values.len() - 1 - tail]])
}
