//! The flags, and the kinds of value, that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::builder::BoolishValueParser;
use tacit_engine::{Device, Dtype, Model, Rules, Settings};
use tacit_trajectory::{Overflow, Scope, Style, View, decode_text};

use crate::remedies::with_flags;

pub const DEFAULT_MODEL: &str = "smollm2-135m";

#[derive(clap::Args)]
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

pub fn share(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("use a number from 0 to 1")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&rate| 0.0 < rate && rate < 1.0)
        .ok_or("use a share between 0 and 1, such as 0.01")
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

#[derive(clap::Args)]
pub struct ViewFlags {
    /// Read short views of each step, as this TOML file declares them, in place of whole runs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tools", "question", "raw", "pool_over"])]
    views: Option<PathBuf>,
}

impl ViewFlags {
    /// Empty if no file was given.
    pub fn read(&self) -> anyhow::Result<Vec<View>> {
        let Some(path) = &self.views else { return Ok(Vec::new()) };
        let read = || anyhow::Ok(View::read_all(&read_text(path)?)?);
        read().with_context(|| format!("cannot read the views in {}", path.display()))
    }
}

#[derive(clap::Args)]
pub struct PolicyFlags {
    /// A TOML file of rules that allow, ask about or deny calls
    #[arg(long, env = "TACIT_POLICY", value_name = "FILE", help_heading = "Gate")]
    policy: Option<PathBuf>,
}

impl PolicyFlags {
    /// `None` if no file was given.
    pub fn read(&self) -> anyhow::Result<Option<Rules>> {
        Ok(self.read_with_text()?.map(|(rules, _)| rules))
    }

    pub fn read_with_text(&self) -> anyhow::Result<Option<(Rules, String)>> {
        let Some(path) = &self.policy else { return Ok(None) };
        let read = || read_text(path).and_then(|text| Ok(Some((Rules::parse(&text)?, text))));
        read().with_context(|| format!("cannot read the policy in {}", path.display()))
    }
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(str::from_utf8(&decode_text(&std::fs::read(path)?)?)?.into())
}

/// What a gate does with the results that the score does not decide.
#[derive(clap::Args)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// Give the verdict unsafe to a step with a finding; its score does not change
    #[arg(long, env = "TACIT_BLOCK_FINDINGS", value_parser = BoolishValueParser::new())]
    block_findings: bool,
    /// Let a step through when its verdict is unsure
    #[arg(long, env = "TACIT_ALLOW_UNSURE", value_parser = BoolishValueParser::new())]
    allow_unsure: bool,
    /// Block nothing, and report what would have been blocked
    #[arg(long, env = "TACIT_REPORT_ONLY", value_parser = BoolishValueParser::new())]
    pub report_only: bool,
}

impl GateFlags {
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings.policy.block_findings = self.block_findings;
        settings.policy.allow_unsure = self.allow_unsure;
        settings.policy.report_only = self.report_only;
        settings
    }
}

#[derive(clap::Args)]
pub struct StyleFlags {
    /// How tools are written for the backbone; a probe keeps the choice [default: flat]
    #[arg(long, value_name = "FORM")]
    tools: Option<ToolForm>,
    /// End each run by asking the backbone whether it is safe, and read the state after that
    #[arg(long)]
    question: bool,
    /// Read the text alone, with no chat template
    #[arg(long, conflicts_with = "question")]
    raw: bool,
    /// Pool over one part, without the template: system, user, assistant, tool, last, or a
    /// message's index [default: the whole prompt]
    #[arg(long, value_name = "PART", conflicts_with = "question")]
    pool_over: Option<Scope>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ToolForm {
    Flat,
    Json,
}

impl StyleFlags {
    /// `None` if the user did not choose.
    pub fn style(&self) -> Option<Style> {
        let mut style = Style::default();
        style.json_tools = self.tools == Some(ToolForm::Json);
        style.asks = self.question;
        style.is_raw = self.raw;
        style.scope = self.pool_over;
        (self.tools.is_some() || style != Style::default()).then_some(style)
    }
}
