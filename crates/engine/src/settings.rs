//! How a backbone is run. None of it is part of a probe's contract.

use std::fmt::{self, Display, Formatter};
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::thread;

use serde::Serialize;
use tacit_backbone::Backend;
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
    /// The prefix cache's budget. Zero turns it off.
    pub cache_bytes: usize,
    /// The work in one pass, in tokens at the start of a sequence; later ones count for more.
    pub batch_tokens: usize,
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
            cache_bytes: 1 << 30,
            batch_tokens: 576,
            block_findings: false,
            block_unsure: false,
        }
    }
}

impl Settings {
    pub(crate) fn backend(&self) -> Backend {
        match (self.device, self.dtype) {
            (Device::Cpu, Dtype::F32) => Backend::Cpu,
            (Device::Cpu, Dtype::I16) => Backend::CpuI16,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Device {
    #[default]
    Cpu,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "auto" | "cpu" => Ok(Self::Cpu),
            _ => Err("this build runs on the CPU only; use auto or cpu".into()),
        }
    }
}

/// The arithmetic of the dense layers, whatever type the weights were saved in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dtype {
    #[default]
    F32,
    I16,
}

impl FromStr for Dtype {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "f32" => Ok(Self::F32),
            "i16" => Ok(Self::I16),
            _ => Err("the CPU computes in f32 or i16; f16 and bf16 weights load in either".into()),
        }
    }
}

impl Display for Dtype {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::F32 => "f32",
            Self::I16 => "i16",
        })
    }
}
