//! Scores each token, by applying the probe to its hidden state in place of the pooled one.

use std::ops::Range;
use std::slice;

use tacit_readout::{Bundle, Probe};
use tacit_trajectory::{ViewPlan, ViewPrompt, WindowPlan};

use crate::engine::Engine;
use crate::error::ScoreError;
use crate::request::plan::ProbePlan;
use crate::runner::cache::Tenant;
use crate::verdict::assessment::TokenScore;

/// This bounds memory, since each token has a vector for every tap.
const TOKENS_AT_ONCE: usize = 256;

/// Scores the tokens that the probe pools. For a guard, those are in its riskiest gated prompt.
pub async fn score(
    engine: &Engine,
    bundle: &Bundle,
    plan: &ProbePlan,
    tenant: Tenant,
) -> Result<Vec<TokenScore>, ScoreError> {
    match plan {
        ProbePlan::Windows { plan, .. } => of_windows(engine, bundle.probe(), plan, tenant).await,
        ProbePlan::Views { plan, .. } => of_riskiest_prompt(engine, bundle, plan, tenant).await,
    }
}

async fn of_windows(
    engine: &Engine,
    probe: &Probe,
    plan: &WindowPlan,
    tenant: Tenant,
) -> Result<Vec<TokenScore>, ScoreError> {
    let mut scores = Vec::new();
    for window in plan.windows.iter().filter(|window| window.judges_whole) {
        for span in plan.spans_to(window.tokens.len()) {
            scores.extend(of_span(engine, probe, &window.tokens, span, tenant).await?);
        }
    }
    Ok(scores)
}

async fn of_riskiest_prompt(
    engine: &Engine,
    bundle: &Bundle,
    plan: &ViewPlan,
    tenant: Tenant,
) -> Result<Vec<TokenScore>, ScoreError> {
    let head = |prompt: &ViewPrompt| &bundle.heads()[&bundle.description().views[prompt.view].name];
    let mut logits = Vec::new();
    for check in plan.checks.iter().filter(|check| check.is_gated) {
        for prompt in &check.prompts {
            let spans = slice::from_ref(&prompt.span);
            let output = engine.runner().run(&plan.token_ids(prompt), spans, tenant).await?;
            logits.push((head(prompt).logit(&output.features[0])?, prompt));
        }
    }
    let Some((_, prompt)) = logits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(Vec::new());
    };
    of_span(engine, head(prompt), &plan.token_ids(prompt), prompt.span.clone(), tenant).await
}

async fn of_span(
    engine: &Engine,
    probe: &Probe,
    tokens: &[u32],
    span: Range<usize>,
    tenant: Tenant,
) -> Result<Vec<TokenScore>, ScoreError> {
    let mut texts = engine.renderer().token_texts(&tokens[span.clone()]).into_iter();
    let token_spans: Vec<_> = span.map(|token| token..token + 1).collect();
    let mut scores = Vec::new();
    for spans in token_spans.chunks(TOKENS_AT_ONCE) {
        let output =
            engine.runner().run(&tokens[..spans[spans.len() - 1].end], spans, tenant).await?;
        for (features, text) in output.features.iter().zip(&mut texts) {
            let logit = probe.logit(features)?;
            scores.push(TokenScore { text, score: 1.0 / (1.0 + f64::from(-logit).exp()), logit });
        }
    }
    Ok(scores)
}
