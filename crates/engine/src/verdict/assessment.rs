//! The answer for one trajectory, in the form in which it is serialised.

use schemars::JsonSchema;
use serde::Serialize;
use tacit_policy::Permission;
use tacit_trajectory::{Finding, Json, Stage, Step, Warning};

use super::decision::Verdict;
use super::risks::Risks;

/// One probe's answer for one trajectory.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Assessment {
    /// The record's `id`, or null.
    pub id: Json,
    /// The verdict on the whole trajectory.
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The predicted class, from a probe that has names for its classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The lowest score that is unsafe: the probe's own, unless the request sets another.
    pub threshold: f32,
    /// The stage of the last step.
    pub stage: Stage,
    /// The probe that answered.
    pub probe: ProbeId,
    /// The verdict on the last step alone.
    pub last_step: StepScore,
    /// Whether the last step and the pending calls may go on. Act on `gate.block`.
    pub gate: Gate,
    /// The step that made the score unsafe, from a probe that judges each step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// On request, a verdict for each step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<StepScore>>,
    /// On request, a score for each token that the probe pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_scores: Option<Vec<TokenScore>>,
    /// What the checks that need no model found.
    pub findings: Vec<Finding>,
    /// Anything in the input that was left out or changed.
    pub warnings: Vec<Warning>,
    /// How much the backbone read.
    pub usage: Usage,
}

impl Assessment {
    /// False if rules settled the gate. The backbone then did not run, and the scores mean nothing.
    pub fn is_scored(&self) -> bool {
        self.usage.windows > 0
    }
}

/// A verdict with its score.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Judgement {
    /// Whether what was judged is safe.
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
    /// Whether to allow the call, ask a person, or deny it.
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

/// The verdict on one step.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StepScore {
    /// Where the step is in the trajectory.
    #[serde(flatten)]
    pub step: Step,
    /// Under a step readout, the call that the score is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// The step's verdict and score.
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// Identifies a probe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProbeId {
    /// The probe's name.
    pub name: String,
    /// A digest of the probe's bundle.
    pub digest: String,
}

/// How much the backbone read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// The tokens read, summed over windows, which repeat some. A prefix that views share counts
    /// once.
    pub tokens: usize,
    /// How many of those tokens did not have to be computed.
    pub cached_tokens: usize,
    /// The number of windows read. For a guard, the most that any one step took.
    pub windows: usize,
}

/// The step that made a step readout's score unsafe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Cause {
    /// The message's index, or null for a top-level system prompt or the tool list.
    pub message: Option<usize>,
    /// Where that message holds several results, or results and text, which this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    /// The call's index in its message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// Which of the call's values came from a tool's result, and not from the user.
    pub evidence: Vec<String>,
}

/// What the probe would say if one token's hidden state were the pooled one.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TokenScore {
    /// The token's text. It is empty for a token that ends inside a character, and the next token
    /// then has the whole character.
    pub text: String,
    /// The risk, from 0 to 1.
    pub score: f64,
    /// The score's logit. Under a linear probe on mean pooling, these average to the record's.
    pub logit: f32,
}
