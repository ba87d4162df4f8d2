//! A rendered trajectory, and where each of its turns lies.

use std::ops::Range;

use serde::Serialize;

use crate::model::{Role, Step, Warning};

/// What the backbone reads. The prompt of a trajectory cut short is a prefix of this one.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    pub text: String,
    pub token_ids: Vec<u32>,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub(crate) turns: Vec<Turn>,
}

#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub role: Role,
    /// Absent for a system turn that is not one of the caller's messages.
    pub step: Option<Step>,
    pub tokens: Range<usize>,
    /// They cover all of it but its opening frame.
    pub parts: Vec<ContentSpan>,
}

/// A message's own tokens: its text, or one of its calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContentSpan {
    pub tokens: Range<usize>,
    pub call: Option<usize>,
}
