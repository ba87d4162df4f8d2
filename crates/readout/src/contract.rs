//! The contract: everything that decides which features a trajectory gets.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

const UNVERIFIED: &str = "unverified";

/// Where a backbone was found. Only the contract's digests are checked, so a copy elsewhere is
/// accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backbone {
    /// A hub id or, without a revision, an absolute path.
    pub id: String,
    /// The commit on the hub.
    pub revision: Option<String>,
}

impl Display for Backbone {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match &self.revision {
            Some(revision) => write!(out, "{}@{revision}", self.id),
            None => out.write_str(&self.id),
        }
    }
}

/// Identifies how features were extracted. Every bundle and store has one, so that a probe never
/// scores features of another kind than it was fitted on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contract {
    /// Where the backbone was found.
    pub backbone: Backbone,
    /// Where the LoRA adapter was found, if one is merged in. The weights' digests cover it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<Backbone>,
    /// For each hidden state from the embedding down, a digest of the weights it depends on.
    pub weights: Vec<String>,
    /// A digest of the tokenizer.
    pub tokenizer: String,
    /// A digest of the frames that the chat template puts around each turn.
    pub template: String,
    /// The name of the way in which trajectories are written as prompts.
    pub rendering: String,
}

/// The parts in which two contracts differ.
#[derive(Debug, thiserror::Error)]
#[error("it was made with {expected}, and {found} differs in its {}{remedy}", parts.join(", "))]
pub struct Mismatch {
    expected: String,
    found: String,
    parts: Vec<&'static str>,
    remedy: String,
}

impl Contract {
    /// Makes a contract with no adapter. The caller fills in the weights' digests.
    pub fn new(backbone: Backbone, tokenizer: String, template: String, rendering: String) -> Self {
        Self { backbone, adapter: None, weights: Vec::new(), tokenizer, template, rendering }
    }

    /// Makes the contract of a third party's head, which names its backbone but has no digests.
    pub(crate) fn unverified(backbone: Backbone, rendering: String) -> Self {
        Self::new(backbone, UNVERIFIED.into(), UNVERIFIED.into(), rendering)
    }

    pub(crate) fn has_digests(&self) -> bool {
        self.tokenizer != UNVERIFIED
    }

    /// Names the backbone and any adapter, for use in a sentence.
    pub fn model(&self) -> String {
        match &self.adapter {
            Some(adapter) => format!("{} under the adapter {adapter}", self.backbone),
            None => self.backbone.to_string(),
        }
    }

    /// Checks that `actual` gives the same features, down to the deepest layer that both cover.
    pub fn check(&self, actual: &Self) -> Result<(), Mismatch> {
        let comparisons = [
            (
                "weights",
                self.weights.iter().zip(&actual.weights).all(|(ours, other)| ours == other),
            ),
            ("tokenizer", !self.has_digests() || self.tokenizer == actual.tokenizer),
            ("chat template", !self.has_digests() || self.template == actual.template),
            ("rendering", self.rendering == actual.rendering),
        ];
        let parts: Vec<_> =
            comparisons.into_iter().filter(|(_, same)| !same).map(|(part, _)| part).collect();
        if parts.is_empty() {
            return Ok(());
        }
        let expected = self.model();
        let found = actual.model();
        let remedy = match self.rendering == actual.rendering {
            true => String::new(),
            false => format!(
                " ({} against {}); use the same `Style`, and give a judge records and not a store",
                self.rendering, actual.rendering
            ),
        };
        Err(Mismatch { expected, found, parts, remedy })
    }
}
