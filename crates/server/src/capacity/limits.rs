//! The bounds that a request is checked against before the costly work.

use schemars::JsonSchema;
use serde::Serialize;

/// The bounds on the size, number and time of requests.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Limits {
    /// The largest request body.
    pub max_body_bytes: usize,
    /// The most values in a body, counted as its commas and opening brackets.
    pub max_json_values: usize,
    /// The most trajectories in one batch.
    pub max_batch: usize,
    /// The most scoring requests being read, queued or run. A batch counts as one.
    pub max_in_flight: usize,
    /// The most tokens queued or running, cached or not.
    pub max_queued_tokens: usize,
    /// The longest time from a request's arrival to its answer.
    pub deadline_ms: u64,
    /// The longest that a client may take to send its headers, and again to send its body.
    pub read_timeout_ms: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_body_bytes: 32 << 20,
            max_json_values: 1 << 20,
            max_batch: 256,
            max_in_flight: 128,
            max_queued_tokens: 131_072,
            deadline_ms: 300_000,
            read_timeout_ms: 30_000,
        }
    }
}
