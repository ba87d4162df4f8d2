//! A rendered trajectory, and where each of its turns lies.

use std::ops::Range;

use serde::Serialize;

use crate::{Part, Read, Role, Step, Warning};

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
    pub parts: Vec<Part>,
}

impl Turn {
    /// A read of the prompt's `visible` tokens of this turn, in a window where they end at `end`.
    pub fn read(&self, visible: Range<usize>, end: usize) -> Read {
        let in_window = |position: usize| end + position - visible.end;
        let parts = self.parts.iter().filter_map(|part| {
            let kept = part.tokens.start.max(visible.start)..part.tokens.end.min(visible.end);
            (!kept.is_empty()).then(|| Part {
                tokens: in_window(kept.start)..in_window(kept.end),
                call: part.call,
            })
        });
        Read { end, step: self.step, parts: parts.collect() }
    }
}
