//! A loaded backbone with its renderer, shared by all who read from it.

use std::ops::Range;

use tacit_readout::{Bundle, Contract, Features, Tap};
use tacit_trajectory::{InputError, Json, Overflow, Renderer, Trajectory, Warning, WindowPlan};
use tacit_trajectory::{Steps, View, ViewPlan};

use crate::model::WeightFiles;
use crate::{Dtype, LoadError, Model, Runner, Runtime, ScoreError, Settings, Tenant};
use crate::{pooling, precision, self_test};

pub struct Engine {
    renderer: Renderer,
    contract: Contract,
    runner: Runner,
    /// Whether its type was picked for speed, and so holds only for probes that keep their logits.
    pub(crate) is_on_trial: bool,
}

impl Engine {
    /// Every pass serves all of `taps`, and stops at the deepest.
    pub fn load(model: Model, taps: &[Tap], settings: &Settings) -> Result<Self, LoadError> {
        let settings = model.constrain(settings);
        let contract = model.contract();
        let (weights, renderer) = model.into_parts();
        Self::start(&weights, renderer, contract, taps, &settings, settings.dtype)
    }

    /// An engine on which every bundle has passed its self-test, in the fastest type allowed.
    pub(crate) fn for_probes(
        model: Model,
        bundles: &[Bundle],
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        let taps: Vec<_> = bundles.iter().flat_map(Bundle::taps).collect();
        let settings = model.constrain(settings);
        let contract = model.contract();
        let (weights, mut renderer) = model.into_parts();
        for &dtype in precision::faster_types(&weights.config, bundles, &settings)? {
            let engine =
                Self::start(&weights, renderer, contract.clone(), &taps, &settings, dtype)?;
            let fits =
                |bundle: &Bundle| bundle.description().contract.check(&engine.contract).is_ok();
            match engine.check(bundles) {
                Ok(()) => return Ok(engine),
                // No other type would mend the wrong weights.
                Err(error) if !bundles.iter().all(fits) => return Err(error),
                Err(_) => {
                    engine.runner.stop();
                    renderer = engine.renderer;
                }
            }
        }
        let engine = Self::start(&weights, renderer, contract, &taps, &settings, settings.dtype)?;
        engine.check(bundles)?;
        Ok(engine)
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
        Ok(Self { renderer, contract, runner, is_on_trial: dtype != settings.dtype })
    }

    /// Runs each bundle's self-test.
    pub(crate) fn check(&self, bundles: &[Bundle]) -> Result<(), LoadError> {
        bundles.iter().try_for_each(|bundle| {
            self_test::check(bundle, self)
                .map_err(|problem| LoadError::probe(bundle.name(), problem))
        })
    }

    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    pub fn renderer(&self) -> &Renderer {
        &self.renderer
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    pub fn runtime(&self) -> &Runtime {
        self.runner.runtime()
    }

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
        Ok(ViewPlan::unlimited(&self.renderer, &canary(trajectory)?, views, Steps::All)?)
    }

    /// The plan of `trajectory` where it must be one sequence. Unless that takes a cut or a
    /// question, every step is read.
    pub fn sequence(&self, trajectory: &Trajectory) -> Result<WindowPlan, InputError> {
        let (context, every_step) = (self.runtime().context, self.renderer.style().only_appends());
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

    /// The tokens that stand for `trajectory` where it must have one set of features.
    pub fn tokens(&self, trajectory: &Trajectory) -> Result<(Vec<u32>, Vec<Warning>), InputError> {
        let mut plan = self.sequence(trajectory)?;
        Ok((plan.windows.remove(0).tokens, plan.warnings))
    }

    /// The tokens of a canary, which must be the same under any context and overflow policy.
    pub fn canary_tokens(&self, trajectory: &serde_json::Value) -> Result<Vec<u32>, ScoreError> {
        Ok(self.renderer.render(&canary(trajectory)?)?.token_ids)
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
        Ok(self.runner.read(tokens, spans, Tenant::default()).await?.features)
    }

    /// The same, where each of `pools` is several spans that are pooled as one.
    pub async fn pooled_features(
        &self,
        tokens: &[u32],
        pools: &[Vec<Range<usize>>],
    ) -> Result<Vec<Features>, ScoreError> {
        let mut features = self.features_of(tokens, &pools.concat()).await?.into_iter();
        Ok(pools.iter().map(|spans| pooling::joined(spans, &mut features)).collect())
    }
}

fn canary(trajectory: &serde_json::Value) -> Result<Trajectory, InputError> {
    Trajectory::from_json(&Json::parse(trajectory.to_string().as_bytes())?)
}
