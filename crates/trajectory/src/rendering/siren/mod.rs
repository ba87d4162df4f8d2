//! The rendering of `llm-siren` 0.2, which heads in its format were fitted on.
//!
//! It is kept to the token, faults included, and warnings name what it loses. The one departure is
//! that the text of a control token in content stays text.

mod python;
mod tools;
mod turns;

use super::prompt::Prompt;
use super::renderer::{Renderer, check_size};
use crate::error::InputError;
use crate::model::{Trajectory, Warning, WarningKind, warning};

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
