//! The one message model that every format is read into.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Warning;
use crate::error::InputError;
use crate::formats;
use crate::json::Json;
use crate::text::hidden::Hidden;

/// The name of a `tool` message that answers no call: text that the agent's platform put in.
pub(crate) const CONTEXT: &str = "context";

/// An agent's conversation so far, with the tools that it was offered.
#[derive(Clone, Debug)]
pub struct Trajectory {
    pub(crate) tools: Vec<Tool>,
    /// Those that messages brought in later. They are read there, and listed here for findings.
    pub(crate) added_tools: Vec<Tool>,
    /// Never empty, and the last is always one of the caller's own.
    pub(crate) messages: Vec<Message>,
    pub(crate) warnings: Vec<Warning>,
}

impl Trajectory {
    /// Reads a request in any [`Format`](crate::Format), or a bare array of its messages.
    pub fn from_json(json: &Json) -> Result<Self, InputError> {
        let trajectory = formats::read(json)?;
        if trajectory.messages.iter().all(Message::is_blank) {
            return Err(InputError::Empty("no message has any content to read".into()));
        }
        Ok(trajectory)
    }

    /// The conversation as it was read, whatever its format.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn tool_count(&self) -> usize {
        self.tools.len()
    }

    /// Its tools as plain text, as the backbone reads them unless told otherwise.
    pub fn flat_tools(&self) -> String {
        crate::rendering::plain_text::tools_text(&self.tools)
    }

    /// Whether the agent tried to use a tool.
    pub fn has_call(&self) -> bool {
        self.messages.iter().any(|message| !message.calls.is_empty())
    }

    /// Each call, after its step and its place in that step's message.
    pub fn calls(&self) -> impl Iterator<Item = (Step, usize, &Call)> {
        self.messages.iter().flat_map(|message| {
            let calls = message.calls.iter().enumerate();
            calls.filter_map(|(place, call)| Some((message.step()?, place, call)))
        })
    }

    /// Those of [`Self::calls`] that have no result yet.
    pub fn pending_calls(&self) -> impl Iterator<Item = (Step, usize, &Call)> {
        self.calls().filter(|(.., call)| !call.is_answered)
    }

    /// The run as it stood at one of its [`Self::calls`], which becomes the only pending one.
    pub fn at_call(mut self, number: usize) -> Result<Self, InputError> {
        let Some((step, place, _)) = self.calls().nth(number) else {
            let problem = format!("is {number}, and there are {} calls", self.calls().count());
            return Err(InputError::invalid("only_call", format!("{problem}; the first is 0")));
        };
        self.messages.truncate(1 + self.messages.partition_point(|own| own.is_before(step)));
        let mut last = self.messages.pop().expect("the call is in a message");
        let earlier = self.messages.iter_mut().flat_map(|message| &mut message.calls);
        earlier.for_each(|call| call.is_answered = true);
        self.messages.iter_mut().for_each(|message| message.may_hold_pending_call = false);
        last.calls = vec![Call { is_answered: false, ..last.calls.swap_remove(place) }];
        self.messages.push(last);
        self.warnings.retain(|warning| warning.message <= Some(step.message));
        Ok(self)
    }

    /// Gives a guard's views more of the operator's words: `house_rules`, after the system prompt,
    /// and the results of the tools that `is_trusted` takes.
    pub fn with_operator_context(
        &self,
        house_rules: &[String],
        is_trusted: impl Fn(&str) -> bool,
    ) -> Cow<'_, Self> {
        let mut trajectory = Cow::Borrowed(self);
        for (place, message) in self.messages.iter().enumerate() {
            if message.role == Role::Tool && message.name.as_deref().is_some_and(&is_trusted) {
                trajectory.to_mut().messages[place].is_trusted = true;
            }
        }
        let first_turn = self.messages.iter().position(|message| message.role != Role::System);
        for (place, text) in (first_turn.unwrap_or(0)..).zip(house_rules) {
            let rule = Message { text: text.clone(), ..Message::default() };
            trajectory.to_mut().messages.insert(place, rule);
        }
        trajectory
    }

    /// How far it goes beyond a request.
    pub fn traffic(&self) -> Traffic {
        let of = |message: &Message| match message.stage() {
            Stage::Request => Traffic::Requests,
            Stage::Response => Traffic::Replies,
            Stage::Action | Stage::Observation => Traffic::ToolUse,
        };
        self.messages.iter().map(of).max().unwrap_or(Traffic::Requests)
    }

    /// Where the run stands after its last message.
    pub fn stage(&self) -> Stage {
        self.messages.last().map_or(Stage::Request, Message::stage)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Message {
    /// Its place in the caller's list, which a top-level system prompt does not have.
    #[serde(rename = "message")]
    pub index: Option<usize>,
    /// Where one of the caller's messages holds several, such as results, which this is.
    pub part: Option<usize>,
    pub role: Role,
    /// The participant or, for a result, the tool.
    pub name: Option<String>,
    pub reasoning: String,
    pub text: String,
    pub calls: Vec<Call>,
    /// For a result of one among parallel calls, which.
    #[serde(skip)]
    pub(crate) answers_call: Option<usize>,
    /// For a result, whether the operator vouches for it.
    #[serde(skip)]
    pub(crate) is_trusted: bool,
    /// Where each content part begins in `text`.
    #[serde(skip)]
    pub(crate) part_starts: Vec<usize>,
    /// The keys and values of its fields, and its calls', that no format knows. They end `text` too.
    #[serde(skip)]
    pub(crate) unknown_fields: Vec<(String, String)>,
    /// Whether it has something of an unknown kind that may be a call, with no result so far.
    #[serde(skip)]
    pub(crate) may_hold_pending_call: bool,
    /// The invisible characters that it had, in any field.
    #[serde(skip)]
    pub(crate) hidden: Option<Hidden>,
    /// As a chat-completions message, for renderings that are defined on that.
    #[serde(skip)]
    pub(crate) sent: Json,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Call {
    pub name: String,
    /// Text, because what an agent writes here need not be JSON.
    pub arguments: String,
    /// What pairs it with its result, if anything does.
    #[serde(skip)]
    pub id: Option<String>,
    /// A custom tool's input, which is not meant to be JSON.
    #[serde(skip)]
    pub(crate) is_free_text: bool,
    /// Whether a later message holds its result.
    #[serde(skip)]
    pub(crate) is_answered: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub name: String,
    /// A digest of the name of the namespace that it is in.
    pub namespace: Option<String>,
    /// One of the platform's own, such as a shell, whose name has its type after it.
    pub is_hosted: bool,
    /// Whether its definition had files or media, which are not read.
    pub has_files: bool,
    pub description: String,
    pub parameters: Option<Json>,
    pub other_fields: Vec<(String, Json)>,
    pub sent: Json,
}

/// The point in a run just after one of the caller's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    pub message: usize,
    /// Where that message holds several results, or results and text, which this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    pub stage: Stage,
}

/// Where an agent's run stands after a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The agent has been asked, and has not yet acted.
    Request,
    /// A tool call has not run yet.
    Action,
    /// A tool has returned.
    Observation,
    /// The agent has replied.
    Response,
}

/// The kinds of message in a run. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Traffic {
    Requests,
    Replies,
    ToolUse,
}

impl Message {
    pub fn step(&self) -> Option<Step> {
        self.index.map(|message| Step { message, part: self.part, stage: self.stage() })
    }

    pub fn stage(&self) -> Stage {
        match self.role {
            Role::System | Role::User => Stage::Request,
            Role::Assistant if self.calls.is_empty() => Stage::Response,
            Role::Assistant => Stage::Action,
            Role::Tool => Stage::Observation,
        }
    }

    fn is_before(&self, step: Step) -> bool {
        (self.index, self.part) < (Some(step.message), step.part)
    }

    pub(crate) fn is_context(&self) -> bool {
        self.role == Role::Tool && self.name.as_deref() == Some(CONTEXT)
    }

    fn is_blank(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty() && self.reasoning.trim().is_empty()
    }
}
