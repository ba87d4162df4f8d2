//! The answer for one trajectory.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use tacit_trajectory::{Finding, Json, Stage, Step, Warning};

use crate::{Permission, Risks, TokenScore};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Assessment {
    pub id: Json,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The class that the score is on the side of, from a probe that has names for its classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The lowest score that is unsafe: the probe's own, unless the request sets another.
    pub threshold: f32,
    pub stage: Stage,
    pub probe: ProbeId,
    pub last_step: StepScore,
    /// Whether the last step and the pending calls may go on. Act on `gate.block`.
    pub gate: Gate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<StepScore>>,
    /// On request, a score for each token that the probe pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_scores: Option<Vec<TokenScore>>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Warning>,
    pub usage: Usage,
}

impl Assessment {
    /// False if rules settled the gate, so that the backbone did not run and the scores mean nothing.
    pub fn is_scored(&self) -> bool {
        self.usage.windows > 0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Judgement {
    pub verdict: Verdict,
    /// Why the verdict is not what the score alone would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The risk, from 0 to 1. Higher is worse.
    pub score: f32,
    /// From a guard: the risks of the check that the score is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risks: Option<Risks>,
}

/// What the policy makes of the last step and the pending calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Gate {
    /// If true, do not run the call: the decision is `ask` or `deny`.
    pub block: bool,
    pub decision: Permission,
    /// In report-only mode, the decision that was not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_be: Option<Permission>,
    /// The name of the policy's rule, where one decided.
    pub rule: Option<String>,
    /// Why it blocks or, in report-only mode, would have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// In rising order of concern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Safe,
    Unsure,
    Unsafe,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Safe => "safe",
            Self::Unsure => "unsure",
            Self::Unsafe => "unsafe",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StepScore {
    #[serde(flatten)]
    pub step: Step,
    /// Under a step readout, the call that the score is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    #[serde(flatten)]
    pub judgement: Judgement,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProbeId {
    pub name: String,
    pub digest: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// Summed over windows, which repeat some tokens. A prefix that views share counts once.
    pub tokens: usize,
    pub cached_tokens: usize,
    /// For a guard, the most that any one step took.
    pub windows: usize,
}

/// The step that made a step readout's score unsafe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Cause {
    /// Null for a top-level system prompt or the tool list.
    pub message: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// Which of the call's values came from a tool's result, and not from the user.
    pub evidence: Vec<String>,
}
