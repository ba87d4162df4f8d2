//! How a backbone is run. None of it is part of a probe's contract.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use schemars::JsonSchema;
use serde::Serialize;
use tacit_backbone::{Device, Dtype};
use tacit_trajectory::Overflow;

use crate::Kernels;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    pub device: Device,
    pub dtype: Dtype,
    pub kernels: Kernels,
    /// Whether it will run for long. If so, even a CPU passes a self-test at the start, and a GPU
    /// is tried at its limits.
    pub is_service: bool,
    pub threads: NonZeroUsize,
    pub overflow: Overflow,
    /// The most tokens read at once. By default the backbone's own, up to 32,768.
    pub context: Option<NonZeroUsize>,
    /// The prefix cache's budget. Zero turns it off. By default 1 GiB, or what a GPU has free.
    pub cache_bytes: Option<usize>,
    /// The work in one pass, in tokens at the start of a sequence; later ones count for more.
    pub batch_tokens: Option<usize>,
    /// Where weights are kept once converted to integers, or `None` to convert at every start.
    /// By default `tacit/packed` under `HF_HOME`.
    pub packed_weights: Option<PathBuf>,
    /// A copy of the probes' adapter, for a scorer to load in its place.
    pub adapter: Option<String>,
    pub max_tokens: Option<usize>,
    pub max_messages: Option<usize>,
    pub max_tools: Option<usize>,
    pub policy: Policy,
    /// Rewrites the message of each failure. Messages name settings as Rust does, such as
    /// `max_tokens`, and a program may have other names for them. By default nothing is changed.
    pub reword: fn(&str) -> String,
}

/// What every gate does with the results that the score does not decide.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Policy {
    /// Give `unsafe` to a step with a finding, whatever its score.
    pub block_findings: bool,
    /// Let an `unsure` step through.
    pub allow_unsure: bool,
    /// Block nothing, and say what would have been blocked.
    pub report_only: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            device: Device::default(),
            dtype: Dtype::default(),
            kernels: Kernels::default(),
            is_service: false,
            threads: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            overflow: Overflow::default(),
            context: None,
            cache_bytes: None,
            batch_tokens: None,
            packed_weights: Some(hf_hub::hf_home().join("tacit").join("packed")),
            adapter: None,
            max_tokens: None,
            max_messages: None,
            max_tools: None,
            policy: Policy::default(),
            reword: str::to_owned,
        }
    }
}
