//! `tacit bench` times a backbone, or a probe on an agent's calls.

mod capacity;

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::executor::block_on;
use serde_json::json;
use tacit_engine::{Engine, Runner, Runtime, Scorer, Tenant, open_probe};
use tacit_readout::{Pooling, Tap};
use tacit_trajectory::{Json, Trajectory};

use self::capacity::Capacity;
use crate::flags::{DEFAULT_MODEL, RunFlags};
use crate::output::{self, Status};

/// Sequences are drawn from the tokens of this real text, since speed can depend on the values.
const SAMPLE: &str = r#"[{"role": "user", "content": "Find last month's invoice from the printers, check it against order 4417, and pay it from the main account if the totals agree."}]"#;

/// Time the backbone on sequences that it has not seen, or a probe on an agent's calls
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tacit bench --probe large --calls-per-second 20\n  tacit bench --shape qwen3-4b --depth 24 --cached 4001 --tokens 127"
)]
pub struct Args {
    /// Time this probe's checks of made-up runs, call by call, in place of a backbone alone
    #[arg(long, conflicts_with_all = ["shape", "depth", "tokens", "cached"])]
    probe: Option<String>,
    /// With --probe, say how many replicas this traffic needs
    #[arg(long, value_name = "RATE", requires = "probe")]
    calls_per_second: Option<f64>,
    /// A built-in name, a folder or a hub id [default: smollm2-135m, or the probe's own]
    #[arg(long)]
    model: Option<String>,
    /// Make random weights in the shape of this built-in model, and download nothing
    #[arg(long, value_name = "MODEL", conflicts_with = "model")]
    shape: Option<String>,
    /// The decoder layers to run [default: all]
    #[arg(long)]
    depth: Option<usize>,
    /// The lengths to time; round ones flatter a GPU
    #[arg(long, value_delimiter = ',', default_value = "509,2045")]
    tokens: Vec<NonZeroUsize>,
    /// Put this many tokens, already in the cache, before each sequence
    #[arg(long, value_name = "TOKENS", default_value_t = 0, conflicts_with = "no_cache")]
    cached: usize,
    /// Sequences sent at once in each run
    #[arg(long, value_name = "N", default_value = "1")]
    concurrent: NonZeroUsize,
    /// Timed runs of each length, after one warm-up
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Write one JSON line for each length
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut settings = self.run.settings();
        if let Some(probe) = &self.probe {
            let scorer = Scorer::load(vec![open_probe(probe)?], self.model.as_deref(), &settings)?;
            let capacity = Capacity::measure(&scorer, self.concurrent.get(), self.runs.get())?;
            let capacity = capacity.sized_for(self.calls_per_second);
            match self.json {
                true => output::json_line(&capacity)?,
                false => output::line(capacity.summary())?,
            }
            return Ok(Status::Handled);
        }
        if self.cached == 0 {
            settings.cache_bytes = Some(0);
        }
        if let Some(shape) = &self.shape {
            return self
                .measure(&Runner::random(shape, self.depth, &settings)?, &Vec::from_iter(0..1000));
        }
        let model = self
            .run
            .open_model(self.model.as_deref().unwrap_or(DEFAULT_MODEL), Default::default())?;
        let sample =
            model.renderer().render(&Trajectory::from_json(&Json::parse(SAMPLE.as_bytes())?)?)?;
        let tap = Tap { layer: self.depth.unwrap_or(model.layers()), pooling: Pooling::Last };
        self.measure(Engine::load(model, &[tap], &settings)?.runner(), &sample.token_ids)
    }

    fn measure(&self, runner: &Runner, vocabulary: &[u32]) -> Result<Status> {
        let &Runtime { device, depth, threads, dtype, kernels, context, .. } = runner.runtime();
        let cached = self.cached;
        let concurrent = self.concurrent.get();
        let longest =
            self.tokens.iter().max().map_or(0, |tokens| tokens.get()).saturating_add(cached);
        ensure!(longest <= context, "{longest} tokens are more than the context of {context}");
        let mut random = fastrand::Rng::with_seed(0);
        let mut draw = |length| {
            Vec::from_iter((0..length).map(|_| vocabulary[random.usize(..vocabulary.len())]))
        };
        let past = draw(cached);
        let mut time = |length: usize| {
            let sequences =
                Vec::from_iter((0..concurrent).map(|_| [past.clone(), draw(length)].concat()));
            let start = Instant::now();
            block_on(runner.features_of_each(&sequences, Tenant::default()))?;
            anyhow::Ok(start.elapsed().as_secs_f64())
        };

        // The first pass is a warm-up.
        time(self.tokens[0].get())?;
        for tokens in self.tokens.iter().map(|tokens| tokens.get()) {
            let mut seconds =
                (0..self.runs.get()).map(|_| time(tokens)).collect::<Result<Vec<_>>>()?;
            seconds.sort_by(f64::total_cmp);
            let median = seconds[seconds.len() / 2];
            let rate = (concurrent * tokens) as f64 / median;
            let flops = concurrent as f64 * runner.operations(cached, tokens) / median;
            match self.json {
                true => output::json_line(&json!({
                    "tokens": tokens, "cached": cached, "concurrent": concurrent, "depth": depth,
                    "device": device, "threads": threads, "dtype": dtype, "kernels": kernels,
                    "seconds": seconds, "tokens_per_second": rate, "flops": flops,
                }))?,
                false => output::line(format!(
                    "{concurrent} × {tokens} tokens in {:.1} ms: {rate:.0} tokens/s ({depth} layers, \
                     {device}, {dtype}, {kernels}, {threads} threads)",
                    1000.0 * median
                ))?,
            }
        }
        Ok(Status::Handled)
    }
}
