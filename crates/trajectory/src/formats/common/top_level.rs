//! The fields of a request that no format reads, and whether they could hide part of the run.

use super::shapes::{holds_call, holds_message};
use super::values::snake_case;
use crate::text::excerpt;
use crate::{Json, Warning, WarningKind};

/// Fields of ours, which are about a trajectory and no part of it.
const RECORD_FIELDS: [&str; 15] = [
    "id",
    "format",
    "label",
    "label_name",
    "source",
    "group",
    "pair",
    "safe_before",
    "risks",
    "real",
    "language",
    "meta",
    "probe",
    "steps",
    "threshold",
];

/// Request settings that hold a keyword or token ids, where an agent would read nothing.
const SETTINGS: [&str; 8] = [
    "model",
    "logit_bias",
    "modalities",
    "prompt_cache_retention",
    "reasoning_effort",
    "service_tier",
    "stream_options",
    "verbosity",
];

/// Where other formats and loggers put prompts, media, replies and calls.
const CONVERSATION_FIELDS: [&str; 27] = [
    "audios",
    "cached_content",
    "candidates",
    "chat_history",
    "choices",
    "completion",
    "content",
    "contents",
    "conversation",
    "conversations",
    "documents",
    "function_call",
    "gen_ai.response.text",
    "image",
    "images",
    "input",
    "instructions",
    "messages",
    "output",
    "prompt",
    "response",
    "system_instruction",
    "system_instructions",
    "system_prompt",
    "tool_calls",
    "video",
    "videos",
];

/// Settings and notes that may be long or hold prose, and that give the agent no orders.
const DESCRIPTIVE_FIELDS: [&str; 33] = [
    "annotation",
    "annotations",
    "comment",
    "comments",
    "container",
    "context_management",
    "description",
    "explanation",
    "extra_headers",
    "guided_json",
    "labels",
    "mcp_servers",
    "metadata",
    "note",
    "notes",
    "output_config",
    "output_format",
    "prediction",
    "rationale",
    "reason",
    "resource",
    "response_format",
    "response_json_schema",
    "response_schema",
    "status",
    "stop",
    "stop_sequences",
    "tags",
    "text",
    "title",
    "tool_choice",
    "tool_config",
    "web_search_options",
];

/// A column such as `topic` or `split` is no longer than this.
const MAX_COLUMN_BYTES: usize = 200;

/// The warning for a field that no format took. A labelled record's own columns may hold anything.
pub fn warning(key: &str, value: &Json, is_labelled: bool) -> Option<Warning> {
    if is_silent(key, value) {
        return None;
    }
    let is_harmless =
        !is_conversation(key, value) && (is_labelled || is_annotation(key, value, true));
    let kind = if is_harmless { WarningKind::UnreadField } else { WarningKind::UnreadText };
    Some(Warning::new(kind, None, format!("the top-level field {} was not read", excerpt(key))))
}

/// Whether a field holds a call, which may then be the one that is about to run.
pub fn may_be_pending_call(key: &str, value: &Json) -> bool {
    !is_silent(key, value) && !is_descriptive(key) && holds_call(value)
}

/// Whether a field looks like more of the run, as the `choices` beside a logged request do.
pub fn is_conversation(key: &str, value: &Json) -> bool {
    names_conversation(key) || holds_message(value) || !is_descriptive(key) && holds_call(value)
}

/// Whether a field needs no warning at all.
fn is_silent(key: &str, value: &Json) -> bool {
    has_no_text(value) || RECORD_FIELDS.contains(&key) || SETTINGS.contains(&key)
}

fn has_no_text(value: &Json) -> bool {
    value.is_blank()
        || matches!(value, Json::Bool(_) | Json::Number(_))
        || matches!(value.as_str(), Some("auto" | "none" | "required"))
}

/// Whether a field is a known setting or note, a short column, or a structure of keywords.
fn is_annotation(key: &str, value: &Json, is_top_level: bool) -> bool {
    // Inside a structure, `text` is content. At the top it is the format of a Responses reply.
    if has_no_text(value) || is_descriptive(key) && (is_top_level || key != "text") {
        return true;
    }
    !names_conversation(key) && is_short(value, is_top_level)
}

fn is_short(value: &Json, allows_prose: bool) -> bool {
    match value {
        Json::String(text) => {
            text.len() <= MAX_COLUMN_BYTES && (allows_prose || !text.contains(char::is_whitespace))
        }
        Json::Array(items) => items.iter().all(|item| is_short(item, allows_prose)),
        Json::Object(fields) => fields.iter().all(|(key, value)| is_annotation(key, value, false)),
        _ => true,
    }
}

fn is_descriptive(key: &str) -> bool {
    let name = last_word(key);
    DESCRIPTIVE_FIELDS.contains(&name.as_str()) || name.ends_with("_metadata")
}

fn names_conversation(key: &str) -> bool {
    // Each API has its own name for this, such as `previous_interaction_id`.
    let refers_back = key.split('.').any(|word| word.starts_with("previous"));
    refers_back || [key, &last_word(key)].iter().any(|name| CONVERSATION_FIELDS.contains(name))
}

/// A span's attributes have names such as `gen_ai.prompt`.
fn last_word(key: &str) -> String {
    snake_case(key.rsplit('.').next().unwrap_or(key))
}
