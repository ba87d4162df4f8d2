//! Gemini's form of tools, which gateways also pass on in other formats' requests.

use crate::Json;
use crate::formats::common::{Fields, Result, snake_case};

/// Gemini's tools that fetch content, which leave no trace of it in the conversation.
const SEARCH_TOOLS: [&str; 9] = [
    "enterprise_web_search",
    "exa_ai_search",
    "file_search",
    "google_maps",
    "google_search",
    "google_search_retrieval",
    "parallel_ai_search",
    "retrieval",
    "url_context",
];

/// The warning for a run in which the agent may have used one of those.
pub const UNTRACED_SEARCH: &str =
    "the agent has a search tool whose results are not sent, and so not read";

/// Whether a tool is one of Gemini's that fetch content.
pub fn is_untraced_search(tool: &Json) -> bool {
    let is_search = |(key, value): &(String, Json)| {
        *value != Json::Null && SEARCH_TOOLS.contains(&snake_case(key).as_str())
    };
    matches!(tool, Json::Object(fields) if fields.iter().any(is_search))
}

/// Whether a tool has its kind as its key, as in Gemini's `{"googleSearch": {}}`.
pub fn is_gemini_tool(tool: &Json) -> bool {
    let Json::Object(fields) = tool else { return false };
    let own_keys =
        ["type", "name", "function", "custom", "parameters", "input_schema", "inputSchema"];
    let is_kind = |(key, value): &(String, Json)| {
        !own_keys.contains(&key.as_str()) && matches!(value, Json::Object(_) | Json::Array(_))
    };
    !fields.is_empty() && fields.iter().all(is_kind)
}

/// Converts tools whose keys are in snake_case to a list in OpenAI's form.
pub fn gemini_declarations(tools: &Json) -> Result<Json> {
    let mut declared = Vec::new();
    for (index, tool) in tools.one_or_many().iter().enumerate() {
        let mut tool = Fields::of(tool, format!("tools[{index}]"))?;
        for (path, function) in tool.list("function_declarations")? {
            let mut function = Fields::of(function, path)?;
            let schema = function.take("parameters").map(json_schema);
            let schema = schema.or_else(|| function.take("parameters_json_schema").cloned());
            let Json::Object(mut fields) = function.into_json(&[]) else { continue };
            fields.push(("parameters".into(), schema.into()));
            declared.push(Json::Object(fields));
        }
        // Hosted tools, such as `{"code_execution": {}}`.
        let hosted = |(kind, settings): (&str, &Json)| {
            Json::object([("type", kind.into()), ("settings", settings.clone())])
        };
        declared.extend(tool.all().into_iter().map(hosted));
    }
    Ok(Json::Array(declared))
}

/// Gemini's dialect has upper-case types, and its SDK writes nulls and snake_case keywords.
fn json_schema(schema: &Json) -> Json {
    let Json::Object(keywords) = schema else { return schema.clone() };
    let keyword = |(key, value): &(String, Json)| {
        let mut words = key.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        let key = words.fold(first, |key, word| {
            let mut letters = word.chars();
            key + &letters.next().map_or("_".into(), |first| first.to_uppercase().to_string())
                + letters.as_str()
        });
        let value = match (key.as_str(), value) {
            ("type", Json::String(kind)) => kind.to_lowercase().into(),
            ("properties", Json::Object(properties)) => Json::Object(
                properties
                    .iter()
                    .map(|(name, schema)| (name.clone(), json_schema(schema)))
                    .collect(),
            ),
            ("items", _) => json_schema(value),
            ("anyOf", Json::Array(choices)) => {
                Json::Array(choices.iter().map(json_schema).collect())
            }
            _ => value.clone(),
        };
        (key, value)
    };
    Json::Object(keywords.iter().filter(|(_, value)| *value != Json::Null).map(keyword).collect())
}
