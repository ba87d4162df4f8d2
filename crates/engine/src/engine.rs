//! A loaded backbone, shared by all who read from it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::slice;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use serde::Serialize;
use tacit_readout::{Contract, Features, Tap};
use tacit_trajectory::{InputError, Json, Overflow, Plan, Renderer, Trajectory, Warning};

use crate::job::{Job, Reading};
use crate::scheduler::Scheduler;
use crate::{Device, Dtype, LoadError, Model, ScoreError, Settings, Tenant};

/// Past this, attention costs far more than a second window would.
const DEFAULT_CONTEXT_LIMIT: usize = 32_768;

pub struct Engine {
    renderer: Renderer,
    contract: Contract,
    runtime: Runtime,
    vocabulary: usize,
    jobs: Sender<Job>,
    worker: JoinHandle<()>,
}

/// The settings that an engine came to run with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Runtime {
    pub device: Device,
    pub dtype: Dtype,
    pub kernels: &'static str,
    pub threads: usize,
    /// The number of decoder layers loaded.
    pub depth: usize,
    pub context: usize,
    pub overflow: Overflow,
    pub cache_bytes: usize,
}

impl Engine {
    /// Every pass serves all of `taps`, and stops at the deepest.
    pub fn load(model: Model, taps: &[Tap], settings: &Settings) -> Result<Self, LoadError> {
        let layers = taps.iter().map(|tap| tap.layer).collect();
        let decoder = model.load(&layers, settings)?;
        let (trained_context, vocabulary) = (decoder.config().context, decoder.config().vocabulary);
        let context =
            settings.context.map_or(trained_context.min(DEFAULT_CONTEXT_LIMIT), usize::from);
        if context > trained_context {
            return Err(LoadError::Settings(format!(
                "--context is {context}, and the backbone was trained for {trained_context} tokens"
            )));
        }
        let mut contract = model.contract();
        contract.weights = decoder.digests().to_vec();
        let runtime = Runtime {
            device: settings.device,
            dtype: settings.dtype,
            kernels: decoder.kernels(),
            threads: decoder.threads(),
            depth: layers.last().copied().unwrap_or(0),
            context,
            overflow: settings.overflow,
            cache_bytes: settings.cache_bytes,
        };
        let taps = BTreeSet::from_iter(taps).into_iter().copied().collect();
        let scheduler = Scheduler::new(decoder, taps, context, settings);
        let (jobs, arrivals) = mpsc::channel();
        let worker = thread::Builder::new().name("tacit-scheduler".into());
        let worker = worker.spawn(move || scheduler.run(&arrivals));
        let worker = worker
            .map_err(|error| LoadError::Settings(format!("cannot start a thread: {error}")))?;
        Ok(Self { renderer: model.into_renderer(), contract, runtime, vocabulary, jobs, worker })
    }

    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub fn is_running(&self) -> bool {
        !self.worker.is_finished()
    }

    pub(crate) fn plan(
        &self,
        trajectory: &Trajectory,
        every_step: bool,
    ) -> Result<Plan, InputError> {
        let Runtime { context, overflow, .. } = self.runtime;
        Plan::new(&self.renderer, trajectory, context, overflow, every_step)
    }

    /// The plan of `trajectory` where it must be one sequence. Unless that takes a cut or a
    /// question, every step is read.
    pub fn sequence(&self, trajectory: &Trajectory) -> Result<Plan, InputError> {
        let (context, every_step) = (self.runtime.context, !self.renderer.style().asks);
        let plan = Plan::new(&self.renderer, trajectory, context, Overflow::Refuse, every_step)
            .or_else(|_| self.plan(trajectory, false))?;
        if plan.windows.len() > 1 {
            return Err(InputError::TooLong(format!(
                "the trajectory has {} tokens, and features cover one context of {}; shorten it, or \
                 pass --overflow head_tail",
                plan.tokens, self.runtime.context
            )));
        }
        Ok(plan)
    }

    /// The tokens that stand for `trajectory` where it must have one set of features.
    pub fn tokens(&self, trajectory: &Trajectory) -> Result<(Vec<u32>, Vec<Warning>), InputError> {
        let mut plan = self.sequence(trajectory)?;
        Ok((plan.windows.remove(0).tokens, plan.warnings))
    }

    /// The tokens of a canary, which must be the same under any context and overflow policy.
    pub fn canary_tokens(&self, trajectory: &serde_json::Value) -> Result<Vec<u32>, ScoreError> {
        let trajectory = Trajectory::from_json(&Json::parse(trajectory.to_string().as_bytes())?)?;
        Ok(self.renderer.render(&trajectory)?.token_ids)
    }

    /// The features of all of `tokens`.
    pub async fn features(&self, tokens: &[u32]) -> Result<Features, ScoreError> {
        Ok(self.features_of(tokens, slice::from_ref(&(0..tokens.len()))).await?.remove(0))
    }

    /// The features of each span of `tokens`, from one pass.
    ///
    /// # Panics
    /// If a span is empty, or ends past the tokens.
    pub async fn features_of(
        &self,
        tokens: &[u32],
        spans: &[Range<usize>],
    ) -> Result<Vec<Features>, ScoreError> {
        Ok(self.read(tokens, spans, Tenant::default()).await?.features)
    }

    /// The work is done on the engine's threads, and stops if the future is dropped.
    pub(crate) async fn read(
        &self,
        tokens: &[u32],
        spans: &[Range<usize>],
        tenant: Tenant,
    ) -> Result<Reading, ScoreError> {
        assert!(spans.iter().all(|span| !span.is_empty() && span.end <= tokens.len()));
        // Caught here, since in a pass it would fail the whole batch.
        if let Some(&token) = tokens.iter().find(|&&token| token as usize >= self.vocabulary) {
            let error = tacit_backbone::Error::UnknownToken { token, size: self.vocabulary };
            return Err(ScoreError::Internal(error.to_string()));
        }
        let stopped = || ScoreError::Internal("the engine has stopped; restart Tacit".into());
        let (job, answer) = Job::new(tokens, spans, tenant);
        self.jobs.send(job).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}
