//! ShareGPT: `{from, value}` turns, with calls and tools as JSON inside strings.

use super::builder::Builder;
use super::common::{Fields, Result, parse_if_string};
use super::reader::Reader;
use crate::text::excerpt;
use crate::{InputError, Json, Role, Trajectory};

/// How this format is recognised and read.
pub const READER: Reader = Reader {
    names: &["sharegpt"],
    is_request: |json| json.get("conversations").is_some(),
    is_message: |turn| turn.get("from").is_some() && turn.get("role").is_none(),
    read,
};

fn read(json: &Json) -> Result<Trajectory> {
    let mut builder = Builder::default();
    let mut request = Fields::of_request(json)?;
    if let Some(tools) = request.take("tools").filter(|tools| !tools.is_blank()) {
        builder.tools("tools", &*parse_if_string(tools, "tools")?)?;
    }
    for (index, (path, json)) in request.messages("conversations")?.into_iter().enumerate() {
        let mut turn = Fields::of(json, path)?;
        let from = turn.required_string("from")?;
        let value = turn.take("value");
        let text = value.map(Json::to_text).unwrap_or_default();
        // Tags with anything beside them may be a tool's own text, or a user's.
        let (beside, tagged) = split_tags(&text, "tool_response");
        let is_tagged = beside.is_empty() && !tagged.is_empty();
        // A page can close the tag and open it again, to put its own text between two results.
        let is_enclosed =
            text.trim().starts_with("<tool_response>") && text.trim().ends_with("</tool_response>");
        let is_result = (is_tagged || is_enclosed) && ["human", "user"].contains(&from);
        match if is_result { "observation" } else { from } {
            "system" | "human" | "user" => {
                builder
                    .begin_message(index, if from == "system" { Role::System } else { Role::User });
                builder.text(value);
            }
            "gpt" | "assistant" | "model" => {
                builder.begin_message(index, Role::Assistant);
                let (said, calls) = split_tags(&text, "tool_call");
                builder.text(Some(&said.into()));
                calls.into_iter().for_each(|call| add_calls(&mut builder, call));
            }
            "function_call" | "tool_call" => {
                builder.continue_assistant(index);
                add_calls(&mut builder, &text);
            }
            "observation" | "tool" | "function" | "function_response" | "tool_response" => {
                builder.begin_message(index, Role::Tool);
                let results = if is_tagged { tagged } else { vec![&*text] };
                results
                    .into_iter()
                    .for_each(|result| builder.result(None, Some(&result.into()), false));
            }
            other => {
                let known = "system, human, gpt, function_call or observation";
                let problem = format!("is {}; use {known}", excerpt(other));
                return Err(InputError::invalid(turn.path_to("from"), problem));
            }
        }
        builder.end_message(turn, &["weight", "loss"]);
    }
    builder.finish(request)
}

/// The text outside `<tag>…</tag>`, and that inside each.
fn split_tags<'a>(text: &'a str, tag: &str) -> (String, Vec<&'a str>) {
    let opening = format!("<{tag}>");
    let closing = format!("</{tag}>");
    let mut outside = String::new();
    let mut inside = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(&opening) {
        let (within, after) = after.split_once(&closing).unwrap_or((after, ""));
        outside += before;
        inside.push(within.trim());
        rest = after;
    }
    outside += rest;
    (if inside.is_empty() { outside } else { outside.trim().into() }, inside)
}

/// Adds one call or a list of them. Text that cannot be read as a call is still gated as one, with
/// broken arguments.
fn add_calls(builder: &mut Builder, text: &str) {
    let json = Json::parse(text.as_bytes()).unwrap_or_else(|_| text.into());
    for json in json.one_or_many() {
        match (Fields::of(json, String::new()), json.get("name").and_then(Json::as_str)) {
            (Ok(mut call), Some(name)) => {
                builder.call(
                    None,
                    name,
                    call.take("arguments").or_else(|| call.take("parameters")),
                );
                builder.unknown_fields(call, &["name", "id"]);
            }
            _ => builder.call(None, "", Some(json)),
        }
    }
}
