//! OpenTelemetry's GenAI attributes: bare, or on a span as an SDK or OTLP writes it.

use super::chat::{Chat, unwrapped};
use super::fields::Fields;
use super::{Result, unread};
use crate::{Json, WarningKind};

const INPUT: &str = "gen_ai.input.messages";
const OUTPUT: &str = "gen_ai.output.messages";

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
    let is_messages = |key: &str| key == INPUT || key == OUTPUT;
    [INPUT, OUTPUT].iter().any(|key| json.get(key).is_some())
        || attributes(json).any(|(key, _)| is_messages(key))
}

fn attributes(span: &Json) -> Box<dyn Iterator<Item = (&str, &Json)> + '_> {
    match span.get("attributes") {
        Some(Json::Object(fields)) => {
            Box::new(fields.iter().map(|(key, value)| (key.as_str(), value)))
        }
        Some(Json::Array(pairs)) => Box::new(pairs.iter().filter_map(|pair| {
            let value = pair.get("value")?;
            Some((pair.get("key")?.as_str()?, value.get("stringValue").unwrap_or(value)))
        })),
        _ => Box::new(std::iter::empty()),
    }
}

pub fn rewrite(json: &Json) -> Result<Chat> {
    let own = Chat::request(json)?.all().into_iter().filter(|(key, _)| *key != "attributes");
    let is_setting = |&(key, value): &(&str, &Json)| {
        SETTINGS.iter().any(|start| key.starts_with(start))
            && !unread::holds_conversation(key, value)
    };
    let fields = own.chain(attributes(json)).filter(|field| !is_setting(field));
    let flat = Json::object(fields.map(|(key, value)| (key, value.clone())));
    let (mut chat, mut span) = (Chat::default(), Chat::request(&flat)?);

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
            chat.begin(index, message.required_string("role")?);
            for (path, json) in message.list("parts")? {
                part(&mut chat, json, path)?;
            }
            chat.end(message, &["finish_reason"]);
            index += 1;
        }
    }
    Ok(chat.finish(span))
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
            chat.result(part.take("id"), response, false);
            part.take("name").into_iter().for_each(|name| chat.field("name", name.clone()));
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
