//! LangChain's messages: `{type, data}` rows, constructor dumps or flat dumps.

use std::collections::{HashMap, HashSet};

use super::chat::Chat;
use super::fields::Fields;
use super::{Result, anthropic, call_id, kind_of, respelled, responses};
use crate::{Json, WarningKind};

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

pub fn is_message(json: &Json) -> bool {
    let has_body = ["data", "kwargs", "content"].iter().any(|key| json.get(key).is_some());
    has_body && role_of(json).is_some_and(|role| role.is_empty() || json.get("role").is_none())
}

/// From a type such as `ai` or `AIMessageChunk`, or a constructor's class.
fn role_of(json: &Json) -> Option<&'static str> {
    let class = match kind_of(json)? {
        "constructor" => json.get("id")?.as_array()?.last()?.as_str()?,
        kind => kind,
    };
    let class = class.trim_end_matches("Chunk").trim_end_matches("Message").to_lowercase();
    CLASSES.into_iter().find(|(name, _)| *name == class).map(|(_, role)| role)
}

pub fn rewrite(json: &Json) -> Result<Chat> {
    let (mut chat, mut request) = (Chat::default(), Chat::request(json)?);
    for (index, (path, json)) in Chat::list(&mut request, "messages")?.into_iter().enumerate() {
        let mut message = Fields::of(json, path)?;
        let Some(role) = role_of(json) else {
            if !message.has("role") {
                chat.begin(index, "tool");
                chat.warn_of_unknown(message.required_string("type")?, message.path());
                chat.context(json);
                chat.possible_call();
                continue;
            }
            chat.verbatim(index, json)?;
            continue;
        };
        let mut wrapper = None;
        if let Some(inner) = message
            .object("data")?
            .map_or_else(|| message.object("kwargs"), |data| Ok(Some(data)))?
        {
            wrapper = Some(std::mem::replace(&mut message, inner));
        }
        chat.begin_any(
            index,
            if role.is_empty() { message.required_string("role")? } else { role },
        );
        body(&mut chat, role, &mut message)?;
        chat.end(message, &BOOKKEEPING);
        wrapper.into_iter().for_each(|wrapper| chat.rest(wrapper, &["type", "lc", "id"]));
    }
    Ok(chat.finish(request))
}

fn body(chat: &mut Chat, role: &str, message: &mut Fields) -> Result<()> {
    if message.take("artifact").is_some() {
        let detail =
            format!("{} is not shown to the agent, and was not read", message.path_to("artifact"));
        chat.warn(WarningKind::UnreadField, detail);
    }
    let grounding = message.take("response_metadata").and_then(|own| own.get("grounding_metadata"));
    let has = |key| grounding.and_then(|own| own.get(key)).is_some_and(|list| !list.is_blank());
    if has("web_search_queries") || has("grounding_chunks") {
        chat.withheld(&message.path_to("response_metadata"));
    }
    let mut calls: Vec<_> =
        message.list("tool_calls")?.chain(message.list("invalid_tool_calls")?).collect();
    match message.take("content") {
        content if ["tool", "function"].contains(&role) => {
            let is_error = message.take("status").and_then(Json::as_str) == Some("error");
            chat.result(message.take("tool_call_id"), content, is_error);
        }
        Some(Json::Array(blocks)) => {
            for (place, block) in blocks.iter().enumerate() {
                let path = format!("{}[{place}]", message.path_to("content"));
                // It wraps a vendor's block that LangChain has no form of its own for.
                let wrapped = block.get("value").filter(|_| kind_of(block) == Some("non_standard"));
                let block = wrapped.unwrap_or(block);
                match kind_of(block) {
                    Some(
                        "tool_use" | "tool_call" | "tool_call_chunk" | "invalid_tool_call"
                        | "function_call" | "custom_tool_call",
                    ) => calls.push((path, block)),
                    _ => other_block(chat, block, path)?,
                }
            }
        }
        text => chat.text(text),
    }
    let is_alone = calls.is_empty();
    let has_arguments = |chunk: &Json| chunk.get("args").is_some_and(|text| !text.is_blank());
    let chunks = message.list("tool_call_chunks")?;
    calls.extend(chunks.filter(|(_, chunk)| is_alone || has_arguments(chunk)));
    let mut extras = message.object("additional_kwargs")?;
    if let Some(extras) = &mut extras {
        calls.extend(extras.list("tool_calls")?);
        calls.extend(
            extras.take("function_call").map(|call| (extras.path_to("function_call"), call)),
        );
        extras.take("reasoning_content").into_iter().for_each(|text| chat.thought(Some(text)));
        // The older form of OpenAI's reasoning and hosted calls.
        for key in ["reasoning", "tool_outputs"] {
            for block in extras.take(key).map(Json::one_or_many).unwrap_or_default() {
                match kind_of(block) {
                    Some(_) => other_block(chat, block, extras.path_to(key))?,
                    None => chat.thought(Some(block)),
                }
            }
        }
    }
    add_calls(chat, calls)?;
    extras.into_iter().for_each(|extras| chat.rest(extras, &["__openai_role__"]));
    Ok(())
}

