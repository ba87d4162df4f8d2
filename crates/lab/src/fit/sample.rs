//! The rows that one search may look at, and how it validates on them.

use std::collections::{BTreeSet, HashMap};

use ndarray::Array2;
use tacit_readout::Tap;

use super::FitOptions;
use crate::eval::Confusion;
use crate::folds::fold_of;
use crate::store::Row;
use crate::{Dataset, Error, Labels, Result, Store};

pub struct Sample<'a> {
    pub store: &'a Store,
    pub rows: Vec<&'a Row>,
    pub groups: Vec<&'a str>,
    pub is_unsafe: Vec<bool>,
    pub seed: u64,
    /// The deepest layer to search.
    pub depth: usize,
    /// For each fold, the rows' weights when it is held out. Then, last, with none held out.
    pub weightings: Vec<Vec<f32>>,
    /// For each row, the weighting that holds it out.
    pub folds: Vec<usize>,
    sources: Vec<usize>,
}

impl<'a> Sample<'a> {
    pub fn new(dataset: &Dataset<'a>, training: &[usize], options: &FitOptions) -> Result<Self> {
        let rows: Vec<_> = training.iter().map(|&row| dataset.rows[row]).collect();
        let groups: Vec<_> = training.iter().map(|&row| dataset.groups[row]).collect();
        let labels: Vec<_> = rows.iter().map(|row| &row.labels).collect();
        let is_unsafe: Vec<_> = labels.iter().map(|labels| labels.is_unsafe).collect();
        let folds = numbered(groups.iter().map(|group| fold_of(group, options.seed)).collect());
        let weightings: Vec<_> = (0..=folds.iter().max().map_or(0, |last| last + 1))
            .map(|fold| balanced_weights(&labels, |row| folds[row] != fold))
            .collect();
        let has = |weights: &[f32], class| {
            is_unsafe.iter().zip(weights).any(|(&label, &weight)| label == class && weight > 0.0)
        };
        if !weightings.iter().all(|weights| has(weights, true) && has(weights, false)) {
            return Err(Error::Data(format!(
                "there are too few groups to validate on ({} in training): safe and unsafe rows must \
                 each fall in several folds; add records, or use smaller groups",
                BTreeSet::from_iter(&groups).len()
            )));
        }
        let layers = dataset.store.contract().weights.len().saturating_sub(1);
        let depth = options.max_layer.map_or(layers, |depth| depth.min(layers));
        let sources = numbered(labels.iter().map(|labels| &labels.source).collect());
        let (store, seed) = (dataset.store, options.seed);
        Ok(Self { store, rows, groups, is_unsafe, seed, depth, weightings, folds, sources })
    }

    /// The index of the weighting that holds nothing out, which is also the number of folds.
    pub fn whole(&self) -> usize {
        self.weightings.len() - 1
    }

    pub fn matrix(&self, tap: Tap) -> Result<Array2<f32>> {
        self.store.matrix(tap, &self.rows.iter().map(|row| row.key.as_str()).collect::<Vec<_>>())
    }

    /// Each row's logit from the fit that held it out. `logit` takes a fold and a row.
    pub fn out_of_fold(&self, logit: impl Fn(usize, usize) -> f32) -> Vec<f32> {
        self.folds.iter().enumerate().map(|(row, &fold)| logit(fold, row)).collect()
    }

    /// Macro-F1, averaged over sources.
    pub fn f1(&self, is_flagged: impl Fn(usize) -> bool) -> f64 {
        let mut sources =
            vec![Confusion::default(); self.sources.iter().max().map_or(0, |last| last + 1)];
        for (row, &source) in self.sources.iter().enumerate() {
            sources[source].add(self.is_unsafe[row], is_flagged(row), 1.0);
        }
        sources.iter().map(Confusion::macro_f1).sum::<f64>() / sources.len() as f64
    }
}

/// Weights with a mean of 1 over the `included` rows, in which each source and label counts the same.
pub fn balanced_weights(labels: &[&Labels], included: impl Fn(usize) -> bool) -> Vec<f32> {
    let cell = |row: usize| included(row).then(|| (&labels[row].source, labels[row].is_unsafe));
    let mut sizes = HashMap::<_, usize>::new();
    (0..labels.len()).filter_map(cell).for_each(|cell| *sizes.entry(cell).or_default() += 1);
    let share = sizes.values().sum::<usize>() as f32 / sizes.len() as f32;
    (0..labels.len()).map(|row| cell(row).map_or(0.0, |cell| share / sizes[&cell] as f32)).collect()
}

/// Each value's rank among the distinct ones.
pub fn numbered<T: Ord>(values: Vec<T>) -> Vec<usize> {
    let distinct: Vec<_> = BTreeSet::from_iter(&values).into_iter().collect();
    values.iter().map(|value| distinct.partition_point(|other| *other < value)).collect()
}
