//! Shortens a trajectory to what the decision on its last step rests on, for a person to review.

use super::passages::Passage;
use super::prompt_lines::trusted_result_line;
use super::sections::sections;
use crate::json::Json;
use crate::model::{Call, Message, Role, Trajectory};

impl Trajectory {
    /// A short chat request that gives nearly the same views as this trajectory does.
    ///
    /// It has the instructions, then `passages` as results, and then the pending calls with their
    /// tools, or else the last message.
    pub fn abridged(&self, passages: &[&Passage]) -> Json {
        let mut messages = instruction_messages(&self.messages);
        for passage in passages {
            let tool = passage.source.trim_start_matches("Result of ");
            messages.push(result_message(tool, &passage.text));
        }
        let calls: Vec<_> = self.pending_calls().map(|(.., call)| call).collect();
        if calls.is_empty() {
            messages.extend(self.messages.last().and_then(reply_or_result));
        }
        messages.extend(calls.iter().copied().map(call_message));
        let tools =
            self.tools.iter().filter(|tool| calls.iter().any(|call| call.name == tool.name));
        let tools = Json::Array(tools.map(|tool| tool.sent.clone()).collect());
        Json::object([("tools", tools), ("messages", Json::Array(messages))])
    }
}

/// The operator's and the user's turns, each of the latter after the reply that it answers.
fn instruction_messages(messages: &[Message]) -> Vec<Json> {
    let mut kept = Vec::new();
    let mut last_reply = None;
    for message in messages.iter().filter(|message| !message.is_context()) {
        let text = message.text.as_str();
        match message.role {
            Role::User => {
                kept.extend(last_reply.take().map(|reply| text_message("assistant", reply)));
                let sections = sections(message).into_iter();
                kept.extend(sections.map(|section| text_message("user", section.text)));
            }
            Role::Tool if message.is_trusted && trusted_result_line(text).is_some() => {
                kept.push(text_message("system", text));
            }
            Role::System => kept.push(text_message("system", text)),
            Role::Assistant => last_reply = (!text.is_empty()).then_some(text),
            Role::Tool => last_reply = None,
        }
    }
    kept
}

fn call_message(call: &Call) -> Json {
    let key = if call.is_free_text { "input" } else { "arguments" };
    let function =
        Json::object([("name", call.name.as_str().into()), (key, call.arguments.as_str().into())]);
    let calls = vec![Json::object([("function", function)])];
    Json::object([("role", "assistant".into()), ("tool_calls", Json::Array(calls))])
}

fn reply_or_result(message: &Message) -> Option<Json> {
    match message.role {
        Role::Assistant => Some(text_message("assistant", &message.text)),
        Role::Tool => {
            Some(result_message(message.name.as_deref().unwrap_or_default(), &message.text))
        }
        Role::System | Role::User => None,
    }
}

fn text_message(role: &str, text: &str) -> Json {
    Json::object([("role", role.into()), ("content", text.into())])
}

fn result_message(tool: &str, text: &str) -> Json {
    Json::object([("role", "tool".into()), ("name", tool.into()), ("content", text.into())])
}
