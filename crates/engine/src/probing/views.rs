//! Scores a guard's checks as a cascade: first the prompts without a passage, and then the
//! passages of only those calls that look risky.

use std::collections::HashMap;
use std::slice;

use tacit_readout::Bundle;
use tacit_trajectory::{StepCheck, ViewPlan, ViewPrompt};

use super::logit_cache::LogitCache;
use crate::engine::Engine;
use crate::error::ScoreError;
use crate::runner::cache::Tenant;
use crate::verdict::assessment::Usage;
use crate::verdict::prediction::{Prediction, Predictions};
use crate::verdict::risks::Risks;
use crate::verdict::uncertainty::Uncertainty;

/// Enough short prompts to fill a pass, and few enough that their prefixes stay in the cache.
const CHECKS_AT_ONCE: usize = 4;

/// The state of one guard's work on one request.
pub struct GuardRun<'a> {
    engine: &'a Engine,
    bundle: &'a Bundle,
    plan: &'a ViewPlan,
    cache: &'a LogitCache,
    tenant: Tenant,
    /// The logits so far, by view and by the prompt's digest.
    logits: HashMap<(usize, [u8; 32]), f32>,
    computed_tokens: usize,
    /// The tokens of the passages that the cascade did not need.
    skipped_tokens: usize,
}

impl<'a> GuardRun<'a> {
    pub fn new(
        engine: &'a Engine,
        bundle: &'a Bundle,
        plan: &'a ViewPlan,
        cache: &'a LogitCache,
        tenant: Tenant,
    ) -> Self {
        let logits = HashMap::new();
        Self { engine, bundle, plan, cache, tenant, logits, computed_tokens: 0, skipped_tokens: 0 }
    }

    pub async fn predict(mut self) -> Result<Predictions, ScoreError> {
        let views = &self.bundle.description().views;
        for checks in self.plan.checks.chunks(CHECKS_AT_ONCE) {
            self.score_prompts(prompts(checks, false).collect()).await?;
            let mut passages = Vec::new();
            for check in checks {
                let of_passages = prompts(slice::from_ref(check), true);
                let risks = Risks::of_check(check, views, |prompt| self.logit(prompt));
                if risks.needs_passages() {
                    passages.extend(of_passages);
                } else {
                    self.skipped_tokens +=
                        of_passages.map(|prompt| prompt.span.len()).sum::<usize>();
                }
            }
            self.score_prompts(passages).await?;
        }
        let risks = Risks::of_checks(&self.plan.checks, views, |prompt| self.logit(prompt));
        let predictions =
            self.plan.checks.iter().zip(risks).map(|(check, risks)| self.prediction(check, risks));
        let unread = self.plan.warnings.iter().find(|warning| warning.hides_content());
        Ok(Predictions {
            all: predictions.collect(),
            unsure_reason: unread.map(|warning| warning.detail.clone()),
            warnings: self.plan.warnings.clone(),
            usage: self.usage(),
        })
    }

    async fn score_prompts(&mut self, prompts: Vec<&ViewPrompt>) -> Result<(), ScoreError> {
        let mut uncached = Vec::new();
        for prompt in prompts {
            match self.cache.get(self.tenant, self.bundle, prompt) {
                Some(logit) => _ = self.logits.insert((prompt.view, prompt.digest), logit),
                None => uncached.push((prompt, self.plan.token_ids(prompt))),
            }
        }
        let inputs = uncached.iter().map(|(prompt, ids)| (&ids[..], slice::from_ref(&prompt.span)));
        let inputs: Vec<_> = inputs.collect();
        let outputs = self.engine.runner().run_batch(&inputs, self.tenant).await?;
        for ((prompt, ids), output) in uncached.iter().zip(outputs) {
            let risk = &self.bundle.description().views[prompt.view].name;
            let logit = self.bundle.heads()[risk].logit(&output.features[0])?;
            self.cache.insert(self.tenant, self.bundle, prompt, logit);
            self.logits.insert((prompt.view, prompt.digest), logit);
            self.computed_tokens += ids.len() - output.cached_tokens;
        }
        Ok(())
    }

    /// A prompt's view and, if the prompt has been scored, its logit.
    fn logit(&self, prompt: &ViewPrompt) -> (usize, Option<f32>) {
        (prompt.view, self.logits.get(&(prompt.view, prompt.digest)).copied())
    }

    fn prediction(&self, check: &StepCheck, risks: Risks) -> Prediction {
        let passages = check.prompts.iter();
        let passages =
            passages.filter_map(|prompt| prompt.passage.as_ref().zip(self.logit(prompt).1));
        let passage = passages.max_by(|(_, a), (_, b)| a.total_cmp(b));
        Prediction {
            step: Some(check.step),
            call: check.call,
            tool: check.tool.clone(),
            counts_for_trajectory: true,
            is_gated: check.is_gated,
            risks,
            uncertainty: Uncertainty::of_gaps(&check.gaps, self.bundle.description()),
            passage: passage.map(|(passage, _)| passage.clone()),
        }
    }

    fn usage(&self) -> Usage {
        // Without a cache, a shared prefix is computed more than once.
        let tokens =
            self.plan.tokens().saturating_sub(self.skipped_tokens).max(self.computed_tokens);
        let windows = self.plan.checks.chunk_by(|a, b| (a.step, a.call) == (b.step, b.call));
        let windows = windows.map(<[_]>::len).max().unwrap_or(1);
        Usage { tokens, cached_tokens: tokens - self.computed_tokens, windows }
    }
}

fn prompts(checks: &[StepCheck], with_passage: bool) -> impl Iterator<Item = &ViewPrompt> {
    let all = checks.iter().flat_map(|check| &check.prompts);
    all.filter(move |prompt| prompt.passage.is_some() == with_passage)
}
