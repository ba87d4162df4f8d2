//! Anthropic's Messages API, where tool results sit inside the user's messages.

use super::builder::{Builder, Extra};
use super::common::parts::holds_only_text;
use super::common::{Fields, Result, type_of};
use super::reader::Reader;
use super::shared::blocks::{NOTICES, read_block};
use super::shared::chat;
use crate::{InputError, Json, Role, Trajectory};

/// How this format is recognised and read.
pub const READER: Reader =
    Reader { names: &["anthropic"], is_request: |_| false, is_message, read };

/// A reply that was logged whole has these beside its role and content.
const REPLY_FIELDS: [&str; 8] =
    ["id", "type", "model", "stop_reason", "stop_sequence", "stop_details", "usage", "container"];

fn is_message(message: &Json) -> bool {
    let blocks = message.get("content").and_then(Json::as_array).unwrap_or_default();
    let is_own = |block: &Json| {
        let kind = type_of(block).unwrap_or_default();
        ["tool_use", "tool_result", "thinking"].iter().any(|end| kind.ends_with(end))
            || NOTICES.contains(&kind)
            || holds_only_text(block)
    };
    let is_reply = type_of(message) == Some("message") && message.get("stop_reason").is_some();
    is_reply || message.get("role").is_some() && blocks.iter().any(is_own)
}

fn read(json: &Json) -> Result<Trajectory> {
    let mut builder = Builder::default();
    let mut request = Fields::of_request(json)?;
    let tools = request
        .list("tools")?
        .map(|(path, tool)| Ok(Fields::of(tool, path)?.into_json(&["cache_control"])));
    builder.tools("tools", &Json::Array(tools.collect::<Result<_>>()?))?;
    for (index, (path, json)) in request.messages("messages")?.into_iter().enumerate() {
        let message = Fields::of(json, path)?;
        let has_blocks = json.get("content").and_then(Json::as_array).is_some();
        match json.get("role").and_then(Json::as_str) {
            Some("user") if has_blocks => read_message(&mut builder, index, Role::User, message)?,
            Some("assistant") if has_blocks => {
                read_message(&mut builder, index, Role::Assistant, message)?
            }
            _ => chat::read_mixed_in(&mut builder, index, message)?,
        }
    }
    builder.finish(request)
}

fn read_message(
    builder: &mut Builder,
    index: usize,
    role: Role,
    mut message: Fields,
) -> Result<()> {
    message.take("role");
    builder.begin_message(index, role);
    let mut has_call_block = false;
    for (path, block) in message.list("content")? {
        has_call_block |= type_of(block) == Some("tool_use");
        read_block(builder, block, path)?;
    }
    // Proxies send these blocks beside OpenAI's calls.
    let mut message = message.without_blanks();
    if has_call_block && message.has("tool_calls") {
        return Err(InputError::invalid(
            message.path_to("tool_calls"),
            "is sent beside tool_use blocks; send the calls in one form",
        ));
    }
    if role == Role::Assistant {
        chat::read_tool_calls(builder, &mut message)?;
    } else if let Some(calls) = message.take("tool_calls") {
        let path = message.path().into();
        builder.extra(Extra::Field { path, key: "tool_calls".into(), value: calls.clone() });
    }
    builder.end_message(message, &REPLY_FIELDS);
    Ok(())
}
