//! What a guard's heads make of the examples.

use std::collections::HashMap;

use tacit_engine::{Decision, Risks, Uncertainty, decide};
use tacit_readout::{Description, Heads};
use tacit_trajectory::StepCheck;

use super::examples::Example;
use crate::store::{Store, StoredPrompt};
use crate::{Result, score};

/// For each view, the logit of each prompt by its key.
pub struct Logits<'a>(Vec<HashMap<&'a str, f32>>);

/// The verdict on one check, with the risks that it comes from.
pub struct ScoredCheck<'a> {
    pub check: &'a StepCheck<StoredPrompt>,
    pub risks: Risks,
    pub decision: Decision,
}

impl<'a> Logits<'a> {
    pub fn read(store: &Store, heads: &Heads, examples: &[Example<'a>]) -> Result<Self> {
        let prompts = Vec::from_iter(examples.iter().flat_map(Example::prompts));
        Ok(Self(score::view_logits(store, heads, &prompts)?))
    }

    pub fn of(&self, prompt: &StoredPrompt) -> f32 {
        self.0[prompt.view][prompt.key.as_str()]
    }

    /// The example's check that has the highest score.
    pub fn worst(&self, example: &Example<'a>, guard: &Description) -> ScoredCheck<'a> {
        let judge = |&check: &&'a StepCheck<_>| {
            let checks: Vec<_> = example.with_request(check).into_iter().cloned().collect();
            let read = |prompt: &StoredPrompt| (prompt.view, Some(self.of(prompt)));
            let risks = Risks::of_checks(&checks, &guard.views, read).pop().unwrap_or_default();
            let doubt = Uncertainty::of_gaps(&check.gaps, guard);
            ScoredCheck { check, decision: decide(&risks, doubt.as_ref(), guard.threshold), risks }
        };
        let scored = example.checks.iter().map(judge);
        let worst = scored.max_by(|a, b| a.decision.score.total_cmp(&b.decision.score));
        worst.expect("an example has a check")
    }
}
