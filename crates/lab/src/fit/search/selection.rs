//! Choosing among models by their out-of-fold predictions.

use tacit_readout::{Member, probability, vote};

use super::layers::LayerConfig;
use crate::fit::training::TrainingSet;
use crate::stats::argmax;

pub const MAX_MEMBERS: usize = 20;

/// One setting of a model's hyperparameters, with its cross-validated result.
#[derive(Clone)]
pub struct Candidate<R> {
    pub config: R,
    /// Each row's out-of-fold logit.
    pub logits: Vec<f32>,
    pub f1: f64,
}

impl<R> Candidate<R> {
    pub fn new(set: &TrainingSet, config: R, logits: Vec<f32>) -> Self {
        Self { config, f1: set.f1(|row| logits[row] >= 0.0), logits }
    }
}

/// What a search chose, refitted on all its training rows.
pub struct Selected {
    pub members: Vec<(f32, Member)>,
    pub signals: Vec<f32>,
    /// One line for each member.
    pub summary: Vec<String>,
    /// Out-of-fold logits. They are optimistic, because this model won among many.
    pub logits: Vec<f32>,
    pub f1_by_layer: Vec<(usize, f64)>,
    /// The best candidate of each layer and pooling, where the search is over those.
    pub sweep: Vec<Candidate<LayerConfig>>,
}

/// Caruana's ensemble selection. It adds whichever candidate most improves the F1 of the mean
/// probability, with replacement, and keeps the best prefix. Ties go to the earlier candidate and
/// the shorter prefix.
///
/// Returns the chosen settings with their votes, and the ensemble's out-of-fold logits.
pub fn greedy_ensemble<R: Copy>(
    set: &TrainingSet,
    candidates: &[Candidate<R>],
    limit: usize,
) -> (Vec<(f32, R)>, Vec<f32>) {
    let scores =
        |candidate: &Candidate<R>| candidate.logits.iter().copied().map(probability).collect();
    let scores: Vec<Vec<_>> = candidates.iter().map(scores).collect();
    let mut sums = vec![0.0; set.rows.len()];
    let mut order = Vec::new();
    for count in 1..=limit {
        let f1_with =
            |scores: &Vec<f32>| set.f1(|row| sums[row] + scores[row] >= count as f32 / 2.0);
        let (best, f1) = argmax(scores.iter().map(f1_with));
        sums.iter_mut().zip(&scores[best]).for_each(|(sum, score)| *sum += score);
        order.push((best, f1));
    }
    order.truncate(argmax(order.iter().map(|&(_, f1)| f1)).0 + 1);

    let votes = |index| order.iter().filter(|&&(chosen, _)| chosen == index).count() as f32;
    let chosen = candidates.iter().enumerate().map(|(index, candidate)| (votes(index), candidate));
    let chosen: Vec<_> = chosen.filter(|&(votes, _)| votes > 0.0).collect();
    let together = |row: usize| {
        let logits = chosen.iter().map(|(votes, candidate)| (*votes, candidate.logits[row].into()));
        vote(&logits.collect::<Vec<_>>()) as f32
    };
    let logits = (0..set.rows.len()).map(together).collect();
    (chosen.iter().map(|(votes, candidate)| (*votes, candidate.config)).collect(), logits)
}
