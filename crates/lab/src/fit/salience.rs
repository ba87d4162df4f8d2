//! The dimensions of every layer that an L1 probe finds use for, within each fold.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};
use rayon::prelude::*;
use tacit_readout::{Pooling, Tap};

use super::sample::Sample;
use crate::Result;
use crate::solve::{Design, lasso};

pub const C_VALUES: [f64; 3] = [0.03, 0.1, 0.3];
const SHARES: [f32; 3] = [0.6, 0.9, 0.99];

/// One way to pick dimensions.
#[derive(Clone, Copy, PartialEq)]
pub struct Pick {
    /// An index into [`C_VALUES`].
    pub sparsity: usize,
    /// Of each probe's absolute weight.
    pub share: f32,
    pub first_layer: usize,
}

/// A dimension, and the share of its probe's weight that heavier ones hold.
#[derive(Clone, Copy)]
pub struct Salient {
    pub tap: Tap,
    pub dimension: usize,
    before: f32,
}

pub struct Salience {
    /// By weighting, then by C. Each is in the order of taps and dimensions.
    found: Vec<[Vec<Salient>; C_VALUES.len()]>,
    pub width: usize,
    pub f1_by_layer: Vec<(usize, f64)>,
}

impl Pick {
    /// The smallest first.
    pub fn all(depth: usize) -> Vec<Self> {
        let mut picks = Vec::new();
        for sparsity in 0..C_VALUES.len() {
            for share in SHARES {
                picks.extend([depth.div_ceil(2), 0].map(|first_layer| Self {
                    sparsity,
                    share,
                    first_layer,
                }));
            }
        }
        picks
    }

    pub fn takes(&self, salient: &Salient) -> bool {
        salient.before < self.share && salient.tap.layer >= self.first_layer
    }
}

impl Salience {
    /// Holds one tap's features at a time.
    pub fn find(sample: &Sample, progress: impl Fn(f64)) -> Result<Self> {
        let mut found = vec![<[Vec<_>; C_VALUES.len()]>::default(); sample.weightings.len()];
        let (mut width, mut f1_by_layer) = (0, BTreeMap::new());
        for tap in Tap::grid(0..=sample.depth, &[Pooling::Last, Pooling::Mean]) {
            let design = Design::new(sample.matrix(tap)?);
            width = design.values.ncols();
            let fit = |weights: &Vec<f32>| {
                lasso::fit(&design, &sample.is_unsafe, weights, &C_VALUES, lasso::TOLERANCE)
            };
            let fits: Vec<_> = sample.weightings.par_iter().with_max_len(1).map(fit).collect();
            for sparsity in 0..C_VALUES.len() {
                for (found, fits) in found.iter_mut().zip(&fits) {
                    found[sparsity].extend(salient(tap, &fits[sparsity].slopes));
                }
                let logits = sample.out_of_fold(|fold, row| fits[fold][sparsity].logits[row]);
                let best = f1_by_layer.entry(tap.layer).or_insert(0.0);
                *best = sample.f1(|row| logits[row] >= 0.0).max(*best);
            }
            progress(tap.layer as f64 / (sample.depth + 1) as f64);
        }
        Ok(Self { found, width, f1_by_layer: f1_by_layer.into_iter().collect() })
    }

    /// The dimensions that any of `picks` takes under one weighting, and their features. The picks
    /// have one sparsity.
    pub fn gather(
        &self,
        sample: &Sample,
        weighting: usize,
        picks: &[Pick],
    ) -> Result<(Vec<Salient>, Design)> {
        let mut columns = self.found[weighting][picks[0].sparsity].clone();
        columns.retain(|salient| picks.iter().any(|pick| pick.takes(salient)));
        let (mut values, mut start) = (Array2::zeros((sample.rows.len(), columns.len())), 0);
        for columns in columns.chunk_by(|a, b| a.tap == b.tap) {
            let features = sample.matrix(columns[0].tap)?;
            for (mut row, features) in values.rows_mut().into_iter().zip(features.rows()) {
                for (place, salient) in (start..).zip(columns) {
                    row[place] = features[salient.dimension];
                }
            }
            start += columns.len();
        }
        Ok((columns, Design::new(values)))
    }
}

fn salient(tap: Tap, slopes: &Array1<f32>) -> Vec<Salient> {
    let mut dimensions: Vec<_> =
        (0..slopes.len()).filter(|&dimension| slopes[dimension] != 0.0).collect();
    dimensions.sort_by(|&a, &b| slopes[b].abs().total_cmp(&slopes[a].abs()));
    let (total, mut held) = (slopes.mapv(f32::abs).sum(), 0.0);
    let rank = |dimension: usize| {
        let before = held / total;
        held += slopes[dimension].abs();
        Salient { tap, dimension, before }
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
        let taken = |share, first_layer| {
            let pick = Pick { sparsity: 0, share, first_layer };
            ranked
                .iter()
                .filter(|salient| pick.takes(salient))
                .map(|salient| salient.dimension)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [taken(0.6, 0), taken(0.9, 3), taken(0.99, 4)],
            [vec![2, 4], vec![2, 3, 4], vec![]]
        );
    }
}
