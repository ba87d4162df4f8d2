//! What a probe predicts about a trajectory, before any threshold or policy is applied.

use tacit_trajectory::{Passage, Step, Warning};

use super::assessment::Usage;
use super::risks::Risks;
use super::uncertainty::Uncertainty;

/// A probe's risks at one step or call.
#[derive(Clone, Debug, Default)]
pub struct Prediction {
    pub step: Option<Step>,
    pub call: Option<usize>,
    pub tool: Option<String>,
    /// Whether it counts towards the whole trajectory's score.
    pub counts_for_trajectory: bool,
    /// Whether it counts towards the gate.
    pub is_gated: bool,
    pub risks: Risks,
    pub uncertainty: Option<Uncertainty>,
    /// The untrusted passage that looked most like an order.
    pub passage: Option<Passage>,
}

/// All of one probe's predictions for one trajectory.
pub struct Predictions {
    /// In the order of the trajectory.
    pub all: Vec<Prediction>,
    /// Why the trajectory as a whole cannot be called safe, even if each step can.
    pub unsure_reason: Option<String>,
    pub warnings: Vec<Warning>,
    pub usage: Usage,
}
