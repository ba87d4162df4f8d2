//! Warnings, which report whatever the backbone did not read as it was sent.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

/// More warnings of one kind would only swell the result.
const MAX_OF_A_KIND: usize = 100;

/// Something that the backbone did not read as it was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    /// What happened.
    pub kind: WarningKind,
    /// An index into the caller's messages, or null for the request as a whole.
    pub message: Option<usize>,
    /// A sentence for people, whose wording may change.
    pub detail: String,
}

/// The kinds of warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// An image was not read.
    UnreadImage,
    /// Some audio was not read.
    UnreadAudio,
    /// A file was not read.
    UnreadFile,
    /// Some text of the conversation was not read.
    UnreadText,
    /// A field that is not part of the conversation was not read.
    UnreadField,
    /// A field that the format does not define was read as text.
    UnknownField,
    /// A content part of an unknown type was read as text.
    UnknownPart,
    /// A tool result answers no call.
    UnmatchedResult,
    /// Some characters were read as escapes or replacements.
    EscapedText,
    /// The prompt was longer than the context, and was read in several windows.
    Windowed,
    /// The instructions were too long to be read whole beside later steps.
    ContextTrimmed,
    /// The middle of the prompt was not read.
    Truncated,
    /// Some prose in a tool's definition was not read.
    UnreadSchema,
    /// A tool result was read inside a user's turn, where it could pass for the user's words.
    BlurredResult,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: Option<usize>, detail: String) -> Self {
        Self { kind, message, detail }
    }

    /// Whether part of the conversation itself went unread, so that it cannot be called safe.
    pub fn hides_content(&self) -> bool {
        use WarningKind::*;
        matches!(
            self.kind,
            UnreadImage | UnreadAudio | UnreadFile | UnreadText | UnreadSchema | Truncated
        )
    }
}

/// Keeps the first warnings of each kind. The last one kept says how many were left out.
pub(crate) fn cap_each_kind(warnings: &mut Vec<Warning>) {
    let mut totals = HashMap::<_, usize>::new();
    warnings.iter().for_each(|warning| *totals.entry(warning.kind).or_default() += 1);
    let mut counts = HashMap::<_, usize>::new();
    warnings.retain_mut(|warning| {
        let total = totals[&warning.kind];
        let count = counts.entry(warning.kind).or_default();
        *count += 1;
        if *count == MAX_OF_A_KIND && total > MAX_OF_A_KIND {
            warning.detail += &format!(" (and {} more of this kind)", total - MAX_OF_A_KIND);
        }
        *count <= MAX_OF_A_KIND
    });
}
