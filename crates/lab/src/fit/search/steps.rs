//! The step readout. It fits probes of each step's own tokens at a few layers, and stacks their
//! logits with the step's provenance signals.

use std::collections::BTreeSet;

use ndarray::{Array1, Array2};
use tacit_readout::{Features, Member};
use tacit_trajectory::Signals;

use super::layers::{self, LayerConfig};
use super::multiple_instance::StepBags;
use super::selection::{Candidate, Selected};
use crate::Result;
use crate::fit::training::{PoolingSet, TrainingSet};
use crate::solve::DesignMatrix;
use crate::solve::ridge::{self, FINAL_TOLERANCE, Problem};
use crate::stats::argmax;

/// A run has about ten steps, so this search is coarser than that of whole runs. It tries only
/// these eighths of the depth, and only poolings that include the mean.
const EIGHTHS: [usize; 6] = [3, 4, 5, 6, 7, 8];
const C_VALUES: [f64; 3] = [0.005, 0.05, 0.5];
const STACKED_LAYERS: usize = 3;

/// `progress` gets the fraction that is done.
pub fn search(set: &TrainingSet, progress: &dyn Fn(f64)) -> Result<Selected> {
    let steps = StepBags::new(set)?;
    let keys: Vec<_> = steps.parts.iter().map(|part| part.key.as_str()).collect();
    let design = |layer, poolings| layers::design(set.store, &keys, layer, poolings);
    let (folds, whole) = set.weightings.split_at(set.fold_count());
    let layers: BTreeSet<_> =
        EIGHTHS.iter().map(|eighths| (set.depth * eighths).div_ceil(8)).collect();
    let mut best = Vec::new();
    for &layer in &layers {
        let mut candidates = Vec::new();
        for PoolingSet(poolings) in [PoolingSet::MEAN, PoolingSet::BOTH] {
            let models = steps.fit(&design(layer, poolings)?, folds, &C_VALUES);
            for (c, models) in C_VALUES.into_iter().zip(models.chunks(folds.len())) {
                let parts = steps.out_of_fold(set, models);
                let logits = MaxCalibration::fit(set, steps.max_logits(&parts)).logits;
                candidates.push(Candidate::new(
                    set,
                    (LayerConfig { layer, poolings, c }, parts),
                    logits,
                ));
            }
        }
        best.push(
            candidates.swap_remove(argmax(candidates.iter().map(|candidate| candidate.f1)).0),
        );
        progress(0.9 * best.len() as f64 / layers.len() as f64);
    }
    let f1_by_layer =
        best.iter().map(|candidate| (candidate.config.0.layer, candidate.f1)).collect();
    best.sort_by(|a, b| b.f1.total_cmp(&a.f1));
    let chosen: Vec<_> =
        best.into_iter().take(STACKED_LAYERS).map(|candidate| candidate.config).collect();

    // The few signals would be drowned among a thousand dimensions, so they are stacked with the
    // logits.
    let shape = (keys.len(), chosen.len() + Signals::default().len());
    let stack = DesignMatrix::new(Array2::from_shape_fn(shape, |(part, column)| {
        match chosen.get(column) {
            Some((_, logits)) => logits[part],
            None => steps.parts[part].signals[column - chosen.len()],
        }
    }));
    let models = steps.fit(&stack, &set.weightings, &[1.0]);
    let calibration = MaxCalibration::fit(set, steps.max_logits(&steps.out_of_fold(set, &models)));
    let top = &models[set.fold_count()];
    let factors = &top.coefficients * calibration.slope;

    let mut bias =
        calibration.bias + calibration.slope * stack.uncentred_bias(&top.coefficients, top.bias);
    let mut weights = Features::new();
    for ((config, _), &factor) in chosen.iter().zip(&factors) {
        let design = design(config.layer, config.poolings)?;
        let model = steps.fit(&design, whole, &[config.c]).remove(0);
        weights.extend(config.by_tap(&(&model.coefficients * factor)));
        bias += factor * design.uncentred_bias(&model.coefficients, model.bias);
    }
    let configs: Vec<_> = chosen.iter().map(|(config, _)| config.to_string()).collect();
    Ok(Selected {
        members: vec![(1.0, Member::Linear { weights, bias })],
        signals: factors.to_vec().split_off(chosen.len()),
        summary: vec![format!("provenance, stacked with {}", configs.join("; "))],
        logits: calibration.logits,
        f1_by_layer,
        sweep: Vec::new(),
    })
}

/// Platt scaling of a run's highest step logit, since the maximum of many logits overstates the
/// run's risk.
struct MaxCalibration {
    slope: f32,
    bias: f32,
    logits: Vec<f32>,
}

impl MaxCalibration {
    fn fit(set: &TrainingSet, max_logits: Vec<f32>) -> Self {
        let design =
            DesignMatrix::new(Array1::from(max_logits.clone()).insert_axis(ndarray::Axis(1)));
        let weights = &set.weightings[set.fold_count()];
        let problem = Problem { weights, standardiser: &design.standardiser(weights), c: 1.0 };
        let model = ridge::fit(&design, &set.is_unsafe, &[problem], FINAL_TOLERANCE).remove(0);
        // A slope below zero would reverse the order of a run's steps.
        let coefficients = model.coefficients.mapv(|slope| slope.max(1e-3));
        let slope = coefficients[0];
        let bias = design.uncentred_bias(&coefficients, model.bias);
        Self { slope, bias, logits: max_logits.iter().map(|logit| slope * logit + bias).collect() }
    }
}
