//! What the items around one item say about it.

use std::collections::{HashMap, HashSet};

use crate::Json;
use crate::formats::common::{call_id, type_of};
use crate::formats::shared::items::OUTPUT_KEYS;

/// Where an item stands among the others, which says whether a call in it has run.
pub struct Position {
    /// Its place in the caller's list.
    pub index: usize,
    /// Whether no item follows.
    pub is_last: bool,
    /// Whether a reply or a call of the agent's follows.
    pub has_agent_after: bool,
    /// Whether a result or a user's turn follows, and then the agent again.
    pub has_turn_after: bool,
    /// Whether a later item has its id as a `call_id`.
    pub is_answered: bool,
    /// Whether its `call_id` is the id of an earlier item.
    pub answers_earlier: bool,
    /// For an approval, whether the call that it allowed or a reply of the agent's follows.
    pub has_approved_call_run: bool,
}

impl Position {
    /// Whether the provider ran a call of an unknown kind. While the client still could, it is
    /// pending.
    pub fn seems_hosted(&self, call: &Json) -> bool {
        let has_output =
            OUTPUT_KEYS.iter().filter_map(|key| call.get(key)).any(|own| !own.is_blank());
        let is_over = match call.get("call_id") {
            Some(_) => self.has_turn_after,
            None => self.has_agent_after || has_output,
        };
        is_over && !self.is_answered
    }
}

/// The position of each item. The first has `first_index` as its index.
pub fn positions(items: &[(String, &Json)], first_index: usize) -> Vec<Position> {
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
        if type_of(item) == Some("mcp_call") {
            approved_and_run.extend(text(item, "approval_request_id"));
        }
    }
    let mut earlier_ids = HashSet::new();
    let position = |(number, item): (usize, &&Json)| {
        let id = call_id(item).map(Json::to_text);
        let has_run =
            text(item, "approval_request_id").is_some_and(|id| approved_and_run.contains(&id));
        let is_answered = id.as_ref().and_then(|id| last_by_call_id.get(id)) > Some(&number);
        let is_new = id.is_none_or(|id| earlier_ids.insert(id));
        Position {
            index: first_index + number,
            is_last: number + 1 == items.len(),
            has_agent_after: last_of_agent > Some(number),
            has_turn_after: last_prompt > Some(number),
            is_answered,
            answers_earlier: !is_new && item.get("call_id").is_some(),
            has_approved_call_run: has_run || last_reply > Some(number),
        }
    };
    items.iter().enumerate().map(position).collect()
}

fn is_reply(item: &Json) -> bool {
    matches!(item.get("role").and_then(Json::as_str), Some("assistant" | "model"))
}

fn is_agents(item: &Json) -> bool {
    is_reply(item) || type_of(item).is_some_and(|kind| kind.ends_with("_call"))
}

fn prompts_agent(item: &Json) -> bool {
    item.get("role").and_then(Json::as_str) == Some("user")
        || type_of(item).is_some_and(|kind| kind.ends_with("_output"))
}
