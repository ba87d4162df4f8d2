//! The windows that a prompt is cut into, and the points at which each is read.

use std::iter;
use std::ops::Range;
use std::str::FromStr;

use crate::error::InputError;
use crate::model::{Step, Warning};
use crate::rendering::prompt::{ContentSpan, Prompt, Turn};

/// Under `head_tail` or with a question, a step may cost a pass of its own.
pub(crate) const MAX_TAILS: usize = 1000;

/// What to do with a prompt that is longer than the context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Overflow {
    /// Read every token, in windows that keep the system prompt and the user's turns in view.
    #[default]
    Windows,
    Refuse,
    /// Read half a context from each end, as the TACIT paper does.
    HeadTail,
}

impl FromStr for Overflow {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "windows" => Ok(Self::Windows),
            "refuse" => Ok(Self::Refuse),
            "head_tail" => Ok(Self::HeadTail),
            _ => Err("use windows, refuse or head_tail".into()),
        }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WindowPlan {
    /// Never empty. The last read of the last window is of the last step.
    pub windows: Vec<Window>,
    /// The length of the whole prompt.
    pub tokens: usize,
    /// The whole prompt.
    pub text: String,
    pub warnings: Vec<Warning>,
    /// Under a [`Scope`](crate::Scope), its tokens in the one window.
    pub(crate) scoped: Vec<Range<usize>>,
}

/// One sequence for the backbone to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Window {
    pub tokens: Vec<u32>,
    /// In order. The last is at the end of the window.
    pub reads: Vec<ReadPoint>,
    /// False if the window is only there to score an earlier step.
    pub judges_whole: bool,
}

/// A place to judge a window: its first `end` tokens, or the parts of the turn that ends there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadPoint {
    pub end: usize,
    pub step: Option<Step>,
    /// In order, and never empty if there is a step.
    pub parts: Vec<ContentSpan>,
}

impl WindowPlan {
    /// The tokens to pool for a read that ends at `end`: all before it, or those of the scope.
    pub fn spans_to(&self, end: usize) -> Vec<Range<usize>> {
        if self.scoped.is_empty() {
            Vec::from_iter(iter::once(0..end))
        } else {
            self.scoped.clone()
        }
    }
}

impl Turn {
    /// A read of the prompt's `visible` tokens of this turn, in a window where they end at `end`.
    pub fn read(&self, visible: Range<usize>, end: usize) -> ReadPoint {
        let in_window = |position: usize| end + position - visible.end;
        let parts = self.parts.iter().filter_map(|part| {
            let kept = part.tokens.start.max(visible.start)..part.tokens.end.min(visible.end);
            (!kept.is_empty()).then(|| ContentSpan {
                tokens: in_window(kept.start)..in_window(kept.end),
                call: part.call,
            })
        });
        ReadPoint { end, step: self.step, parts: parts.collect() }
    }
}

pub(crate) fn leading_turns(prompt: &Prompt, turns: &[Turn], judges_whole: bool) -> Window {
    let reads: Vec<_> =
        turns.iter().map(|turn| turn.read(turn.tokens.clone(), turn.tokens.end)).collect();
    let tokens = prompt.token_ids[..reads[reads.len() - 1].end].to_vec();
    Window { tokens, reads, judges_whole }
}

pub(crate) fn past_the_context(context: usize, remedy: &str) -> InputError {
    InputError::TooLong(format!(
        "the trajectory is longer than the context of {context} tokens; shorten it, or {remedy}"
    ))
}
