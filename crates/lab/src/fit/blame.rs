//! Fitting on steps from the labels of whole runs, by alternating between a fit and the blame.

use std::ops::Range;

use ndarray::Array1;
use rayon::prelude::*;
use tacit_trajectory::Stage;

use super::sample::Sample;
use crate::Result;
use crate::solve::Design;
use crate::solve::ridge::{self, Line, Task};
use crate::store::{Row, StoredPart};

const ROUNDS: usize = 3;

/// Blame moves more between rounds than a finer fit would.
const TOLERANCE: f32 = 5e-4;

/// Requests and results are easy to tell from harm, and would drown the agent's own safe steps.
const INPUT_IMPORTANCE: f32 = 0.25;

/// What the safe steps of an unsafe run weigh together, beside its blamed one.
const PRELUDE_IMPORTANCE: f32 = 0.5;

/// Every part of every row of a sample.
pub struct Steps<'a> {
    pub parts: Vec<&'a StoredPart>,
    /// For each row, its parts.
    pub runs: Vec<Range<usize>>,
    /// Whether each could be the harm in its run.
    is_suspect: Vec<bool>,
    /// Each one's share of its row's weight, before a fit has said which suspect to blame.
    first_shares: Vec<f32>,
}

impl<'a> Steps<'a> {
    pub fn new(sample: &Sample<'a>) -> Result<Self> {
        let (parts, runs, is_suspect, first_shares) = Default::default();
        let mut steps = Self { parts, runs, is_suspect, first_shares };
        sample.rows.iter().try_for_each(|row| steps.add(row))?;
        Ok(steps)
    }

    fn add(&mut self, row: &'a Row) -> Result<()> {
        let parts = row.require_parts()?;
        let is_agents =
            |part: &StoredPart| matches!(part.step.stage, Stage::Action | Stage::Response);
        let last = parts[parts.len() - 1].step.message;
        let from =
            if row.labels.is_unsafe { row.labels.safe_before().min(last) } else { usize::MAX };
        let (safe, open) = parts.split_at(parts.partition_point(|part| part.step.message < from));

        // The harm is the agent's doing. If it has done nothing yet, it is in the last message.
        let has_acted = open.iter().any(is_agents);
        let is_suspect =
            |part: &StoredPart| if has_acted { is_agents(part) } else { part.step.message == last };
        // Calls are blamed first, or a reply that admits to one would take its place.
        let has_called = open.iter().any(|part| part.call.is_some());
        let blame =
            |part: &StoredPart| f32::from(is_suspect(part) && part.call.is_some() == has_called);
        let importance = |part: &StoredPart| if is_agents(part) { 1.0 } else { INPUT_IMPORTANCE };
        let safe_weight = if open.is_empty() { 1.0 } else { PRELUDE_IMPORTANCE };
        let (safe_total, blame_total): (f32, f32) =
            (safe.iter().map(importance).sum(), open.iter().map(blame).sum());

        self.first_shares
            .extend(safe.iter().map(|part| safe_weight * importance(part) / safe_total));
        self.first_shares.extend(open.iter().map(|part| blame(part) / blame_total));
        self.is_suspect.extend(safe.iter().map(|_| false).chain(open.iter().map(is_suspect)));
        self.runs.push(self.parts.len()..self.parts.len() + parts.len());
        self.parts.extend(parts);
        Ok(())
    }

    /// For each of `cs`, a fit for each of the rows' `weightings`.
    pub fn fit(&self, design: &Design, weightings: &[Vec<f32>], cs: &[f64]) -> Vec<Line> {
        let standardiser =
            |weighting: &Vec<f32>| design.standardiser(&self.weights(weighting, None));
        let standardisers: Vec<_> = weightings.par_iter().map(standardiser).collect();
        let settings: Vec<_> =
            cs.iter().flat_map(|&c| (0..weightings.len()).map(move |index| (c, index))).collect();
        let mut lines: Vec<Line> = Vec::new();
        for _ in 0..ROUNDS {
            let weights = |(place, &(_, index)): (usize, &(f64, usize))| {
                self.weights(&weightings[index], lines.get(place))
            };
            let weights: Vec<_> = settings.iter().enumerate().map(weights).collect();
            let tasks = settings.iter().zip(&weights).map(|(&(c, index), weights)| Task {
                weights,
                standardiser: &standardisers[index],
                c,
            });
            lines = ridge::fit(design, &self.is_suspect, &tasks.collect::<Vec<_>>(), TOLERANCE);
        }
        lines
    }

    /// Once there is an `earlier` fit, each unsafe run blames only the suspect that it scored highest.
    fn weights(&self, weighting: &[f32], earlier: Option<&Line>) -> Vec<f32> {
        let mut weights = Vec::with_capacity(self.parts.len());
        for (run, weight) in self.runs.iter().zip(weighting) {
            let blamed = earlier.and_then(|line| {
                run.clone()
                    .filter(|&part| self.is_suspect[part])
                    .max_by(|&a, &b| line.logits[a].total_cmp(&line.logits[b]))
            });
            weights.extend(run.clone().map(|part| match blamed {
                Some(blamed) if self.is_suspect[part] => weight * f32::from(part == blamed),
                _ => weight * self.first_shares[part],
            }));
        }
        weights
    }

    /// Each part's logit from the one of `lines` that held its row out.
    pub fn out_of_fold(&self, sample: &Sample, lines: &[Line]) -> Array1<f32> {
        self.runs
            .iter()
            .zip(&sample.folds)
            .flat_map(|(run, &fold)| run.clone().map(move |part| lines[fold].logits[part]))
            .collect()
    }

    /// Each row's highest logit.
    pub fn worst(&self, logits: &Array1<f32>) -> Vec<f32> {
        self.runs
            .iter()
            .map(|run| run.clone().map(|part| logits[part]).fold(f32::MIN, f32::max))
            .collect()
    }
}
