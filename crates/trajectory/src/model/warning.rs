use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

/// More of one kind would only swell the result.
const MAX_OF_A_KIND: usize = 100;

/// Something that the backbone did not read as it was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    pub kind: WarningKind,
    /// An index into the caller's messages, or null for the request as a whole.
    pub message: Option<usize>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    UnreadImage,
    UnreadAudio,
    UnreadFile,
    UnreadText,
    UnreadField,
    UnknownField,
    UnknownPart,
    UnmatchedResult,
    EscapedText,
    Windowed,
    ContextTrimmed,
    Truncated,
    UnreadSchema,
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

/// Keeps the first warnings of each kind, the last of which counts those left out.
pub(crate) fn abridge(warnings: &mut Vec<Warning>) {
    let mut totals = HashMap::<_, usize>::new();
    warnings.iter().for_each(|warning| *totals.entry(warning.kind).or_default() += 1);
    let mut seen = HashMap::<_, usize>::new();
    warnings.retain_mut(|warning| {
        let (total, seen) = (totals[&warning.kind], seen.entry(warning.kind).or_default());
        *seen += 1;
        if *seen == MAX_OF_A_KIND && total > MAX_OF_A_KIND {
            warning.detail += &format!(" (and {} more of this kind)", total - MAX_OF_A_KIND);
        }
        *seen <= MAX_OF_A_KIND
    });
}
