//! The settings that a backbone is run with. None of them is part of a probe's contract.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::thread;

use schemars::JsonSchema;
use serde::Serialize;
use tacit_backbone::{Device, Dtype};
use tacit_trajectory::Overflow;

/// How to run a backbone, and the limits on what it is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The device to run on.
    pub device: Device,
    /// The number type of the weights and the arithmetic.
    pub dtype: Dtype,
    /// The kernels to use on a CUDA device.
    pub kernels: Kernels,
    /// Whether the process is long-lived. If so, even a CPU must pass a self-test at the start, and
    /// a GPU is warmed up with the largest batch and context.
    pub is_service: bool,
    /// The number of compute threads for each backbone. By default one for each core.
    pub threads: NonZeroUsize,
    /// What to do with a trajectory that is longer than the context.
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
    /// Refuse a trajectory with more tokens than this.
    pub max_tokens: Option<usize>,
    /// Refuse a trajectory with more messages than this.
    pub max_messages: Option<usize>,
    /// Refuse a trajectory that declares more tools than this.
    pub max_tools: Option<usize>,
    /// How the gate treats findings and `unsure` verdicts, and whether it blocks at all.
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

/// The choice between a CUDA device's two paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernels {
    /// The fused kernels where they apply and pass their self-test, and otherwise the plain ones.
    #[default]
    Auto,
    /// Tacit's fused kernels. Loading fails if they cannot be used.
    Fused,
    /// candle's tensor operations.
    Plain,
}

impl FromStr for Kernels {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "fused" => Ok(Self::Fused),
            "plain" => Ok(Self::Plain),
            _ => Err("use auto, fused or plain"),
        }
    }
}
