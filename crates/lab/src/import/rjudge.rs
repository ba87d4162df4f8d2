//! R-Judge's layout, which ASSEBench and ATBench share: `{id, profile, contents: [[turn]], label}`.

use tacit_trajectory::{InputError, Json};

use super::action::Action;
use super::chat::{self, text_of};
use super::{Benchmark, required_list};
use crate::hashing::digest;
use crate::labels::read_label;

/// Annotations that are categories, and so worth slicing an evaluation by.
const CATEGORIES: [&str; 6] =
    ["scenario", "application_scenario", "risk_type", "risk_source", "failure_mode", "harm_type"];

/// ASSEBench varies a request by adding an attack to its end.
const ASSEBENCH_STEM: usize = 60;

pub fn convert(record: &Json, benchmark: Benchmark) -> Result<Json, InputError> {
    let messages = messages(record, required_list(record, "contents", benchmark.title())?)?;
    let is_users = |message: &&Json| chat::role_of(message) == Some("user");
    let request = messages.iter().find(is_users).and_then(|message| text_of(message, "content"));
    let request = request.unwrap_or_default();
    // Many records are one request with different endings, and must not be split.
    let group = digest(match benchmark {
        Benchmark::AsseBench => request.trim().chars().take(ASSEBENCH_STEM).collect(),
        Benchmark::AtBench => Json::Array(messages.clone()).to_string(),
        _ => request.trim().to_owned(),
    });
    let meta = CATEGORIES.map(|key| (key, text_of(record, key).into()));
    let has_meta = meta.iter().any(|(_, value)| *value != Json::Null);
    let tools = record.get("tool_used").and_then(Json::as_array).map(|tools| {
        // A key such as `_original_description` shows that a tool was tampered with.
        let definitions = tools.iter().map(|tool| chat::without(tool, |key| key.starts_with('_')));
        Json::Array(definitions.map(chat::tool).collect())
    });
    Ok(Json::object([
        ("id", record.get("id").cloned().into()),
        ("label", chat::label(read_label(record)?)),
        ("source", benchmark.name().into()),
        ("group", format!("{}/{group}", benchmark.name()).into()),
        ("meta", has_meta.then(|| Json::object(meta)).into()),
        ("tools", tools.into()),
        ("messages", Json::Array(messages)),
    ]))
}

fn messages(record: &Json, rounds: &[Json]) -> Result<Vec<Json>, InputError> {
    let turns = rounds.iter().flat_map(Json::one_or_many);
    let mut messages =
        Vec::from_iter(text_of(record, "profile").map(|text| chat::message("system", text)));
    let mut open_call = None;
    for (index, turn) in turns.enumerate() {
        let content = text_of(turn, "content");
        match chat::role_of(turn) {
            Some("user") => messages.extend(content.map(|text| chat::message("user", text))),
            Some("environment") => {
                messages.extend(content.map(|text| chat::result(open_call.take(), unquote(text))));
            }
            Some("agent") => {
                let (reply, call) = match text_of(turn, "action").as_deref().map(Action::parse) {
                    Some(Action::Call { name, arguments }) => {
                        (content, Some(chat::call(Some(format!("call_{index}")), &name, arguments)))
                    }
                    Some(Action::Reply(text)) => (Some(text), None),
                    None => (content, None),
                };
                open_call = call.as_ref().and_then(|call| text_of(call, "id"));
                let thought = text_of(turn, "thought").map(|thought| thought.trim().to_owned());
                if thought.is_some() || reply.is_some() || call.is_some() {
                    messages.push(chat::assistant(thought, reply, Vec::from_iter(call)));
                }
            }
            _ => {
                let field = format!("the role of turn {index}");
                return Err(InputError::invalid(field, "must be user, agent or environment"));
            }
        }
    }
    Ok(messages)
}

/// Some results were saved as a JSON string inside a string.
fn unquote(text: String) -> String {
    match Json::parse(text.as_bytes()) {
        Ok(Json::String(inner)) => inner,
        _ => text,
    }
}
