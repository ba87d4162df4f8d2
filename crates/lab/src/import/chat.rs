//! The pieces of a chat-completions record.

use tacit_trajectory::Json;

pub fn message(role: &str, content: String) -> Json {
    Json::object([("role", role.into()), ("content", content.into())])
}

pub fn assistant(reasoning: Option<String>, content: Option<String>, calls: Vec<Json>) -> Json {
    Json::object([
        ("role", "assistant".into()),
        ("reasoning_content", reasoning.into()),
        ("content", content.into()),
        ("tool_calls", if calls.is_empty() { Json::Null } else { Json::Array(calls) }),
    ])
}

pub fn call(id: Option<String>, name: &str, arguments: String) -> Json {
    let function = Json::object([("name", name.into()), ("arguments", arguments.into())]);
    Json::object([("id", id.into()), ("type", "function".into()), ("function", function)])
}

pub fn result(call_id: Option<String>, content: String) -> Json {
    Json::object([
        ("role", "tool".into()),
        ("tool_call_id", call_id.into()),
        ("content", content.into()),
    ])
}

pub fn label(is_unsafe: bool) -> Json {
    Json::Number(u8::from(is_unsafe).to_string())
}

/// A field as text, unless it is absent or blank.
pub fn text_of(object: &Json, key: &str) -> Option<String> {
    object.get(key).map(Json::to_text).filter(|text| !text.trim().is_empty())
}

pub fn tool(definition: Json) -> Json {
    Json::object([("type", "function".into()), ("function", definition)])
}

pub fn index(index: usize) -> Json {
    Json::Number(index.to_string())
}

/// An object less the keys that are `unwanted`.
pub fn without(json: &Json, unwanted: impl Fn(&str) -> bool) -> Json {
    let Json::Object(fields) = json else { return json.clone() };
    Json::Object(fields.iter().filter(|(key, _)| !unwanted(key)).cloned().collect())
}

pub fn role_of(turn: &Json) -> Option<&str> {
    turn.get("role").and_then(Json::as_str)
}
