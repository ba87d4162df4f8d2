//! TACIT's Probe and Ensemble: logistic regressions that each read one layer.

use std::fmt::{self, Display, Formatter};

use ndarray::Array1;
use rayon::prelude::*;
use tacit_readout::{Features, Member, Pooling, Tap};

use super::selection::{Candidate, Selected, greedy_ensemble};
use crate::Result;
use crate::fit::training::{PoolingSet, TrainingSet, by_tap};
use crate::solve::DesignMatrix;
use crate::solve::ridge::{self, FINAL_TOLERANCE, Problem, SEARCH_TOLERANCE};
use crate::stats::argmax;
use crate::store::Store;

const C_VALUES: [f64; 6] = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0];

/// The hyperparameters of a logistic regression on one layer.
#[derive(Clone, Copy)]
pub struct LayerConfig {
    pub layer: usize,
    pub poolings: &'static [Pooling],
    pub c: f64,
}

/// Cross-validates every layer, pooling and penalty, and averages at most `members` of the best.
/// `progress` is called with the fraction of the work that is done.
pub fn search(set: &TrainingSet, members: usize, progress: &dyn Fn(f64)) -> Result<Selected> {
    let mut candidates = Vec::new();
    let mut f1_by_layer = Vec::new();
    let mut sweep = Vec::new();
    for (done, &layer) in (1..).zip(&set.layers) {
        let first = candidates.len();
        for &PoolingSet(poolings) in &set.poolings {
            let design = design(set.store, &set.keys(), layer, poolings)?;
            let folds = &set.weightings[..set.fold_count()];
            let standardisers: Vec<_> =
                folds.par_iter().map(|weights| design.standardiser(weights)).collect();
            let problems = C_VALUES.into_iter().flat_map(|c| {
                folds.iter().zip(&standardisers).map(move |(weights, standardiser)| Problem {
                    weights,
                    standardiser,
                    c,
                })
            });
            let models = ridge::fit(
                &design,
                &set.is_unsafe,
                &problems.collect::<Vec<_>>(),
                SEARCH_TOLERANCE,
            );
            for (c, models) in C_VALUES.into_iter().zip(models.chunks(folds.len())) {
                let logits = set.out_of_fold(|fold, row| models[fold].logits[row]);
                candidates.push(Candidate::new(set, LayerConfig { layer, poolings, c }, logits));
            }
            let own = &candidates[candidates.len() - C_VALUES.len()..];
            sweep.push(own[argmax(own.iter().map(|candidate| candidate.f1)).0].clone());
        }
        f1_by_layer.push((
            layer,
            candidates[first..].iter().map(|candidate| candidate.f1).fold(0.0, f64::max),
        ));
        progress(f64::from(done) / set.layers.len() as f64);
    }
    // Ties go to the smaller C, and then, as the sort is stable, to the lower layer.
    candidates.sort_by(|a, b| b.f1.total_cmp(&a.f1).then(a.config.c.total_cmp(&b.config.c)));
    let (chosen, logits) = greedy_ensemble(set, &candidates, members);
    let members = chosen.iter().map(|&(votes, config)| Ok((votes, refit(set, config)?)));
    let summary = chosen.iter().map(|(_, config)| config.to_string()).collect();
    Ok(Selected {
        members: members.collect::<Result<_>>()?,
        signals: Vec::new(),
        summary,
        logits,
        f1_by_layer,
        sweep,
    })
}

fn refit(set: &TrainingSet, config: LayerConfig) -> Result<Member> {
    let design = design(set.store, &set.keys(), config.layer, config.poolings)?;
    let weights = &set.weightings[set.fold_count()];
    let problem = Problem { weights, standardiser: &design.standardiser(weights), c: config.c };
    let model = ridge::fit(&design, &set.is_unsafe, &[problem], FINAL_TOLERANCE).remove(0);
    Ok(Member::Linear {
        weights: config.by_tap(&model.coefficients),
        bias: design.uncentred_bias(&model.coefficients, model.bias),
    })
}

/// The features of `keys` at one layer, with its poolings side by side.
pub fn design(
    store: &Store,
    keys: &[&str],
    layer: usize,
    poolings: &[Pooling],
) -> Result<DesignMatrix> {
    Ok(DesignMatrix::new(store.joined_matrix(&Tap::grid([layer], poolings), keys)?))
}

impl LayerConfig {
    /// Divides a model's coefficients among the taps that it read.
    pub fn by_tap(&self, coefficients: &Array1<f32>) -> Features {
        by_tap(&Tap::grid([self.layer], self.poolings), coefficients)
    }
}

impl Display for LayerConfig {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let poolings: Vec<_> = self.poolings.iter().map(ToString::to_string).collect();
        write!(
            out,
            "logistic regression on layer {}, {} pooling, C = {}",
            self.layer,
            poolings.join(" and "),
            self.c
        )
    }
}
