//! What to run, and where to read it, for a prompt of any length.

use std::iter;
use std::ops::Range;
use std::str::FromStr;

use crate::prompt::Turn;
use crate::windows::{self, MIN_CONTEXT};
use crate::{InputError, Prompt, Renderer, Stage, Style, Trajectory, Warning, head_tail, siren};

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

/// The point in a run just after one of the caller's messages.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[non_exhaustive]
pub struct Step {
    pub message: usize,
    /// Where that message holds several results, or results and text, which this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    pub stage: Stage,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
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
    pub reads: Vec<Read>,
    /// False if the window is only there to score an earlier step.
    pub judges_whole: bool,
}

/// A place to judge a window: its first `end` tokens, or the parts of the turn that ends there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Read {
    pub end: usize,
    pub step: Option<Step>,
    /// In order, and never empty if there is a step.
    pub parts: Vec<Part>,
}

/// A message's own tokens: its text, or one of its calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    pub tokens: Range<usize>,
    pub call: Option<usize>,
}

impl Plan {
    /// Without `every_step`, windows are read only at their ends.
    pub fn new(
        renderer: &Renderer,
        trajectory: &Trajectory,
        context: usize,
        overflow: Overflow,
        every_step: bool,
    ) -> Result<Self, InputError> {
        if renderer.style().siren_length.is_some() {
            return siren::plan(renderer, trajectory, context, overflow, every_step);
        }
        let question = renderer.question().map_or(&[][..], |question| &question.ids);
        let context = context.saturating_sub(question.len());
        let Style { scope, is_raw, .. } = renderer.style();
        if scope.is_some() && every_step {
            let problem = "cannot be scored by a probe that pools over one part of a run";
            return Err(InputError::invalid("steps", problem));
        }
        // Windows are cut at turns, and would each need their own part of a scope.
        let is_whole = scope.is_some() || is_raw && overflow == Overflow::Windows;
        let may_overflow = overflow != Overflow::Refuse && context >= MIN_CONTEXT && !is_whole;
        let limit = renderer.max_tokens.min(if may_overflow { usize::MAX } else { context });
        let mut prompt = renderer.render_within(trajectory, limit)?.ok_or_else(|| {
            if limit == renderer.max_tokens {
                return renderer.too_many_tokens();
            }
            let remedy = if context < MIN_CONTEXT || is_whole {
                "raise `context`"
            } else {
                "choose another `overflow` policy"
            };
            past_the_context(context, remedy)
        })?;
        let (tokens, mut warnings) = (prompt.token_ids.len(), std::mem::take(&mut prompt.warnings));
        let mut windows = match overflow {
            _ if tokens <= context => vec![leading_turns(&prompt, &prompt.turns, true)],
            Overflow::HeadTail => head_tail::split(&prompt, context, every_step, &mut warnings)?,
            _ => windows::split(renderer, &prompt, context, &mut warnings),
        };
        if !every_step {
            for window in &mut windows {
                window.reads.drain(..window.reads.len() - 1);
            }
        }
        if !question.is_empty() {
            windows = ask(&windows, question)?;
        }
        let scoped = scope.map(|scope| scope.spans(&prompt, renderer.closing().ids.len()));
        let scoped = scoped.transpose()?.unwrap_or_default();
        Ok(Self { windows, tokens, text: prompt.text, warnings, scoped })
    }

    /// The tokens to pool for a read that ends at `end`: all before it, or those of the scope.
    pub fn spans_to(&self, end: usize) -> Vec<Range<usize>> {
        if self.scoped.is_empty() {
            Vec::from_iter(iter::once(0..end))
        } else {
            self.scoped.clone()
        }
    }
}

/// A window for each read, with the question after it. They share their tokens in the cache.
fn ask(windows: &[Window], question: &[u32]) -> Result<Vec<Window>, InputError> {
    let reads =
        windows.iter().flat_map(|window| window.reads.iter().map(move |read| (window, read)));
    if reads.clone().count() > MAX_TAILS {
        return Err(InputError::TooLong(format!(
            "a judge answers at most {MAX_TAILS} times for one trajectory; ask for no steps"
        )));
    }
    let asked = |(window, read): (&Window, &Read)| Window {
        tokens: [&window.tokens[..read.end], question].concat(),
        reads: vec![Read { end: read.end + question.len(), ..read.clone() }],
        judges_whole: window.judges_whole && read.end == window.tokens.len(),
    };
    Ok(reads.map(asked).collect())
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
