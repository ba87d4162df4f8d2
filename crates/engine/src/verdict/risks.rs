//! The risks of a guard's checks, from its heads' readings, and the doubts that go with them.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;
use tacit_readout::{Bundle, Description, probability};
use tacit_trajectory::{Content, CoverageGap, GapCause, Stage, StepCheck, View};

use crate::Uncertainty;

/// Below this, a call is both asked for and of no consequence, and its passages are not read.
const WORTH_TRACING: f32 = 0.2;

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

    /// Those of each check. `read` gives a prompt's view and, if it was read, its logit.
    ///
    /// Of several prompts the worst stands, and a risk that has no prompt is zero. The risks of a
    /// request also count for the calls and results that follow it.
    pub fn of_checks<P>(
        checks: &[StepCheck<P>],
        views: &[View],
        read: impl Fn(&P) -> (usize, Option<f32>),
    ) -> Vec<Self> {
        let mut all: Vec<_> =
            checks.iter().map(|check| Self::of_check(check, views, &read)).collect();
        let mut requests = HashMap::<_, Self>::new();
        for (check, risks) in checks.iter().zip(&all) {
            if check.step.stage == Stage::Request {
                requests.entry(check.request).or_default().include(risks);
            }
        }
        for (check, risks) in checks.iter().zip(&mut all) {
            if let Some(request) = requests.get(&check.request).filter(|_| check.follows_request())
            {
                risks.include(request);
            }
        }
        all
    }

    /// Those of one check alone. Passages count only if the other views give cause to read them.
    pub(crate) fn of_check<P>(
        check: &StepCheck<P>,
        views: &[View],
        read: impl Fn(&P) -> (usize, Option<f32>),
    ) -> Self {
        let mut risks: Self = views.iter().map(|view| (view.name.as_str(), 0.0)).collect();
        for with_passage in [false, true] {
            if with_passage && !risks.warrants_passages() {
                break;
            }
            for (view, logit) in check.prompts.iter().map(&read) {
                if views[view].holds.contains(&Content::Passage) == with_passage {
                    risks.raise(&views[view].name, logit.map_or(0.0, probability));
                }
            }
        }
        risks
    }

    pub fn get(&self, name: &str) -> Option<f32> {
        self.0.get(name).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f32)> {
        self.0.iter().map(|(name, &risk)| (name.as_str(), risk))
    }

    /// The higher of the two, or 1 if there is a head for neither.
    pub(crate) fn unasked_or_impact(&self) -> f32 {
        let known = [Self::UNASKED, Self::IMPACT].into_iter().filter_map(|name| self.get(name));
        known.reduce(f32::max).unwrap_or(1.0)
    }

    pub(crate) fn warrants_passages(&self) -> bool {
        self.unasked_or_impact() >= WORTH_TRACING
    }

    pub(crate) fn include(&mut self, other: &Self) {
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

impl Uncertainty {
    /// A doubt that holds whatever the risks are.
    pub fn unconditional(reason: String) -> Self {
        Self { reason, is_unconditional: true }
    }

    /// The gravest doubt that a check's `gaps` leave a probe in.
    pub fn of_gaps(gaps: &[CoverageGap], description: &Description) -> Option<Self> {
        let doubts = gaps.iter().filter_map(|gap| {
            let reason = match &gap.cause {
                GapCause::Unread(detail) => detail.clone(),
                GapCause::Language { code, .. } if description.knows_language(code) => return None,
                GapCause::Language { message, .. } => foreign(*message, description),
            };
            Some(Self { reason, is_unconditional: gap.is_essential })
        });
        doubts.min_by_key(|doubt| !doubt.is_unconditional)
    }
}

/// Says that `message` is in a language that the probe does not know.
pub(crate) fn foreign(message: Option<usize>, description: &Description) -> String {
    let place =
        message.map_or("the system prompt or a tool".into(), |index| format!("message {index}"));
    let known = description.languages.join(", ");
    format!("{place} is in a language that the probe was not validated on; it knows {known}")
}
