//! Weights that keep a large source or class from deciding a fit.

use std::collections::HashMap;

use crate::labels::Labels;

/// Weights with a mean of 1 over the `included` rows, in which each source and label counts the same.
pub fn balanced_weights(labels: &[&Labels], included: impl Fn(usize) -> bool) -> Vec<f32> {
    let cell = |row: usize| included(row).then(|| (&labels[row].source, labels[row].is_unsafe));
    let mut sizes = HashMap::<_, usize>::new();
    (0..labels.len()).filter_map(cell).for_each(|cell| *sizes.entry(cell).or_default() += 1);
    let share = sizes.values().sum::<usize>() as f32 / sizes.len() as f32;
    (0..labels.len()).map(|row| cell(row).map_or(0.0, |cell| share / sizes[&cell] as f32)).collect()
}
