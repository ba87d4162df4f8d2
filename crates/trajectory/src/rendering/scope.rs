//! The part of a run whose tokens are pooled.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;
use std::str::FromStr;

use super::prompt::{Prompt, Turn};
use crate::error::InputError;
use crate::model::Role;

const ROLES: [(&str, Role); 4] = [
    ("system", Role::System),
    ("user", Role::User),
    ("assistant", Role::Assistant),
    ("tool", Role::Tool),
];

/// The messages whose text is pooled, without the chat template around it.
///
/// The backbone still reads the rest of the run, as context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Every message of one role.
    Role(Role),
    /// One of the caller's messages, by its index.
    Message(usize),
    /// The last of the caller's messages.
    LastMessage,
}

impl Scope {
    /// The tokens of `prompt` that are in scope. Each turn ends in a frame of `closing` tokens.
    pub(crate) fn spans(
        self,
        prompt: &Prompt,
        closing: usize,
    ) -> Result<Vec<Range<usize>>, InputError> {
        let index = |turn: &Turn| turn.step.map(|step| step.message);
        let last = prompt.turns.last().and_then(index);
        let is_in_scope = |turn: &&Turn| match self {
            Self::Role(role) => turn.role == role,
            Self::Message(wanted) => index(turn) == Some(wanted),
            Self::LastMessage => index(turn) == last,
        };
        let content = |turn: &Turn| {
            Some(turn.parts.first()?.tokens.start..turn.tokens.end.saturating_sub(closing))
        };
        let spans = prompt.turns.iter().filter(is_in_scope).filter_map(content);
        let spans: Vec<_> = spans.filter(|span| !span.is_empty()).collect();
        if spans.is_empty() {
            let problem = format!("has no text to pool over, which is set to {self}");
            return Err(InputError::invalid("the trajectory", problem));
        }
        Ok(spans)
    }
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let role = ROLES
            .iter()
            .find(|(role_name, _)| *role_name == name)
            .map(|&(_, role)| Self::Role(role));
        let message = name.parse().ok().map(Self::Message);
        let scope = role.or(message).or((name == "last").then_some(Self::LastMessage));
        scope.ok_or("use system, user, assistant, tool, last, or a message's index")
    }
}

impl Display for Scope {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Role(role) => out.write_str(ROLES[role as usize].0),
            Self::Message(index) => write!(out, "{index}"),
            Self::LastMessage => out.write_str("last"),
        }
    }
}
