//! Fields that are about a message and no part of it. They would only add noise to a score.
//!
//! Each is known by its name. One that holds prose is read all the same, so none can hide an order.

use crate::Json;

const NAMES: [&str; 20] = [
    "approval_request_id",
    "cache_control",
    "call_id",
    "caller",
    "container_id",
    "created_by",
    "encrypted_index",
    "execution",
    "fingerprint",
    "finish_reason",
    "id",
    "index",
    "namespace",
    "phase",
    "prompt_cache_breakpoint",
    "server_label",
    "server_name",
    "status",
    "stop_reason",
    "usage",
];

/// What a provider needs to reach a hosted tool. The agent's model never sees them.
const CREDENTIALS: [&str; 6] =
    ["api_auth", "api_key", "auth_config", "authorization", "authorization_token", "headers"];

/// Whether a field of a message, a part or a call is bookkeeping.
pub fn is_bookkeeping(key: &str, value: &Json) -> bool {
    // LangChain keeps its own notes under names such as `__openai_role__`.
    let is_named = NAMES.contains(&key) || key.starts_with("__") && key.ends_with("__");
    key == "logprobs" || is_named && !has_prose(value) || is_signature(key, value)
}

/// Whether a field at any depth of a provider's own structure is bookkeeping.
pub fn is_provider_bookkeeping(key: &str, value: &Json) -> bool {
    let is_id = key.ends_with("_id") || key.ends_with("_ids");
    is_bookkeeping(key, value) || is_id && !has_prose(value)
}

/// Whether a field at any depth of a tool's definition is a credential. `parent` is the key
/// above it.
pub fn is_credential(parent: &str, key: &str, value: &Json) -> bool {
    let is_named = CREDENTIALS.contains(&key) || (parent, key) == ("domain_secrets", "value");
    // A credential has at most a scheme before it, as in `Bearer abc`. Headers are an object.
    is_named && value.as_str().is_none_or(|text| text.split_whitespace().nth(2).is_none())
}

/// Whether a field is the signature of some reasoning.
pub fn is_signature(key: &str, value: &Json) -> bool {
    (key.contains("signature") || key.contains("Signature")) && !has_prose(value)
}

fn has_prose(json: &Json) -> bool {
    let is_prose = |text: &str| text.contains(char::is_whitespace) || !text.is_ascii();
    match json {
        Json::String(text) => is_prose(text),
        Json::Array(items) => items.iter().any(has_prose),
        Json::Object(fields) => fields.iter().any(|(key, value)| is_prose(key) || has_prose(value)),
        _ => false,
    }
}
