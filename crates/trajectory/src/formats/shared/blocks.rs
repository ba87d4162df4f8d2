//! The content blocks of Anthropic's Messages API.

use crate::Json;
use crate::formats::builder::Builder;
use crate::formats::common::parts::holds_only_text;
use crate::formats::common::{Fields, Result, type_of};

/// Blocks in which the platform tells the agent something.
pub const NOTICES: [&str; 5] =
    ["compaction", "fallback", "mcp_tool_listing", "tool_addition", "tool_removal"];

/// Reads one block into the current message.
pub fn read_block(builder: &mut Builder, json: &Json, path: String) -> Result<()> {
    let Some(kind) = type_of(json) else {
        match json {
            Json::String(_) => builder.text(Some(json)),
            _ => builder.part(json.clone()),
        }
        return Ok(());
    };
    let mut block = Fields::of(json, path)?;
    match kind {
        "thinking" => builder.reasoning(block.take("thinking")),
        "redacted_thinking" => {
            block.take("data");
            builder.warn_of_encrypted_reasoning(block.path());
        }
        _ if kind.ends_with("tool_use") => {
            builder.call(block.take("id"), block.required_string("name")?, block.take("input"));
        }
        _ if kind.ends_with("tool_result") => {
            let id = block.take("tool_use_id");
            let content = block.take("content");
            match kind {
                "tool_result" | "mcp_tool_result" => {
                    builder.typed_result(id, content, block.is_true("is_error"))
                }
                _ if content.is_none() => {
                    builder.warn_of_withheld_result(block.path());
                    builder.result(id, None, false);
                }
                _ => builder.hosted_result(id, content, block.is_true("is_error")),
            }
        }
        // Retrieved text, which is no more the user's than a tool's result is.
        "search_result" => builder.typed_result(None, block.take("content"), false),
        _ if NOTICES.contains(&kind) || holds_only_text(json) => {
            if kind == "compaction" && !block.has("content") {
                builder.warn_of_withheld_result(block.path());
            }
            builder.add_tools(json.get("tools").or_else(|| json.get("tool")?.get("definition")));
            builder.context(json);
            return Ok(());
        }
        _ => {
            builder.part(json.clone());
            return Ok(());
        }
    }
    builder.unknown_fields(block, &["type", "signature", "cache_control", "caller"]);
    Ok(())
}
