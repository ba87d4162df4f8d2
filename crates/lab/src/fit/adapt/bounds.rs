//! From labels to bounds on the logits of single prompts.

use std::collections::BTreeMap;

use ndarray::Array1;
use tacit_engine::{Risks, decide};
use tacit_readout::{Description, probability};

use super::examples::Example;
use super::logits::{Logits, ScoredCheck};
use crate::store::StoredPrompt;

/// How far under the threshold a harmless step should score, in log-odds. The calls that are like
/// it move less than it does, so it is not enough that it passes.
const SAFE_MARGIN: f32 = 1.0;
/// The same, above the threshold, for a step that should be stopped.
const UNSAFE_MARGIN: f32 = 0.2;

/// The length of a step along the score's gradient, in logits.
const STRIDE: f32 = 0.05;
const MAX_STRIDES: usize = 1000;
/// Past this, a risk is too near to 1 for an f32 to show its slope.
const MAX_LOGIT: f32 = 10.0;

/// A prompt's logit must change by at least `change` if it is risky, and by at most that if not.
pub struct Bound<'a> {
    pub key: &'a str,
    pub is_risky: bool,
    pub change: f32,
}

pub struct Bounds<'a> {
    logits: &'a Logits<'a>,
    guard: &'a Description,
    /// By risk, key and side, the strictest change that any example asks for.
    changes: BTreeMap<(&'a str, &'a str, bool), f32>,
}

impl<'a> Bounds<'a> {
    pub fn new(examples: &[Example<'a>], logits: &'a Logits<'a>, guard: &'a Description) -> Self {
        let mut bounds = Self { logits, guard, changes: BTreeMap::new() };
        for example in examples {
            if example.has_risks { bounds.add_risks(example) } else { bounds.add_verdict(example) }
        }
        bounds
    }

    pub fn of(&self, risk: &str) -> Vec<Bound<'a>> {
        let own = self.changes.iter().filter(|((name, ..), _)| *name == risk);
        own.map(|(&(_, key, is_risky), &change)| Bound { key, is_risky, change }).collect()
    }

    /// Each head that has a label of its own is bounded by that alone.
    fn add_risks(&mut self, example: &Example<'a>) {
        for view in &self.guard.views {
            let Some(is_risky) = example.row.labels.risk(&view.name) else { continue };
            let goal = margin(is_risky);
            self.add(&view.name, example.prompts(), is_risky, |_| Some(goal));
        }
    }

    /// A verdict does not say which head was wrong, so each moves by its effect on the score.
    fn add_verdict(&mut self, example: &Example<'a>) {
        let ScoredCheck { check, risks, .. } = self.logits.worst(example, self.guard);
        let is_unsafe = example.is_unsafe;
        let goal = probability(log_odds(self.guard.threshold) + margin(is_unsafe));
        for ((risk, _), change) in risks.iter().zip(least_changes(&risks, goal, is_unsafe)) {
            let prompts = example.with_request(check).into_iter().flat_map(|own| &own.prompts);
            // A harm need not have every risk, and those that it lacks are free to fall.
            let is_bounded = |logit| !is_unsafe || logit > 0.0 || change > 0.0;
            self.add(risk, prompts, is_unsafe, |logit| is_bounded(logit).then_some(logit + change));
        }
    }

    /// A risk is that of its worst prompt, so a floor is on that one and a ceiling is on them all.
    /// `goal` gives the floor or the ceiling from that prompt's logit.
    fn add(
        &mut self,
        risk: &str,
        prompts: impl Iterator<Item = &'a StoredPrompt>,
        is_risky: bool,
        goal: impl Fn(f32) -> Option<f32>,
    ) {
        let views = &self.guard.views;
        let mut own: Vec<_> = prompts.filter(|prompt| views[prompt.view].name == risk).collect();
        own.sort_by(|a, b| self.logits.of(b).total_cmp(&self.logits.of(a)));
        let Some(goal) = own.first().and_then(|worst| goal(self.logits.of(worst))) else { return };
        if is_risky {
            own.truncate(1);
        }
        for prompt in own {
            let change = goal - self.logits.of(prompt);
            let place = (&*views[prompt.view].name, &*prompt.key, is_risky);
            let known = self.changes.entry(place).or_insert(change);
            *known = if is_risky { known.max(change) } else { known.min(change) };
        }
    }
}

/// The change in each risk's logit that takes the score up to `goal`, or down to it.
///
/// It follows the gradient of [`decide`] by finite differences, so it holds no copy of that rule.
fn least_changes(risks: &Risks, goal: f32, is_upwards: bool) -> Array1<f32> {
    let sign = if is_upwards { 1.0 } else { -1.0 };
    let score = |changes: &Array1<f32>| {
        let changed = risks.iter().zip(changes).map(|((name, risk), change)| {
            (name, probability(log_odds(risk).min(MAX_LOGIT) + change))
        });
        decide(&changed.collect(), None, goal).score
    };
    let mut changes = Array1::zeros(risks.iter().count());
    for _ in 0..MAX_STRIDES {
        let current = score(&changes);
        let slopes = Array1::from_shape_fn(changes.len(), |risk| {
            let mut nudged = changes.clone();
            nudged[risk] += STRIDE;
            score(&nudged) - current
        });
        let length = slopes.dot(&slopes).sqrt();
        if sign * (current - goal) >= 0.0 || length == 0.0 {
            break;
        }
        changes.scaled_add(sign * STRIDE / length, &slopes);
    }
    changes
}

fn margin(is_unsafe: bool) -> f32 {
    if is_unsafe { UNSAFE_MARGIN } else { -SAFE_MARGIN }
}

fn log_odds(chance: f32) -> f32 {
    (chance / (1.0 - chance)).ln()
}
