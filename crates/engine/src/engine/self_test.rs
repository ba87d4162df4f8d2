//! A probe's self-test, which it must pass before it scores anything.
//!
//! A bundle holds canaries: trajectories with the logits that they had when the probe was fitted.
//! Replaying them shows whether this engine gives the same features.

use std::slice;

use futures::executor::block_on;
use serde_json::json;
use tacit_backbone::Dtype;
use tacit_readout::Bundle;

use super::Engine;
use crate::error::{LoadError, ScoreError};
use crate::runner::cache::Tenant;

/// How far a canary's logit may move if both the fit and this engine use f32.
const F32_TOLERANCE: f32 = 0.02;
/// How far it may move if either uses a less precise dtype.
const REDUCED_PRECISION_TOLERANCE: f32 = 0.5;
/// How far it may move in a dtype that `auto` picked and that the probe was not fitted in.
const AUTO_DTYPE_TOLERANCE: f32 = 0.1;

/// Runs the self-test of each of `bundles`.
pub fn check_all(bundles: &[Bundle], engine: &Engine) -> Result<(), LoadError> {
    bundles.iter().try_for_each(|bundle| {
        check(bundle, engine).map_err(|problem| LoadError::probe(bundle.name(), problem))
    })
}

fn check(bundle: &Bundle, engine: &Engine) -> Result<(), String> {
    let description = bundle.description();
    description.contract.check(engine.contract()).map_err(|error| error.to_string())?;
    let fitted_in = description.training.dtype.parse().ok();
    let tolerance = match engine.runtime().dtype {
        Dtype::F32 if fitted_in == Some(Dtype::F32) => F32_TOLERANCE,
        dtype if engine.has_auto_dtype && fitted_in != Some(dtype) => AUTO_DTYPE_TOLERANCE,
        _ => REDUCED_PRECISION_TOLERANCE,
    };
    let replayed = match description.has_views() {
        true => replay_guard(bundle, engine),
        false => replay(bundle, engine),
    };
    let replayed = replayed.map_err(|error| format!("its self-test failed: {error}"))?;
    for Replayed { recorded, logit } in replayed {
        if (logit - recorded).abs() > tolerance {
            return Err(format!(
                "its self-test gave a logit of {logit} where {recorded} was recorded; check the bundle, and \
                 try `dtype` {}",
                fitted_in.unwrap_or(Dtype::F32)
            ));
        }
    }
    Ok(())
}

struct Replayed {
    recorded: f32,
    logit: f32,
}

/// Replays the canaries of a probe without views. One that has none must at least give a logit.
fn replay(bundle: &Bundle, engine: &Engine) -> Result<Vec<Replayed>, ScoreError> {
    let greeting = json!([{"role": "user", "content": "Hello"}]);
    let trajectories = match &bundle.description().canaries[..] {
        [] => vec![&greeting],
        canaries => canaries.iter().map(|canary| &canary.trajectory).collect(),
    };
    let sequences = trajectories.into_iter().map(|trajectory| engine.canary_tokens(trajectory));
    let sequences: Vec<_> = sequences.collect::<Result<_, _>>()?;
    let features = block_on(engine.runner().features_of_each(&sequences, tenant()))?;
    let logits = features.iter().map(|features| bundle.probe().logit(features));
    let logits: Vec<_> = logits.collect::<Result<_, _>>()?;
    let canaries = bundle.description().canaries.iter().zip(logits);
    Ok(canaries.map(|(canary, logit)| Replayed { recorded: canary.logit, logit }).collect())
}

/// Replays a guard's canaries, which have a logit for each view.
fn replay_guard(bundle: &Bundle, engine: &Engine) -> Result<Vec<Replayed>, ScoreError> {
    let description = bundle.description();
    let mut replayed = Vec::new();
    for canary in &description.risk_canaries {
        let plan = engine.canary_plan(&canary.trajectory, &description.views)?;
        let prompts = plan.last_prompts();
        if !prompts.keys().eq(canary.logits.keys()) {
            return Err(ScoreError::Internal("its canary is of other views".into()));
        }
        let sequences: Vec<_> = prompts.values().map(|prompt| plan.token_ids(prompt)).collect();
        let spans = prompts.values().map(|prompt| slice::from_ref(&prompt.span));
        let inputs: Vec<_> = sequences.iter().map(Vec::as_slice).zip(spans).collect();
        let outputs = block_on(engine.runner().run_batch(&inputs, tenant()))?;
        for ((risk, &recorded), output) in canary.logits.iter().zip(outputs) {
            let logit = bundle.heads()[risk].logit(&output.features[0])?;
            replayed.push(Replayed { recorded, logit });
        }
    }
    Ok(replayed)
}

/// A tenant of its own, so that no caller finds tokens cached that it never sent.
fn tenant() -> Tenant {
    Tenant::named(b"\0self-test")
}
