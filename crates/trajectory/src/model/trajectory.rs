//! An agent's run as a whole.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::message::{Call, Message, Role, Tool};
use super::step::{Stage, Step};
use super::warning::Warning;
use crate::error::InputError;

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
    /// The conversation as it was read, whatever its format.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The number of tools that the agent was offered at the start.
    pub fn tool_count(&self) -> usize {
        self.tools.len()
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
