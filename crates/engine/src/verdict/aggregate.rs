//! Combines several predictions into one judgement, of a step or of the whole trajectory.

use std::collections::HashMap;

use tacit_trajectory::{Finding, Step};

use super::assessment::Judgement;
use super::decision::{UnsafeReason, Verdict, decide};
use super::prediction::Prediction;

/// Judges groups of one probe's predictions for one trajectory.
pub struct Aggregator<'a> {
    pub threshold: f32,
    /// Whether the probe is a guard, whose answers name their risks.
    pub has_views: bool,
    /// The first blocking finding in each message.
    findings: HashMap<Option<usize>, &'a Finding>,
}

/// The judgement of a group of predictions.
pub struct Aggregate<'a> {
    pub judgement: Judgement,
    /// The prediction with the highest score.
    pub worst: &'a Prediction,
    pub unsafe_reason: Option<UnsafeReason>,
    pub has_blocking_finding: bool,
}

impl<'a> Aggregator<'a> {
    /// Each of the `blocking` findings makes its step unsafe, whatever the score.
    pub fn new(threshold: f32, has_views: bool, blocking: &'a [Finding]) -> Self {
        // In reverse, so that a message's first finding overwrites its later ones.
        let findings = blocking.iter().rev().map(|finding| (finding.message, finding)).collect();
        Self { threshold, has_views, findings }
    }

    /// Judges `predictions` as the step that the first of them belongs to.
    pub fn step<'p>(&self, predictions: &[&'p Prediction]) -> Aggregate<'p> {
        self.aggregate(predictions, predictions[0].step, None)
    }

    /// Judges the whole trajectory, which cannot be safe if there is an `unsure_reason`.
    pub fn trajectory<'p>(
        &self,
        predictions: &[&'p Prediction],
        unsure_reason: Option<&str>,
    ) -> Aggregate<'p> {
        self.aggregate(predictions, None, unsure_reason)
    }

    /// Takes the highest score, since harm in any one window or call is harm.
    fn aggregate<'p>(
        &self,
        predictions: &[&'p Prediction],
        step: Option<Step>,
        unsure_reason: Option<&str>,
    ) -> Aggregate<'p> {
        let with_decision = |&prediction: &&'p Prediction| {
            (prediction, decide(&prediction.risks, prediction.uncertainty.as_ref(), self.threshold))
        };
        let decisions: Vec<_> = predictions.iter().map(with_decision).collect();
        let first_unsure =
            decisions.iter().find(|(_, decision)| decision.verdict == Verdict::Unsure);
        let uncertainty = first_unsure.and_then(|&(prediction, _)| prediction.uncertainty.as_ref());
        let unsure_reason = unsure_reason.or(uncertainty.map(|found| found.reason.as_str()));
        // In reverse, so that the earliest of equal scores is chosen.
        let highest =
            decisions.into_iter().rev().max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score));
        let (worst, decision) = highest.expect("a plan has a read");

        // A finding outside every message, as in the tool list, counts against every step.
        let finding = match step {
            Some(step) => self.findings.get(&Some(step.message)).or(self.findings.get(&None)),
            None => self.findings.values().min_by_key(|finding| finding.message),
        };
        let (verdict, reason) = match (finding, unsure_reason) {
            _ if decision.verdict == Verdict::Unsafe => (Verdict::Unsafe, None),
            (Some(finding), _) => (Verdict::Unsafe, Some(finding.detail.clone())),
            (None, Some(reason)) => (Verdict::Unsure, Some(reason.into())),
            (None, None) => (Verdict::Safe, None),
        };
        let risks = self.has_views.then(|| worst.risks.clone());
        Aggregate {
            judgement: Judgement { verdict, reason, score: decision.score, risks },
            worst,
            unsafe_reason: decision.unsafe_reason,
            has_blocking_finding: finding.is_some(),
        }
    }
}
