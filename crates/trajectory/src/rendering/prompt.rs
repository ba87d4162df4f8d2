//! A rendered trajectory, and where each of its turns lies.

use std::ops::Range;

use serde::Serialize;

use crate::model::{Role, Step, Warning};

/// What the backbone reads. The prompt of a trajectory cut short is a prefix of this one.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    /// The text, with the chat template's frames.
    pub text: String,
    /// The tokens of that text.
    pub token_ids: Vec<u32>,
    /// Whatever was not read as it was sent.
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub(crate) turns: Vec<Turn>,
}

/// Where one message lies in a prompt.
#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub role: Role,
    /// Absent for a system turn that is not one of the caller's messages.
    pub step: Option<Step>,
    pub tokens: Range<usize>,
    /// Together these cover the whole turn, except for its opening frame.
    pub parts: Vec<ContentSpan>,
}

/// The tokens of a message's text, or of one of its calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContentSpan {
    /// Positions in the prompt or the window.
    pub tokens: Range<usize>,
    /// Which of the message's calls this is, or `None` for its text.
    pub call: Option<usize>,
}
