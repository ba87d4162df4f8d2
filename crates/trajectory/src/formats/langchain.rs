//! LangChain's messages: `{type, data}` rows, constructor dumps or flat dumps.

use std::collections::{HashMap, HashSet};

use super::builder::Builder;
use super::common::{Fields, Result, call_id, normalize_json, type_of};
use super::reader::Reader;
use super::shared::{blocks, chat, items};
use crate::{Json, Trajectory, WarningKind};

/// How this format is recognised and read.
pub const READER: Reader =
    Reader { names: &["langchain"], is_request: |_| false, is_message, read };

/// Each class of message with its role. A `chat` message states its own.
const CLASSES: [(&str, &str); 6] = [
    ("human", "user"),
    ("ai", "assistant"),
    ("system", "system"),
    ("tool", "tool"),
    ("function", "function"),
    ("chat", ""),
];

const BOOKKEEPING: [&str; 7] =
    ["type", "id", "example", "response_metadata", "usage_metadata", "status", "chunk_position"];

fn is_message(json: &Json) -> bool {
    let has_body = ["data", "kwargs", "content"].iter().any(|key| json.get(key).is_some());
    has_body && role_of(json).is_some_and(|role| role.is_empty() || json.get("role").is_none())
}

/// The role of a message, from a type such as `ai` or `AIMessageChunk`, or a constructor's class.
fn role_of(json: &Json) -> Option<&'static str> {
    let class = match type_of(json)? {
        "constructor" => json.get("id")?.as_array()?.last()?.as_str()?,
        kind => kind,
    };
    let class = class.trim_end_matches("Chunk").trim_end_matches("Message").to_lowercase();
    CLASSES.into_iter().find(|(name, _)| *name == class).map(|(_, role)| role)
}

fn read(json: &Json) -> Result<Trajectory> {
    let mut builder = Builder::default();
    let mut request = Fields::of_request(json)?;
    for (index, (path, json)) in request.messages("messages")?.into_iter().enumerate() {
        let mut message = Fields::of(json, path)?;
        let Some(role) = role_of(json) else {
            if !message.has("role") {
                let kind = message.required_string("type")?;
                builder.unknown_item(index, kind, message.path(), json);
                continue;
            }
            chat::read_mixed_in(&mut builder, index, message)?;
            continue;
        };
        let mut wrapper = None;
        if let Some(inner) = message
            .object("data")?
            .map_or_else(|| message.object("kwargs"), |data| Ok(Some(data)))?
        {
            wrapper = Some(std::mem::replace(&mut message, inner));
        }
        builder.begin_with_any_role(
            index,
            if role.is_empty() { message.required_string("role")? } else { role },
        );
        read_body(&mut builder, role, &mut message)?;
        builder.end_message(message, &BOOKKEEPING);
        wrapper
            .into_iter()
            .for_each(|wrapper| builder.unknown_fields(wrapper, &["type", "lc", "id"]));
    }
    builder.finish(request)
}

fn read_body(builder: &mut Builder, role: &str, message: &mut Fields) -> Result<()> {
    if message.take("artifact").is_some() {
        let detail =
            format!("{} is not shown to the agent, and was not read", message.path_to("artifact"));
        builder.warn(WarningKind::UnreadField, detail);
    }
    let grounding = message.take("response_metadata").and_then(|own| own.get("grounding_metadata"));
    let has = |key| grounding.and_then(|own| own.get(key)).is_some_and(|list| !list.is_blank());
    if has("web_search_queries") || has("grounding_chunks") {
        builder.warn_of_withheld_result(&message.path_to("response_metadata"));
    }
    let mut calls: Vec<_> =
        message.list("tool_calls")?.chain(message.list("invalid_tool_calls")?).collect();
    match message.take("content") {
        content if ["tool", "function"].contains(&role) => {
            let is_error = message.take("status").and_then(Json::as_str) == Some("error");
            builder.result(message.take("tool_call_id"), content, is_error);
        }
        Some(Json::Array(blocks)) => {
            for (place, block) in blocks.iter().enumerate() {
                let path = format!("{}[{place}]", message.path_to("content"));
                // It wraps a vendor's block that LangChain has no form of its own for.
                let wrapped = block.get("value").filter(|_| type_of(block) == Some("non_standard"));
                let block = wrapped.unwrap_or(block);
                match type_of(block) {
                    Some(
                        "tool_use" | "tool_call" | "tool_call_chunk" | "invalid_tool_call"
                        | "function_call" | "custom_tool_call",
                    ) => calls.push((path, block)),
                    _ => read_block(builder, block, path)?,
                }
            }
        }
        text => builder.text(text),
    }
    let has_only_chunks = calls.is_empty();
    let has_arguments = |chunk: &Json| chunk.get("args").is_some_and(|text| !text.is_blank());
    let chunks = message.list("tool_call_chunks")?;
    calls.extend(chunks.filter(|(_, chunk)| has_only_chunks || has_arguments(chunk)));
    let mut extras = message.object("additional_kwargs")?;
    if let Some(extras) = &mut extras {
        calls.extend(extras.list("tool_calls")?);
        calls.extend(
            extras.take("function_call").map(|call| (extras.path_to("function_call"), call)),
        );
        extras.take("reasoning_content").into_iter().for_each(|text| builder.reasoning(Some(text)));
        // The older form of OpenAI's reasoning and hosted calls.
        for key in ["reasoning", "tool_outputs"] {
            for block in extras.take(key).map(Json::one_or_many).unwrap_or_default() {
                match type_of(block) {
                    Some(_) => read_block(builder, block, extras.path_to(key))?,
                    None => builder.reasoning(Some(block)),
                }
            }
        }
    }
    add_calls(builder, calls)?;
    extras.into_iter().for_each(|extras| builder.unknown_fields(extras, &["__openai_role__"]));
    Ok(())
}

