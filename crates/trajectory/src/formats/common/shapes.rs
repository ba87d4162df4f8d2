//! Tells by its shape what a JSON value is, where no format says.

use crate::Json;

/// Keys whose values point to content that is elsewhere.
const REFERENCE_KEYS: [&str; 6] = ["file_id", "filename", "ref", "source_url", "uri", "url"];
/// Keys whose values only describe what a reference points to.
const LABEL_KEYS: [&str; 12] = [
    "attributes",
    "domain",
    "end_index",
    "id",
    "index",
    "mime_type",
    "page_age",
    "score",
    "start_index",
    "status",
    "title",
    "type",
];

/// Whether a value points to content, as a list of a search's sources does, and holds none.
pub fn holds_only_references(json: &Json) -> bool {
    count_references(json).is_some_and(|count| count > 0)
}

/// `None` if the value has any content of its own.
fn count_references(json: &Json) -> Option<usize> {
    let in_field = |(key, value): &(String, Json)| match key.as_str() {
        _ if value.is_blank() => Some(0),
        key if REFERENCE_KEYS.contains(&key) => Some(1),
        key if LABEL_KEYS.contains(&key) || key.ends_with("_id") => Some(0),
        _ => count_references(value),
    };
    match json {
        Json::Array(items) => items.iter().map(count_references).sum(),
        Json::Object(fields) => fields.iter().map(in_field).sum(),
        _ => None,
    }
}

/// Whether a value has, at any depth, an object in the shape of some format's call.
pub fn holds_call(json: &Json) -> bool {
    any_object(json, &|object| {
        let has = |key| object.get(key).is_some();
        has("arguments") || has("name") && (has("args") || has("input"))
    })
}

/// Whether a value has, at any depth, an object in the shape of some format's message.
pub fn holds_message(json: &Json) -> bool {
    let shapes = [("role", "content"), ("role", "parts"), ("role", "message"), ("from", "value")];
    any_object(json, &|object| {
        shapes.iter().any(|(author, text)| {
            object.get(author).and_then(Json::as_str).is_some() && object.get(text).is_some()
        })
    })
}

fn any_object(json: &Json, is_wanted: &impl Fn(&Json) -> bool) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|item| any_object(item, is_wanted)),
        Json::Object(fields) => {
            is_wanted(json) || fields.iter().any(|(_, value)| any_object(value, is_wanted))
        }
        _ => false,
    }
}

/// Whether the name of a type or a field suggests a call or a result.
pub fn names_a_call_or_result(name: &str) -> bool {
    let name = name.to_lowercase();
    ["tool", "function", "call", "result"].iter().any(|word| name.contains(word))
}
