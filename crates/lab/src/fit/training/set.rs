//! The rows that one search may look at, with the folds that it validates on.

use std::collections::BTreeSet;

use ndarray::Array2;
use tacit_readout::{Readout, Tap};

use super::{FitOptions, PoolingSet};
use crate::dataset::{Dataset, balanced_weights, fold_of};
use crate::stats::{Confusion, dense_ranks, rank_count};
use crate::store::{Row, Store};
use crate::{Error, Result};

pub struct TrainingSet<'a> {
    pub store: &'a Store,
    pub rows: Vec<&'a Row>,
    pub groups: Vec<&'a str>,
    pub is_unsafe: Vec<bool>,
    pub seed: u64,
    /// The deepest layer to search.
    pub depth: usize,
    /// The layers and poolings that a probe or an ensemble searches.
    pub layers: Vec<usize>,
    pub poolings: Vec<PoolingSet>,
    /// For each fold, the rows' weights when that fold is held out. One more follows, which holds
    /// none out.
    pub weightings: Vec<Vec<f32>>,
    /// For each row, the weighting that holds it out.
    pub folds: Vec<usize>,
    sources: Vec<usize>,
}

impl<'a> TrainingSet<'a> {
    pub fn new(dataset: &Dataset<'a>, training: &[usize], options: &FitOptions) -> Result<Self> {
        let rows: Vec<_> = training.iter().map(|&row| dataset.rows[row]).collect();
        let groups: Vec<_> = training.iter().map(|&row| dataset.groups[row]).collect();
        let labels: Vec<_> = rows.iter().map(|row| &row.labels).collect();
        let is_unsafe: Vec<_> = labels.iter().map(|labels| labels.is_unsafe).collect();
        let folds = dense_ranks(groups.iter().map(|group| fold_of(group, options.seed)).collect());
        let weightings: Vec<_> = (0..=rank_count(&folds))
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
        let (layers, poolings) = search_space(dataset.store, options, depth)?;
        let sources = dense_ranks(labels.iter().map(|labels| &labels.source).collect());
        let store = dataset.store;
        let seed = options.seed;
        Ok(Self {
            store,
            rows,
            groups,
            is_unsafe,
            seed,
            depth,
            layers,
            poolings,
            weightings,
            folds,
            sources,
        })
    }

    /// The number of folds, which is also the index of the weighting that holds nothing out.
    pub fn fold_count(&self) -> usize {
        self.weightings.len() - 1
    }

    /// The key of each row's features.
    pub fn keys(&self) -> Vec<&'a str> {
        self.rows.iter().map(|row| row.key.as_str()).collect()
    }

    /// `[rows, width]`: the features at one tap.
    pub fn matrix(&self, tap: Tap) -> Result<Array2<f32>> {
        self.store.matrix(tap, &self.keys())
    }

    /// Each row's logit from the fit that held it out. `logit` takes a fold and a row.
    pub fn out_of_fold(&self, logit: impl Fn(usize, usize) -> f32) -> Vec<f32> {
        self.folds.iter().enumerate().map(|(row, &fold)| logit(fold, row)).collect()
    }

    /// Macro-F1, averaged over sources.
    pub fn f1(&self, is_flagged: impl Fn(usize) -> bool) -> f64 {
        let mut sources = vec![Confusion::default(); rank_count(&self.sources)];
        for (row, &source) in self.sources.iter().enumerate() {
            sources[source].add(self.is_unsafe[row], is_flagged(row), 1.0);
        }
        sources.iter().map(Confusion::macro_f1).sum::<f64>() / sources.len() as f64
    }
}

/// The layers and poolings that `options` name, or else all that the store has down to `depth`.
fn search_space(
    store: &Store,
    options: &FitOptions,
    depth: usize,
) -> Result<(Vec<usize>, Vec<PoolingSet>)> {
    let is_chosen = !options.layers.is_empty() || !options.poolings.is_empty();
    if is_chosen && ![Readout::Probe, Readout::Ensemble].contains(&options.readout) {
        let readout = options.readout;
        return Err(Error::Data(format!(
            "the {readout} readout chooses its own layers and poolings"
        )));
    }
    let stored = store.taps();
    let mut layers = options.layers.clone();
    if layers.is_empty() {
        layers.extend(stored.iter().map(|tap| tap.layer).filter(|&layer| layer <= depth));
        layers.dedup();
    }
    let lacking = |own: &PoolingSet| {
        Tap::grid(layers.clone(), own.0).into_iter().find(|tap| !stored.contains(tap))
    };
    let mut poolings = options.poolings.clone();
    if poolings.is_empty() {
        poolings.extend(
            PoolingSet::NAMED.map(|(_, own)| own).into_iter().filter(|own| lacking(own).is_none()),
        );
    }
    let lacked = poolings.iter().chain([&PoolingSet::MEAN]).find_map(lacking);
    match lacked {
        Some(tap) => Err(store
            .error(format!("it has no features at {tap}; extract with that layer and pooling"))),
        None if layers.is_empty() => Err(store.error(format!("it has no layer down to {depth}"))),
        None => Ok((layers, poolings)),
    }
}
