//! Windows for a head in the format of `llm-siren`.

use super::head_tail::{both_ends, truncation_warning};
use super::overflow::{Overflow, past_the_context};
use super::window::{MAX_STEP_WINDOWS, ReadPoint, Window, WindowPlan};
use crate::error::InputError;
use crate::model::Trajectory;
use crate::rendering::siren::render;
use crate::rendering::{ContentSpan, MAX_PROMPT_BYTES, Prompt, Renderer};

/// A later message can change the tokens of an earlier one, so each step has a window of its own.
pub fn plan(
    renderer: &Renderer,
    trajectory: &Trajectory,
    context: usize,
    overflow: Overflow,
    every_step: bool,
) -> Result<WindowPlan, InputError> {
    let count = trajectory.messages.len();
    let Prompt { text, token_ids, mut warnings, .. } = render(renderer, trajectory, count)?;
    let tokens = token_ids.len();
    if tokens == 0 {
        return Err(InputError::Empty("this head finds nothing to read in the messages".into()));
    }
    if tokens > renderer.max_tokens {
        return Err(renderer.too_many_tokens());
    }
    if tokens > context && overflow == Overflow::Refuse {
        return Err(past_the_context(context, "choose another `overflow` policy"));
    }
    if every_step && (count > MAX_STEP_WINDOWS || count * text.len() > 4 * MAX_PROMPT_BYTES) {
        return Err(InputError::TooLong(
            "this head renders each step anew, and the trajectory is too long for that; ask for no steps"
                .into(),
        ));
    }
    if tokens > context {
        warnings.push(truncation_warning(tokens, context, None));
    }
    let window = |tokens: Vec<u32>, messages: usize| {
        let tokens = both_ends(&tokens, context);
        let end = tokens.len();
        let step = trajectory.messages[messages - 1].step();
        let reads =
            vec![ReadPoint { end, step, parts: vec![ContentSpan { tokens: 0..end, call: None }] }];
        Window { tokens, reads, judges_whole: messages == count }
    };
    let mut windows = Vec::new();
    for messages in (1..count).filter(|_| every_step) {
        if trajectory.messages[messages - 1].step().is_some() {
            let prefix = render(renderer, trajectory, messages)?.token_ids;
            windows.extend((!prefix.is_empty()).then(|| window(prefix, messages)));
        }
    }
    windows.push(window(token_ids, count));
    Ok(WindowPlan { scoped: Vec::new(), windows, tokens, text, warnings })
}
