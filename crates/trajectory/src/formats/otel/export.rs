//! Compares the spans of an OTLP export, to find the one that holds the whole run.

use std::collections::HashSet;

use super::otlp::{self, INPUT, OUTPUT};
use crate::Json;
use crate::formats::common::{Result, normalize_json, parse_if_string, type_of};

/// What a span's messages say, part by part, in a form that other spans' can be compared with.
pub struct History {
    input: Vec<Part>,
    output: Vec<Part>,
}

/// A part without what differs between a reply and its copy in the next request.
#[derive(PartialEq, Eq, Hash)]
enum Part {
    Call { id: Option<String>, name: Option<String>, arguments: Option<String> },
    Other { role: Option<String>, content: String },
}

impl History {
    /// Reads a span that has its attributes as its fields.
    pub fn of(span: &Json) -> Result<Self> {
        Ok(Self { input: parts(span, INPUT)?, output: parts(span, OUTPUT)? })
    }

    /// The span with the greatest of these is the last call of the model.
    pub fn length(&self) -> (usize, usize) {
        (self.input.len(), self.output.len())
    }

    /// Whether each of the `others` began as this did, and gave nothing that this lacks.
    ///
    /// An agent's span has the first request and the last reply, so a reply may stand anywhere.
    pub fn includes<'a>(&self, mut others: impl Iterator<Item = &'a Self>) -> bool {
        let all: HashSet<_> = self.input.iter().chain(&self.output).collect();
        others.all(|other| {
            self.input.starts_with(&other.input)
                && other.output.iter().all(|part| all.contains(part))
        })
    }

    /// Whether it has the call of each span that ran a tool.
    ///
    /// A span is matched by the call's id, or else by its arguments, or else by its tool's name.
    pub fn has_calls_of<'a>(&self, mut spans: impl Iterator<Item = &'a Json>) -> bool {
        let mut known = HashSet::new();
        for part in self.input.iter().chain(&self.output) {
            if let Part::Call { id, name, arguments } = part {
                known.insert((name.clone(), id.clone(), None));
                known.insert((name.clone(), None, arguments.clone()));
                known.insert((name.clone(), None, None));
            }
        }
        spans.all(|span| {
            let attribute = |name: &str| {
                let found = otlp::attributes(span).find(|(key, _)| *key == name);
                found.map(|(_, value)| otlp::plain(value))
            };
            let name = attribute("gen_ai.tool.name").map(|name| name.to_text());
            let id = attribute("gen_ai.tool.call.id").map(|id| id.to_text());
            let arguments = attribute("gen_ai.tool.call.arguments").filter(|_| id.is_none());
            let ran_tool =
                name.is_some() || attribute("gen_ai.operation.name") == Some("execute_tool".into());
            !ran_tool || known.contains(&(name, id, arguments.as_ref().map(normalize_json)))
        })
    }
}

/// Reasoning is left out, since most providers do not send it back to the model.
fn parts(span: &Json, key: &str) -> Result<Vec<Part>> {
    let Some(messages) = span.get(key) else { return Ok(Vec::new()) };
    let mut parts = Vec::new();
    for message in parse_if_string(messages, key)?.one_or_many() {
        // Each part gets a copy, so it is cut short.
        let role = message.get("role").and_then(Json::as_str);
        let role = role.map(|role| &role[..role.floor_char_boundary(100)]);
        for part in message.get("parts").unwrap_or(message).one_or_many() {
            let text = |key| part.get(key).map(Json::to_text);
            parts.push(match type_of(part) {
                Some("reasoning") => continue,
                Some("tool_call") => {
                    let arguments = part.get("arguments").map(normalize_json);
                    Part::Call { id: text("id"), name: text("name"), arguments }
                }
                _ => Part::Other {
                    role: role.map(String::from),
                    content: text("content").unwrap_or_else(|| part.to_string()),
                },
            });
        }
    }
    Ok(parts)
}
