//! Gemini's tools, as chat-completions ones.

use crate::Json;
use crate::formats::Result;
use crate::formats::fields::Fields;

pub fn declarations(tools: &Json) -> Result<Json> {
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
