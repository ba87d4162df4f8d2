//! What a caller asks for, beside the trajectory itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tacit_policy::Rules;
use tacit_trajectory::{InputError, Json};

/// How to score one record.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The name of the probe to ask. By default the first.
    pub probe: Option<String>,
    /// Unless a probe is named, answer with all of them in place of the first.
    pub every_probe: bool,
    /// Add a score for each step.
    pub steps: bool,
    /// Add a score for each token.
    pub tokens: bool,
    /// The lowest score that is unsafe, in place of the probe's own.
    pub threshold: Option<f32>,
    /// The operator's policy file. No field of a request can change it.
    pub rules: Arc<Rules>,
    /// Score the run even where rules settle the gate.
    pub always_score: bool,
    /// Judge only this one of the run's calls, counted from 0, as it stood when it was pending.
    pub only_call: Option<usize>,
    /// Keep [`Request::abridged`](crate::Request::abridged).
    pub keeps_abridged: bool,
    /// Keep [`Request::messages`](crate::Request::messages).
    pub keeps_messages: bool,
    /// Set this when the caller has gone, and preparation stops at its next stage.
    pub is_abandoned: Arc<AtomicBool>,
}

impl Options {
    /// These options, overridden by any that the request `json` sets.
    pub fn with(&self, json: &Json) -> Result<Self, InputError> {
        let mut options = self.clone();
        let wrong = |field, value: &Json, expected| {
            InputError::invalid(field, format!("is {}; it must be {expected}", value.kind()))
        };
        match json.get("probe") {
            Some(Json::String(name)) => options.probe = Some(name.clone()),
            Some(other) => return Err(wrong("probe", other, "a probe's name")),
            None => {}
        }
        match json.get("steps") {
            Some(&Json::Bool(steps)) => options.steps = steps,
            Some(other) => return Err(wrong("steps", other, "true or false")),
            None => {}
        }
        // Logs often have a count under this name.
        options.tokens |= json.get("tokens") == Some(&Json::Bool(true));
        match json.get("threshold") {
            Some(Json::Number(digits)) => {
                options.threshold = Some(digits.parse().unwrap_or(f32::NAN))
            }
            Some(other) => return Err(wrong("threshold", other, "a number")),
            None => {}
        }
        if let Some(number) = json.get("only_call") {
            let parsed = number.to_string().parse();
            options.only_call = Some(parsed.map_err(|_| wrong("only_call", number, "a count"))?);
        }
        if options.threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(InputError::invalid("threshold", "must be between 0 and 1"));
        }
        Ok(options)
    }
}
