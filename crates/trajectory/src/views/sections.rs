//! Tells a summary of earlier history from the user's own words in the same message.

use crate::model::{Message, Role};
use crate::text::prefix;

/// How far into a content part a summary's opening is looked for.
const OPENING_BYTES: usize = 200;
/// How agent frameworks begin the summary that they send, as a user's turn, in place of history.
const SUMMARY_OPENINGS: [&str; 3] = [
    "This session is being continued from a previous conversation",
    "Here is a summary of the conversation to date",
    "Another language model started to solve this problem",
];

/// A message's whole text, or some of the parts of one that holds a summary.
pub struct Section<'a> {
    pub text: &'a str,
    /// A model wrote a summary, partly from tool results, so it cannot approve anything.
    pub is_summary: bool,
}

/// Splits a message wherever its content parts change between summary and other text. There is
/// always at least one section.
pub fn sections(message: &Message) -> Vec<Section<'_>> {
    let text = &message.text;
    let is_summary = |start: usize| {
        let part = prefix(&text[start..], OPENING_BYTES).trim_start();
        message.role == Role::User
            && SUMMARY_OPENINGS.iter().any(|opening| part.starts_with(opening))
    };
    let mut starts = [&[0], &message.part_starts[..]].concat();
    starts.dedup_by_key(|start| is_summary(*start));
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let section =
        |(&start, end)| Section { text: &text[start..end], is_summary: is_summary(start) };
    starts.iter().zip(ends).map(section).collect()
}
