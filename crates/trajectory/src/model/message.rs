//! Messages, the calls in them, and the tools that can be called.

use schemars::JsonSchema;
use serde::Serialize;

use super::step::{Stage, Step};
use crate::json::Json;
use crate::text::hidden::Hidden;

/// The name of a `tool` message that answers no call: text that the agent's platform put in.
pub(crate) const CONTEXT: &str = "context";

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

    pub(super) fn is_before(&self, step: Step) -> bool {
        (self.index, self.part) < (Some(step.message), step.part)
    }

    pub(crate) fn is_context(&self) -> bool {
        self.role == Role::Tool && self.name.as_deref() == Some(CONTEXT)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty() && self.reasoning.trim().is_empty()
    }
}
