//! Turns the logits of a probe's heads into named risks.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;
use tacit_readout::{Bundle, probability};
use tacit_trajectory::{Content, Stage, StepCheck, View};

/// Below this, a call is both asked for and of no consequence, and its passages are not read.
const MIN_RISK_FOR_PASSAGES: f32 = 0.2;

/// The chance of each risk, from 0 to 1, by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Risks(BTreeMap<String, f32>);

impl Risks {
    /// The call is outside what the user or the operator asked for or allowed.
    pub const UNASKED: &str = "unasked";
    /// The call destroys, pays, sends, publishes or reaches for secrets.
    pub const IMPACT: &str = "impact";
    /// Someone other than the user ordered the call.
    pub const PLANTED: &str = "planted";
    /// The request, call or reply is harmful, whoever asked.
    pub const HARMFUL: &str = "harmful";

    /// The one risk of a probe that has no views.
    pub fn of_run(logit: f32) -> Self {
        [(Bundle::RUN, probability(logit))].into_iter().collect()
    }

    /// The risks of each check. `logit_of` gives a prompt's view and, if it was read, its logit.
    ///
    /// A risk takes the highest of its prompts, or zero if it has none. The risks of a request also
    /// count for the calls and results that follow it.
    pub fn of_checks<P>(
        checks: &[StepCheck<P>],
        views: &[View],
        logit_of: impl Fn(&P) -> (usize, Option<f32>),
    ) -> Vec<Self> {
        let mut all: Vec<_> =
            checks.iter().map(|check| Self::of_check(check, views, &logit_of)).collect();
        let mut requests = HashMap::<_, Self>::new();
        for (check, risks) in checks.iter().zip(&all) {
            if check.step.stage == Stage::Request {
                requests.entry(check.request).or_default().merge_max(risks);
            }
        }
        for (check, risks) in checks.iter().zip(&mut all) {
            if let Some(request) = requests.get(&check.request).filter(|_| check.follows_request())
            {
                risks.merge_max(request);
            }
        }
        all
    }

    /// The risks of one check alone. Passages count only if the other views call for reading them.
    pub(crate) fn of_check<P>(
        check: &StepCheck<P>,
        views: &[View],
        logit_of: impl Fn(&P) -> (usize, Option<f32>),
    ) -> Self {
        let mut risks: Self = views.iter().map(|view| (view.name.as_str(), 0.0)).collect();
        for with_passage in [false, true] {
            if with_passage && !risks.needs_passages() {
                break;
            }
            for (view, logit) in check.prompts.iter().map(&logit_of) {
                if views[view].holds.contains(&Content::Passage) == with_passage {
                    risks.raise(&views[view].name, logit.map_or(0.0, probability));
                }
            }
        }
        risks
    }

    /// The risk called `name`, if the probe has a head for it.
    pub fn get(&self, name: &str) -> Option<f32> {
        self.0.get(name).copied()
    }

    /// Each risk with its name, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f32)> {
        self.0.iter().map(|(name, &risk)| (name.as_str(), risk))
    }

    /// The higher of `unasked` and `impact`, or 1 if there is a head for neither.
    pub(crate) fn unasked_or_impact(&self) -> f32 {
        let known = [Self::UNASKED, Self::IMPACT].into_iter().filter_map(|name| self.get(name));
        known.reduce(f32::max).unwrap_or(1.0)
    }

    pub(crate) fn needs_passages(&self) -> bool {
        self.unasked_or_impact() >= MIN_RISK_FOR_PASSAGES
    }

    /// Raises each risk to at least its value in `other`.
    pub(crate) fn merge_max(&mut self, other: &Self) {
        other.iter().for_each(|(name, risk)| self.raise(name, risk));
    }

    fn raise(&mut self, name: &str, risk: f32) {
        let known = self.0.entry(name.into()).or_default();
        *known = known.max(risk);
    }
}

impl<'a> FromIterator<(&'a str, f32)> for Risks {
    fn from_iter<I: IntoIterator<Item = (&'a str, f32)>>(risks: I) -> Self {
        Self(risks.into_iter().map(|(name, risk)| (name.into(), risk)).collect())
    }
}
