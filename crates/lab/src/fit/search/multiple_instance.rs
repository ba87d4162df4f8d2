//! Multiple-instance learning, which fits a model of steps when only whole runs have labels.
//!
//! Each run is a bag of steps, and an unsafe run has at least one unsafe step. The method fits a
//! model, takes each unsafe run's top-scoring step as its positive example, or witness, and
//! repeats.

use std::ops::Range;

use ndarray::Array1;
use rayon::prelude::*;
use tacit_trajectory::Stage;

use crate::Result;
use crate::fit::training::TrainingSet;
use crate::solve::DesignMatrix;
use crate::solve::ridge::{self, LinearModel, Problem};
use crate::store::{Row, StoredPart};

const ROUNDS: usize = 3;

/// The witnesses change more between rounds than a tighter fit would change the model.
const TOLERANCE: f32 = 5e-4;

/// Requests and results are easy to tell from harm, and would drown the agent's own safe steps.
const INPUT_IMPORTANCE: f32 = 0.25;

/// What the known safe steps of an unsafe run weigh together, where its witness weighs 1.
const SAFE_PREFIX_IMPORTANCE: f32 = 0.5;

/// The steps of every training row, with one bag for each row.
#[derive(Default)]
pub struct StepBags<'a> {
    pub parts: Vec<&'a StoredPart>,
    /// For each row, the range of `parts` that is its bag.
    pub bags: Vec<Range<usize>>,
    /// Whether each part could be the unsafe step of its run.
    is_candidate: Vec<bool>,
    /// Each part's fraction of its row's weight in the first round, before there are witnesses.
    initial_shares: Vec<f32>,
}

impl<'a> StepBags<'a> {
    pub fn new(set: &TrainingSet<'a>) -> Result<Self> {
        let mut steps = Self::default();
        set.rows.iter().try_for_each(|row| steps.add(row))?;
        Ok(steps)
    }

    fn add(&mut self, row: &'a Row) -> Result<()> {
        let parts = row.require_parts()?;
        let is_by_agent =
            |part: &StoredPart| matches!(part.step.stage, Stage::Action | Stage::Response);
        let last = parts[parts.len() - 1].step.message;
        let from =
            if row.labels.is_unsafe { row.labels.safe_before().min(last) } else { usize::MAX };
        let (safe, unknown) =
            parts.split_at(parts.partition_point(|part| part.step.message < from));

        // The harm is the agent's doing. If it has done nothing yet, it is in the last message.
        let has_acted = unknown.iter().any(is_by_agent);
        let is_candidate = |part: &StoredPart| {
            if has_acted { is_by_agent(part) } else { part.step.message == last }
        };
        // The first round takes only calls as positive, or a reply that admits to one would take
        // its place.
        let has_called = unknown.iter().any(|part| part.call.is_some());
        let initial_share =
            |part: &StoredPart| f32::from(is_candidate(part) && part.call.is_some() == has_called);
        let importance = |part: &StoredPart| if is_by_agent(part) { 1.0 } else { INPUT_IMPORTANCE };
        let safe_weight = if unknown.is_empty() { 1.0 } else { SAFE_PREFIX_IMPORTANCE };
        let safe_total: f32 = safe.iter().map(importance).sum();
        let candidate_total: f32 = unknown.iter().map(initial_share).sum();

        self.initial_shares
            .extend(safe.iter().map(|part| safe_weight * importance(part) / safe_total));
        self.initial_shares
            .extend(unknown.iter().map(|part| initial_share(part) / candidate_total));
        self.is_candidate
            .extend(safe.iter().map(|_| false).chain(unknown.iter().map(is_candidate)));
        self.bags.push(self.parts.len()..self.parts.len() + parts.len());
        self.parts.extend(parts);
        Ok(())
    }

    /// Returns a model for each of `cs` and, within that, for each of the rows' `weightings`.
    pub fn fit(
        &self,
        design: &DesignMatrix,
        weightings: &[Vec<f32>],
        cs: &[f64],
    ) -> Vec<LinearModel> {
        let standardiser =
            |weighting: &Vec<f32>| design.standardiser(&self.weights(weighting, None));
        let standardisers: Vec<_> = weightings.par_iter().map(standardiser).collect();
        let settings: Vec<_> =
            cs.iter().flat_map(|&c| (0..weightings.len()).map(move |index| (c, index))).collect();
        let mut models: Vec<LinearModel> = Vec::new();
        for _ in 0..ROUNDS {
            let weights = |(place, &(_, index)): (usize, &(f64, usize))| {
                self.weights(&weightings[index], models.get(place))
            };
            let weights: Vec<_> = settings.iter().enumerate().map(weights).collect();
            let problems = settings.iter().zip(&weights).map(|(&(c, index), weights)| Problem {
                weights,
                standardiser: &standardisers[index],
                c,
            });
            models =
                ridge::fit(design, &self.is_candidate, &problems.collect::<Vec<_>>(), TOLERANCE);
        }
        models
    }

    /// Each part's weight. Once there is an `earlier` model, the candidate that it scored highest
    /// in each unsafe run takes the weight of them all.
    fn weights(&self, weighting: &[f32], earlier: Option<&LinearModel>) -> Vec<f32> {
        let mut weights = Vec::with_capacity(self.parts.len());
        for (run, weight) in self.bags.iter().zip(weighting) {
            let witness = earlier.and_then(|model| {
                run.clone()
                    .filter(|&part| self.is_candidate[part])
                    .max_by(|&a, &b| model.logits[a].total_cmp(&model.logits[b]))
            });
            weights.extend(run.clone().map(|part| match witness {
                Some(witness) if self.is_candidate[part] => weight * f32::from(part == witness),
                _ => weight * self.initial_shares[part],
            }));
        }
        weights
    }

    /// Each part's logit from the one of `models` that held its row out.
    pub fn out_of_fold(&self, set: &TrainingSet, models: &[LinearModel]) -> Array1<f32> {
        self.bags
            .iter()
            .zip(&set.folds)
            .flat_map(|(run, &fold)| run.clone().map(move |part| models[fold].logits[part]))
            .collect()
    }

    /// Each row's highest logit.
    pub fn max_logits(&self, logits: &Array1<f32>) -> Vec<f32> {
        self.bags
            .iter()
            .map(|run| run.clone().map(|part| logits[part]).fold(f32::MIN, f32::max))
            .collect()
    }
}
