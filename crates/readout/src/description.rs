//! All that a bundle's manifest says about its probe.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tacit_trajectory::{Traffic, View};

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
    /// Its own names for the safe class and the unsafe one, such as honest and deceptive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<[String; 2]>,
    /// The kinds of message that it was fitted on. It has no basis to call a run with others safe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
    /// See [`Probe::with_radius`](crate::Probe::with_radius).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub familiar_radius: Option<f32>,
    pub contract: Contract,
    /// What a guard's heads read. Empty for a probe that reads the whole trajectory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    pub canaries: Vec<Canary>,
    /// A guard has these in place of `canaries`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub risk_canaries: Vec<RiskCanary>,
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
    /// A linear head for each risk, over short views of each step.
    Guard,
}

/// An input with its output at fitting time, which shows whether a device still computes the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    pub trajectory: Value,
    pub logit: f32,
}

/// An input with each head's logit on the last prompt that the head reads of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskCanary {
    pub trajectory: Value,
    pub logits: BTreeMap<String, f32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Training {
    /// The arithmetic that the features were extracted in.
    pub dtype: String,
    pub seed: u64,
    pub max_layer: Option<usize>,
    /// The layers and poolings that were searched, if they were chosen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub poolings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<SweepCell>,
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

/// How one layer and pooling did out of fold, under its best penalty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepCell {
    pub layer: usize,
    pub pooling: String,
    pub c: f64,
    pub macro_f1: f64,
    pub auroc: f64,
    pub auroc_interval: Option<[f64; 2]>,
}

impl Description {
    pub fn new(name: String, contract: Contract) -> Self {
        Self {
            readout: Readout::default(),
            name,
            threshold: 0.5,
            languages: Vec::new(),
            classes: None,
            traffic: None,
            familiar_radius: None,
            contract,
            views: Vec::new(),
            canaries: Vec::new(),
            risk_canaries: Vec::new(),
            training: Training::default(),
        }
    }

    /// Whether it reads views of each step, and not the whole trajectory.
    pub fn has_views(&self) -> bool {
        !self.views.is_empty()
    }

    /// Whether it has recorded outputs, by which a faster type can be vouched for.
    pub fn has_canaries(&self) -> bool {
        !self.canaries.is_empty() || !self.risk_canaries.is_empty()
    }

    pub fn knows_traffic(&self, traffic: Traffic) -> bool {
        self.traffic.is_none_or(|known| traffic <= known)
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
