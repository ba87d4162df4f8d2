//! OpenTelemetry's GenAI attributes: bare, or on a span as an SDK or OTLP writes it.

use super::chat::{Chat, unwrapped};
use super::export::History;
use super::fields::Fields;
use super::{Result, otlp, unread};
use crate::{InputError, Json, WarningKind};

pub const INPUT: &str = "gen_ai.input.messages";
pub const OUTPUT: &str = "gen_ai.output.messages";

/// Attributes with these starts describe the request, though some loggers put messages there.
const SETTINGS: [&str; 6] = [
    "gen_ai.request.",
    "gen_ai.response.",
    "gen_ai.usage.",
    "gen_ai.operation.",
    "gen_ai.provider.",
    "server.",
];

pub fn is_span(json: &Json) -> bool {
    has_messages(json) || json.get("resourceSpans").is_some()
}

fn has_messages(span: &Json) -> bool {
    [INPUT, OUTPUT].iter().any(|key| span.get(key).is_some())
        || otlp::attributes(span).any(|(key, _)| key == INPUT || key == OUTPUT)
}

pub fn rewrite(json: &Json) -> Result<Chat> {
    let mut chat = Chat::default();
    let flat = match json.get("resourceSpans") {
        Some(_) => longest_span(&mut chat, json)?,
        None => flattened(json)?,
    };
    let mut span = Chat::request(&flat)?;

    if let Some(instructions) = span.take("gen_ai.system_instructions") {
        let parsed = unwrapped(instructions, "").ok();
        let parts = parsed.as_deref().and_then(Json::as_array);
        chat.system(parts.unwrap_or(std::slice::from_ref(instructions)), "content");
    }
    if let Some(tools) = span.take("gen_ai.tool.definitions") {
        chat.set("tools", unwrapped(tools, "gen_ai.tool.definitions")?.into_owned());
    }
    if !span.has(INPUT) && !span.has("messages") {
        chat.warn(
            WarningKind::UnreadText,
            format!("the span has no {INPUT}, so earlier turns were not read"),
        );
    }
    let mut index = 0;
    for key in ["messages", INPUT, OUTPUT] {
        let Some(list) = span.take(key) else { continue };
        for (path, json) in Fields::of_one(key, &*unwrapped(list, key)?).list(key)? {
            let mut message = Fields::of(json, path)?;
            chat.begin_any(index, message.required_string("role")?);
            for (path, json) in message.list("parts")? {
                part(&mut chat, json, path)?;
            }
            chat.end(message, &["finish_reason"]);
            index += 1;
        }
    }
    Ok(chat.finish(span))
}

/// A span's own fields and its attributes in one object, without the settings.
fn flattened(span: &Json) -> Result<Json> {
    let own = Chat::request(span)?.all().into_iter().filter(|(key, _)| *key != "attributes");
    let own = own.map(|(key, value)| (key, value.clone()));
    let attributes = otlp::attributes(span).map(|(key, value)| (key, otlp::plain(value)));
    let is_setting = |(key, value): &(&str, Json)| {
        SETTINGS.iter().any(|start| key.starts_with(start)) && !unread::is_conversation(key, value)
    };
    Ok(Json::object(own.chain(attributes).filter(|field| !is_setting(field))))
}

/// An export has a span for each call of the model, and each repeats the history before it.
fn longest_span(chat: &mut Chat, export: &Json) -> Result<Json> {
    let mut spans = Vec::new();
    for span in otlp::spans(export).filter(|span| has_messages(span)) {
        let span = flattened(span)?;
        spans.push((History::of(&span)?, span));
    }
    spans.sort_by_key(|(history, _)| history.length());
    let missing = || InputError::invalid("resourceSpans", format!("has no span with {INPUT}"));
    let (longest, span) = spans.pop().ok_or_else(missing)?;
    if !longest.includes(spans.iter().map(|(history, _)| history)) {
        let detail = "the export has spans of other conversations, which were not read";
        chat.warn(WarningKind::UnreadText, detail.into());
    }
    if !longest.has_calls_of(otlp::spans(export)) {
        let detail = "the export has a span of a call that is in no message, which was not read";
        chat.warn(WarningKind::UnreadText, detail.into());
    }
    Ok(span)
}

fn part(chat: &mut Chat, json: &Json, path: String) -> Result<()> {
    let mut part = Fields::of(json, path)?;
    match part.required_string("type")? {
        "text" => chat.text(part.take("content")),
        "reasoning" => chat.thought(part.take("content")),
        "tool_call" => {
            chat.call(part.take("id"), part.required_string("name")?, part.take("arguments"))
        }
        kind @ "server_tool_call" => {
            chat.free_call(part.take("id"), part.required_string("name")?, part.take(kind))
        }
        kind @ ("tool_call_response" | "server_tool_call_response") => {
            let response = ["response", "result", kind].into_iter().find_map(|key| part.take(key));
            match kind {
                "tool_call_response" => {
                    // A tool may return null, so only a missing key means that nothing was recorded.
                    let is_response = |(key, _): &(String, Json)| {
                        ["response", "result", kind].contains(&key.as_str())
                    };
                    if !matches!(json, Json::Object(fields) if fields.iter().any(is_response)) {
                        chat.withheld(part.path());
                    }
                    chat.result(part.take("id"), response, false);
                }
                _ => {
                    // Its type alone is all that is left of a result that was not recorded.
                    if !matches!(response, Some(Json::Object(fields)) if fields.len() > 1) {
                        chat.withheld(part.path());
                    }
                    chat.hosted_result(part.take("id"), response, false);
                }
            }
            part.take("name").into_iter().for_each(|name| chat.field("name", name.clone()));
        }
        "compaction" => {
            if !part.has("content") {
                chat.withheld(part.path());
            }
            chat.context(json);
            part.leftovers();
        }
        "blob" | "file" | "uri" => {
            chat.media(part.string("modality")?.unwrap_or_default());
            part.leftovers();
        }
        _ => {
            chat.part(json.clone());
            part.leftovers();
        }
    }
    chat.rest(part, &[]);
    Ok(())
}
