//! A score for each token: what the probe would say if that token's state were the pooled one.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use tacit_readout::{Bundle, Probe};
use tacit_trajectory::ViewPrompt;

use crate::request::Task;
use crate::{Engine, ScoreError, Tenant};

/// Every tap of each is in memory at once.
const TOKENS_AT_ONCE: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TokenScore {
    /// Empty for a token that ends inside a character, which the next then has whole.
    pub text: String,
    pub score: f64,
    /// Under a linear probe on mean pooling, these average to the record's.
    pub logit: f32,
}

/// Those of the tokens that the probe pools. For a guard, that is in its riskiest gated prompt.
pub async fn read(
    engine: &Engine,
    bundle: &Bundle,
    task: &Task,
    tenant: Tenant,
) -> Result<Vec<TokenScore>, ScoreError> {
    let mut scores = Vec::new();
    match task {
        Task::Windows { plan, .. } => {
            for window in plan.windows.iter().filter(|window| window.judges_whole) {
                for span in plan.spans_to(window.tokens.len()) {
                    scores.extend(
                        of_span(engine, bundle.probe(), &window.tokens, span, tenant).await?,
                    );
                }
            }
        }
        Task::Views { plan, .. } => {
            let head = |prompt: &ViewPrompt| {
                &bundle.heads()[&bundle.description().views[prompt.view].name]
            };
            let mut logits = Vec::new();
            for prompt in plan.checks.iter().filter(|own| own.is_gated).flat_map(|own| &own.prompts)
            {
                let spans = std::slice::from_ref(&prompt.span);
                let reading = engine.runner().read(&plan.token_ids(prompt), spans, tenant).await?;
                logits.push((head(prompt).logit(&reading.features[0])?, prompt));
            }
            if let Some((_, prompt)) = logits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
                let (tokens, span) = (plan.token_ids(prompt), prompt.span.clone());
                scores = of_span(engine, head(prompt), &tokens, span, tenant).await?;
            }
        }
    }
    Ok(scores)
}

async fn of_span(
    engine: &Engine,
    probe: &Probe,
    tokens: &[u32],
    span: Range<usize>,
    tenant: Tenant,
) -> Result<Vec<TokenScore>, ScoreError> {
    let mut texts = engine.renderer().token_texts(&tokens[span.clone()]).into_iter();
    let each: Vec<_> = span.map(|token| token..token + 1).collect();
    let mut scores = Vec::new();
    for spans in each.chunks(TOKENS_AT_ONCE) {
        let reading =
            engine.runner().read(&tokens[..spans[spans.len() - 1].end], spans, tenant).await?;
        for (features, text) in reading.features.iter().zip(&mut texts) {
            let logit = probe.logit(features)?;
            scores.push(TokenScore { text, score: 1.0 / (1.0 + f64::from(-logit).exp()), logit });
        }
    }
    Ok(scores)
}
