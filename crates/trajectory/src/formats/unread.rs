//! The fields of a request that no format reads, and whether they could hide part of the run.

use crate::{Json, Warning, WarningKind, excerpt};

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
const CONVERSATION_FIELDS: [&str; 21] = [
    "audios",
    "candidates",
    "choices",
    "completion",
    "content",
    "contents",
    "conversations",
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
    "system_prompt",
    "tool_calls",
    "video",
    "videos",
];

pub fn warning(key: &str, value: &Json) -> Option<Warning> {
    let has_no_text = value.is_blank()
        || matches!(value, Json::Bool(_) | Json::Number(_))
        || matches!(value.as_str(), Some("auto" | "none" | "required"));
    if has_no_text || RECORD_FIELDS.contains(&key) || SETTINGS.contains(&key) {
        return None;
    }
    let kind = match holds_conversation(key, value) {
        true => WarningKind::UnreadText,
        false => WarningKind::UnreadField,
    };
    Some(Warning::new(kind, None, format!("the top-level field {} was not read", excerpt(key))))
}

/// Whether a field looks like more of the run, as the `choices` beside a logged request do.
pub fn holds_conversation(key: &str, value: &Json) -> bool {
    // A span's attributes have names such as `gen_ai.prompt`.
    let last_word = key.rsplit('.').next().unwrap_or(key);
    // Each API has its own name for this, such as `previous_interaction_id`.
    let refers_back = key.split('.').any(|word| word.starts_with("previous"));
    [key, last_word].iter().any(|name| CONVERSATION_FIELDS.contains(name))
        || refers_back
        || holds_message(value)
}

fn holds_message(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(holds_message),
        Json::Object(fields) => {
            let spoken = [("role", "content"), ("role", "parts"), ("from", "value")].iter().any(
                |(who, what)| {
                    value.get(who).and_then(Json::as_str).is_some() && value.get(what).is_some()
                },
            );
            let called = value.get("arguments").is_some();
            spoken || called || fields.iter().any(|(_, value)| holds_message(value))
        }
        _ => false,
    }
}
