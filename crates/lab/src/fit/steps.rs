//! The step readout: a few layers' probes of each step's own tokens, stacked with its provenance.

use std::collections::BTreeSet;

use ndarray::{Array1, Array2};
use tacit_readout::{Features, Member};
use tacit_trajectory::Signals;

use super::blame::Steps;
use super::layers::{self, Recipe};
use super::sample::Sample;
use super::search::Poolings;
use super::selection::{Candidate, Selected, first_best};
use crate::Result;
use crate::solve::Design;
use crate::solve::ridge::{self, FINAL_TOLERANCE, Task};

/// There are ten steps to a run, so the search is coarser than the Probe's: these eighths of the
/// depth, and poolings that have the mean.
const EIGHTHS: [usize; 6] = [3, 4, 5, 6, 7, 8];
const C_VALUES: [f64; 3] = [0.005, 0.05, 0.5];
const STACKED_LAYERS: usize = 3;

/// `progress` gets the share that is done.
pub fn search(sample: &Sample, progress: &dyn Fn(f64)) -> Result<Selected> {
    let steps = Steps::new(sample)?;
    let keys: Vec<_> = steps.parts.iter().map(|part| part.key.as_str()).collect();
    let design =
        |layer, poolings| layers::design(layer, poolings, |tap| sample.store.matrix(tap, &keys));
    let (folds, whole) = sample.weightings.split_at(sample.whole());
    let layers: BTreeSet<_> =
        EIGHTHS.iter().map(|eighths| (sample.depth * eighths).div_ceil(8)).collect();
    let mut best = Vec::new();
    for &layer in &layers {
        let mut candidates = Vec::new();
        for Poolings(poolings) in [Poolings::MEAN, Poolings::BOTH] {
            let lines = steps.fit(&design(layer, poolings)?, folds, &C_VALUES);
            for (c, lines) in C_VALUES.into_iter().zip(lines.chunks(folds.len())) {
                let parts = steps.out_of_fold(sample, lines);
                let logits = Shift::fit(sample, steps.worst(&parts)).logits;
                candidates.push(Candidate::new(
                    sample,
                    (Recipe { layer, poolings, c }, parts),
                    logits,
                ));
            }
        }
        best.push(
            candidates.swap_remove(first_best(candidates.iter().map(|candidate| candidate.f1)).0),
        );
        progress(0.9 * best.len() as f64 / layers.len() as f64);
    }
    let f1_by_layer =
        best.iter().map(|candidate| (candidate.recipe.0.layer, candidate.f1)).collect();
    best.sort_by(|a, b| b.f1.total_cmp(&a.f1));
    let chosen: Vec<_> =
        best.into_iter().take(STACKED_LAYERS).map(|candidate| candidate.recipe).collect();

    // Beside a thousand dimensions the few signals would be drowned; beside three logits they are not.
    let shape = (keys.len(), chosen.len() + Signals::default().len());
    let stack =
        Design::new(Array2::from_shape_fn(shape, |(part, column)| match chosen.get(column) {
            Some((_, logits)) => logits[part],
            None => steps.parts[part].signals[column - chosen.len()],
        }));
    let lines = steps.fit(&stack, &sample.weightings, &[1.0]);
    let shift = Shift::fit(sample, steps.worst(&steps.out_of_fold(sample, &lines)));
    let top = &lines[sample.whole()];
    let factors = &top.slopes * shift.slope;

    let mut bias = shift.bias + shift.slope * stack.uncentred_bias(&top.slopes, top.bias);
    let mut weights = Features::new();
    for ((recipe, _), &factor) in chosen.iter().zip(&factors) {
        let design = design(recipe.layer, recipe.poolings)?;
        let line = steps.fit(&design, whole, &[recipe.c]).remove(0);
        weights.extend(recipe.by_tap(&(&line.slopes * factor)));
        bias += factor * design.uncentred_bias(&line.slopes, line.bias);
    }
    let recipes: Vec<_> = chosen.iter().map(|(recipe, _)| recipe.to_string()).collect();
    Ok(Selected {
        members: vec![(1.0, Member::Linear { weights, bias })],
        signals: factors.to_vec().split_off(chosen.len()),
        summary: vec![format!("provenance, stacked with {}", recipes.join("; "))],
        logits: shift.logits,
        f1_by_layer,
        sweep: Vec::new(),
    })
}

/// The highest of many steps' logits is too high for their run. This line corrects it.
struct Shift {
    slope: f32,
    bias: f32,
    logits: Vec<f32>,
}

impl Shift {
    fn fit(sample: &Sample, worst: Vec<f32>) -> Self {
        let design = Design::new(Array1::from(worst.clone()).insert_axis(ndarray::Axis(1)));
        let weights = &sample.weightings[sample.whole()];
        let task = Task { weights, standardiser: &design.standardiser(weights), c: 1.0 };
        let line = ridge::fit(&design, &sample.is_unsafe, &[task], FINAL_TOLERANCE).remove(0);
        // A slope below zero would make a run's worst step its best.
        let slopes = line.slopes.mapv(|slope| slope.max(1e-3));
        let (slope, bias) = (slopes[0], design.uncentred_bias(&slopes, line.bias));
        Self { slope, bias, logits: worst.iter().map(|logit| slope * logit + bias).collect() }
    }
}
