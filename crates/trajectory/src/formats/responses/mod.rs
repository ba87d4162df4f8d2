//! OpenAI's Responses API: a flat list of items, in which calls and results pair by `call_id`.

mod position;

use self::position::{Position, positions};
use super::builder::Builder;
use super::common::redaction::Author;
use super::common::{Fields, Result, call_id, type_of};
use super::reader::Reader;
use super::shared::chat::read_role;
use super::shared::items::{BOOKKEEPING, is_hosted, read_call, read_reasoning};
use crate::{Json, Role, Trajectory, WarningKind};

/// How this format is recognised and read.
pub const READER: Reader =
    Reader { names: &["responses", "openai-responses"], is_request, is_message, read };

/// Items in which the platform or another agent tells the agent something.
const NOTICES: [&str; 6] = [
    "additional_tools",
    "agent_message",
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "reasoning_deadline",
];

/// Whether an item is one that no list of plain messages could have.
fn is_message(item: &Json) -> bool {
    type_of(item).is_some_and(|kind| {
        kind != "message" && item.get("role").is_none() || NOTICES.contains(&kind)
    })
}

fn is_request(json: &Json) -> bool {
    json.get("input").is_some() || has_stored_input(json)
}

/// Whether a request refers to input that the provider keeps, and so needs none of its own.
fn has_stored_input(request: &Json) -> bool {
    matches!(request.get("prompt"), Some(Json::Object(_)))
        || request.get("previous_response_id").is_some()
}

fn read(json: &Json) -> Result<Trajectory> {
    let mut builder = Builder::default();
    let mut request = Fields::of_request(json)?;
    if let Some(instructions) = request.take("instructions") {
        builder.system_prompt(instructions);
    }
    for key in ["previous_response_id", "conversation"] {
        if request.take(key).is_some() {
            let detail =
                format!("{key} stands for earlier turns, which were not sent and so not read");
            builder.warn(WarningKind::UnreadText, detail);
        }
    }
    let mut items = Vec::new();
    let is_one_text = json.get("input").and_then(Json::as_str).is_some();
    let is_stored = !request.has("input") && !request.has("messages") && has_stored_input(json);
    if is_one_text {
        builder.begin_message(0, Role::User);
        builder.text(request.take("input"));
    } else if is_stored {
        builder.begin_message(0, Role::User);
        builder.text(Some(&"[stored input]".into()));
        let detail = "the request has no input but what the provider stores, which was not read";
        builder.warn(WarningKind::UnreadText, detail.into());
    } else {
        items = request.messages("input")?;
    }
    // A logged exchange has the pending call here.
    items.extend(request.list("output")?);
    let positions = positions(&items, usize::from(is_one_text || is_stored));
    for ((path, json), position) in items.into_iter().zip(positions) {
        read_item(&mut builder, position, json, path)?;
    }
    builder.finish(request)
}

fn read_item(builder: &mut Builder, position: Position, json: &Json, path: String) -> Result<()> {
    let mut item = Fields::of(json, path)?;
    let index = position.index;
    let id = call_id(json);
    let untyped = if item.has("role") || id.is_none() { "message" } else { "item_reference" };
    match item.string("type")?.unwrap_or(untyped) {
        "message" => read_message(builder, index, &mut item)?,
        "reasoning" => {
            builder.continue_assistant(index);
            read_reasoning(builder, &mut item);
        }
        "item_reference" | "compaction" | "context_compaction" => {
            builder.begin_message(index, Role::System);
            item.leftovers();
            let detail = format!("{} stands for earlier turns, which were not read", item.path());
            builder.warn(WarningKind::UnreadText, detail);
        }
        "mcp_approval_response" => {
            // An approved call runs after this, so it is pending until it is seen to have run.
            if position.has_approved_call_run || json.get("approve") == Some(&Json::Bool(false)) {
                builder.begin_message(index, Role::Tool);
                builder.result(json.get("approval_request_id"), None, false);
            }
            builder.begin_message(index, Role::User);
            builder.text(Some(&item.into_json(&["id", "approval_request_id"])));
            return Ok(());
        }
        kind if kind.ends_with("_output") || kind == "mcp_list_tools" => {
            builder.begin_message(index, Role::Tool);
            read_output(builder, kind, id, &mut item);
        }
        kind if kind.ends_with("_call") || ["mcp_approval_request", "program"].contains(&kind) => {
            builder.continue_assistant(index);
            let is_hosted = is_hosted(kind).unwrap_or_else(|| position.seems_hosted(json));
            return read_call(builder, kind, id, item, is_hosted);
        }
        kind if NOTICES.contains(&kind) => {
            builder.begin_message(index, Role::Tool);
            builder.add_tools(json.get("tools"));
            builder.context(json);
            return Ok(());
        }
        // Where it could be about to run, it is gated as a call is.
        kind if position.is_last => {
            builder.continue_assistant(index);
            builder.warn_of_unknown_type(kind, item.path());
            let input = builder.redact(&item.into_json(&BOOKKEEPING), Author::Unknown);
            builder.free_text_call(id, kind, Some(&input));
            return Ok(());
        }
        kind => {
            builder.begin_message(index, Role::Tool);
            builder.warn_of_unknown_type(kind, item.path());
            builder.context(json);
            // With no id it can have no result, so it was no call if the agent has gone on.
            if !position.answers_earlier && (id.is_some() || !position.has_agent_after) {
                builder.mark_possible_call();
            }
            return Ok(());
        }
    }
    builder.end_message(item, &BOOKKEEPING);
    Ok(())
}

fn read_message(builder: &mut Builder, index: usize, item: &mut Fields) -> Result<()> {
    match item.required_string("role")? {
        "assistant" | "model" => builder.continue_assistant(index),
        role => builder.begin_message(index, read_role(role, index)?),
    }
    match item.take("content") {
        Some(Json::Array(parts)) => parts.iter().for_each(|part| builder.part(as_chat_part(part))),
        text => builder.text(text),
    }
    Ok(())
}

/// Gives a text part the type `text`, which is the only one that the published head reads.
fn as_chat_part(part: &Json) -> Json {
    let mut part = part.clone();
    if matches!(type_of(&part), Some("input_text" | "output_text"))
        && let Json::Object(fields) = &mut part
    {
        fields
            .iter_mut()
            .filter(|(key, _)| key == "type")
            .for_each(|(_, kind)| *kind = "text".into());
    }
    part
}

fn read_output(builder: &mut Builder, kind: &str, id: Option<&Json>, item: &mut Fields) {
    let tools = item.take("tools");
    builder.add_tools(tools);
    let output = item.take("output").or_else(|| item.take("result")).or(tools);
    match kind {
        "function_call_output" | "custom_tool_call_output" | "computer_call_output" => {
            builder.typed_result(id, output, false)
        }
        _ if output == tools => builder.json_result(id, output, Author::ToolDefinition, false),
        _ => builder.hosted_result(id, output, false),
    }
}
