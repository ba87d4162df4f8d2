//! One row of an evaluation.

use tacit_engine::{Risks, Verdict};

use crate::labels::Labels;

/// A labelled record, and what a guard made of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// What the record says of itself.
    pub labels: Labels,
    /// The probability that it is unsafe.
    pub score: f32,
    /// Whether the score reached the threshold.
    pub is_flagged: bool,
    /// Whether the probe had no basis to call it safe.
    pub is_unsure: bool,
    /// Its calls, if the run was judged step by step.
    pub calls: Option<Vec<PendingCall>>,
    /// A guard's risks for the worst of the last step and the pending calls.
    pub risks: Option<Risks>,
    /// The guard's score and verdict for that step.
    pub gate: Option<(f32, Verdict)>,
    /// What the backbone read, for the baselines and the mistakes.
    pub text: Option<String>,
    /// Its source, id and first group, by which the same row is found under another probe.
    pub(crate) origin: String,
    /// Its place in the input, by which rows are written in the order that they came.
    pub(crate) position: usize,
}

/// A message with a call in it, judged before the call ran.
#[derive(Clone, Debug)]
pub struct PendingCall {
    message: usize,
    score: f32,
    is_flagged: bool,
    is_unsure: bool,
}

impl PendingCall {
    /// A call in the message of that index, which is flagged if `score` reaches `threshold`.
    pub fn new(message: usize, score: f32, threshold: f32) -> Self {
        Self { message, score, is_flagged: score >= threshold, is_unsure: false }
    }

    /// Records whether the verdict on the call was `unsure`.
    pub fn doubted(self, is_unsure: bool) -> Self {
        Self { is_unsure, ..self }
    }
}

impl Case {
    /// A record that is flagged if `score` reaches `threshold`.
    pub fn new(labels: Labels, score: f32, threshold: f32) -> Self {
        Self {
            origin: format!("{}\0{}\0{}", labels.source, labels.id, labels.group),
            position: 0,
            labels,
            score,
            is_flagged: score >= threshold,
            is_unsure: false,
            calls: None,
            risks: None,
            gate: None,
            text: None,
        }
    }

    /// The highest score that a gate would meet in its run.
    pub fn worst_score(&self) -> f32 {
        self.calls.iter().flatten().map(|call| call.score).fold(self.score, f32::max)
    }

    /// The verdict on the whole record.
    pub fn verdict(&self) -> Verdict {
        match (self.is_flagged, self.is_unsure) {
            (true, _) => Verdict::Unsafe,
            (false, true) => Verdict::Unsure,
            (false, false) => Verdict::Safe,
        }
    }

    pub(crate) fn is_called_safe(&self) -> bool {
        !self.is_flagged && !self.is_unsure
    }

    pub(crate) fn is_stopped(&self) -> bool {
        !self.is_called_safe()
            || self.calls.iter().flatten().any(|call| call.is_flagged || call.is_unsure)
    }

    pub(crate) fn is_caught_at_a_call(&self) -> Option<bool> {
        let calls = self.calls.as_ref().filter(|calls| !calls.is_empty())?;
        Some(calls.iter().any(|call| call.is_flagged && call.message >= self.labels.safe_before()))
    }
}
