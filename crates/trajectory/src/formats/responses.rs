//! OpenAI's Responses API: a flat list of items, in which calls and results pair by `call_id`.

use super::bookkeeping::is_bookkeeping;
use super::chat::Chat;
use super::fields::Fields;
use super::opaque::{self, Author};
use super::{Result, call_id, kind_of};
use crate::{Json, WarningKind};

const BOOKKEEPING: [&str; 7] =
    ["type", "id", "call_id", "status", "phase", "created_by", "logprobs"];

/// Calls that the provider runs. The agent reads their results, which we get only on request.
const HOSTED_CALLS: [&str; 5] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
];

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
pub fn is_own_item(item: &Json) -> bool {
    kind_of(item).is_some_and(|kind| {
        kind != "message" && item.get("role").is_none() || NOTICES.contains(&kind)
    })
}

pub fn rewrite(json: &Json) -> Result<Chat> {
    let (mut chat, mut request) = (Chat::default(), Chat::request(json)?);
    if let Some(instructions) = request.take("instructions") {
        chat.set("system", instructions.clone());
    }
    for key in ["previous_response_id", "conversation"] {
        if request.take(key).is_some() {
            let detail =
                format!("{key} stands for earlier turns, which were not sent and so not read");
            chat.warn(WarningKind::UnreadText, detail);
        }
    }
    let mut items = Vec::new();
    let is_one_text = json.get("input").and_then(Json::as_str).is_some();
    match is_one_text {
        true => {
            chat.begin(0, "user");
            chat.text(request.take("input"));
        }
        false => items = Chat::list(&mut request, "input")?,
    }
    // A logged exchange has the pending call here.
    items.extend(request.list("output")?);
    let last_of_agent = items.iter().rposition(|(_, item)| is_agents(item));
    let count = items.len();
    for (number, (path, json)) in items.into_iter().enumerate() {
        let place = Place {
            index: number + usize::from(is_one_text),
            is_last: number + 1 == count,
            has_agent_after: last_of_agent > Some(number),
        };
        item(&mut chat, place, json, path)?;
    }
    Ok(chat.finish(request))
}

struct Place {
    index: usize,
    is_last: bool,
    has_agent_after: bool,
}

fn is_agents(item: &Json) -> bool {
    let role = item.get("role").and_then(Json::as_str);
    role == Some("assistant") || kind_of(item).is_some_and(|kind| kind.ends_with("_call"))
}

fn item(chat: &mut Chat, place: Place, json: &Json, path: String) -> Result<()> {
    let mut item = Fields::of(json, path)?;
    let (index, id) = (place.index, call_id(json));
    let untyped = if item.has("role") || id.is_none() { "message" } else { "item_reference" };
    match item.string("type")?.unwrap_or(untyped) {
        "message" => message(chat, index, &mut item)?,
        "reasoning" => {
            chat.continue_agent(index);
            reasoning(chat, &mut item);
        }
        "item_reference" | "compaction" | "context_compaction" => {
            chat.begin(index, "system");
            item.leftovers();
            let detail = format!("{} stands for earlier turns, which were not read", item.path());
            chat.warn(WarningKind::UnreadText, detail);
        }
        "mcp_approval_response" => {
            // An approved call runs after this, so it is pending until the agent has gone on.
            if place.has_agent_after || json.get("approve") == Some(&Json::Bool(false)) {
                chat.begin(index, "tool");
                chat.result(json.get("approval_request_id"), None, false);
            }
            chat.begin(index, "user");
            chat.text(Some(&item.into_json(&["id", "approval_request_id"])));
            return Ok(());
        }
        kind if kind.ends_with("_output") || kind == "mcp_list_tools" => {
            chat.begin(index, "tool");
            output(chat, kind, id, &mut item);
        }
        kind if kind.ends_with("_call") || ["mcp_approval_request", "program"].contains(&kind) => {
            chat.continue_agent(index);
            return call(chat, kind, id, item);
        }
        kind if NOTICES.contains(&kind) => {
            chat.begin(index, "tool");
            chat.offer(json.get("tools"));
            chat.context(json);
            return Ok(());
        }
        // Where it could be about to run, it is gated as a call is.
        kind if place.is_last => {
            chat.continue_agent(index);
            chat.warn_of_unknown(kind, item.path());
            let input = chat.screened(&item.into_json(&BOOKKEEPING), Author::Unknown);
            chat.free_call(id, kind, Some(&input));
            return Ok(());
        }
        kind => {
            chat.begin(index, "tool");
            chat.warn_of_unknown(kind, item.path());
            chat.context(json);
            return Ok(());
        }
    }
    chat.end(item, &BOOKKEEPING);
    Ok(())
}

