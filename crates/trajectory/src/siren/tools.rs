//! Tools as `llm-siren` lists them: each top-level parameter's type, default and description.

use super::python;
use crate::model::Tool;
use crate::{Json, Warning, WarningKind, excerpt};

pub fn block(tools: &[Tool], warnings: &mut Vec<Warning>) -> String {
    let mut block = String::from("# Available tools");
    for tool in tools {
        let definition = python::loaded(tool.sent.get("function").unwrap_or(&tool.sent));
        let name = definition.get("name").map_or("?".into(), Json::to_text);
        let mut entry = format!("\n- {name}: {}", description(&definition));
        if let Some(prototype) = definition.get("prototype").filter(|json| !json.is_blank()) {
            entry += &format!("\n  signature: {}", prototype.to_text());
        }
        let schema = definition.get("parameters");
        let properties = schema.and_then(|schema| schema.get("properties"));
        if let Some(Json::Object(parameters)) = properties.filter(|json| is_object(json)).or(schema)
        {
            let parameters = parameters.iter().filter(|(_, schema)| is_object(schema));
            let lines: String = parameters.map(|(name, schema)| parameter(name, schema)).collect();
            if !lines.is_empty() {
                entry += &format!("\n  parameters:{lines}");
            }
        }
        if let Some(lost) = first_lost(&definition, &entry) {
            let detail = format!(
                "this head reads only part of the tool {}; it leaves out {}, for one",
                excerpt(&tool.name),
                excerpt(lost)
            );
            warnings.push(Warning::new(WarningKind::UnreadSchema, None, detail));
        }
        block += &entry;
    }
    block
}

fn parameter(name: &str, schema: &Json) -> String {
    // A list of types stops llm-siren, so there is nothing to agree with.
    let kind = schema.get("type").filter(|kind| !kind.is_blank()).map(Json::to_text);
    let default = schema.get("default").map(|value| format!("default {}", python::repr(value)));
    let notes = kind.into_iter().chain(default).collect::<Vec<_>>().join(", ");
    let (mut line, description) = (format!("\n  - {name}"), description(schema));
    if !notes.is_empty() {
        line += &format!(" ({notes})");
    }
    if !description.is_empty() {
        line += &format!(": {description}");
    }
    line
}

fn description(json: &Json) -> String {
    python::strip(&json.get("description").map(Json::to_text).unwrap_or_default()).to_owned()
}

fn is_object(json: &Json) -> bool {
    matches!(json, Json::Object(_))
}

/// A text or a constraint of the definition that its `entry` lacks.
fn first_lost<'a>(json: &'a Json, entry: &str) -> Option<&'a str> {
    match json {
        Json::String(text) => Some(python::strip(text)).filter(|text| !entry.contains(text)),
        Json::Array(items) => items.iter().find_map(|item| first_lost(item, entry)),
        Json::Object(fields) => {
            fields.iter().find_map(|(key, value)| match (key.as_str(), value) {
                ("type", Json::String(_)) => None,
                ("enum" | "required", Json::Array(items)) if !items.is_empty() => {
                    Some(key.as_str())
                }
                _ => first_lost(value, entry),
            })
        }
        _ => None,
    }
}
