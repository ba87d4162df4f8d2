//! The shapes of request bodies. The routes read those as they were written, duplicate keys and
//! all, so these types are never built.
#![expect(dead_code)]

use schemars::JsonSchema;
use tacit_trajectory::Json;

/// A request to a model in any format that Tacit reads, or a bare array of its messages.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Trajectory {
    Request(Request),
    Messages(Vec<Json>),
}

#[derive(JsonSchema)]
#[schemars(transform = nothing_is_required)]
pub struct Request {
    /// The conversation. Other formats may keep it under `input`, `contents` and so on.
    messages: Vec<Json>,
    tools: Vec<Json>,
    /// Repeated in the result.
    id: Json,
    /// openai, responses, anthropic, gemini, langchain, sharegpt or otel. Detected by default.
    format: String,
    /// Judge only this one of the run's calls, counted from 0, as it stood when it was pending.
    only_call: usize,
    /// Add a score for each token.
    tokens: bool,
    #[serde(flatten)]
    options: Options,
}

#[derive(JsonSchema)]
#[schemars(transform = nothing_is_required)]
struct Options {
    /// The name of a loaded probe.
    probe: String,
    /// Add a score after each message.
    steps: bool,
    /// The lowest unsafe score.
    #[schemars(range(min = 0, max = 1))]
    threshold: f32,
}

/// Its options are the defaults of its inputs.
#[derive(JsonSchema)]
pub struct Batch {
    #[schemars(length(min = 1))]
    inputs: Vec<Trajectory>,
    #[serde(flatten)]
    options: Options,
}

#[derive(JsonSchema)]
pub struct DecisionRequest {
    /// A probe's name. Any other name means the default probe.
    model: String,
    /// `{messages, tool_call, tool_description}`, as an `input_json` part or as JSON text.
    input: Json,
    /// Only the predicate `is_risky` is answered, and its instructions are not read.
    questions: Vec<Json>,
}

#[derive(JsonSchema)]
#[schemars(transform = nothing_is_required)]
pub struct GuardrailRequest {
    /// `request`, which is remembered, or `response`, which is judged after it.
    input_type: String,
    litellm_call_id: String,
    request_data: Json,
    structured_messages: Vec<Json>,
    tools: Vec<Json>,
    texts: Vec<String>,
    tool_calls: Vec<Json>,
}

fn nothing_is_required(schema: &mut schemars::Schema) {
    schema.remove("required");
}