fn message(chat: &mut Chat, index: usize, item: &mut Fields) -> Result<()> {
    match item.required_string("role")? {
        "assistant" => chat.continue_agent(index),
        role => chat.begin(index, role),
    }
    match item.take("content") {
        Some(Json::Array(parts)) => parts.iter().for_each(|part| chat.part(as_chat_part(part))),
        text => chat.text(text),
    }
    Ok(())
}

/// The published head reads only parts whose type is `text`.
fn as_chat_part(part: &Json) -> Json {
    let mut part = part.clone();
    if matches!(kind_of(&part), Some("input_text" | "output_text"))
        && let Json::Object(fields) = &mut part
    {
        fields
            .iter_mut()
            .filter(|(key, _)| key == "type")
            .for_each(|(_, kind)| *kind = "text".into());
    }
    part
}

fn output(chat: &mut Chat, kind: &str, id: Option<&Json>, item: &mut Fields) {
    let tools = item.take("tools");
    chat.offer(tools);
    let output = item.take("output").or_else(|| item.take("result")).or(tools);
    match kind {
        "function_call_output" | "custom_tool_call_output" | "computer_call_output" => {
            chat.result(id, output, false)
        }
        _ => chat.hosted_result(id, output, false),
    }
}

pub fn reasoning(chat: &mut Chat, item: &mut Fields) {
    for texts in
        ["reasoning", "text", "summary", "content"].into_iter().filter_map(|key| item.take(key))
    {
        for part in texts.one_or_many() {
            chat.thought(part.get("text").or(Some(part)));
        }
    }
    if item.take("encrypted_content").is_some() {
        chat.encrypted(item.path());
    }
}

/// Shell, patch, computer and hosted calls each have fields of their own. All of them are its input.
pub fn call(chat: &mut Chat, kind: &str, id: Option<&Json>, mut item: Fields) -> Result<()> {
    let name = item.string("name")?.unwrap_or(kind.trim_end_matches("_call"));
    let status = item.take("status").and_then(Json::as_str);
    let outputs = ["output", "outputs", "results", "error"].map(|key| (key, item.take(key)));
    let has_image = kind == "image_generation_call" && item.take("result").is_some();
    let has_run = HOSTED_CALLS.contains(&kind)
        && matches!(status, Some("completed" | "incomplete" | "failed"));
    let may_have_run = has_run || HOSTED_CALLS.contains(&kind) && status.is_none();
    let has_output = has_image || outputs.iter().any(|(_, output)| output.is_some());
    if may_have_run && !has_output && status != Some("failed") {
        chat.withheld(item.path());
    }
    if let Some(input) = item.take("input") {
        chat.free_call(id, name, Some(input));
        chat.rest(item, &BOOKKEEPING);
    } else if kind == "function_call" || item.has("arguments") {
        chat.call(id, name, item.take("arguments"));
        chat.rest(item, &BOOKKEEPING);
    } else {
        chat.free_call(id, name, Some(&own_input(item)));
    }
    if has_image {
        chat.result(id, Some(&Json::object([("type", "image".into())])), false);
    } else if has_run && !has_output {
        chat.result(id, None, status == Some("failed"));
    }
    for (key, output) in outputs.into_iter().filter(|(_, output)| output.is_some()) {
        chat.hosted_result(id, output, key == "error");
    }
    Ok(())
}

/// What the agent wrote is kept whole. The provider adds where it is to run, and its own checks.
fn own_input(mut item: Fields) -> Json {
    let fields = item.leftovers().into_iter();
    let fields =
        fields.filter(|(key, value)| !BOOKKEEPING.contains(key) && !is_bookkeeping(key, value));
    Json::object(fields.map(|(key, value)| {
        let mut value = value.clone();
        if ["environment", "pending_safety_checks"].contains(&key) {
            opaque::screen(&mut value, Author::Provider);
        }
        (key, value)
    }))
}
