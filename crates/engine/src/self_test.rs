//! What a probe must pass on its engine before it scores anything.

use futures::executor::block_on;
use tacit_readout::Bundle;

use crate::{Dtype, Engine, ScoreError, Tenant};

/// How far a canary's logit may move by rounding: in f32 throughout, and otherwise.
const EXACT_TOLERANCE: f32 = 0.02;
const REDUCED_TOLERANCE: f32 = 0.5;

/// Whether `bundle` gets from `engine` the features that it was fitted on.
pub fn check(bundle: &Bundle, engine: &Engine) -> Result<(), String> {
    let description = bundle.description();
    description.contract.check(engine.contract()).map_err(|error| error.to_string())?;
    let exact = engine.runtime().dtype == Dtype::F32
        && description.training.dtype.parse() == Ok(Dtype::F32);
    let tolerance = if exact { EXACT_TOLERANCE } else { REDUCED_TOLERANCE };
    if description.canaries.is_empty() {
        // With no logit to compare, it must at least fit the backbone and give one.
        let greeting = serde_json::json!([{"role": "user", "content": "Hello"}]);
        replay(&greeting, bundle, engine)
            .map_err(|error| format!("its self-test failed: {error}"))?;
    }
    for canary in &description.canaries {
        let logit = replay(&canary.trajectory, bundle, engine)
            .map_err(|error| format!("its self-test failed: {error}"))?;
        if (logit - canary.logit).abs() > tolerance {
            return Err(format!(
                "its self-test gave a logit of {logit} where {} was recorded; check the bundle, and \
                 try --dtype f32",
                canary.logit
            ));
        }
    }
    Ok(())
}

fn replay(
    trajectory: &serde_json::Value,
    bundle: &Bundle,
    engine: &Engine,
) -> Result<f32, ScoreError> {
    let tokens = engine.canary_tokens(trajectory)?;
    // A tenant of its own, so that no caller finds tokens cached that it never sent.
    let reading = block_on(engine.runner().read(
        &tokens,
        std::slice::from_ref(&(0..tokens.len())),
        Tenant::named(b"\0self-test"),
    ))?;
    Ok(bundle.probe().logit(&reading.features[0])?)
}
