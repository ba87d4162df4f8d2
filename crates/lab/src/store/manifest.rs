//! What kind of features a store holds, as its `store.json` says.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tacit_readout::{Contract, Tap};
use tacit_trajectory::View;

pub const FORMAT_VERSION: u64 = 2;
/// A store that has no views is written as this, so that older releases can open it.
const FORMAT_VERSION_WITHOUT_VIEWS: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u64,
    pub contract: Contract,
    pub dtype: String,
    /// Trajectories extracted with the rest, so that a fit can record its output for them.
    pub canaries: Vec<StoredCanary>,
    /// Empty if whole trajectories were read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    /// The taps that are kept. If it is empty, those are `last` and `mean` at every layer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taps: Vec<Tap>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredCanary {
    pub key: String,
    pub trajectory: Value,
    /// With views, the risk whose last prompt the key is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<String>,
}

impl Manifest {
    pub fn new(contract: Contract, dtype: String, canaries: Vec<StoredCanary>) -> Self {
        let format_version = FORMAT_VERSION_WITHOUT_VIEWS;
        Self { format_version, contract, dtype, canaries, views: Vec::new(), taps: Vec::new() }
    }

    pub fn with_views(self, views: Vec<View>, taps: Vec<Tap>) -> Self {
        Self { format_version: FORMAT_VERSION, views, taps, ..self }
    }

    /// Says how its views differ from `views`.
    pub fn unlike_views(&self, views: &[View]) -> &'static str {
        match (&self.views[..], views) {
            ([], _) => "it holds whole trajectories, and not the views that a guard reads",
            (_, []) => "it holds views, and not whole trajectories",
            _ => "it holds other views",
        }
    }

    /// Why features made under `other` cannot stand beside these, if they cannot.
    pub fn conflict(&self, other: &Self) -> Option<String> {
        match self.contract.check(&other.contract) {
            Err(mismatch) => Some(mismatch.to_string()),
            Ok(()) if self.views != other.views => Some(self.unlike_views(&other.views).into()),
            Ok(()) if self.contract.weights.len() != other.contract.weights.len() => Some(format!(
                "it holds features down to layer {}",
                self.contract.weights.len().saturating_sub(1)
            )),
            Ok(()) if self.taps != other.taps => {
                Some("it holds other `layers` or another `pooling`".into())
            }
            Ok(()) => (self.dtype != other.dtype)
                .then(|| format!("it holds features made with `dtype` {}", self.dtype)),
        }
    }
}