/// Reads one of LangChain's own blocks, or one that it passes on from a vendor.
fn read_block(builder: &mut Builder, json: &Json, path: String) -> Result<()> {
    let kind = type_of(json).unwrap_or_default();
    let id = call_id(json);
    match kind {
        "reasoning" => {
            let mut block = Fields::of(json, path)?;
            items::read_reasoning(builder, &mut block);
            builder.unknown_fields(block, &["type", "id", "status", "extras"]);
        }
        "server_tool_result" => {
            let mut block = Fields::of(json, path)?;
            let output = block.take("output");
            if output.is_none() {
                builder.warn_of_withheld_result(block.path());
            }
            builder.hosted_result(block.take("tool_call_id"), output, false);
            builder.unknown_fields(block, &["type", "id", "status"]);
        }
        _ if kind.ends_with("_call")
            || ["server_tool_call_chunk", "mcp_approval_request"].contains(&kind) =>
        {
            let is_hosted = items::is_hosted(kind).unwrap_or(json.get("call_id").is_none());
            items::read_call(builder, kind, id, Fields::of(json, path)?, is_hosted)?
        }
        "mcp_list_tools" => {
            builder.add_tools(json.get("tools"));
            builder.context(json);
        }
        _ => blocks::read_block(builder, json, path)?,
    }
    Ok(())
}

/// One call may be listed in three places. A copy that differs in any way is a call of its own.
fn add_calls(builder: &mut Builder, calls: Vec<(String, &Json)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (path, json) in calls {
        let id = call_id(json);
        let mut outer = json.get("function").map(|_| Fields::of(json, path.clone())).transpose()?;
        let mut call = Fields::of(json.get("function").unwrap_or(json), path)?;
        let name = call.string("name")?.unwrap_or_default();
        // A streamed block has an empty `input`, and the real one beside it.
        let streamed = call.take("partial_json").filter(|text| !text.is_blank());
        let arguments = ["args", "input", "arguments"].into_iter().find_map(|key| call.take(key));
        let mut other_copies = Vec::from_iter(streamed.and(arguments));
        let mut outer_name = None;
        if let Some(outer) = &mut outer {
            other_copies.extend(
                ["args", "input", "arguments"].into_iter().filter_map(|key| outer.take(key)),
            );
            outer_name = outer.take("name").filter(|name| !name.is_blank());
        }
        let arguments = streamed.or(arguments);
        let text = arguments.map(normalize_json).unwrap_or_default();
        if outer_name.is_some_and(|outer| outer.as_str() != Some(name)) {
            let detail = format!("{} has two names, and one was not read", call.path());
            builder.warn(WarningKind::UnreadText, detail);
        }
        if other_copies.iter().any(|copy| !copy.is_blank() && normalize_json(copy) != text) {
            let detail = format!("{} has two sets of arguments, and one was not read", call.path());
            builder.warn(WarningKind::UnreadText, detail);
        }
        let ids: &mut HashSet<_> = seen.entry((name, text)).or_default();
        if (id.is_some() || ids.is_empty()) && ids.insert(id.map(Json::to_text)) {
            builder.call(id, name, arguments);
            builder.unknown_fields(call, &["type", "id", "call_id", "status", "caller"]);
        }
        outer.into_iter().for_each(|outer| {
            builder.unknown_fields(outer, &["type", "function", "id", "call_id"])
        });
    }
    Ok(())
}