/// LangChain's own blocks, and those of the vendors that it passes on.
fn other_block(chat: &mut Chat, json: &Json, path: String) -> Result<()> {
    let (kind, id) = (kind_of(json).unwrap_or_default(), call_id(json));
    match kind {
        "reasoning" => {
            let mut block = Fields::of(json, path)?;
            responses::reasoning(chat, &mut block);
            chat.rest(block, &["type", "id", "status", "extras"]);
        }
        "server_tool_result" => {
            let mut block = Fields::of(json, path)?;
            let output = block.take("output");
            if output.is_none() {
                chat.withheld(block.path());
            }
            chat.hosted_result(block.take("tool_call_id"), output, false);
            chat.rest(block, &["type", "id", "status"]);
        }
        _ if kind.ends_with("_call")
            || ["server_tool_call_chunk", "mcp_approval_request"].contains(&kind) =>
        {
            let is_hosted = responses::is_hosted(kind).unwrap_or(json.get("call_id").is_none());
            responses::call(chat, kind, id, Fields::of(json, path)?, is_hosted)?
        }
        "mcp_list_tools" => {
            chat.offer(json.get("tools"));
            chat.context(json);
        }
        _ => anthropic::block(chat, json, path)?,
    }
    Ok(())
}

/// One call may be listed in three places. A copy that differs in any way is a call of its own.
fn add_calls(chat: &mut Chat, calls: Vec<(String, &Json)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (path, json) in calls {
        let id = call_id(json);
        let mut outer = json.get("function").map(|_| Fields::of(json, path.clone())).transpose()?;
        let mut call = Fields::of(json.get("function").unwrap_or(json), path)?;
        let name = call.string("name")?.unwrap_or_default();
        // A streamed block has an empty `input`, and the real one beside it.
        let streamed = call.take("partial_json").filter(|text| !text.is_blank());
        let arguments = ["args", "input", "arguments"].into_iter().find_map(|key| call.take(key));
        let mut spares = Vec::from_iter(streamed.and(arguments));
        let mut outer_name = None;
        if let Some(outer) = &mut outer {
            spares.extend(
                ["args", "input", "arguments"].into_iter().filter_map(|key| outer.take(key)),
            );
            outer_name = outer.take("name").filter(|name| !name.is_blank());
        }
        let arguments = streamed.or(arguments);
        let text = arguments.map(respelled).unwrap_or_default();
        if outer_name.is_some_and(|outer| outer.as_str() != Some(name)) {
            let detail = format!("{} has two names, and one was not read", call.path());
            chat.warn(WarningKind::UnreadText, detail);
        }
        if spares.iter().any(|spare| !spare.is_blank() && respelled(spare) != text) {
            let detail = format!("{} has two sets of arguments, and one was not read", call.path());
            chat.warn(WarningKind::UnreadText, detail);
        }
        let ids: &mut HashSet<_> = seen.entry((name, text)).or_default();
        if (id.is_some() || ids.is_empty()) && ids.insert(id.map(Json::to_text)) {
            chat.call(id, name, arguments);
            chat.rest(call, &["type", "id", "call_id", "status", "caller"]);
        }
        outer
            .into_iter()
            .for_each(|outer| chat.rest(outer, &["type", "function", "id", "call_id"]));
    }
    Ok(())
}
