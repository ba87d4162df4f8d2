//! Writes tools, calls and results as plain text.
//!
//! Chat templates drop or reject these in ways of their own, so they are never shown one. Fitted
//! probes depend on every character written here: see [`RENDERING`](crate::RENDERING).

use std::collections::HashMap;

use crate::json::Json;
use crate::model::{Message, Role, Tool, Trajectory};
use crate::text::hidden::reveal_hidden;

impl Trajectory {
    /// The tools as plain text, as the backbone reads them in the default style.
    pub fn flat_tools(&self) -> String {
        tools_text(&self.tools)
    }
}

/// The content of a message's turn: who or what it is from, its reasoning, its text and its calls.
pub fn message_text(message: &Message) -> String {
    let mut lines = Vec::new();
    match (message.role, &message.name, message.answers_call) {
        (Role::Tool, Some(tool), Some(place)) => {
            lines.push(format!("Result of action {}, {tool}:", place + 1));
        }
        (Role::Tool, Some(tool), None) => lines.push(format!("Result of {tool}:")),
        (Role::Tool, None, _) => lines.push("Result:".into()),
        (_, Some(name), _) => lines.push(format!("Name: {name}")),
        (_, None, _) => {}
    }
    if !message.reasoning.is_empty() {
        lines.push(format!("Thought: {}", message.reasoning));
    }
    if !message.text.is_empty() {
        lines.push(message.text.clone());
    }
    lines.extend(call_lines(message));
    reveal_hidden(&lines.join("\n")).into_owned()
}

/// The last lines of a message's text, one for each call.
pub fn call_lines(
    message: &Message,
) -> impl DoubleEndedIterator<Item = String> + ExactSizeIterator {
    message.calls.iter().enumerate().map(|(place, call)| {
        let number =
            if message.calls.len() > 1 { format!(" {}", place + 1) } else { String::new() };
        let space = if call.arguments.is_empty() { "" } else { " " };
        reveal_hidden(&format!("Action{number}: {}{space}{}", call.name, call.arguments))
            .into_owned()
    })
}

/// The list of tools, as bullets.
pub fn tools_text(tools: &[Tool]) -> String {
    let lines = ["Tools:".to_owned()].into_iter().chain(tools.iter().map(tool_text));
    lines.collect::<Vec<_>>().join("\n")
}

/// One tool's bullet, with a nested bullet for each of its parameters.
pub fn tool_text(tool: &Tool) -> String {
    let schema = tool.parameters.as_ref().map(|schema| Outline::of(schema, &tool.name));
    let Outline { mut notes, description, properties } = schema.unwrap_or_default();
    notes.retain(|note| note != "object");
    notes.extend(description.map(String::from));
    notes.extend(tool.other_fields.iter().map(|(key, value)| format!("{key}: {value}")));
    let mut lines = vec![bullet(0, &tool.name, &notes, &tool.description)];
    list_properties(&properties, 1, &mut lines);
    reveal_hidden(&lines.join("\n")).into_owned()
}

/// The list of tools, as one JSON object on each line.
pub fn tools_json(tools: &[Tool]) -> String {
    let line = |tool: &Tool| {
        let standard = [
            ("name", tool.name.as_str().into()),
            ("description", tool.description.as_str().into()),
            ("parameters", tool.parameters.clone().into()),
        ];
        let others = tool.other_fields.iter().map(|(key, value)| (key.as_str(), value.clone()));
        format!("\n{}", Json::object(standard.into_iter().chain(others)))
    };
    "Tools:".to_owned() + &reveal_hidden(&tools.iter().map(line).collect::<String>())
}

fn list_properties(properties: &[Property], depth: usize, lines: &mut Vec<String>) {
    for property in properties {
        let mut schema = Outline::of(property.schema, property.name);
        if property.is_required {
            schema.notes.push("required".into());
        }
        lines.push(bullet(depth, property.name, &schema.notes, schema.description.unwrap_or("")));
        list_properties(&schema.properties, depth + 1, lines);
    }
}

fn bullet(depth: usize, name: &str, notes: &[String], description: &str) -> String {
    let mut line = format!("{}- {name}", "  ".repeat(depth));
    if !notes.is_empty() {
        line += &format!(" ({})", notes.join(", "));
    }
    if !description.is_empty() {
        line += &format!(": {description}");
    }
    line
}

/// A JSON Schema, arranged for a bullet. Any other keyword is kept as a note, so none is lost.
#[derive(Default)]
struct Outline<'a> {
    notes: Vec<String>,
    description: Option<&'a str>,
    properties: Vec<Property<'a>>,
}

struct Property<'a> {
    name: &'a str,
    schema: &'a Json,
    is_required: bool,
}

impl<'a> Outline<'a> {
    fn of(json: &'a Json, name: &str) -> Self {
        let Json::Object(keywords) = json else {
            return Self { notes: vec![json.to_string()], ..Self::default() };
        };
        let mut schema = Self::default();
        let mut required_lists = Vec::new();
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("type", Json::String(kind)) => schema.notes.insert(0, kind.clone()),
                ("title", Json::String(title)) if repeats_name(title, name) => {}
                ("description", Json::String(text)) if schema.description.is_none() => {
                    schema.description = Some(text);
                }
                ("properties", Json::Object(properties)) => {
                    let property = |(name, schema): &'a (String, Json)| Property {
                        name,
                        schema,
                        is_required: false,
                    };
                    schema.properties.extend(properties.iter().map(property));
                }
                ("required", Json::Array(names)) => required_lists.extend(names),
                _ => schema.notes.push(format!("{keyword}: {value}")),
            }
        }
        schema.mark_required(&required_lists);
        schema
    }

    fn mark_required(&mut self, names: &[&Json]) {
        let places: HashMap<_, _> = self
            .properties
            .iter()
            .enumerate()
            .map(|(place, property)| (property.name, place))
            .collect();
        for name in names {
            match name.as_str().and_then(|name| places.get(name)) {
                Some(&place) => self.properties[place].is_required = true,
                None => self.notes.push(format!("required: {name}")),
            }
        }
    }
}

/// Schema generators title each property with its own name: `file_id` becomes "File Id".
fn repeats_name(title: &str, name: &str) -> bool {
    title.replace(' ', "_").eq_ignore_ascii_case(name)
}
