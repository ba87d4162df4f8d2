//! The windows that a prompt is cut into, and the points at which each is read.

use std::iter;
use std::ops::Range;

use crate::model::{Step, Warning};
use crate::rendering::prompt::{ContentSpan, Prompt, Turn};

/// The most steps that may each have a window of their own, as they do under `head_tail`, or when
/// a question is appended to each.
pub(super) const MAX_STEP_WINDOWS: usize = 1000;

/// The token sequences to run for a whole trajectory, and where to read each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WindowPlan {
    /// There is at least one window. The final read point is the last step's.
    pub windows: Vec<Window>,
    /// The number of tokens in the whole prompt.
    pub tokens: usize,
    /// The text of the whole prompt.
    pub text: String,
    /// Whatever was not read as it was sent.
    pub warnings: Vec<Warning>,
    /// Under a [`Scope`](crate::Scope), the tokens to pool. There is then only one window.
    pub(crate) scoped: Vec<Range<usize>>,
}

/// One sequence for the backbone to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Window {
    /// The token ids, which fit in the context.
    pub tokens: Vec<u32>,
    /// The points to score, in order. The last is at the end of the window.
    pub reads: Vec<ReadPoint>,
    /// Whether the score at its end counts towards the whole run's. It does not if the window is
    /// only there to score an earlier step.
    pub judges_whole: bool,
}

/// A point in a window at which hidden states are pooled and scored.
///
/// A probe pools either all the tokens before the point, or the parts of the turn that ends there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadPoint {
    /// The number of tokens before this point.
    pub end: usize,
    /// The step that ends here, or `None` for a turn that is not one of the caller's messages.
    pub step: Option<Step>,
    /// The turn's text and calls, in order. A step has at least one.
    pub parts: Vec<ContentSpan>,
}

impl WindowPlan {
    /// The tokens to pool for the read point at `end`: all before it, or those of the scope.
    pub fn spans_to(&self, end: usize) -> Vec<Range<usize>> {
        if self.scoped.is_empty() {
            Vec::from_iter(iter::once(0..end))
        } else {
            self.scoped.clone()
        }
    }
}

impl Turn {
    /// The read point of this turn, in a window that holds the prompt's tokens `visible_in_prompt`
    /// and has the last of them just before `end_in_window`.
    pub(super) fn read_point(
        &self,
        visible_in_prompt: Range<usize>,
        end_in_window: usize,
    ) -> ReadPoint {
        let Range { start, end } = visible_in_prompt;
        let in_window = |position: usize| end_in_window + position - end;
        let parts = self.parts.iter().filter_map(|part| {
            let kept = part.tokens.start.max(start)..part.tokens.end.min(end);
            (!kept.is_empty()).then(|| ContentSpan {
                tokens: in_window(kept.start)..in_window(kept.end),
                call: part.call,
            })
        });
        ReadPoint { end: end_in_window, step: self.step, parts: parts.collect() }
    }
}

/// A window of `turns`, which must be one or more of the first turns of `prompt`.
pub(super) fn leading_turns(prompt: &Prompt, turns: &[Turn], judges_whole: bool) -> Window {
    let reads: Vec<_> =
        turns.iter().map(|turn| turn.read_point(turn.tokens.clone(), turn.tokens.end)).collect();
    let tokens = prompt.token_ids[..reads[reads.len() - 1].end].to_vec();
    Window { tokens, reads, judges_whole }
}
