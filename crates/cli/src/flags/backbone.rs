//! The flags that say where and how a backbone runs.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use tacit_engine::{Device, Dtype, Model, Settings};
use tacit_trajectory::{Overflow, Style};

use crate::output::remedies::with_flags;

pub const DEFAULT_MODEL: &str = "smollm2-135m";

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Backbone")]
pub struct RunFlags {
    /// A PEFT LoRA adapter to merge into it: a folder or a hub id. A probe knows its own
    #[arg(long, env = "TACIT_ADAPTER")]
    pub adapter: Option<String>,
    /// Where it runs: auto, cpu, cuda, cuda:N or metal
    #[arg(long, env = "TACIT_DEVICE", default_value = "auto")]
    device: Device,
    /// Its arithmetic: f32, bf16, f16, or the CPU's faster i16 and i8. auto is bf16 on a GPU; on the
    /// CPU it is the fastest that passes the probe's canaries, or f32 where there is no probe
    #[arg(long, env = "TACIT_DTYPE", default_value = "auto")]
    dtype: Dtype,
    /// On CUDA: fused, plain, or auto, which is fused unless those fail their self-test
    #[arg(long, env = "TACIT_KERNELS", default_value = "auto")]
    kernels: tacit_engine::Kernels,
    /// Compute threads [default: one for each core]
    #[arg(long, env = "TACIT_THREADS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// For a trajectory longer than the context: windows, refuse or head_tail
    #[arg(long, env = "TACIT_OVERFLOW", value_name = "POLICY", default_value = "windows")]
    overflow: Overflow,
    /// The most tokens read at once [default: the backbone's own, up to 32768]
    #[arg(long, env = "TACIT_CONTEXT", value_name = "TOKENS")]
    context: Option<NonZeroUsize>,
    /// The prefix cache's budget [default: 1024, or what a GPU has free]
    #[arg(long, env = "TACIT_CACHE_MB", value_name = "MIB")]
    cache_mb: Option<usize>,
    /// Keep no prefix cache
    #[arg(long, env = "TACIT_NO_CACHE", value_parser = BoolishValueParser::new())]
    no_cache: bool,
    /// The work in one pass; less lets short requests in sooner [default: 576, or 4096 on a GPU]
    #[arg(long, env = "TACIT_BATCH_TOKENS", value_name = "TOKENS")]
    batch_tokens: Option<u32>,
    /// Where weights are kept once converted to i8 or i16 [default: tacit/packed under HF_HOME]
    #[arg(long, env = "TACIT_PACKED_WEIGHTS", value_name = "DIR")]
    packed_weights: Option<PathBuf>,
    /// Keep no converted weights on disk, and convert them at every start
    #[arg(long, env = "TACIT_NO_PACKED_WEIGHTS", value_parser = BoolishValueParser::new())]
    no_packed_weights: bool,
}

impl RunFlags {
    /// Makes `--threads` apply to fitting too.
    pub fn limit_threads(&self) -> anyhow::Result<()> {
        Ok(rayon::ThreadPoolBuilder::new()
            .num_threads(self.settings().threads.get())
            .build_global()?)
    }

    /// Opens the backbone of this name, with any `--adapter` merged in.
    pub fn open_model(&self, name: &str, style: Style) -> anyhow::Result<Model> {
        Ok(self
            .adapter
            .iter()
            .try_fold(Model::open_with_style(name, style)?, |model, adapter| {
                model.with_adapter(adapter)
            })?)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.reword = with_flags;
        settings.adapter.clone_from(&self.adapter);
        settings.device = self.device;
        settings.dtype = self.dtype;
        settings.kernels = self.kernels;
        settings.threads = self
            .threads
            .and_then(|threads| NonZeroUsize::new(threads.into()))
            .unwrap_or(settings.threads);
        settings.overflow = self.overflow;
        settings.context = self.context;
        settings.cache_bytes = if self.no_cache {
            Some(0)
        } else {
            self.cache_mb.map(|mb| mb.saturating_mul(1 << 20))
        };
        settings.batch_tokens = self.batch_tokens.map(|tokens| tokens as usize);
        let packed_weights = self.packed_weights.clone().or(settings.packed_weights);
        settings.packed_weights = packed_weights.filter(|_| !self.no_packed_weights);
        settings
    }
}
