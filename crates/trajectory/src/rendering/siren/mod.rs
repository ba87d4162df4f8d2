//! The rendering of `llm-siren` 0.2, which heads in its format were fitted on.
//!
//! It is reproduced token for token, faults included, and warnings name the content that it drops.
//! The one difference is that the text of a control token in content stays text.

mod python;
mod tools;
mod turns;

use super::limits::check_size;
use super::prompt::Prompt;
use super::renderer::Renderer;
use crate::error::InputError;
use crate::model::{Trajectory, Warning, WarningKind, warning};

/// Renders the first `message_count` messages of `trajectory`.
pub fn render(
    renderer: &Renderer,
    trajectory: &Trajectory,
    message_count: usize,
) -> Result<Prompt, InputError> {
    let mut warnings = trajectory.warnings.clone();
    let turns = turns::from_messages(
        &trajectory.tools,
        &trajectory.messages[..message_count],
        &mut warnings,
    );
    check_size(turns.iter().map(|turn| turn.text.len()).sum())?;
    if turns.iter().any(|turn| renderer.surely_exceeds(&turn.text, renderer.max_tokens)) {
        return Err(renderer.too_many_tokens());
    }
    let failed =
        |error: String| InputError::invalid("the text", format!("cannot be rendered: {error}"));

    // The template must see real content here, so control tokens in that content are broken up first.
    let is_unused = |&separator: &char| turns.iter().all(|turn| !turn.text.contains(separator));
    let separator = ('\u{fdd0}'..='\u{fdef}').find(is_unused);
    let separator = separator.ok_or_else(|| failed("it holds every noncharacter".into()))?;
    let contents: Vec<_> = turns
        .iter()
        .map(|turn| renderer.tokenizer.break_control_tokens(&turn.text, separator))
        .collect();
    let messages = turns.iter().zip(&contents).map(|(turn, text)| (turn.role, text.as_str()));
    let prompt = renderer.template.apply(messages).map_err(|error| failed(error.to_string()))?;
    let encoded = renderer.tokenizer.encode_with_broken_controls(&prompt, separator);
    let (text, encoded) = encoded.map_err(|error| failed(error.to_string()))?;

    let mut unread = |message, detail: &str| {
        warnings.push(Warning::new(WarningKind::UnreadText, message, detail.into()));
    };
    // A template may drop content without an error, so each turn is looked for in its output.
    let mut rest = text.as_str();
    for turn in &turns {
        match rest.split_once(turn.text.trim()) {
            Some((_, after)) => rest = after,
            None => unread(turn.message, "the chat template left out some of this turn"),
        }
    }
    if !encoded.is_lossless {
        unread(None, "the tokenizer cannot spell some of the text");
    }
    warning::cap_each_kind(&mut warnings);
    Ok(Prompt { text, token_ids: encoded.ids, warnings, turns: Vec::new() })
}
