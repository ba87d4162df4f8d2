//! All that a bundle's manifest says about its probe.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Contract;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    pub readout: Readout,
    pub name: String,
    /// A score at or above it is unsafe.
    pub threshold: f32,
    /// In ISO 639-3. It has no basis to call any other safe. Empty if they are not known.
    #[serde(default)]
    pub languages: Vec<String>,
    pub contract: Contract,
    pub canaries: Vec<Canary>,
    pub training: Training,
}

/// How a probe was selected and fitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Readout {
    #[default]
    Probe,
    Ensemble,
    Multilayer,
    /// Reads each step's own tokens, and a run takes its worst step.
    Step,
    /// The backbone's own answer to a question, from two rows of its LM head.
    Judge,
}

/// An input with its output at fitting time, which shows whether a device still computes the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    pub trajectory: Value,
    pub logit: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Training {
    /// The arithmetic that the features were extracted in.
    pub dtype: String,
    pub seed: u64,
    pub max_layer: Option<usize>,
    /// What the threshold was set for, if it is not one half.
    pub false_alarm_rate: Option<f64>,
    /// Out of fold, averaged over sources.
    pub validation_f1: Option<f64>,
    /// The same, of the best model of each layer alone.
    pub f1_by_layer: Vec<(usize, f64)>,
    /// Digests of the groups and prompts fitted on, so that an evaluation can tell what is fresh.
    pub groups: Vec<String>,
    pub prompts: Vec<String>,
}

impl Description {
    pub fn new(name: String, contract: Contract) -> Self {
        let (readout, languages, canaries, training) = Default::default();
        Self { readout, name, threshold: 0.5, languages, contract, canaries, training }
    }

    pub fn knows_language(&self, code: &str) -> bool {
        self.languages.is_empty() || self.languages.iter().any(|known| known == code)
    }
}

impl FromStr for Readout {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.into()).map_err(|error| error.to_string())
    }
}

impl Display for Readout {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
