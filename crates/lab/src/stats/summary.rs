//! Small functions of lists of numbers.

use std::collections::BTreeSet;

/// `part / whole`, or `None` if the whole is empty.
pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// The arithmetic mean, or `None` if there are no values.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    ratio(sum, count)
}

/// The index of the greatest value, and that value. A tie goes to the first.
pub fn argmax(values: impl Iterator<Item = f64>) -> (usize, f64) {
    values.enumerate().fold((0, f64::MIN), |best, next| if next.1 > best.1 { next } else { best })
}

/// Each value's rank among the distinct ones, which turns any labels into 0, 1, 2 and so on.
pub fn dense_ranks<T: Ord>(values: Vec<T>) -> Vec<usize> {
    let distinct: Vec<_> = BTreeSet::from_iter(&values).into_iter().collect();
    values.iter().map(|value| distinct.partition_point(|other| *other < value)).collect()
}

/// How many distinct values [`dense_ranks`] found.
pub fn rank_count(ranks: &[usize]) -> usize {
    ranks.iter().max().map_or(0, |last| last + 1)
}
