//! Anthropic's Messages API, where tool results sit inside the user's messages.

use super::chat::{Chat, text_part};
use super::fields::Fields;
use super::openai::holds_only_text;
use super::{Result, kind_of};
use crate::Json;

/// A reply that was logged whole has these beside its role and content.
const REPLY_FIELDS: [&str; 8] =
    ["id", "type", "model", "stop_reason", "stop_sequence", "stop_details", "usage", "container"];

/// Blocks in which the platform tells the agent something.
const NOTICES: [&str; 5] =
    ["compaction", "fallback", "mcp_tool_listing", "tool_addition", "tool_removal"];

pub fn is_own_message(message: &Json) -> bool {
    let blocks = message.get("content").and_then(Json::as_array).unwrap_or_default();
    let is_own = |block: &Json| {
        let kind = kind_of(block).unwrap_or_default();
        ["tool_use", "tool_result", "thinking"].iter().any(|end| kind.ends_with(end))
            || NOTICES.contains(&kind)
            || holds_only_text(block)
    };
    let is_reply = kind_of(message) == Some("message") && message.get("stop_reason").is_some();
    is_reply || message.get("role").is_some() && blocks.iter().any(is_own)
}

pub fn rewrite(json: &Json) -> Result<Chat> {
    let (mut chat, mut request) = (Chat::default(), Chat::request(json)?);
    let tools = request
        .list("tools")?
        .map(|(path, tool)| Ok(Fields::of(tool, path)?.into_json(&["cache_control"])));
    chat.set("tools", Json::Array(tools.collect::<Result<_>>()?));
    for (index, (path, json)) in Chat::list(&mut request, "messages")?.into_iter().enumerate() {
        let mut message = Fields::of(json, path)?;
        let role = message.required_string("role")?;
        if !["user", "assistant"].contains(&role)
            || json.get("content").and_then(Json::as_array).is_none()
        {
            chat.verbatim(index, json)?;
            continue;
        }
        chat.begin(index, role);
        for (path, json) in message.list("content")? {
            block(&mut chat, json, path)?;
        }
        // Proxies send these blocks beside OpenAI's calls.
        if let Some(calls) = message.take("tool_calls") {
            chat.field("tool_calls", calls.clone());
        }
        chat.end(message, &REPLY_FIELDS);
    }
    Ok(chat.finish(request))
}

pub fn block(chat: &mut Chat, json: &Json, path: String) -> Result<()> {
    let Some(kind) = kind_of(json) else {
        chat.part(json.as_str().map_or_else(|| json.clone(), |_| text_part(json)));
        return Ok(());
    };
    let mut block = Fields::of(json, path)?;
    match kind {
        "thinking" => chat.thought(block.take("thinking")),
        "redacted_thinking" => {
            block.take("data");
            chat.encrypted(block.path());
        }
        _ if kind.ends_with("tool_use") => {
            chat.call(block.take("id"), block.required_string("name")?, block.take("input"));
        }
        _ if kind.ends_with("tool_result") => {
            let (id, content) = (block.take("tool_use_id"), block.take("content"));
            match kind {
                "tool_result" | "mcp_tool_result" => {
                    chat.typed_result(id, content, block.is_true("is_error"))
                }
                _ if content.is_none() => {
                    chat.withheld(block.path());
                    chat.result(id, None, false);
                }
                _ => chat.hosted_result(id, content, block.is_true("is_error")),
            }
        }
        // Retrieved text, which is no more the user's than a tool's result is.
        "search_result" => chat.typed_result(None, block.take("content"), false),
        _ if NOTICES.contains(&kind) || holds_only_text(json) => {
            if kind == "compaction" && !block.has("content") {
                chat.withheld(block.path());
            }
            chat.offer(json.get("tools").or_else(|| json.get("tool")?.get("definition")));
            chat.context(json);
            return Ok(());
        }
        _ => {
            chat.part(json.clone());
            return Ok(());
        }
    }
    chat.rest(block, &["type", "signature", "cache_control", "caller"]);
    Ok(())
}
