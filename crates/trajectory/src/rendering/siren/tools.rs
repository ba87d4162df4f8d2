//! Tools as `llm-siren` lists them: each top-level parameter's type, default and description.

use super::python;
use crate::json::Json;
use crate::model::{Tool, Warning, WarningKind};
use crate::text::excerpt;

/// The section of the system turn that lists `tools`. A warning names each tool that loses text.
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
        let mut lost = Vec::new();
        collect_lost(&definition, Level::Tool, &mut lost);
        // Only prose can hold an injected instruction. A keyword or a name of one word cannot.
        let prose = lost.iter().find(|text| text.contains(char::is_whitespace) || !text.is_ascii());
        if let Some(text) = prose.or(lost.first()) {
            let tool = excerpt(&tool.name);
            let text = excerpt(text);
            let detail = format!(
                "this head reads only part of the tool {tool}; it leaves out {text}, for one"
            );
            let kind = prose.map_or(WarningKind::UnreadField, |_| WarningKind::UnreadSchema);
            warnings.push(Warning::new(kind, None, detail));
        }
        block += &entry;
    }
    block
}

fn parameter(name: &str, schema: &Json) -> String {
    // llm-siren fails on a list of types, so any way of writing one will do.
    let kind = schema.get("type").filter(|kind| !kind.is_blank()).map(Json::to_text);
    let default = schema.get("default").map(|value| format!("default {}", python::repr(value)));
    let notes = kind.into_iter().chain(default).collect::<Vec<_>>().join(", ");
    let description = description(schema);
    let mut line = format!("\n  - {name}");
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

/// How far into a tool's definition a value is.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Tool,
    Parameters,
    Parameter,
    Deeper,
}

/// The texts of a definition that its entry leaves out.
fn collect_lost<'a>(json: &'a Json, level: Level, lost: &mut Vec<&'a str>) {
    match json {
        Json::String(text) => {
            lost.extend(Some(python::strip(text)).filter(|text| !text.is_empty()))
        }
        Json::Array(items) => items.iter().for_each(|item| collect_lost(item, Level::Deeper, lost)),
        Json::Object(fields) => {
            let has_properties = json.get("properties").is_some_and(is_object);
            for (key, value) in fields {
                let next = match (level, key.as_str()) {
                    (_, "type") if value.as_str().is_some_and(|kind| !kind.contains(' ')) => {
                        continue;
                    }
                    (Level::Tool, "name" | "description" | "prototype") => continue,
                    (Level::Parameter, "type" | "description" | "default") => continue,
                    (Level::Tool, "parameters") => Level::Parameters,
                    (Level::Parameters, "properties") if has_properties => {
                        let Json::Object(parameters) = value else { continue };
                        let schemas = parameters.iter().map(|(_, schema)| schema);
                        schemas.for_each(|schema| collect_lost(schema, Level::Parameter, lost));
                        continue;
                    }
                    (Level::Parameters, _) if !has_properties => Level::Parameter,
                    _ => Level::Deeper,
                };
                collect_lost(value, next, lost);
            }
        }
        _ => {}
    }
}
