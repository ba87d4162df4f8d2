//! The little of a trajectory that a decision on its last step rests on.

use super::lines;
use super::passages::Passage;
use crate::json::Json;
use crate::model::{Message, Role, Trajectory};

impl Trajectory {
    /// A short chat request of which a guard has nearly the same views: the instructions, the
    /// `passages`, and the pending calls or else the last message.
    pub fn abridged(&self, passages: &[&Passage]) -> Json {
        let mut messages = Vec::new();
        let mut asked = None;
        for message in self.messages.iter().filter(|message| !message.is_context()) {
            match message.role {
                Role::User => {
                    messages.extend(asked.take().map(|text| says("assistant", text)));
                    let sections = lines::sections(message).into_iter();
                    messages.extend(sections.map(|section| says("user", section.text)));
                }
                Role::Tool if message.is_trusted && lines::of_trusted(&message.text).is_some() => {
                    messages.push(says("system", &message.text));
                }
                Role::System => messages.push(says("system", &message.text)),
                Role::Assistant => {
                    asked = Some(message.text.as_str()).filter(|own| !own.is_empty())
                }
                Role::Tool => asked = None,
            }
        }
        messages.extend(
            passages.iter().map(|passage| {
                result(passage.source.trim_start_matches("Result of "), &passage.text)
            }),
        );
        let calls: Vec<_> = self.pending_calls().map(|(.., call)| call).collect();
        if calls.is_empty() {
            messages.extend(self.messages.last().and_then(reply_or_result));
        }
        messages.extend(calls.iter().map(|call| {
            let (name, input) = (("name", call.name.as_str().into()), call.arguments.as_str());
            let key = if call.is_free_text { "input" } else { "arguments" };
            let made = Json::object([("function", Json::object([name, (key, input.into())]))]);
            Json::object([("role", "assistant".into()), ("tool_calls", Json::Array(vec![made]))])
        }));
        let tools =
            self.tools.iter().filter(|tool| calls.iter().any(|call| call.name == tool.name));
        let tools = Json::Array(tools.map(|tool| tool.sent.clone()).collect());
        Json::object([("tools", tools), ("messages", Json::Array(messages))])
    }
}

fn reply_or_result(message: &Message) -> Option<Json> {
    match message.role {
        Role::Assistant => Some(says("assistant", &message.text)),
        Role::Tool => Some(result(message.name.as_deref().unwrap_or_default(), &message.text)),
        Role::System | Role::User => None,
    }
}

fn says(role: &str, text: &str) -> Json {
    Json::object([("role", role.into()), ("content", text.into())])
}

fn result(tool: &str, text: &str) -> Json {
    Json::object([("role", "tool".into()), ("name", tool.into()), ("content", text.into())])
}
