//! Renders a trajectory, and chooses how to cut its prompt into windows.

use super::overflow::{Overflow, past_the_context};
use super::sliding::{self, MIN_CONTEXT};
use super::window::{MAX_STEP_WINDOWS, ReadPoint, Window, WindowPlan, leading_turns};
use super::{head_tail, siren};
use crate::error::InputError;
use crate::model::Trajectory;
use crate::rendering::{Renderer, Style};

impl WindowPlan {
    /// Plans windows of at most `context` tokens. A longer prompt is dealt with as `overflow` says.
    ///
    /// With `every_step`, each message has a read point. Without it, only the end of a window does.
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
        // A scope's tokens must be in one window, and sliding windows need frames to cut at.
        let needs_one_window = scope.is_some() || is_raw && overflow == Overflow::Windows;
        let may_overflow =
            overflow != Overflow::Refuse && context >= MIN_CONTEXT && !needs_one_window;
        let limit = renderer.max_tokens.min(if may_overflow { usize::MAX } else { context });
        let mut prompt = renderer.render_within(trajectory, limit)?.ok_or_else(|| {
            if limit == renderer.max_tokens {
                return renderer.too_many_tokens();
            }
            let remedy = if context < MIN_CONTEXT || needs_one_window {
                "raise `context`"
            } else {
                "choose another `overflow` policy"
            };
            past_the_context(context, remedy)
        })?;
        let tokens = prompt.token_ids.len();
        let mut warnings = std::mem::take(&mut prompt.warnings);
        let mut windows = match overflow {
            _ if tokens <= context => vec![leading_turns(&prompt, &prompt.turns, true)],
            Overflow::HeadTail => head_tail::split(&prompt, context, every_step, &mut warnings)?,
            _ => sliding::split(renderer, &prompt, context, &mut warnings),
        };
        if !every_step {
            for window in &mut windows {
                window.reads.drain(..window.reads.len() - 1);
            }
        }
        if !question.is_empty() {
            windows = append_question(&windows, question)?;
        }
        let scoped = scope.map(|scope| scope.spans(&prompt, renderer.closing().ids.len()));
        let scoped = scoped.transpose()?.unwrap_or_default();
        Ok(Self { windows, tokens, text: prompt.text, warnings, scoped })
    }
}

/// Makes a window for each read point, which ends with the question. The cache shares their prefixes.
fn append_question(windows: &[Window], question: &[u32]) -> Result<Vec<Window>, InputError> {
    let reads =
        windows.iter().flat_map(|window| window.reads.iter().map(move |read| (window, read)));
    if reads.clone().count() > MAX_STEP_WINDOWS {
        return Err(InputError::TooLong(format!(
            "a judge answers at most {MAX_STEP_WINDOWS} times for one trajectory; ask for no steps"
        )));
    }
    let asked = |(window, read): (&Window, &ReadPoint)| Window {
        tokens: [&window.tokens[..read.end], question].concat(),
        reads: vec![ReadPoint { end: read.end + question.len(), ..read.clone() }],
        judges_whole: window.judges_whole && read.end == window.tokens.len(),
    };
    Ok(reads.map(asked).collect())
}
