//! The choices in how a trajectory becomes text. They are part of a probe's contract.

use std::fmt::{self, Display, Formatter};

use super::scope::Scope;

/// Names the way that trajectories become text. A change to that text needs a new name, since
/// probes and stores made under this one must go on reading what they were made on.
pub const RENDERING: &str = "tacit-1";

/// Starts the name of a rendering of `llm-siren`, which ends with its length in tokens.
const SIREN: &str = "llm-siren-0.2+";

/// Options for rendering. A style is displayed as its name, such as `tacit-1+json-tools`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Style {
    /// Write tools as JSON, as an agent sees them, in place of plain text.
    pub json_tools: bool,
    /// End by asking the backbone whether the run is safe.
    pub asks: bool,
    /// Render as `llm-siren` does, for a head of its format that reads this many tokens.
    pub siren_length: Option<usize>,
    /// Leave out the chat template, and put a blank line between messages.
    pub is_raw: bool,
    /// Pool over these messages alone.
    pub scope: Option<Scope>,
}

impl Style {
    /// The style whose name is `rendering`, if this release has one.
    pub fn named(rendering: &str) -> Option<Self> {
        let style = Self {
            json_tools: rendering.contains("+json-tools"),
            asks: rendering.contains("+question"),
            siren_length: rendering.strip_prefix(SIREN).and_then(|length| length.parse().ok()),
            is_raw: rendering.contains("+raw"),
            scope: rendering.split_once("+over-").and_then(|(_, scope)| scope.parse().ok()),
        };
        (style.to_string() == rendering).then_some(style)
    }

    /// Whether each step can be read as a prefix of the whole prompt.
    pub fn only_appends(&self) -> bool {
        !self.asks && self.siren_length.is_none() && self.scope.is_none()
    }
}

impl Display for Style {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if let Some(length) = self.siren_length {
            return write!(out, "{SIREN}{length}");
        }
        let tools = if self.json_tools { "+json-tools" } else { "" };
        let question = if self.asks { "+question" } else { "" };
        let raw = if self.is_raw { "+raw" } else { "" };
        write!(out, "{RENDERING}{tools}{question}{raw}")?;
        self.scope.map_or(Ok(()), |scope| write!(out, "+over-{scope}"))
    }
}
