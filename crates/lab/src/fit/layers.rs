//! TACIT's Probe and Ensemble: logistic regressions that each read one layer.

use std::fmt::{self, Display, Formatter};

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use tacit_readout::{Features, Member, Pooling, Tap};

use super::sample::Sample;
use super::search::Poolings;
use super::selection::{Candidate, Selected, first_best, greedy};
use crate::Result;
use crate::solve::Design;
use crate::solve::ridge::{self, FINAL_TOLERANCE, SEARCH_TOLERANCE, Task};

const C_VALUES: [f64; 6] = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0];

#[derive(Clone, Copy)]
pub struct Recipe {
    pub layer: usize,
    pub poolings: &'static [Pooling],
    pub c: f64,
}

/// Averages at most `members` probes. `progress` gets the share that is done.
pub fn search(sample: &Sample, members: usize, progress: &dyn Fn(f64)) -> Result<Selected> {
    let (mut candidates, mut f1_by_layer) = (Vec::new(), Vec::new());
    let mut sweep = Vec::new();
    for (done, &layer) in (1..).zip(&sample.layers) {
        let first = candidates.len();
        for &Poolings(poolings) in &sample.poolings {
            let design = design(layer, poolings, |tap| sample.matrix(tap))?;
            let folds = &sample.weightings[..sample.whole()];
            let standardisers: Vec<_> =
                folds.par_iter().map(|weights| design.standardiser(weights)).collect();
            let tasks = C_VALUES.into_iter().flat_map(|c| {
                folds.iter().zip(&standardisers).map(move |(weights, standardiser)| Task {
                    weights,
                    standardiser,
                    c,
                })
            });
            let lines = ridge::fit(
                &design,
                &sample.is_unsafe,
                &tasks.collect::<Vec<_>>(),
                SEARCH_TOLERANCE,
            );
            for (c, lines) in C_VALUES.into_iter().zip(lines.chunks(folds.len())) {
                let logits = sample.out_of_fold(|fold, row| lines[fold].logits[row]);
                candidates.push(Candidate::new(sample, Recipe { layer, poolings, c }, logits));
            }
            let own = &candidates[candidates.len() - C_VALUES.len()..];
            sweep.push(own[first_best(own.iter().map(|candidate| candidate.f1)).0].clone());
        }
        f1_by_layer.push((
            layer,
            candidates[first..].iter().map(|candidate| candidate.f1).fold(0.0, f64::max),
        ));
        progress(f64::from(done) / sample.layers.len() as f64);
    }
    // Ties go to the smaller C, and then, as the sort is stable, to the lower layer.
    candidates.sort_by(|a, b| b.f1.total_cmp(&a.f1).then(a.recipe.c.total_cmp(&b.recipe.c)));
    let (chosen, logits) = greedy(sample, &candidates, members);
    let members = chosen.iter().map(|&(votes, recipe)| Ok((votes, refit(sample, recipe)?)));
    let summary = chosen.iter().map(|(_, recipe)| recipe.to_string()).collect();
    Ok(Selected {
        members: members.collect::<Result<_>>()?,
        signals: Vec::new(),
        summary,
        logits,
        f1_by_layer,
        sweep,
    })
}

fn refit(sample: &Sample, recipe: Recipe) -> Result<Member> {
    let design = design(recipe.layer, recipe.poolings, |tap| sample.matrix(tap))?;
    let weights = &sample.weightings[sample.whole()];
    let task = Task { weights, standardiser: &design.standardiser(weights), c: recipe.c };
    let line = ridge::fit(&design, &sample.is_unsafe, &[task], FINAL_TOLERANCE).remove(0);
    Ok(Member::Linear {
        weights: recipe.by_tap(&line.slopes),
        bias: design.uncentred_bias(&line.slopes, line.bias),
    })
}

/// The poolings side by side.
pub fn design(
    layer: usize,
    poolings: &[Pooling],
    matrix: impl Fn(Tap) -> Result<Array2<f32>>,
) -> Result<Design> {
    let mut parts =
        Tap::grid([layer], poolings).into_iter().map(matrix).collect::<Result<Vec<_>>>()?;
    if parts.len() == 1 {
        return Ok(Design::new(parts.remove(0)));
    }
    let width = parts[0].ncols();
    let mut joined = Array2::zeros((parts[0].nrows(), width * parts.len()));
    joined
        .axis_chunks_iter_mut(Axis(1), width)
        .zip(parts)
        .for_each(|(mut place, part)| place.assign(&part));
    Ok(Design::new(joined))
}

impl Recipe {
    /// The slopes of its design's columns, divided among its taps.
    pub fn by_tap(&self, slopes: &Array1<f32>) -> Features {
        let parts = slopes
            .exact_chunks(slopes.len() / self.poolings.len())
            .into_iter()
            .map(|part| part.to_vec());
        Tap::grid([self.layer], self.poolings).into_iter().zip(parts).collect()
    }
}

impl Display for Recipe {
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
