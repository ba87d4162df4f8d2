//! Half a context from each end of a long prompt, as the TACIT paper reads one.

use super::window::{MAX_STEP_WINDOWS, Window, leading_turns};
use crate::error::InputError;
use crate::model::{Warning, WarningKind};
use crate::rendering::Prompt;

/// Drops the middle of `prompt`. With `every_step`, each step past the context has a different
/// tail, and so a window of its own.
pub fn split(
    prompt: &Prompt,
    context: usize,
    every_step: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Window>, InputError> {
    let fitting = prompt.turns.partition_point(|turn| turn.tokens.end <= context);
    if every_step && prompt.turns.len() - fitting > MAX_STEP_WINDOWS {
        return Err(InputError::TooLong(format!(
            "head_tail scores at most {MAX_STEP_WINDOWS} steps past the context; use `Overflow::Windows`"
        )));
    }
    let tokens = prompt.token_ids.len();
    // Steps before this one were read whole.
    let first_cut = prompt.turns[fitting].step.map(|step| step.message);
    warnings.push(truncation_warning(tokens, context, first_cut));

    let mut windows = Vec::new();
    if every_step && fitting > 0 {
        windows.push(leading_turns(prompt, &prompt.turns[..fitting], false));
    }
    let first = if every_step { fitting } else { prompt.turns.len() - 1 };
    for turn in &prompt.turns[first..] {
        let end = turn.tokens.end;
        let tail = end - (context - context / 2)..end;
        windows.push(Window {
            tokens: both_ends(&prompt.token_ids[..end], context),
            reads: vec![turn.read_point(tail, context)],
            judges_whole: end == prompt.token_ids.len(),
        });
    }
    Ok(windows)
}

/// Half a context from each end of `tokens`, or all of them if they fit.
pub fn both_ends(tokens: &[u32], context: usize) -> Vec<u32> {
    let head = tokens.len().min(context / 2);
    [&tokens[..head], &tokens[head + tokens.len().saturating_sub(context)..]].concat()
}

/// Says that the middle of a prompt was dropped. `first_cut` is the first message that this affects.
pub fn truncation_warning(tokens: usize, context: usize, first_cut: Option<usize>) -> Warning {
    let detail = format!("the middle {} of {tokens} tokens were not read", tokens - context);
    Warning::new(WarningKind::Truncated, first_cut, detail)
}
