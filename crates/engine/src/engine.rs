//! A loaded backbone with its renderer, shared by all who read from it.

use std::ops::Range;

use tacit_readout::{Contract, Features, Tap};
use tacit_trajectory::{InputError, Json, Overflow, Plan, Renderer, Trajectory, Warning};

use crate::{LoadError, Model, Runner, Runtime, ScoreError, Settings, Tenant};

pub struct Engine {
    renderer: Renderer,
    contract: Contract,
    runner: Runner,
}

impl Engine {
    /// Every pass serves all of `taps`, and stops at the deepest.
    pub fn load(model: Model, taps: &[Tap], settings: &Settings) -> Result<Self, LoadError> {
        let depth = taps.iter().map(|tap| tap.layer).max().unwrap_or(0);
        let runner = Runner::start(|| model.weights(depth), taps, &model.constrain(settings))?;
        let mut contract = model.contract();
        contract.weights = runner.digests.clone();
        let renderer =
            model.into_renderer().with_max_tokens(settings.max_tokens.unwrap_or(usize::MAX));
        Ok(Self { renderer, contract, runner })
    }

    pub fn contract(&self) -> &Contract {
        &self.contract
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
    ) -> Result<Plan, InputError> {
        let Runtime { context, overflow, .. } = *self.runtime();
        Plan::new(&self.renderer, trajectory, context, overflow, every_step)
    }

    /// The plan of `trajectory` where it must be one sequence. Unless that takes a cut or a
    /// question, every step is read.
    pub fn sequence(&self, trajectory: &Trajectory) -> Result<Plan, InputError> {
        let (context, every_step) = (self.runtime().context, self.renderer.style().only_appends());
        let plan = Plan::new(&self.renderer, trajectory, context, Overflow::Refuse, every_step)
            .or_else(|_| self.plan(trajectory, false))?;
        if plan.windows.len() > 1 {
            return Err(InputError::TooLong(format!(
                "the trajectory has {} tokens, and features cover one context of {}; shorten it, or \
                 pass --overflow head_tail",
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
        let trajectory = Trajectory::from_json(&Json::parse(trajectory.to_string().as_bytes())?)?;
        Ok(self.renderer.render(&trajectory)?.token_ids)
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
}
