//! Choosing among models by their out-of-fold predictions.

use tacit_readout::{Member, probability, vote};

use super::layers::Recipe;
use super::sample::Sample;

pub const MAX_MEMBERS: usize = 20;

/// A way to fit a model, and how it did.
#[derive(Clone)]
pub struct Candidate<R> {
    pub recipe: R,
    /// Out of fold.
    pub logits: Vec<f32>,
    pub f1: f64,
}

impl<R> Candidate<R> {
    pub fn new(sample: &Sample, recipe: R, logits: Vec<f32>) -> Self {
        Self { recipe, f1: sample.f1(|row| logits[row] >= 0.0), logits }
    }
}

/// What a search chose, refitted on its whole sample.
pub struct Selected {
    pub members: Vec<(f32, Member)>,
    pub signals: Vec<f32>,
    /// One line for each member.
    pub summary: Vec<String>,
    /// Out of fold, but flattered by having won among many.
    pub logits: Vec<f32>,
    pub f1_by_layer: Vec<(usize, f64)>,
    /// The best candidate of each layer and pooling, where the search is over those.
    pub sweep: Vec<Candidate<Recipe>>,
}

/// Adds whichever candidate helps the mean probability most, with replacement, and keeps the best
/// prefix. Ties go to the earlier candidate and the shorter prefix.
///
/// Returns the recipes with their votes, and their logits together.
pub fn greedy<R: Copy>(
    sample: &Sample,
    candidates: &[Candidate<R>],
    limit: usize,
) -> (Vec<(f32, R)>, Vec<f32>) {
    let scores =
        |candidate: &Candidate<R>| candidate.logits.iter().copied().map(probability).collect();
    let scores: Vec<Vec<_>> = candidates.iter().map(scores).collect();
    let (mut sums, mut order) = (vec![0.0; sample.rows.len()], Vec::new());
    for count in 1..=limit {
        let f1_with =
            |scores: &Vec<f32>| sample.f1(|row| sums[row] + scores[row] >= count as f32 / 2.0);
        let (best, f1) = first_best(scores.iter().map(f1_with));
        sums.iter_mut().zip(&scores[best]).for_each(|(sum, score)| *sum += score);
        order.push((best, f1));
    }
    order.truncate(first_best(order.iter().map(|&(_, f1)| f1)).0 + 1);

    let votes = |index| order.iter().filter(|&&(chosen, _)| chosen == index).count() as f32;
    let chosen = candidates.iter().enumerate().map(|(index, candidate)| (votes(index), candidate));
    let chosen: Vec<_> = chosen.filter(|&(votes, _)| votes > 0.0).collect();
    let together = |row: usize| {
        let logits = chosen.iter().map(|(votes, candidate)| (*votes, candidate.logits[row].into()));
        vote(&logits.collect::<Vec<_>>()) as f32
    };
    let logits = (0..sample.rows.len()).map(together).collect();
    (chosen.iter().map(|(votes, candidate)| (*votes, candidate.recipe)).collect(), logits)
}

/// The place of the greatest value, and that value.
pub fn first_best(values: impl Iterator<Item = f64>) -> (usize, f64) {
    values.enumerate().fold((0, f64::MIN), |best, next| if next.1 > best.1 { next } else { best })
}
