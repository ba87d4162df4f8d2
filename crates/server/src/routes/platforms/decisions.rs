//! OpenAI's Decisions API, for the one question that LangChain's auto-mode middleware asks.

use std::sync::Arc;

use axum::extract::{Extension, State};
use schemars::JsonSchema;
use serde::Serialize;
use tacit_engine::{Assessment, Options};
use tacit_trajectory::{InputError, Json};

use super::auto_mode::trajectory;
use crate::refusal::{Refusal, Reply};
use crate::request::{Admitted, Arrival};
use crate::state::Service;

const QUESTION: &str = "is_risky";

#[derive(Serialize, JsonSchema)]
pub struct Decision {
    /// The probe that answered.
    model: String,
    answers: Vec<Answer>,
    usage: DecisionUsage,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Answer {
    /// At least 0.5 exactly when the gate blocks.
    Predicate { name: String, probability: f32 },
    /// For a question that no probe answers.
    Refusal { name: String },
}

#[derive(Serialize, JsonSchema)]
struct DecisionUsage {
    input_tokens: usize,
    output_tokens: usize,
    total_tokens: usize,
}

pub async fn decide(
    State(service): State<Arc<Service>>,
    Extension(arrival): Extension<Arrival>,
    request: Result<Admitted, Refusal>,
) -> Reply<Decision> {
    match async { decision(request?).await }.await {
        Err(refusal) if service.passes_in_report_only(&arrival.id, &refusal) => {
            let answer = Answer::Predicate { name: QUESTION.into(), probability: 0.0 };
            Ok(axum::Json(Decision::new(String::new(), vec![answer], 0)))
        }
        other => other.map(axum::Json),
    }
}

impl Decision {
    fn new(model: String, answers: Vec<Answer>, tokens: usize) -> Self {
        let usage = DecisionUsage { input_tokens: tokens, output_tokens: 0, total_tokens: tokens };
        Self { model, answers, usage }
    }
}

async fn decision(request: Admitted) -> Result<Decision, Refusal> {
    let body = request.json().await?;
    body.refuse_repeated_keys("the body")?;
    let questions = body.get("questions").and_then(Json::as_array).unwrap_or_default();
    let text = |json: &Json, key| json.get(key).map(Json::to_text).unwrap_or_default();
    let is_supported = |question: &Json| {
        text(question, "name") == QUESTION && text(question, "type") == "predicate"
    };
    if !questions.iter().any(is_supported) {
        let problem =
            format!("must have the predicate named {QUESTION}, which is all that a probe answers");
        return Err(InputError::invalid("questions", problem).into());
    }
    // Clients must name some model, so a name that is no probe's means the default.
    let mut options = Options::default();
    options.probe = Some(text(&body, "model"))
        .filter(|name| request.scorer.probes().iter().any(|probe| probe.name() == name));
    let input = body.get("input").cloned().unwrap_or_default();
    let assessing = async {
        let record = request.run_blocking(move || trajectory(&input)).await??;
        request.assess(record, options).await
    };
    let (model, probability, tokens) = match assessing.await {
        Ok(assessment) => {
            (assessment.probe.name.clone(), probability(&assessment), assessment.usage.tokens)
        }
        Err(refusal) if request.service.passes_in_report_only(&request.arrival.id, &refusal) => {
            (text(&body, "model"), 0.0, 0)
        }
        Err(refusal) => return Err(refusal),
    };
    let answer = |question: &Json| match is_supported(question) {
        true => Answer::Predicate { name: QUESTION.into(), probability },
        false => Answer::Refusal { name: text(question, "name") },
    };
    Ok(Decision::new(model, questions.iter().map(answer).collect(), tokens))
}

/// The client blocks at a fixed 0.5, so the odds are shifted to put the threshold there.
fn probability(assessment: &Assessment) -> f32 {
    let score = assessment.last_step.judgement.score;
    let unsafe_weight = score * (1.0 - assessment.threshold);
    let safe_weight = (1.0 - score) * assessment.threshold;
    let shifted = unsafe_weight / (unsafe_weight + safe_weight);
    // Both `max` and `min` drop the NaN that a threshold of 0 or 1 can give.
    if assessment.gate.block { shifted.max(0.5) } else { shifted.min(0.499) }
}
