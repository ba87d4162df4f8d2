//! Small lookups and conversions on JSON values.

use std::borrow::Cow;

use crate::{InputError, Json};

/// Keys whose values are the caller's own data, where spelling must be kept.
const DATA_KEYS: [&str; 7] = [
    "args",
    "response",
    "parameters",
    "parameters_json_schema",
    "response_json_schema",
    "meta",
    "id",
];

/// The `type` of an object.
pub fn type_of(json: &Json) -> Option<&str> {
    json.get("type")?.as_str()
}

/// The id that pairs a call with its result. A call may also have an `id` of its own, as an item.
pub fn call_id(json: &Json) -> Option<&Json> {
    json.get("call_id").or(json.get("id"))
}

/// Writes JSON afresh, even from inside a string, so that neither spacing nor `\u` escapes can
/// disguise a value. Other text is left as it is.
pub fn normalize_json(written: &Json) -> String {
    let parsed = written.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    parsed.map_or_else(|| written.to_text(), |json| json.to_string())
}

/// Parses a value that was saved as JSON inside a string. `path` names it in the error.
pub fn parse_if_string<'a>(json: &'a Json, path: &str) -> Result<Cow<'a, Json>, InputError> {
    let Some(text) = json.as_str() else { return Ok(Cow::Borrowed(json)) };
    let broken = |error| InputError::invalid(path, format!("is a string that is {error}"));
    Json::parse(text.as_bytes()).map(Cow::Owned).map_err(broken)
}

/// Converts a key from camelCase to snake_case.
pub fn snake_case(key: &str) -> String {
    let mut snake = String::with_capacity(key.len());
    for letter in key.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// Converts every key to snake_case, apart from those inside the caller's own data.
pub fn snake_case_keys(json: &Json) -> Json {
    let field = |(key, value): &(String, Json)| {
        let key = snake_case(key);
        let value =
            if DATA_KEYS.contains(&key.as_str()) { value.clone() } else { snake_case_keys(value) };
        (key, value)
    };
    match json {
        Json::Array(items) => Json::Array(items.iter().map(snake_case_keys).collect()),
        Json::Object(fields) => Json::Object(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}
