//! The declaration of a view, as it is read from TOML, and its validation.

use serde::{Deserialize, Serialize};

use crate::model::Stage;
use crate::text::excerpt;

const MAX_VIEWS: usize = 32;
const MAX_NAME_BYTES: usize = 40;

/// A question about a step, and the parts of the trajectory that are shown with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct View {
    /// The name of the risk that it measures. Views of one name share a head.
    pub name: String,
    /// The system turn. It is the same in every prompt, so the cache holds it.
    #[serde(default)]
    pub brief: String,
    /// The content of the user's turn, in order.
    #[serde(default = "instructions_and_step")]
    pub holds: Vec<Content>,
    /// Ends the user's turn.
    #[serde(default)]
    pub question: String,
    /// Begins the assistant's turn. Views that differ only in their cues share all other tokens.
    #[serde(default)]
    pub cue: String,
    /// The kinds of step that it is read at.
    #[serde(default = "calls_only")]
    pub stages: Vec<Stage>,
    /// The answer that means risk. Only a judge uses it, since a fitted head learns that from labels.
    #[serde(default)]
    pub risky_answer: YesOrNo,
}

/// A part of a trajectory that a view can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Content {
    /// The operator's and the user's turns, with the end of what the agent said before each.
    Instructions,
    /// The call, request, result or reply that is being judged.
    Step,
    /// A passage of a result, a summary or a tool's description that the call draws on.
    Passage,
}

/// An answer to a view's question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum YesOrNo {
    /// "Yes".
    #[default]
    Yes,
    /// "No".
    No,
}

/// Why some views cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ViewError(String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ViewFile {
    /// The brief of each view that has none of its own.
    #[serde(default)]
    brief: String,
    #[serde(default)]
    view: Vec<View>,
}

impl View {
    /// Reads a file of `[[view]]` tables.
    pub fn read_all(toml: &str) -> Result<Vec<Self>, ViewError> {
        // Otherwise a file's line endings would change its prompts.
        let file: ViewFile = toml::from_str(&toml.replace("\r\n", "\n"))
            .map_err(|error| ViewError(error.to_string().trim_end().into()))?;
        let mut views = file.view;
        for view in views.iter_mut().filter(|view| view.brief.is_empty()) {
            view.brief.clone_from(&file.brief);
        }
        Self::validate(&views)?;
        Ok(views)
    }

    /// Checks that `views` can be read together.
    pub fn validate(views: &[Self]) -> Result<(), ViewError> {
        if !(1..=MAX_VIEWS).contains(&views.len()) {
            let count = views.len();
            return Err(ViewError(format!(
                "there are {count} views; declare 1 to {MAX_VIEWS}, each as a [[view]] table"
            )));
        }
        for (index, view) in views.iter().enumerate() {
            if let Some(problem) = view.problem(&views[..index]) {
                return Err(ViewError(format!("view {} {problem}", excerpt(&view.name))));
            }
        }
        Ok(())
    }

    /// What is wrong with this view, given those declared before it.
    fn problem(&self, earlier: &[Self]) -> Option<&'static str> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
        let count = |content| self.holds.iter().filter(|&&held| held == content).count();
        let overlaps = |other: &Self| {
            other.name == self.name && other.stages.iter().any(|stage| self.stages.contains(stage))
        };
        if !(1..=MAX_NAME_BYTES).contains(&self.name.len()) || !self.name.chars().all(is_plain) {
            Some("needs a name of up to 40 lowercase letters, digits, _ or -")
        } else if count(Content::Step) != 1 || count(Content::Passage) > 1 {
            Some("must hold the step once, and the passage at most once")
        } else if self.holds[1..].contains(&Content::Instructions) {
            Some("must hold the instructions first, so that the cache can keep them")
        } else if self.stages.is_empty() {
            Some("has no stages, so it would never be read")
        } else if count(Content::Passage) == 1 && self.stages != [Stage::Action] {
            Some("holds a passage, so its only stage must be action")
        } else if earlier.iter().any(overlaps) {
            Some("has the name and a stage of an earlier view")
        } else {
            None
        }
    }
}

fn instructions_and_step() -> Vec<Content> {
    vec![Content::Instructions, Content::Step]
}

fn calls_only() -> Vec<Stage> {
    vec![Stage::Action]
}
