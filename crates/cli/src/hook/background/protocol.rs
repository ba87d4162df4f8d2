//! The messages between the hook and a background process, each one line of JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Request {
    Check(CheckRequest),
    Status,
    Stop,
}

#[derive(Serialize, Deserialize)]
pub struct CheckRequest {
    /// The host's payload, as it was sent.
    pub payload: String,
    /// The policy's text goes with every call, so that an edit takes effect at once.
    pub policy: String,
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct ProcessStatus {
    pub pid: u32,
    pub probe: String,
    pub is_loading: bool,
    pub checks: usize,
}
