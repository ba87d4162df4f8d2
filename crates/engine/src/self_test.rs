//! What a probe must pass on its engine before it scores anything.

use std::slice;

use futures::executor::block_on;
use serde_json::json;
use tacit_readout::Bundle;

use crate::{Dtype, Engine, ScoreError, Tenant};

/// How far a canary's logit may move by rounding: in f32 throughout, and otherwise.
const EXACT_TOLERANCE: f32 = 0.02;
const REDUCED_TOLERANCE: f32 = 0.5;
/// The same, in a type that the probe was not fitted in and that nobody asked for.
const UNASKED_TOLERANCE: f32 = 0.1;

/// Whether `bundle` gets from `engine` the features that it was fitted on.
pub fn check(bundle: &Bundle, engine: &Engine) -> Result<(), String> {
    let description = bundle.description();
    description.contract.check(engine.contract()).map_err(|error| error.to_string())?;
    let fitted_in = description.training.dtype.parse().ok();
    let tolerance = match engine.runtime().dtype {
        Dtype::F32 if fitted_in == Some(Dtype::F32) => EXACT_TOLERANCE,
        dtype if engine.is_on_trial && fitted_in != Some(dtype) => UNASKED_TOLERANCE,
        _ => REDUCED_TOLERANCE,
    };
    let replayed = match description.has_views() {
        true => replay_heads(bundle, engine),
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

/// A bundle with no canaries must at least fit the backbone and give a logit.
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

fn replay_heads(bundle: &Bundle, engine: &Engine) -> Result<Vec<Replayed>, ScoreError> {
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
        let reads: Vec<_> = sequences.iter().map(Vec::as_slice).zip(spans).collect();
        let readings = block_on(engine.runner().read_together(&reads, tenant()))?;
        for ((risk, &recorded), reading) in canary.logits.iter().zip(readings) {
            let logit = bundle.heads()[risk].logit(&reading.features[0])?;
            replayed.push(Replayed { recorded, logit });
        }
    }
    Ok(replayed)
}

/// A tenant of its own, so that no caller finds tokens cached that it never sent.
fn tenant() -> Tenant {
    Tenant::named(b"\0self-test")
}
