//! What the service refuses before it does the costly work.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Limits {
    pub max_body_bytes: usize,
    /// Counted as the body's commas and opening brackets.
    pub max_json_values: usize,
    pub max_batch: usize,
    /// Scoring requests being read, queued or run. A batch counts as one.
    pub max_in_flight: usize,
    /// The tokens of requests that are queued or running, cached or not.
    pub max_queued_tokens: usize,
    /// From a request's arrival to its answer.
    pub deadline_ms: u64,
    /// For a client to send its headers, and again for its body.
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
