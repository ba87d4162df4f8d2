//! The reasoning and call items of OpenAI's Responses API.

use crate::Json;
use crate::formats::builder::Builder;
use crate::formats::common::bookkeeping::is_bookkeeping;
use crate::formats::common::redaction::{Author, redact};
use crate::formats::common::{Fields, Result};

/// The fields of an item that are not its content.
pub const BOOKKEEPING: [&str; 7] =
    ["type", "id", "call_id", "status", "phase", "created_by", "logprobs"];

/// Calls that the provider runs. The agent reads their results, which we get only on request.
const HOSTED_CALLS: [&str; 5] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
];

/// Calls whose results come in an item of their own. Most of them are the client's to run.
const ANSWERED_CALLS: [&str; 13] = [
    "apply_patch_call",
    "computer_call",
    "custom_tool_call",
    "function_call",
    "local_shell_call",
    "mcp_approval_request",
    "multi_agent_call",
    "program",
    "server_tool_call",
    "server_tool_call_chunk",
    "shell_call",
    "tool_call",
    "tool_search_call",
];

/// Where a hosted call has its result.
pub const OUTPUT_KEYS: [&str; 4] = ["output", "outputs", "results", "error"];

/// Whether a call of this kind holds its own result, or `None` if the kind is unknown.
pub fn is_hosted(kind: &str) -> Option<bool> {
    let is_hosted = HOSTED_CALLS.contains(&kind);
    (is_hosted || ANSWERED_CALLS.contains(&kind)).then_some(is_hosted)
}

/// Takes the reasoning out of a `reasoning` item.
pub fn read_reasoning(builder: &mut Builder, item: &mut Fields) {
    for texts in
        ["reasoning", "text", "summary", "content"].into_iter().filter_map(|key| item.take(key))
    {
        for part in texts.one_or_many() {
            builder.reasoning(part.get("text").or(Some(part)));
        }
    }
    if item.take("encrypted_content").is_some() {
        builder.warn_of_encrypted_reasoning(item.path());
    }
}

/// Reads a call of any kind and, if it `is_hosted`, the result that it holds.
///
/// Shell, patch, computer and hosted calls each have fields of their own, which are all its input.
pub fn read_call(
    builder: &mut Builder,
    kind: &str,
    id: Option<&Json>,
    mut item: Fields,
    is_hosted: bool,
) -> Result<()> {
    let name = item.string("name")?.unwrap_or(kind.trim_end_matches("_call"));
    let status = item.take("status").and_then(Json::as_str);
    let outputs = OUTPUT_KEYS.map(|key| (key, is_hosted.then(|| item.take(key)).flatten()));
    let has_image = kind == "image_generation_call" && item.take("result").is_some();
    let has_run = is_hosted && matches!(status, Some("completed" | "incomplete" | "failed"));
    let may_have_run = has_run || is_hosted && status.is_none();
    let has_output = has_image || outputs.iter().any(|(_, output)| output.is_some());
    if may_have_run && !has_output && status != Some("failed") {
        builder.warn_of_withheld_result(item.path());
    }
    if let Some(input) = item.take("input") {
        builder.free_text_call(id, name, Some(input));
        builder.unknown_fields(item, &BOOKKEEPING);
    } else if kind == "function_call" || item.has("arguments") {
        builder.call(id, name, item.take("arguments"));
        builder.unknown_fields(item, &BOOKKEEPING);
    } else {
        builder.free_text_call(id, name, Some(&input_of(item)));
    }
    if has_image {
        builder.result(id, Some(&Json::object([("type", "image".into())])), false);
    } else if has_run && !has_output {
        builder.result(id, None, status == Some("failed"));
    }
    for (key, output) in outputs.into_iter().filter(|(_, output)| output.is_some()) {
        builder.hosted_result(id, output, key == "error");
    }
    Ok(())
}

/// A call's own fields as its input. What the agent wrote is kept whole, and only what the provider
/// added is redacted.
fn input_of(mut item: Fields) -> Json {
    let fields = item.leftovers().into_iter();
    let fields =
        fields.filter(|(key, value)| !BOOKKEEPING.contains(key) && !is_bookkeeping(key, value));
    Json::object(fields.map(|(key, value)| {
        let mut value = value.clone();
        if ["environment", "pending_safety_checks"].contains(&key) {
            redact(&mut value, Author::ToolDefinition);
        }
        (key, value)
    }))
}
