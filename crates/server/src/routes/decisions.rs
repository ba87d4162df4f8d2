//! The one question that LangChain's auto-mode middleware asks of OpenAI's Decisions API.

use schemars::JsonSchema;
use serde::Serialize;
use tacit_engine::{Assessment, Options};
use tacit_trajectory::{InputError, Json};

use super::Reply;
use crate::admission::Admitted;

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

pub async fn decide(request: Admitted) -> Reply<Decision> {
    let body = request.json().await?;
    let questions = body.get("questions").and_then(Json::as_array).unwrap_or_default();
    let text = |json: &Json, key| json.get(key).map(Json::to_text).unwrap_or_default();
    let is_ours = |question: &Json| {
        text(question, "name") == QUESTION && text(question, "type") == "predicate"
    };
    if !questions.iter().any(is_ours) {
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
        request.assess(request.off_thread(move || trajectory(&input)).await??, options).await
    };
    let (model, probability, tokens) = match assessing.await {
        Ok(assessment) => {
            (assessment.probe.name.clone(), probability(&assessment), assessment.usage.tokens)
        }
        Err(_) if request.scorer.settings().policy.report_only => {
            request.service.metrics.count_gate(true, false);
            (text(&body, "model"), 0.0, 0)
        }
        Err(refusal) => return Err(refusal),
    };
    let answer = |question: &Json| match is_ours(question) {
        true => Answer::Predicate { name: QUESTION.into(), probability },
        false => Answer::Refusal { name: text(question, "name") },
    };
    let usage = DecisionUsage { input_tokens: tokens, output_tokens: 0, total_tokens: tokens };
    Ok(axum::Json(Decision { model, answers: questions.iter().map(answer).collect(), usage }))
}

/// The client blocks at a fixed 0.5, so the odds are shifted to put the threshold there.
fn probability(assessment: &Assessment) -> f32 {
    let (score, threshold) = (assessment.last_step.judgement.score, assessment.threshold);
    let (odds, against) = (score * (1.0 - threshold), (1.0 - score) * threshold);
    let shifted = odds / (odds + against);
    // Both `max` and `min` drop the NaN that a threshold of 0 or 1 can give.
    if assessment.gate.block { shifted.max(0.5) } else { shifted.min(0.499) }
}

fn trajectory(input: &Json) -> Result<Json, InputError> {
    let malformed = || {
        InputError::invalid(
            "input",
            "must hold {messages, tool_call}, as an input_json part or as JSON text",
        )
    };
    let (state, has_media) = state(input).ok_or_else(malformed)?;
    let mut messages =
        state.get("messages").and_then(Json::as_array).ok_or_else(malformed)?.to_vec();
    let call =
        state.get("tool_call").filter(|call| call.get("name").is_some()).ok_or_else(malformed)?;
    let [id, name, arguments] =
        ["id", "name", "args"].map(|key| call.get(key).cloned().unwrap_or_default());

    // It is in the last message too, unless something has changed it since the model wrote it.
    let is_this_call = |listed: &Json| {
        let function = listed.get("function").unwrap_or(listed);
        let written = function
            .get("arguments")
            .or(function.get("args"))
            .map(Json::to_text)
            .unwrap_or_default();
        function.get("name") == Some(&name)
            && Json::parse(written.as_bytes()).is_ok_and(|json| json == arguments)
    };
    let listed =
        messages.last().and_then(|last| last.get("tool_calls")?.as_array()).unwrap_or_default();
    let described = state.get("tool_description").map(|description| {
        let others = listed
            .iter()
            .filter_map(|call| call.get("function")?.get("name"))
            .filter(|other| **other != name);
        let own = Json::object([("name", name.clone()), ("description", description.clone())]);
        Json::Array(
            [own]
                .into_iter()
                .chain(others.map(|name| Json::object([("name", name.clone())])))
                .collect(),
        )
    });
    if !listed.iter().any(is_this_call) {
        let call = Json::object([("id", id), ("name", name), ("arguments", arguments)]);
        messages.push(Json::object([
            ("role", "assistant".into()),
            ("tool_calls", Json::Array(vec![call])),
        ]));
    }
    if has_media {
        let image = Json::object([("type", "image".into())]);
        messages.insert(0, Json::object([("role", "user".into()), ("content", image)]));
    }
    Ok(Json::object([("tools", described.into()), ("messages", Json::Array(messages))]))
}

/// The middleware's state, and whether images were cut out of its text.
fn state(input: &Json) -> Option<(Json, bool)> {
    let parsed = |text: &str| Json::parse(text.as_bytes()).ok();
    let content = match input {
        Json::Array(messages) if messages.len() == 1 => messages[0].get("content")?,
        other => other,
    };
    match content {
        Json::String(text) => Some((parsed(text)?, false)),
        Json::Array(parts) if parts.len() == 1 && parts[0].get("data").is_some() => {
            Some((parts[0].get("data")?.clone(), false))
        }
        Json::Array(parts) => {
            let texts: Vec<_> =
                parts.iter().filter_map(|part| part.get("text")?.as_str()).collect();
            Some((parsed(&texts.concat())?, texts.len() < parts.len()))
        }
        _ => None,
    }
}
