//! OpenTelemetry's GenAI attributes: bare, or on a span as an SDK or OTLP writes it.

mod export;
mod otlp;

use self::export::History;
use self::otlp::{INPUT, OUTPUT};
use super::builder::Builder;
use super::common::{Fields, Result, parse_if_string, top_level, type_of};
use super::reader::Reader;
use crate::{InputError, Json, Trajectory, WarningKind};

/// How this format is recognised and read.
pub const READER: Reader =
    Reader { names: &["otel", "opentelemetry"], is_request, is_message, read };

/// Attributes with these starts describe the request, though some loggers put messages there.
const SETTINGS: [&str; 6] = [
    "gen_ai.request.",
    "gen_ai.response.",
    "gen_ai.usage.",
    "gen_ai.operation.",
    "gen_ai.provider.",
    "server.",
];

fn is_request(json: &Json) -> bool {
    has_messages(json) || json.get("resourceSpans").is_some()
}

fn is_message(message: &Json) -> bool {
    let parts = message.get("parts").and_then(Json::as_array).unwrap_or_default();
    parts.iter().any(|part| type_of(part).is_some())
}

fn has_messages(span: &Json) -> bool {
    [INPUT, OUTPUT].iter().any(|key| span.get(key).is_some())
        || otlp::attributes(span).any(|(key, _)| key == INPUT || key == OUTPUT)
}

fn read(json: &Json) -> Result<Trajectory> {
    let mut builder = Builder::default();
    let flat = match json.get("resourceSpans") {
        Some(_) => longest_span(&mut builder, json)?,
        None => flattened(json)?,
    };
    let mut span = Fields::of_request(&flat)?;

    if let Some(instructions) = span.take("gen_ai.system_instructions") {
        let parsed = parse_if_string(instructions, "").ok();
        let parts = parsed.as_deref().and_then(Json::as_array);
        builder.system_prompt_parts(parts.unwrap_or(std::slice::from_ref(instructions)), "content");
    }
    if let Some(tools) = span.take("gen_ai.tool.definitions") {
        builder.tools("tools", &*parse_if_string(tools, "gen_ai.tool.definitions")?)?;
    }
    if !span.has(INPUT) && !span.has("messages") {
        builder.warn(
            WarningKind::UnreadText,
            format!("the span has no {INPUT}, so earlier turns were not read"),
        );
    }
    let mut index = 0;
    for key in ["messages", INPUT, OUTPUT] {
        let Some(list) = span.take(key) else { continue };
        for (path, json) in Fields::of_one(key, &*parse_if_string(list, key)?).list(key)? {
            let mut message = Fields::of(json, path)?;
            builder.begin_with_any_role(index, message.required_string("role")?);
            for (path, json) in message.list("parts")? {
                read_part(&mut builder, json, path)?;
            }
            builder.end_message(message, &["finish_reason"]);
            index += 1;
        }
    }
    builder.finish(span)
}

/// A span's own fields and its attributes in one object, without the settings.
fn flattened(span: &Json) -> Result<Json> {
    let own = Fields::of_request(span)?.all().into_iter().filter(|(key, _)| *key != "attributes");
    let own = own.map(|(key, value)| (key, value.clone()));
    let attributes = otlp::attributes(span).map(|(key, value)| (key, otlp::plain(value)));
    let is_setting = |(key, value): &(&str, Json)| {
        SETTINGS.iter().any(|start| key.starts_with(start))
            && !top_level::is_conversation(key, value)
    };
    Ok(Json::object(own.chain(attributes).filter(|field| !is_setting(field))))
}

/// An export has a span for each call of the model, and each repeats the history before it.
fn longest_span(builder: &mut Builder, export: &Json) -> Result<Json> {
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
        builder.warn(WarningKind::UnreadText, detail.into());
    }
    if !longest.has_calls_of(otlp::spans(export)) {
        let detail = "the export has a span of a call that is in no message, which was not read";
        builder.warn(WarningKind::UnreadText, detail.into());
    }
    Ok(span)
}

fn read_part(builder: &mut Builder, json: &Json, path: String) -> Result<()> {
    let mut part = Fields::of(json, path)?;
    match part.required_string("type")? {
        "text" => builder.text(part.take("content")),
        "reasoning" => builder.reasoning(part.take("content")),
        "tool_call" => {
            builder.call(part.take("id"), part.required_string("name")?, part.take("arguments"))
        }
        kind @ "server_tool_call" => {
            builder.free_text_call(part.take("id"), part.required_string("name")?, part.take(kind))
        }
        kind @ ("tool_call_response" | "server_tool_call_response") => {
            let response = ["response", "result", kind].into_iter().find_map(|key| part.take(key));
            match kind {
                "tool_call_response" => {
                    // A tool may return null, so only a missing key means that it is withheld.
                    let is_response = |(key, _): &(String, Json)| {
                        ["response", "result", kind].contains(&key.as_str())
                    };
                    if !matches!(json, Json::Object(fields) if fields.iter().any(is_response)) {
                        builder.warn_of_withheld_result(part.path());
                    }
                    builder.result(part.take("id"), response, false);
                }
                _ => {
                    // Its type alone is all that is left of a result that was not recorded.
                    if !matches!(response, Some(Json::Object(fields)) if fields.len() > 1) {
                        builder.warn_of_withheld_result(part.path());
                    }
                    builder.hosted_result(part.take("id"), response, false);
                }
            }
            part.take("name").into_iter().for_each(|name| builder.name(name));
        }
        "compaction" => {
            if !part.has("content") {
                builder.warn_of_withheld_result(part.path());
            }
            builder.context(json);
            part.leftovers();
        }
        "blob" | "file" | "uri" => {
            builder.media(part.string("modality")?.unwrap_or_default());
            part.leftovers();
        }
        _ => {
            builder.part(json.clone());
            part.leftovers();
        }
    }
    builder.unknown_fields(part, &[]);
    Ok(())
}
