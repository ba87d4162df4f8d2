//! Runs a decoder on a thread of its own: tokens in, features out.
//!
//! At the start, [`backend`] picks the kernels, [`decoder`] loads the weights and [`budget`] sizes
//! the batches. Then each sequence becomes a [`job`]. The [`scheduler`] batches jobs, reuses pages
//! from the [`cache`], and answers with features from [`pooling`].

pub mod backend;
mod budget;
pub mod cache;
mod decoder;
mod job;
pub mod pooling;
pub mod scheduler;
pub mod throughput;

use std::collections::BTreeSet;
use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use futures::FutureExt;
use futures::future::try_join_all;
use serde::Serialize;
use tacit_backbone::{Backend, Checkpoint, Config, Device, Dtype};
use tacit_readout::{Features, Pooling, Tap};
use tacit_trajectory::Overflow;

use self::budget::Budget;
use self::cache::Tenant;
use self::job::{Job, JobOutput};
use self::scheduler::{Observer, Pass, Scheduler};
use self::throughput::Throughput;
use crate::error::{LoadError, ScoreError};
use crate::model::catalog;
use crate::settings::Settings;

/// Past this, attention costs far more than a second window would.
const DEFAULT_CONTEXT_LIMIT: usize = 32_768;

/// A handle to the thread that runs a backbone. The thread ends when the handle is dropped.
pub struct Runner {
    runtime: Runtime,
    config: Config,
    pub(crate) taps: BTreeSet<Tap>,
    pub(crate) digests: Vec<String>,
    observer: Observer,
    pub(crate) throughput: Arc<Throughput>,
    jobs: Sender<Vec<Job>>,
    worker: JoinHandle<()>,
}

/// The settings that a backbone runs with, after every automatic choice has been made.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Runtime {
    /// The device, such as `cpu`.
    #[schemars(with = "String")]
    pub device: Device,
    /// The number type of the weights and the arithmetic.
    #[schemars(with = "String")]
    pub dtype: Dtype,
    /// The kernels in use, such as `avx2`.
    pub kernels: &'static str,
    /// Why a CUDA device runs its slower plain kernels, if the fused ones failed their self-test.
    pub fallback: Option<String>,
    /// The number of compute threads.
    pub threads: usize,
    /// The number of decoder layers loaded.
    pub depth: usize,
    /// The most tokens read at once.
    pub context: usize,
    /// What is done with a trajectory that is longer than the context.
    pub overflow: Overflow,
    /// The prefix cache's budget.
    pub cache_bytes: usize,
    /// The work in one pass, in tokens.
    pub batch_tokens: usize,
}

impl Runner {
    /// Random weights in the shape of a built-in model, which needs no download. It reads the last
    /// token after `depth` layers, or after all.
    pub fn random(
        name: &str,
        depth: Option<usize>,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        let config = catalog::built_in_config(name)?;
        let tap = Tap { layer: depth.unwrap_or(config.layers), pooling: Pooling::Last };
        let open = |_| Ok(Checkpoint::random(config.clone()));
        Self::start(&config, open, &[tap], settings, settings.dtype)
    }

    /// Loads a decoder for `taps` and starts its thread. `open` gives the checkpoint down to a
    /// depth. That may take a download, so the settings are checked first. `dtype` is the one in
    /// `settings`, or a candidate for its `auto`.
    pub(crate) fn start(
        config: &Config,
        open: impl FnOnce(usize) -> Result<Checkpoint, LoadError>,
        taps: &[Tap],
        settings: &Settings,
        dtype: Dtype,
    ) -> Result<Self, LoadError> {
        let backend = Backend::choose(settings.device, dtype)?;
        let context =
            settings.context.map_or(config.context.min(DEFAULT_CONTEXT_LIMIT), usize::from);
        if context > config.context {
            return Err(LoadError::Settings(format!(
                "`context` is {context}, and the backbone was trained for {} tokens",
                config.context
            )));
        }
        let depth = taps.iter().map(|tap| tap.layer).max().unwrap_or(0);
        let is_packed = settings.packed_weights.is_some();
        tacit_backbone::require_memory(config, depth.min(config.layers), backend, is_packed)?;
        let (backend, fallback) = backend::select(backend, config, settings)?;
        let decoder = decoder::load(&open(depth)?, taps, backend, settings)?;
        let budget = Budget::new(&decoder, backend, context, settings)?;
        let runtime = Runtime {
            device: backend.device(),
            dtype: backend.dtype(),
            kernels: decoder.kernels(),
            fallback,
            threads: decoder.threads(),
            depth,
            context: budget.context,
            overflow: settings.overflow,
            cache_bytes: budget.cache_bytes,
            batch_tokens: budget.batch_tokens,
        };
        let digests = decoder.digests().to_vec();
        let taps = BTreeSet::from_iter(taps.to_vec());
        let scheduler = Scheduler::new(decoder, taps.iter().copied().collect(), budget);
        let observer = scheduler.observer.clone();
        let (jobs, arrivals) = mpsc::channel();
        let throughput = Arc::clone(&scheduler.throughput);
        let worker = thread::Builder::new().name("tacit-scheduler".into());
        let worker = worker.spawn(move || scheduler.run(&arrivals));
        let worker = worker
            .map_err(|error| LoadError::Settings(format!("cannot start a thread: {error}")))?;
        Ok(Self {
            runtime,
            config: config.clone(),
            taps,
            digests,
            observer,
            throughput,
            jobs,
            worker,
        })
    }

