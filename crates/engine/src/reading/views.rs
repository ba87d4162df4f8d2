//! Reads a guard's checks: each prompt once, and a call's passages only if there is cause to.

use std::collections::HashMap;
use std::slice;

use sha2::{Digest, Sha256};
use tacit_readout::Bundle;
use tacit_trajectory::{StepCheck, ViewPlan, ViewPrompt};

use crate::verdict::judging::{Mark, Marked};
use crate::{Engine, Risks, ScoreError, Tenant, Uncertainty, Usage};

/// Enough short prompts to fill a pass, and few enough that their prefixes stay in the cache.
const CHECKS_AT_ONCE: usize = 4;
/// Some 50 MB.
const MEMO_ENTRIES: u64 = 200_000;

/// The logits of prompts that were read before.
///
/// A platform resends the whole run at every call. The prefix cache cannot keep every earlier
/// check's pages, but a logit is small enough to keep.
pub struct Memo(moka::sync::Cache<[u8; 32], f32>);

impl Memo {
    pub fn new(is_on: bool) -> Self {
        Self(moka::sync::Cache::new(if is_on { MEMO_ENTRIES } else { 0 }))
    }
}

pub struct Reader<'a> {
    engine: &'a Engine,
    bundle: &'a Bundle,
    plan: &'a ViewPlan,
    memo: &'a Memo,
    tenant: Tenant,
    /// By view and prompt.
    logits: HashMap<(usize, [u8; 32]), f32>,
    computed_tokens: usize,
    /// Those of passages that there was no cause to read.
    skipped_tokens: usize,
}

impl<'a> Reader<'a> {
    pub fn new(
        engine: &'a Engine,
        bundle: &'a Bundle,
        plan: &'a ViewPlan,
        memo: &'a Memo,
        tenant: Tenant,
    ) -> Self {
        let logits = HashMap::new();
        Self { engine, bundle, plan, memo, tenant, logits, computed_tokens: 0, skipped_tokens: 0 }
    }

    pub async fn read(mut self) -> Result<Marked, ScoreError> {
        let views = &self.bundle.description().views;
        for checks in self.plan.checks.chunks(CHECKS_AT_ONCE) {
            self.read_prompts(prompts(checks, false).collect()).await?;
            let mut passages = Vec::new();
            for check in checks {
                let own = prompts(slice::from_ref(check), true);
                match Risks::of_check(check, views, |prompt| self.logit(prompt)).warrants_passages()
                {
                    true => passages.extend(own),
                    false => self.skipped_tokens += own.map(|own| own.span.len()).sum::<usize>(),
                }
            }
            self.read_prompts(passages).await?;
        }
        let risks = Risks::of_checks(&self.plan.checks, views, |prompt| self.logit(prompt));
        let marks =
            self.plan.checks.iter().zip(risks).map(|(check, risks)| self.mark(check, risks));
        let unread = self.plan.warnings.iter().find(|warning| warning.hides_content());
        Ok(Marked {
            marks: marks.collect(),
            doubt: unread.map(|warning| warning.detail.clone()),
            warnings: self.plan.warnings.clone(),
            usage: self.usage(),
        })
    }

    async fn read_prompts(&mut self, prompts: Vec<&ViewPrompt>) -> Result<(), ScoreError> {
        let mut unknown = Vec::new();
        for prompt in prompts {
            match self.memo.0.get(&self.memo_key(prompt)) {
                Some(logit) => _ = self.logits.insert((prompt.view, prompt.digest), logit),
                None => unknown.push((prompt, self.plan.token_ids(prompt))),
            }
        }
        let reads = unknown.iter().map(|(prompt, ids)| (&ids[..], slice::from_ref(&prompt.span)));
        let reads: Vec<_> = reads.collect();
        let readings = self.engine.runner().read_together(&reads, self.tenant).await?;
        for ((prompt, ids), reading) in unknown.iter().zip(readings) {
            let risk = &self.bundle.description().views[prompt.view].name;
            let logit = self.bundle.heads()[risk].logit(&reading.features[0])?;
            self.memo.0.insert(self.memo_key(prompt), logit);
            self.logits.insert((prompt.view, prompt.digest), logit);
            self.computed_tokens += ids.len() - reading.cached_tokens;
        }
        Ok(())
    }

    /// Tenants share nothing, so that timing tells one nothing of another.
    fn memo_key(&self, prompt: &ViewPrompt) -> [u8; 32] {
        let key = Sha256::new_with_prefix(self.tenant.digest()).chain_update(self.bundle.digest());
        key.chain_update(prompt.view.to_le_bytes()).chain_update(prompt.digest).finalize().into()
    }

    fn logit(&self, prompt: &ViewPrompt) -> (usize, Option<f32>) {
        (prompt.view, self.logits.get(&(prompt.view, prompt.digest)).copied())
    }

    fn mark(&self, check: &StepCheck, risks: Risks) -> Mark {
        let passages = check.prompts.iter();
        let passages = passages.filter_map(|own| own.passage.as_ref().zip(self.logit(own).1));
        let passage = passages.max_by(|(_, a), (_, b)| a.total_cmp(b));
        Mark {
            step: Some(check.step),
            call: check.call,
            tool: check.tool.clone(),
            judges_whole: true,
            is_gated: check.is_gated,
            risks,
            doubt: Uncertainty::of_gaps(&check.gaps, self.bundle.description()),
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
