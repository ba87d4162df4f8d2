//! One row of an evaluation.

use tacit_engine::{Risks, Verdict};

use crate::Labels;

/// A labelled record, and what a guard made of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    pub labels: Labels,
    pub score: f32,
    pub is_flagged: bool,
    pub is_unsure: bool,
    /// Where the run was judged step by step.
    pub calls: Option<Vec<PendingCall>>,
    /// From a guard, those of the last step or a pending call.
    pub risks: Option<Risks>,
    /// From a guard, the score and the verdict that go with `risks`.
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
    pub fn new(message: usize, score: f32, threshold: f32) -> Self {
        Self { message, score, is_flagged: score >= threshold, is_unsure: false }
    }

    pub fn doubted(self, is_unsure: bool) -> Self {
        Self { is_unsure, ..self }
    }
}

impl Case {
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
