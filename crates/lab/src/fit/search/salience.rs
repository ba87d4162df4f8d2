//! Feature selection by L1 logistic regression at every tap, done anew within each fold.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};
use rayon::prelude::*;
use tacit_readout::{Pooling, Tap};

use crate::Result;
use crate::fit::training::TrainingSet;
use crate::solve::{DesignMatrix, lasso};

pub const C_VALUES: [f64; 3] = [0.03, 0.1, 0.3];
const WEIGHT_SHARES: [f32; 3] = [0.6, 0.9, 0.99];

/// A rule for choosing dimensions: the heaviest ones of each tap's L1 model, from some layer on.
#[derive(Clone, Copy, PartialEq)]
pub struct FeatureSubset {
    /// An index into [`C_VALUES`].
    pub sparsity: usize,
    /// The fraction of each model's absolute weight that the chosen dimensions must hold.
    pub weight_share: f32,
    pub first_layer: usize,
}

/// A dimension, and the share of its probe's weight that heavier ones hold.
#[derive(Clone, Copy)]
pub struct SalientDimension {
    pub tap: Tap,
    pub dimension: usize,
    weight_before: f32,
}

pub struct Salience {
    /// The dimensions, by weighting and then by C. Each list is in the order of taps and
    /// dimensions.
    found: Vec<[Vec<SalientDimension>; C_VALUES.len()]>,
    pub width: usize,
    pub f1_by_layer: Vec<(usize, f64)>,
}

impl FeatureSubset {
    /// Every subset that is tried, with the smallest first.
    pub fn all(depth: usize) -> Vec<Self> {
        let mut subsets = Vec::new();
        for sparsity in 0..C_VALUES.len() {
            for weight_share in WEIGHT_SHARES {
                subsets.extend([depth.div_ceil(2), 0].map(|first_layer| Self {
                    sparsity,
                    weight_share,
                    first_layer,
                }));
            }
        }
        subsets
    }

    pub fn contains(&self, salient: &SalientDimension) -> bool {
        salient.weight_before < self.weight_share && salient.tap.layer >= self.first_layer
    }
}

impl Salience {
    /// Fits the L1 models. It holds only one tap's features at a time.
    pub fn find(set: &TrainingSet, progress: impl Fn(f64)) -> Result<Self> {
        let mut found = vec![<[Vec<_>; C_VALUES.len()]>::default(); set.weightings.len()];
        let mut width = 0;
        let mut f1_by_layer = BTreeMap::new();
        for tap in Tap::grid(0..=set.depth, &[Pooling::Last, Pooling::Mean]) {
            let design = DesignMatrix::new(set.matrix(tap)?);
            width = design.values.ncols();
            let fit = |weights: &Vec<f32>| {
                lasso::fit(&design, &set.is_unsafe, weights, &C_VALUES, lasso::TOLERANCE)
            };
            let fits: Vec<_> = set.weightings.par_iter().with_max_len(1).map(fit).collect();
            for sparsity in 0..C_VALUES.len() {
                for (found, fits) in found.iter_mut().zip(&fits) {
                    found[sparsity].extend(salient(tap, &fits[sparsity].coefficients));
                }
                let logits = set.out_of_fold(|fold, row| fits[fold][sparsity].logits[row]);
                let best = f1_by_layer.entry(tap.layer).or_insert(0.0);
                *best = set.f1(|row| logits[row] >= 0.0).max(*best);
            }
            progress(tap.layer as f64 / (set.depth + 1) as f64);
        }
        Ok(Self { found, width, f1_by_layer: f1_by_layer.into_iter().collect() })
    }

    /// The dimensions that any of `subsets` contains under one weighting, and their features. The
    /// subsets must have the same sparsity.
    pub fn gather(
        &self,
        set: &TrainingSet,
        weighting: usize,
        subsets: &[FeatureSubset],
    ) -> Result<(Vec<SalientDimension>, DesignMatrix)> {
        let mut columns = self.found[weighting][subsets[0].sparsity].clone();
        columns.retain(|salient| subsets.iter().any(|subset| subset.contains(salient)));
        let mut values = Array2::zeros((set.rows.len(), columns.len()));
        let mut start = 0;
        for columns in columns.chunk_by(|a, b| a.tap == b.tap) {
            let features = set.matrix(columns[0].tap)?;
            for (mut row, features) in values.rows_mut().into_iter().zip(features.rows()) {
                for (place, salient) in (start..).zip(columns) {
                    row[place] = features[salient.dimension];
                }
            }
            start += columns.len();
        }
        Ok((columns, DesignMatrix::new(values)))
    }
}

fn salient(tap: Tap, coefficients: &Array1<f32>) -> Vec<SalientDimension> {
    let mut dimensions: Vec<_> =
        (0..coefficients.len()).filter(|&dimension| coefficients[dimension] != 0.0).collect();
    dimensions.sort_by(|&a, &b| coefficients[b].abs().total_cmp(&coefficients[a].abs()));
    let total = coefficients.mapv(f32::abs).sum();
    let mut held = 0.0;
    let rank = |dimension: usize| {
        let weight_before = held / total;
        held += coefficients[dimension].abs();
        SalientDimension { tap, dimension, weight_before }
    };
    let mut ranked: Vec<_> = dimensions.into_iter().map(rank).collect();
    ranked.sort_by_key(|salient| salient.dimension);
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pick_takes_the_fewest_dimensions_that_hold_its_share() {
        let ranked =
            salient("3.last".parse().unwrap(), &ndarray::arr1(&[0.05, 0.0, -0.5, 0.15, 0.3]));
        let taken = |weight_share, first_layer| {
            let subset = FeatureSubset { sparsity: 0, weight_share, first_layer };
            ranked
                .iter()
                .filter(|salient| subset.contains(salient))
                .map(|salient| salient.dimension)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [taken(0.6, 0), taken(0.9, 3), taken(0.99, 4)],
            [vec![2, 4], vec![2, 3, 4], vec![]]
        );
    }
}
