//! Intervals from resampling whole groups, since the rows of one are not independent.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::fit::numbered;

const RESAMPLES: u64 = 1000;

/// A 95% interval.
pub type Interval = [f64; 2];

pub struct Bootstrap {
    /// Each row's group.
    groups: Vec<usize>,
}

impl Bootstrap {
    pub fn new<'a>(groups: impl Iterator<Item = &'a str>) -> Self {
        Self { groups: numbered(groups.collect()) }
    }

    /// Calls `measure` with each row's weight in each resample. They are the same on every run.
    pub fn map<T: Send>(&self, measure: impl Fn(&[f64]) -> T + Sync) -> Vec<T> {
        let count = self.groups.iter().max().map_or(0, |last| last + 1);
        let resample = |seed| {
            let (mut random, mut draws) = (fastrand::Rng::with_seed(seed), vec![0.0; count]);
            (0..count).for_each(|_| draws[random.usize(..count)] += 1.0);
            measure(&self.groups.iter().map(|&group| draws[group]).collect::<Vec<_>>())
        };
        (0..RESAMPLES).into_par_iter().map(resample).collect()
    }

    /// Rows of a single group are alike in every resample, and would seem certain.
    pub fn varies(&self, rows: &[usize]) -> bool {
        rows.iter().map(|&row| self.groups[row]).collect::<HashSet<_>>().len() > 1
    }
}

pub fn interval(mut values: Vec<f64>) -> Option<Interval> {
    values.sort_by(f64::total_cmp);
    let tail = values.len() / 40;
    Some([*values.get(tail)?, values[values.len() - 1 - tail]])
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    super::metrics::share(sum, count)
}