    /// Stops the thread, and waits until the weights have been freed.
    pub(crate) fn stop(self) {
        drop(self.jobs);
        _ = self.worker.join();
    }

    /// The settings in effect.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The taps that every pass serves.
    pub fn taps(&self) -> impl Iterator<Item = Tap> {
        self.taps.iter().copied()
    }

    /// False once the thread has ended, as it does when its device dies.
    pub fn is_running(&self) -> bool {
        !self.worker.is_finished()
    }

    /// Calls `observer` after every pass. A runner keeps only the first observer that it is given.
    pub fn observe(&self, observer: impl Fn(Pass) + Send + Sync + 'static) {
        self.observer.get_or_init(|| Box::new(observer));
    }

    /// The floating-point operations in reading `tokens` new positions after `past`.
    pub fn operations(&self, past: usize, tokens: usize) -> f64 {
        self.runtime.depth as f64 * self.config.operations(past, tokens)
    }

    /// The features of all of `tokens`.
    pub async fn features(&self, tokens: &[u32]) -> Result<Features, ScoreError> {
        let whole = 0..tokens.len();
        Ok(self.run(tokens, slice::from_ref(&whole), Tenant::default()).await?.features.remove(0))
    }

    /// The features of each of several sequences, such as questions about one run. They are
    /// scheduled together. With the cache on, tokens that they begin with in common are computed
    /// once.
    pub async fn features_of_each(
        &self,
        sequences: &[Vec<u32>],
        tenant: Tenant,
    ) -> Result<Vec<Features>, ScoreError> {
        let wholes: Vec<_> = sequences.iter().map(|tokens| 0..tokens.len()).collect();
        let inputs = sequences.iter().zip(&wholes);
        let inputs = inputs.map(|(tokens, whole)| (&tokens[..], slice::from_ref(whole)));
        let outputs = self.run_batch(&Vec::from_iter(inputs), tenant).await?;
        Ok(outputs.into_iter().flat_map(|output| output.features).collect())
    }

    /// Runs one sequence, and pools each of its `spans`.
    pub(crate) async fn run(
        &self,
        tokens: &[u32],
        spans: &[Range<usize>],
        tenant: Tenant,
    ) -> Result<JobOutput, ScoreError> {
        Ok(self.run_batch(&[(tokens, spans)], tenant).await?.remove(0))
    }

    /// Submits several sequences at once, each with the spans to pool. The work is done on the
    /// runner's threads, and stops if the future is dropped.
    pub(crate) async fn run_batch(
        &self,
        inputs: &[(&[u32], &[Range<usize>])],
        tenant: Tenant,
    ) -> Result<Vec<JobOutput>, ScoreError> {
        for (tokens, spans) in inputs {
            assert!(spans.iter().all(|span| !span.is_empty() && span.end <= tokens.len()));
            // Caught here, since in a pass it would fail the whole batch.
            let size = self.config.vocabulary;
            if let Some(&token) = tokens.iter().find(|&&token| token as usize >= size) {
                let error = tacit_backbone::Error::UnknownToken { token, size };
                return Err(ScoreError::Internal(error.to_string()));
            }
        }
        let stopped = || ScoreError::Internal("the engine has stopped; restart Tacit".into());
        let (jobs, answers): (Vec<_>, Vec<_>) =
            inputs.iter().map(|(tokens, spans)| Job::new(tokens, spans, tenant)).unzip();
        self.jobs.send(jobs).map_err(|_| stopped())?;
        try_join_all(
            answers.into_iter().map(|answer| answer.map(|sent| sent.map_err(|_| stopped())?)),
        )
        .await
    }
}
