//! The rendering of `llm-siren` 0.2, which heads in its format were fitted on.
//!
//! It is kept to the token, faults included, and warnings name what it loses. The one departure is
//! that the text of a control token in content stays text.

mod python;
mod tools;
mod turns;

use crate::head_tail::{both_ends, truncated};
use crate::plan::{MAX_TAILS, past_the_context};
use crate::render::check_size;
use crate::{InputError, MAX_PROMPT_BYTES, Overflow, Part, Plan, Prompt, Read, Renderer};
use crate::{Trajectory, Warning, WarningKind, Window, warning};

/// The prompt of the first `messages` messages.
pub fn render(
    renderer: &Renderer,
    trajectory: &Trajectory,
    messages: usize,
) -> Result<Prompt, InputError> {
    let mut warnings = trajectory.warnings.clone();
    let turns = turns::of(&trajectory.tools, &trajectory.messages[..messages], &mut warnings);
    check_size(turns.iter().map(|turn| turn.text.len()).sum())?;
    if turns.iter().any(|turn| renderer.surely_exceeds(&turn.text, renderer.max_tokens)) {
        return Err(renderer.too_many_tokens());
    }
    let failed =
        |error: String| InputError::invalid("the text", format!("cannot be rendered: {error}"));

    let is_unused = |&guard: &char| turns.iter().all(|turn| !turn.text.contains(guard));
    let guard = ('\u{fdd0}'..='\u{fdef}').find(is_unused);
    let guard = guard.ok_or_else(|| failed("it holds every noncharacter".into()))?;
    let defused: Vec<_> =
        turns.iter().map(|turn| renderer.tokenizer.defuse(&turn.text, guard)).collect();
    let contents = turns.iter().zip(&defused).map(|(turn, text)| (turn.role, text.as_str()));
    let prompt = renderer.template.apply(contents).map_err(|error| failed(error.to_string()))?;
    let encoded = renderer.tokenizer.encode_defused(&prompt, guard);
    let (text, encoded) = encoded.map_err(|error| failed(error.to_string()))?;

    let mut unread = |message, detail: &str| {
        warnings.push(Warning::new(WarningKind::UnreadText, message, detail.into()));
    };
    let mut rest = text.as_str();
    for turn in &turns {
        match rest.split_once(turn.text.trim()) {
            Some((_, after)) => rest = after,
            None => unread(turn.message, "the chat template left out some of this turn"),
        }
    }
    if !encoded.whole {
        unread(None, "the tokenizer cannot spell some of the text");
    }
    warning::abridge(&mut warnings);
    Ok(Prompt { text, token_ids: encoded.ids, warnings, turns: Vec::new() })
}

/// A later message can change the tokens of an earlier one, so each step has a window of its own.
pub fn plan(
    renderer: &Renderer,
    trajectory: &Trajectory,
    context: usize,
    overflow: Overflow,
    every_step: bool,
) -> Result<Plan, InputError> {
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
    if every_step && (count > MAX_TAILS || count * text.len() > 4 * MAX_PROMPT_BYTES) {
        return Err(InputError::TooLong(
            "this head renders each step anew, and the trajectory is too long for that; ask for no steps"
                .into(),
        ));
    }
    if tokens > context {
        warnings.push(truncated(tokens, context, None));
    }
    let window = |tokens: Vec<u32>, messages: usize| {
        let tokens = both_ends(&tokens, context);
        let (end, step) = (tokens.len(), trajectory.messages[messages - 1].step());
        let reads = vec![Read { end, step, parts: vec![Part { tokens: 0..end, call: None }] }];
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
    Ok(Plan { scoped: Vec::new(), windows, tokens, text, warnings })
}
