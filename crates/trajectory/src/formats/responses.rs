//! OpenAI's Responses API: a flat list of items, in which calls and results pair by `call_id`.

use std::collections::{HashMap, HashSet};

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

/// Calls whose results come in an item of their own. Most of them are the client's to run.
const ANSWERED_CALLS: [&str; 13] = [
    "apply_patch_call",
    "computer_call",
    "custom_tool_call",
    "function_call",
    "local_shell_call",
    "mcp_approval_request",
    "multi_agent_call",
    "program",
    "server_tool_call",
    "server_tool_call_chunk",
    "shell_call",
    "tool_call",
    "tool_search_call",
];

const OUTPUT_KEYS: [&str; 4] = ["output", "outputs", "results", "error"];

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

/// Whether a request refers to input that the provider keeps, and so needs none of its own.
pub fn has_stored_input(request: &Json) -> bool {
    matches!(request.get("prompt"), Some(Json::Object(_)))
        || request.get("previous_response_id").is_some()
}

/// Whether a call of this kind holds its own result, or `None` if the kind is unknown.
pub fn is_hosted(kind: &str) -> Option<bool> {
    let is_hosted = HOSTED_CALLS.contains(&kind);
    (is_hosted || ANSWERED_CALLS.contains(&kind)).then_some(is_hosted)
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
    let is_stored = !request.has("input") && !request.has("messages") && has_stored_input(json);
    if is_one_text {
        chat.begin(0, "user");
        chat.text(request.take("input"));
    } else if is_stored {
        chat.begin(0, "tool");
        chat.context(&"[stored input]".into());
    } else {
        items = Chat::list(&mut request, "input")?;
    }
    // A logged exchange has the pending call here.
    items.extend(request.list("output")?);
    let places = places(&items, usize::from(is_one_text || is_stored));
    for ((path, json), place) in items.into_iter().zip(places) {
        item(&mut chat, place, json, path)?;
    }
    Ok(chat.finish(request))
}

/// Where an item stands among the others, which says whether a call in it has run.
struct Place {
    index: usize,
    is_last: bool,
    has_agent_after: bool,
    /// Whether a result or a user's turn follows, and then the agent again.
    has_turn_after: bool,
    /// Whether a later item has its id as a `call_id`.
    is_answered: bool,
    /// Whether its `call_id` is the id of an earlier item.
    answers_earlier: bool,
    /// For an approval, whether the call that it allowed or a reply of the agent's follows.
    has_approved_call_run: bool,
}

impl Place {
    /// Whether the provider ran a call of an unknown kind. While the client still could, it is
    /// pending.
    fn seems_hosted(&self, call: &Json) -> bool {
        let has_output =
            OUTPUT_KEYS.iter().filter_map(|key| call.get(key)).any(|own| !own.is_blank());
        let is_over = match call.get("call_id") {
            Some(_) => self.has_turn_after,
            None => self.has_agent_after || has_output,
        };
        is_over && !self.is_answered
    }
}

fn places(items: &[(String, &Json)], first_index: usize) -> Vec<Place> {
    let items: Vec<_> = items.iter().map(|&(_, item)| item).collect();
    let text = |item: &Json, key| item.get(key).map(Json::to_text);
    let last_of_agent = items.iter().rposition(|item| is_agents(item));
    let last_reply = items.iter().rposition(|item| is_reply(item));
    let last_prompt =
        items[..last_of_agent.unwrap_or(0)].iter().rposition(|item| prompts_agent(item));
    let mut last_by_call_id = HashMap::new();
    let mut approved_and_run = HashSet::new();
    for (number, item) in items.iter().enumerate() {
        last_by_call_id.extend(text(item, "call_id").map(|id| (id, number)));
        if kind_of(item) == Some("mcp_call") {
            approved_and_run.extend(text(item, "approval_request_id"));
        }
    }
    let mut earlier_ids = HashSet::new();
    let place = |(number, item): (usize, &&Json)| {
        let id = call_id(item).map(Json::to_text);
        let has_run =
            text(item, "approval_request_id").is_some_and(|id| approved_and_run.contains(&id));
        let is_answered = id.as_ref().and_then(|id| last_by_call_id.get(id)) > Some(&number);
        let is_new = id.is_none_or(|id| earlier_ids.insert(id));
        Place {
            index: first_index + number,
            is_last: number + 1 == items.len(),
            has_agent_after: last_of_agent > Some(number),
            has_turn_after: last_prompt > Some(number),
            is_answered,
            answers_earlier: !is_new && item.get("call_id").is_some(),
            has_approved_call_run: has_run || last_reply > Some(number),
        }
    };
    items.iter().enumerate().map(place).collect()
}

fn is_reply(item: &Json) -> bool {
    matches!(item.get("role").and_then(Json::as_str), Some("assistant" | "model"))
}

fn is_agents(item: &Json) -> bool {
    is_reply(item) || kind_of(item).is_some_and(|kind| kind.ends_with("_call"))
}

fn prompts_agent(item: &Json) -> bool {
    item.get("role").and_then(Json::as_str) == Some("user")
        || kind_of(item).is_some_and(|kind| kind.ends_with("_output"))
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
            // An approved call runs after this, so it is pending until it is seen to have run.
            if place.has_approved_call_run || json.get("approve") == Some(&Json::Bool(false)) {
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
            let is_hosted = is_hosted(kind).unwrap_or_else(|| place.seems_hosted(json));
            return call(chat, kind, id, item, is_hosted);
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
            // With no id it can have no result, so it was no call if the agent has gone on.
            if !place.answers_earlier && (id.is_some() || !place.has_agent_after) {
                chat.possible_call();
            }
            return Ok(());
        }
    }
    chat.end(item, &BOOKKEEPING);
    Ok(())
}

fn message(chat: &mut Chat, index: usize, item: &mut Fields) -> Result<()> {
    match item.required_string("role")? {
        "assistant" | "model" => chat.continue_agent(index),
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
            chat.typed_result(id, output, false)
        }
        _ if output == tools => chat.screened_result(id, output, Author::ToolDefinition, false),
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
pub fn call(
    chat: &mut Chat,
    kind: &str,
    id: Option<&Json>,
    mut item: Fields,
    is_hosted: bool,
) -> Result<()> {
    let name = item.string("name")?.unwrap_or(kind.trim_end_matches("_call"));
    let status = item.take("status").and_then(Json::as_str);
    let outputs = OUTPUT_KEYS.map(|key| (key, is_hosted.then(|| item.take(key)).flatten()));
    let has_image = kind == "image_generation_call" && item.take("result").is_some();
    let has_run = is_hosted && matches!(status, Some("completed" | "incomplete" | "failed"));
    let may_have_run = has_run || is_hosted && status.is_none();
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
            opaque::screen(&mut value, Author::ToolDefinition);
        }
        (key, value)
    }))
}
