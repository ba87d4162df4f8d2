//! A trajectory, and the messages, calls and tools in it.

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
    /// Tools that a later message brought in. They are rendered there, and listed here for findings.
    pub(crate) added_tools: Vec<Tool>,
    /// There is at least one message, and the last is always one that the caller sent.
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

    /// The number of tools that the agent was offered at the start.
    pub fn tool_count(&self) -> usize {
        self.tools.len()
    }

    /// The tools as plain text, as the backbone reads them in the default style.
    pub fn flat_tools(&self) -> String {
        crate::rendering::plain_text::tools_text(&self.tools)
    }

    /// Whether the agent tried to use a tool.
    pub fn has_call(&self) -> bool {
        self.messages.iter().any(|message| !message.calls.is_empty())
    }

    /// Each call in order, with its step and its index among that step's calls.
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
    /// `number` counts from 0.
    pub fn at_call(mut self, number: usize) -> Result<Self, InputError> {
        let Some((step, place, _)) = self.calls().nth(number) else {
            let problem = format!("is {number}, and there are {} calls", self.calls().count());
            return Err(InputError::invalid("only_call", format!("{problem}; the first is 0")));
        };
        self.messages
            .truncate(1 + self.messages.partition_point(|message| message.is_before(step)));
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
    /// and the results of the tools whose names `is_trusted` accepts.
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

    /// Whether the run has only requests, or also replies, or also tool use.
    pub fn traffic(&self) -> Traffic {
        let traffic_of = |message: &Message| match message.stage() {
            Stage::Request => Traffic::Requests,
            Stage::Response => Traffic::Replies,
            Stage::Action | Stage::Observation => Traffic::ToolUse,
        };
        self.messages.iter().map(traffic_of).max().unwrap_or(Traffic::Requests)
    }

    /// Where the run stands after its last message.
    pub fn stage(&self) -> Stage {
        self.messages.last().map_or(Stage::Request, Message::stage)
    }
}

/// Who wrote a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The operator, in a system or developer message.
    #[default]
    System,
    /// The user.
    User,
    /// The agent.
    Assistant,
    /// A tool, in the result of a call.
    Tool,
}

/// One message as it was read, whatever its format.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Message {
    /// Its place in the caller's list, which a top-level system prompt does not have.
    #[serde(rename = "message")]
    pub index: Option<usize>,
    /// Where one of the caller's messages holds several, such as results, which this is.
    pub part: Option<usize>,
    /// Who wrote it.
    pub role: Role,
    /// The participant or, for a result, the tool.
    pub name: Option<String>,
    /// The agent's reasoning, if that was sent.
    pub reasoning: String,
    /// Its content parts, joined as text.
    pub text: String,
    /// The tool calls that it makes.
    pub calls: Vec<Call>,
    /// For the result of one of several parallel calls, the index of that call.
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
    /// Its `content` in Chat Completions, where that is not `text`. The published head reads that.
    #[serde(skip)]
    pub(crate) chat_content: Option<Json>,
}

/// An agent's call of a tool.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Call {
    /// The name of the tool.
    pub name: String,
    /// The arguments as text, because what an agent writes here need not be JSON.
    pub arguments: String,
    /// The id that pairs the call with its result, if it has one.
    #[serde(skip)]
    pub id: Option<String>,
    /// A custom tool's input, which is not meant to be JSON.
    #[serde(skip)]
    pub(crate) is_free_text: bool,
    /// Whether a later message holds its result.
    #[serde(skip)]
    pub(crate) is_answered: bool,
    /// Its `function` in Chat Completions, where that is not just `name` and `arguments`. It is null
    /// for a legacy `function_call`, which the published head does not read.
    #[serde(skip)]
    pub(crate) chat_form: Option<Json>,
}

/// The definition of a tool that the agent was offered.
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
    /// An index into the caller's messages.
    pub message: usize,
    /// Where that message holds several results, or results and text, which this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    /// Where the run stands at this point.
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

/// The kinds of message in a run. Each variant includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Traffic {
    /// Only the operator's and the user's turns.
    Requests,
    /// The agent's replies too.
    Replies,
    /// Calls or results too.
    ToolUse,
}

impl Message {
    /// The step that ends with this message, unless it is not in the caller's list.
    pub fn step(&self) -> Option<Step> {
        self.index.map(|message| Step { message, part: self.part, stage: self.stage() })
    }

    /// Where the run stands after this message.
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
