//! The points in a run at which it can be judged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The point in a run just after one of the caller's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// An index into the caller's messages.
    pub message: usize,
    /// Where that message holds several results, or results and text, which this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    /// Where the run stands at this point.
    pub stage: Stage,
}

/// Where an agent's run stands after a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The agent has been asked, and has not yet acted.
    Request,
    /// A tool call has not run yet.
    Action,
    /// A tool has returned.
    Observation,
    /// The agent has replied.
    Response,
}
