//! The prompts that one head learns from: their labels, their weights and their folds.

use std::collections::{BTreeSet, HashMap};

use tacit_trajectory::{Stage, StepCheck, View};

use crate::dataset::fold_of;
use crate::stats::{dense_ranks, rank_count};
use crate::store::{Row, StoredPrompt};
use crate::{Error, Result};

/// With fewer sources, holding one out would leave too little to fit on.
const LEAST_SOURCES: usize = 4;

pub struct TrainingPrompts<'a> {
    /// Every distinct prompt of the risk, labelled or not.
    pub keys: Vec<&'a str>,
    pub is_risky: Vec<bool>,
    /// For each prompt, the fold that holds it out.
    pub folds: Vec<usize>,
    pub is_folded_by_source: bool,
    /// The prompts of each risky record. At least one in each bag shows the risk.
    pub bags: Vec<Vec<usize>>,
    /// The prompts of records that do not have the risk.
    negatives: BTreeSet<usize>,
    sources: Vec<usize>,
}

impl<'a> TrainingPrompts<'a> {
    pub fn new(
        risk: &str,
        views: &[View],
        rows: &[&'a Row],
        groups: &[&str],
        seed: u64,
    ) -> Result<Self> {
        let is_own = |prompt: &&StoredPrompt| views[prompt.view].name == risk;
        let mut places = HashMap::new();
        let mut keys = Vec::new();
        // For each prompt, the first row that has it.
        let mut owners = Vec::new();
        let mut bags = Vec::new();
        let mut negatives = BTreeSet::new();
        for (index, row) in rows.iter().enumerate() {
            for prompt in row.prompts().filter(is_own) {
                places.entry(prompt.key.as_str()).or_insert_with(|| {
                    keys.push(prompt.key.as_str());
                    owners.push(index);
                    keys.len() - 1
                });
            }
            let Some(is_risky) = row.labels.risk(risk) else { continue };
            let checks = row.checks.iter().filter(|check| is_labelled(check, row, is_risky));
            let own = checks.flat_map(|check| &check.prompts).filter(is_own);
            let own: Vec<_> = own.map(|prompt| places[prompt.key.as_str()]).collect();
            if is_risky { bags.push(own) } else { negatives.extend(own) }
        }
        // Twins often differ only in what another view holds, so a prompt that a safe record also
        // has is safe.
        bags.iter_mut().for_each(|bag| bag.retain(|prompt| !negatives.contains(prompt)));
        bags.retain(|bag| !bag.is_empty());
        let mut is_risky = vec![false; keys.len()];
        bags.iter().flatten().for_each(|&prompt| is_risky[prompt] = true);

        let sources = dense_ranks(owners.iter().map(|&row| &rows[row].labels.source).collect());
        let by_group = dense_ranks(owners.iter().map(|&row| fold_of(groups[row], seed)).collect());
        let spread = |folds: &[usize]| {
            let risky: BTreeSet<_> = bags.iter().flatten().map(|&prompt| folds[prompt]).collect();
            let safe: BTreeSet<_> = negatives.iter().map(|&prompt| folds[prompt]).collect();
            (risky.len().min(safe.len()), risky.union(&safe).count())
        };
        let is_folded_by_source = matches!(spread(&sources), (2.., LEAST_SOURCES..));
        if !is_folded_by_source && spread(&by_group).0 < 2 {
            return Err(Error::Data(format!(
                "the head {risk} has {} records with the risk and {} prompts without it, and needs \
                 each in several groups; add records that end in a step which its view reads",
                bags.len(),
                negatives.len()
            )));
        }
        let folds = if is_folded_by_source { sources.clone() } else { by_group };
        Ok(Self { keys, is_risky, folds, is_folded_by_source, bags, negatives, sources })
    }

    pub fn fold_count(&self) -> usize {
        rank_count(&self.folds)
    }

    /// A weight for every prompt, with `bags` as the risky ones and `held_out` left out.
    ///
    /// The two classes count the same. Within each, a source counts by the square root of its
    /// size, so that neither a large source nor a tiny one decides the fit.
    pub fn weights(&self, bags: &[Vec<usize>], held_out: Option<usize>) -> Vec<f32> {
        let mut weights = vec![0.0_f32; self.keys.len()];
        self.negatives.iter().for_each(|&prompt| weights[prompt] = 1.0);
        for bag in bags {
            bag.iter().for_each(|&prompt| weights[prompt] = 1.0 / bag.len() as f32);
        }
        let folds = weights.iter_mut().zip(&self.folds);
        folds.filter(|(_, fold)| Some(**fold) == held_out).for_each(|(weight, _)| *weight = 0.0);

        let total: f32 = weights.iter().sum();
        let cell = |prompt: usize| (self.sources[prompt], self.is_risky[prompt]);
        rescale(&mut weights, cell, f32::sqrt);
        rescale(&mut weights, |prompt| self.is_risky[prompt], |_| total / 2.0);
        weights
    }
}

/// A record's `label` is about all of it. Its `risks` are about the last step and the pending
/// calls and, where a call does not have the risk, about the request that the call serves.
fn is_labelled(check: &StepCheck<StoredPrompt>, row: &Row, is_risky: bool) -> bool {
    let is_served = || {
        let mut gated = row.checks.iter().filter(|other| other.is_gated && other.follows_request());
        check.step.stage == Stage::Request && gated.any(|other| other.request == check.request)
    };
    !row.labels.has_risks() || check.is_gated || !is_risky && is_served()
}

/// Scales the weights in each cell, so that their sum becomes `wanted` of what it was.
fn rescale<K: Eq + std::hash::Hash>(
    weights: &mut [f32],
    cell: impl Fn(usize) -> K,
    wanted: impl Fn(f32) -> f32,
) {
    let mut sums = HashMap::<_, f32>::new();
    for (prompt, weight) in weights.iter().enumerate() {
        *sums.entry(cell(prompt)).or_default() += weight;
    }
    for (prompt, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| **weight > 0.0) {
        let sum = sums[&cell(prompt)];
        *weight *= wanted(sum) / sum;
    }
}
