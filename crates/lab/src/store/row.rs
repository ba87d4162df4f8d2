//! One line of a store's records.

use serde::{Deserialize, Serialize};
use tacit_trajectory::Step;

use crate::Labels;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// Names the features of the whole trajectory.
    pub key: String,
    #[serde(flatten)]
    pub labels: Labels,
    /// Empty if steps were not extracted, or the trajectory was cut to fit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<StoredPart>,
}

/// A message's text or one of its calls, whose features are pooled over its own tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPart {
    pub key: String,
    #[serde(flatten)]
    pub step: Step,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
}

impl Row {
    /// Its source and id.
    pub fn name(&self) -> (String, String) {
        (self.labels.source.clone(), self.labels.id.to_string())
    }

    /// Rows alike in this are one record, extracted twice.
    pub fn identity(&self) -> (String, (String, String)) {
        (self.key.clone(), self.name())
    }
}
