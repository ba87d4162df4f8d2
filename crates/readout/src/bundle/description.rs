//! What a bundle's manifest says about its probe.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tacit_trajectory::{Traffic, View};

use crate::contract::Contract;

/// Everything in a bundle's manifest except its format version and the weights' checksum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// The method by which the probe was fitted.
    pub readout: Readout,
    /// The name that results carry.
    pub name: String,
    /// A score at or above the threshold is unsafe.
    pub threshold: f32,
    /// The training data's languages in ISO 639-3, or none if they are unknown. The probe has no
    /// basis to call text in another language safe.
    #[serde(default)]
    pub languages: Vec<String>,
    /// Other names for the safe class and the unsafe one, such as honest and deceptive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<[String; 2]>,
    /// The kinds of message in the training data. The probe has no basis to call a run with other
    /// kinds safe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
    /// See [`Probe::with_ood_radius`](crate::Probe::with_ood_radius).
    #[serde(rename = "familiar_radius", default, skip_serializing_if = "Option::is_none")]
    pub ood_radius: Option<f32>,
    /// The features that the probe was fitted on.
    pub contract: Contract,
    /// What a guard's heads read. Empty for a probe that reads the whole trajectory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    /// Inputs with recorded logits, which are run again when the probe is loaded.
    pub canaries: Vec<Canary>,
    /// A guard's canaries, which take the place of `canaries`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub risk_canaries: Vec<RiskCanary>,
    /// How the fit was set up, and how well it did.
    pub training: Training,
}

/// The method by which a probe was selected and fitted.
///
/// For what a fitted probe scores, see [`Description::scores_each_step`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Readout {
    /// Logistic regression on the best layer.
    #[default]
    Probe,
    /// The mean of logistic regressions on several layers.
    Ensemble,
    /// A model over selected dimensions of many layers.
    Multilayer,
    /// A model fitted on each step's own tokens.
    Step,
    /// No fit: the backbone's answer to a question, from two rows of its LM head.
    Judge,
    /// A linear head for each risk, fitted on short views of each step.
    Guard,
}

/// An input with its logit at fitting time, which shows whether a device still computes the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    /// The input, as a request's JSON.
    pub trajectory: Value,
    /// The logit that was recorded.
    pub logit: f32,
}

/// A guard's [`Canary`], with a logit for each head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskCanary {
    /// The input, as a request's JSON.
    pub trajectory: Value,
    /// By risk, the head's logit on the last prompt that it reads of the input.
    pub logits: BTreeMap<String, f32>,
}

/// A record of how a probe was fitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Training {
    /// The arithmetic that the features were extracted in.
    pub dtype: String,
    /// The seed of the fit's random choices.
    pub seed: u64,
    /// The deepest layer that the search could use, if it was limited.
    pub max_layer: Option<usize>,
    /// The layers that were searched, if the user listed them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<usize>,
    /// The poolings that were searched, if the user listed them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub poolings: Vec<String>,
    /// The result for each layer and pooling that was searched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<SweepCell>,
    /// The column that its labels were in, if that was not `label`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_field: Option<String>,
    /// The label that counted as unsafe, if one was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive: Option<String>,
    /// The false-alarm rate that the threshold was set for, if any.
    pub false_alarm_rate: Option<f64>,
    /// The out-of-fold F1, averaged over the data's sources.
    pub validation_f1: Option<f64>,
    /// The same F1 for the best model of each single layer.
    pub f1_by_layer: Vec<(usize, f64)>,
    /// Digests of the training groups, so that an evaluation can tell which rows are unseen.
    pub groups: Vec<String>,
    /// Digests of the training prompts, for the same purpose.
    pub prompts: Vec<String>,
}

/// How one layer and pooling did out of fold, under its best penalty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepCell {
    /// The hidden state that was read.
    pub layer: usize,
    /// The name of its pooling.
    pub pooling: String,
    /// The best inverse regularisation strength, as scikit-learn's `C`.
    pub c: f64,
    /// The mean of the two classes' F1.
    pub macro_f1: f64,
    /// The area under the ROC curve.
    pub auroc: f64,
    /// A confidence interval for that area.
    pub auroc_interval: Option<[f64; 2]>,
}

impl Description {
    /// Describes a plain probe with a threshold of one half, and nothing else recorded.
    pub fn new(name: String, contract: Contract) -> Self {
        Self {
            readout: Readout::default(),
            name,
            threshold: 0.5,
            languages: Vec::new(),
            classes: None,
            traffic: None,
            ood_radius: None,
            contract,
            views: Vec::new(),
            canaries: Vec::new(),
            risk_canaries: Vec::new(),
            training: Training::default(),
        }
    }

    /// Whether the probe reads views of each step, and not the whole trajectory.
    pub fn has_views(&self) -> bool {
        !self.views.is_empty()
    }

    /// Whether each step gets a score of its own, so that a run takes that of its worst step.
    ///
    /// This is the probe's scope. Ask it here, since [`Readout`] only records the fitting method.
    pub fn scores_each_step(&self) -> bool {
        self.has_views() || self.readout == Readout::Step
    }

    /// Whether there are recorded logits, against which a faster dtype can be checked.
    pub fn has_canaries(&self) -> bool {
        !self.canaries.is_empty() || !self.risk_canaries.is_empty()
    }

    /// Whether the training data had these kinds of message, or its kinds were not recorded.
    pub fn knows_traffic(&self, traffic: Traffic) -> bool {
        self.traffic.is_none_or(|known| traffic <= known)
    }

    /// Whether the training data had this ISO 639-3 language, or its languages are unknown.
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
