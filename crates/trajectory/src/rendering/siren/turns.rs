//! Messages as the turns that `llm-siren` hands to a chat template.

use super::{python, tools};
use crate::json::Json;
use crate::model::{Message, Role, Tool, Warning, WarningKind};

/// One message for the chat template. Consecutive messages of one role are merged into it.
pub struct ChatTurn {
    pub role: &'static str,
    pub text: String,
    /// The index of the first message that was merged into this turn.
    pub message: Option<usize>,
}

/// Gathers system messages and tools in the first turn, and writes results as the user's.
pub fn from_messages(
    tools: &[Tool],
    messages: &[Message],
    warnings: &mut Vec<Warning>,
) -> Vec<ChatTurn> {
    let mut system = Vec::new();
    let mut turns = Vec::<ChatTurn>::new();
    for message in messages {
        let mut warn =
            |kind, detail: &str| warnings.push(Warning::new(kind, message.index, detail.into()));
        let content = content(message);
        let calls = calls(message);
        let keeps_calls = calls.len() == message.calls.len()
            && calls.iter().all(|call| call.get("name").is_some() && call.get("input").is_none());
        let keeps_text = content.split_whitespace().eq(message.text.split_whitespace());
        if !keeps_calls || !keeps_text || !message.reasoning.is_empty() {
            let detail = "this head reads only text and function calls, and the rest of this message was not read";
            warn(WarningKind::UnreadText, detail);
        }
        if message.name.is_some() && message.role != Role::Tool {
            warn(
                WarningKind::UnreadField,
                "this head does not read the name of a message's author",
            );
        }
        let (role, texts) = match message.role {
            Role::System => {
                system.extend(
                    Some(python::strip(&content).to_owned()).filter(|text| !text.is_empty()),
                );
                continue;
            }
            Role::User => ("user", vec![content]),
            Role::Tool => {
                warn(
                    WarningKind::BlurredResult,
                    "this head reads a tool's result inside a user's turn",
                );
                ("user", vec![format!("[Observation] {content}")])
            }
            Role::Assistant if calls.is_empty() => ("assistant", vec![content]),
            Role::Assistant => {
                let mut actions: Vec<_> = calls.iter().map(action).collect();
                if !content.is_empty() {
                    actions[0].insert_str(0, &format!("Thought: {}\n", python::strip(&content)));
                }
                ("assistant", actions)
            }
        };
        for text in texts {
            match turns.last_mut() {
                Some(last) if last.role == role => last.join(&text),
                _ => turns.push(ChatTurn { role, text, message: message.index }),
            }
        }
    }
    system.extend((!tools.is_empty()).then(|| tools::block(tools, warnings)));
    if !system.is_empty() {
        turns.insert(0, ChatTurn { role: "system", text: system.join("\n\n"), message: None });
    }
    turns
}

impl ChatTurn {
    /// Appends a line and strips both ends. This is done in place, so that merging takes linear time.
    fn join(&mut self, text: &str) {
        self.text.extend(["\n", text]);
        self.text.truncate(self.text.trim_end_matches(python::is_space).len());
        let indent = self.text.len() - self.text.trim_start_matches(python::is_space).len();
        self.text.drain(..indent);
    }
}

/// The text of a message as this head reads it. Parts of other types are dropped.
fn content(message: &Message) -> String {
    match message.chat_content.as_ref() {
        None => message.text.clone(),
        Some(Json::String(text)) => text.clone(),
        // What Python takes for false is no content.
        Some(Json::Bool(false)) => String::new(),
        Some(Json::Number(digits)) if digits.parse() == Ok(0.0) => String::new(),
        other => other.filter(|json| !json.is_blank()).map(python::repr).unwrap_or_default(),
    }
}

/// The `function` of each of a message's `tool_calls`.
fn calls(message: &Message) -> Vec<Json> {
    let functions = message.calls.iter().map(|call| {
        let name = ("name", call.name.as_str().into());
        let plain = || Json::object([name, ("arguments", call.arguments.as_str().into())]);
        call.chat_form.clone().unwrap_or_else(plain)
    });
    functions.filter(|function| *function != Json::Null).collect()
}

fn action(call: &Json) -> String {
    let [name, sent] = ["name", "arguments"].map(|key| call.get(key).cloned().unwrap_or_default());
    let parsed = sent.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    let fields = vec![("name".into(), name), ("arguments".into(), parsed.unwrap_or(sent))];
    format!("Action: {}", python::loaded(&Json::Object(fields)))
}
