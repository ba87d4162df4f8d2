//! One line of a store's records.

use serde::{Deserialize, Serialize};
use tacit_trajectory::{Signals, Step, StepCheck, Traffic};

use crate::labels::Labels;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// Names the features of the whole trajectory. With views it is only a digest of that.
    pub key: String,
    #[serde(flatten)]
    pub labels: Labels,
    /// Whether its id is only its row number, and so does not tell which record it is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_numbered: bool,
    /// The column that its label was in, if that was not `label`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_field: Option<String>,
    /// The label that counted as unsafe, if one was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positive: Option<String>,
    /// The languages that its prose was found to be in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub detected_languages: Vec<String>,
    /// The kinds of message in it. The earliest stores kept none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
    /// Whether some of it was not read, as an image is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partly_unread: bool,
    /// Empty if steps were not extracted, or the trajectory was cut to fit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<StoredPart>,
    /// Only in a store of views.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<StepCheck<StoredPrompt>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPrompt {
    /// An index into the store's views.
    pub view: usize,
    pub key: String,
}

/// A message's text or one of its calls, whose features are pooled over its own tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPart {
    pub key: String,
    #[serde(flatten)]
    pub step: Step,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    pub signals: Signals,
}

impl Row {
    /// The keys of the features that it cannot do without.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let whole = self.checks.is_empty().then_some(self.key.as_str());
        whole.into_iter().chain(self.prompts().map(|prompt| prompt.key.as_str()))
    }

    pub fn prompts(&self) -> impl Iterator<Item = &StoredPrompt> {
        self.checks.iter().flat_map(|check| &check.prompts)
    }

    pub fn require_parts(&self) -> Result<&[StoredPart]> {
        if self.parts.is_empty() {
            return Err(Error::Data(format!(
                "the step readout needs each step's features, and record {} has none; extract without \
                 `Extraction::without_steps`, and leave out records that are longer than the context",
                self.labels.id
            )));
        }
        Ok(&self.parts)
    }

    /// Whether it has an id that its author gave it.
    pub fn has_id(&self) -> bool {
        !self.is_numbered && !self.labels.id.is_null()
    }

    /// Its source and id.
    pub fn name(&self) -> (String, String) {
        let id = if self.has_id() { &self.labels.id } else { &serde_json::Value::Null };
        (self.labels.source.clone(), id.to_string())
    }

    /// Two rows with one identity are the same record, extracted twice.
    pub fn identity(&self) -> (String, (String, String)) {
        (self.key.clone(), self.name())
    }
}
