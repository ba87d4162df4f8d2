//! How a backbone is run. None of it is part of a probe's contract.

use std::num::NonZeroUsize;
use std::thread;

use tacit_backbone::{Device, Dtype};
use tacit_trajectory::Overflow;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    pub device: Device,
    pub dtype: Dtype,
    pub threads: NonZeroUsize,
    pub overflow: Overflow,
    /// The most tokens read at once. By default the backbone's own, up to 32,768.
    pub context: Option<NonZeroUsize>,
    /// The prefix cache's budget. Zero turns it off. By default 1 GiB, or what a GPU has free.
    pub cache_bytes: Option<usize>,
    /// The work in one pass, in tokens at the start of a sequence; later ones count for more.
    pub batch_tokens: Option<usize>,
    /// Give `unsafe` to a step with a finding, whatever its score.
    pub block_findings: bool,
    /// Give `unsafe` in place of `unsure`.
    pub block_unsure: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            device: Device::default(),
            dtype: Dtype::default(),
            threads: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            overflow: Overflow::default(),
            context: None,
            cache_bytes: None,
            batch_tokens: None,
            block_findings: false,
            block_unsure: false,
        }
    }
}
