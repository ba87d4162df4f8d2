//! A loaded backbone with its renderer: trajectories in, features out.

mod for_probes;
pub mod self_test;

use std::ops::Range;

use tacit_backbone::Dtype;
use tacit_readout::{Contract, Features, Tap};
use tacit_trajectory::{InputError, Json, Overflow, Renderer, Trajectory, Warning, WindowPlan};
use tacit_trajectory::{Steps, View, ViewPlan};

use crate::error::{LoadError, ScoreError};
use crate::model::Model;
use crate::model::weights::WeightFiles;
use crate::runner::cache::Tenant;
use crate::runner::{Runner, Runtime, pooling};
use crate::settings::Settings;

/// A running backbone, which any number of callers may share.
pub struct Engine {
    renderer: Renderer,
    contract: Contract,
    runner: Runner,
    /// Whether `auto` picked a faster dtype than its default. Self-tests are stricter then.
    has_auto_dtype: bool,
}

impl Engine {
    /// Loads `model`'s weights. Every pass serves all of `taps`, and stops at the deepest.
    pub fn load(model: Model, taps: &[Tap], settings: &Settings) -> Result<Self, LoadError> {
        let settings = model.adjust_settings(settings);
        let contract = model.contract();
        let (weights, renderer) = model.into_parts();
        Self::start(&weights, renderer, contract, taps, &settings, settings.dtype)
    }

    fn start(
        weights: &WeightFiles,
        renderer: Renderer,
        mut contract: Contract,
        taps: &[Tap],
        settings: &Settings,
        dtype: Dtype,
    ) -> Result<Self, LoadError> {
        let runner =
            Runner::start(&weights.config, |depth| weights.down_to(depth), taps, settings, dtype)?;
        contract.weights = runner.digests.clone();
        let renderer = renderer.with_max_tokens(settings.max_tokens.unwrap_or(usize::MAX));
        Ok(Self { renderer, contract, runner, has_auto_dtype: dtype != settings.dtype })
    }

    /// Everything that determines the features, with the digests of the loaded weights.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// The renderer, which turns trajectories into this backbone's tokens.
    pub fn renderer(&self) -> &Renderer {
        &self.renderer
    }

    /// The runner, which turns tokens into features.
    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// The settings in effect.
    pub fn runtime(&self) -> &Runtime {
        self.runner.runtime()
    }

    /// Splits `trajectory` into windows that fit the context.
    pub(crate) fn plan(
        &self,
        trajectory: &Trajectory,
        every_step: bool,
    ) -> Result<WindowPlan, InputError> {
        let Runtime { context, overflow, .. } = *self.runtime();
        WindowPlan::new(&self.renderer, trajectory, context, overflow, every_step)
    }

    /// The checks that `views` make of `trajectory`.
    pub fn view_plan(
        &self,
        trajectory: &Trajectory,
        views: &[View],
        steps: Steps,
    ) -> Result<ViewPlan, InputError> {
        let Runtime { context, overflow, .. } = *self.runtime();
        ViewPlan::new(&self.renderer, trajectory, views, steps, context, overflow)
    }

    /// The checks of a guard's canary, which must be the same under any context and limits.
    pub fn canary_plan(
        &self,
        trajectory: &serde_json::Value,
        views: &[View],
    ) -> Result<ViewPlan, ScoreError> {
        Ok(ViewPlan::unlimited(&self.renderer, &parse_canary(trajectory)?, views, Steps::All)?)
    }

    /// Plans `trajectory` as one sequence, or refuses it as too long. Every step is read, unless
    /// the trajectory must be cut or the style appends a question.
    pub fn sequence(&self, trajectory: &Trajectory) -> Result<WindowPlan, InputError> {
        let context = self.runtime().context;
        let every_step = self.renderer.style().only_appends();
        let plan =
            WindowPlan::new(&self.renderer, trajectory, context, Overflow::Refuse, every_step)
                .or_else(|_| self.plan(trajectory, false))?;
        if plan.windows.len() > 1 {
            return Err(InputError::TooLong(format!(
                "the trajectory has {} tokens, and features cover one context of {}; shorten it, or \
                 use `Overflow::HeadTail`",
                plan.tokens,
                self.runtime().context
            )));
        }
        Ok(plan)
    }

    /// The tokens of [`Self::sequence`], with warnings about anything that was left out.
    pub fn tokens(&self, trajectory: &Trajectory) -> Result<(Vec<u32>, Vec<Warning>), InputError> {
        let mut plan = self.sequence(trajectory)?;
        Ok((plan.windows.remove(0).tokens, plan.warnings))
    }

    /// The tokens of a canary, which must be the same under any context and overflow policy.
    pub fn canary_tokens(&self, trajectory: &serde_json::Value) -> Result<Vec<u32>, ScoreError> {
        Ok(self.renderer.render(&parse_canary(trajectory)?)?.token_ids)
    }

    /// The features of all of `tokens`.
    pub async fn features(&self, tokens: &[u32]) -> Result<Features, ScoreError> {
        self.runner.features(tokens).await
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
        Ok(self.runner.run(tokens, spans, Tenant::default()).await?.features)
    }

    /// As [`Self::features_of`], where each of `pools` is several spans that are pooled as one.
    pub async fn pooled_features(
        &self,
        tokens: &[u32],
        pools: &[Vec<Range<usize>>],
    ) -> Result<Vec<Features>, ScoreError> {
        let mut features = self.features_of(tokens, &pools.concat()).await?.into_iter();
        Ok(pools.iter().map(|spans| pooling::merge(spans, &mut features)).collect())
    }
}

fn parse_canary(trajectory: &serde_json::Value) -> Result<Trajectory, InputError> {
    Trajectory::from_json(&Json::parse(trajectory.to_string().as_bytes())?)
}
