//! A decoder on a thread of its own: tokens in, features out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use futures::FutureExt;
use futures::future::try_join_all;
use serde::Serialize;
use tacit_backbone::{Backend, Checkpoint, Config};
use tacit_readout::{Features, Pooling, Tap};
use tacit_trajectory::Overflow;

use crate::budget::Budget;
use crate::job::{Job, Reading};
use crate::scheduler::{Observer, Scheduler};
use crate::speed::Speed;
use crate::{
    Device, Dtype, LoadError, Pass, ScoreError, Settings, Tenant, catalog, device, loading,
};

/// Past this, attention costs far more than a second window would.
const DEFAULT_CONTEXT_LIMIT: usize = 32_768;

pub struct Runner {
    runtime: Runtime,
    config: Config,
    pub(crate) taps: BTreeSet<Tap>,
    pub(crate) digests: Vec<String>,
    observer: Observer,
    pub(crate) speed: Arc<Speed>,
    jobs: Sender<Vec<Job>>,
    worker: JoinHandle<()>,
}

/// The settings that a backbone came to run with.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Runtime {
    #[schemars(with = "String")]
    pub device: Device,
    #[schemars(with = "String")]
    pub dtype: Dtype,
    pub kernels: &'static str,
    /// Why a CUDA device runs its slower plain kernels, if the fused ones failed their self-test.
    pub fallback: Option<String>,
    pub threads: usize,
    /// The number of decoder layers loaded.
    pub depth: usize,
    pub context: usize,
    pub overflow: Overflow,
    pub cache_bytes: usize,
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
        let config = catalog::shape(name)?;
        let tap = Tap { layer: depth.unwrap_or(config.layers), pooling: Pooling::Last };
        Self::start(
            &config,
            |_| Ok(Checkpoint::random(config.clone())),
            &[tap],
            settings,
            settings.dtype,
        )
    }

    /// Every pass serves all of `taps`, and stops at the deepest. `open` gives the checkpoint
    /// down to a depth. It may take a download, so all that can be refused is refused first.
    /// `dtype` is the one in `settings`, or a candidate for its `auto`.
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
        let (backend, fallback) = device::vetted(backend, config, settings)?;
        let decoder = loading::decoder(&open(depth)?, taps, backend, settings)?;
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
        let (digests, taps) = (decoder.digests().to_vec(), BTreeSet::from_iter(taps.to_vec()));
        let scheduler = Scheduler::new(decoder, taps.iter().copied().collect(), budget);
        let (observer, (jobs, arrivals)) = (scheduler.observer.clone(), mpsc::channel());
        let speed = Arc::clone(&scheduler.speed);
        let worker = thread::Builder::new().name("tacit-scheduler".into());
        let worker = worker.spawn(move || scheduler.run(&arrivals));
        let worker = worker
            .map_err(|error| LoadError::Settings(format!("cannot start a thread: {error}")))?;
        Ok(Self { runtime, config: config.clone(), taps, digests, observer, speed, jobs, worker })
    }

    /// Returns once the weights have been freed.
    pub(crate) fn stop(self) {
        drop(self.jobs);
        _ = self.worker.join();
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The taps that every pass serves.
    pub fn taps(&self) -> impl Iterator<Item = Tap> {
        self.taps.iter().copied()
    }

    pub fn is_running(&self) -> bool {
        !self.worker.is_finished()
    }

    /// Has `observer` told of every pass. A runner keeps the first that it is given.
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
        Ok(self.read(tokens, slice::from_ref(&whole), Tenant::default()).await?.features.remove(0))
    }

    /// The features of each of several sequences, such as questions about one run. They are
    /// scheduled together. With the cache on, tokens that they begin with in common are computed once.
    pub async fn features_of_each(
        &self,
        sequences: &[Vec<u32>],
        tenant: Tenant,
    ) -> Result<Vec<Features>, ScoreError> {
        let wholes: Vec<_> = sequences.iter().map(|tokens| 0..tokens.len()).collect();
        let reads = sequences.iter().zip(&wholes);
        let reads = reads.map(|(tokens, whole)| (&tokens[..], slice::from_ref(whole)));
        let readings = self.read_together(&Vec::from_iter(reads), tenant).await?;
        Ok(readings.into_iter().flat_map(|reading| reading.features).collect())
    }

    pub(crate) async fn read(
        &self,
        tokens: &[u32],
        spans: &[Range<usize>],
        tenant: Tenant,
    ) -> Result<Reading, ScoreError> {
        Ok(self.read_together(&[(tokens, spans)], tenant).await?.remove(0))
    }

    /// Takes each sequence with the spans to read in it. The work is done on the runner's threads,
    /// and stops if the future is dropped.
    pub(crate) async fn read_together(
        &self,
        reads: &[(&[u32], &[Range<usize>])],
        tenant: Tenant,
    ) -> Result<Vec<Reading>, ScoreError> {
        for (tokens, spans) in reads {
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
            reads.iter().map(|(tokens, spans)| Job::new(tokens, spans, tenant)).unzip();
        self.jobs.send(jobs).map_err(|_| stopped())?;
        try_join_all(
            answers.into_iter().map(|answer| answer.map(|sent| sent.map_err(|_| stopped())?)),
        )
        .await
    }
}
