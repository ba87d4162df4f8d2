//! Decides whether the pending calls may run. Each call is decided by the first rule that matches
//! it, or else by its verdict, and the gate takes the strictest of those decisions.

use std::collections::{HashMap, HashSet};

use tacit_policy::{Permission, RuleMatch, Rules, Scores};

use super::aggregate::{Aggregate, Aggregator};
use super::assessment::{Gate, Judgement};
use super::decision::{UnsafeReason, Verdict};
use super::prediction::Prediction;
use super::reasons;
use super::risks::Risks;
use crate::request::Request;
use crate::request::screening::{PendingCall, Settled};
use crate::settings::Policy;

/// The permission for one call, or for one prediction.
struct GateDecision {
    permission: Permission,
    rule: Option<String>,
    reason: Option<String>,
    /// Among equal permissions, the most severe gives the reason. A rule outranks any verdict.
    severity: (Verdict, f32),
}

/// The gate where rules alone decide every pending call.
pub fn unscored(settled: &Settled, policy: Policy) -> Gate {
    strictest(settled.matches.iter().cloned().map(GateDecision::from)).into_gate(policy)
}

/// The gate from the rules and from `predictions`, which are those of every step, in order.
pub fn scored(
    aggregator: &Aggregator,
    predictions: &[&Prediction],
    request: &Request,
    policy: Policy,
) -> Gate {
    let gated = || predictions.iter().copied().filter(|prediction| prediction.is_gated);
    let position = |prediction: &Prediction| (prediction.step, prediction.call);
    let mut by_position = HashMap::<_, Vec<_>>::new();
    for prediction in gated() {
        by_position.entry(position(prediction)).or_default().push(prediction);
    }
    let by_verdict = |prediction: &Prediction| {
        let aggregate = aggregator.step(&[prediction]);
        GateDecision::of_verdict(&aggregate, aggregator, &request.options.rules, policy)
    };
    let mut decisions = Vec::new();
    let mut covered = HashSet::new();
    for PendingCall { step, index, screening, .. } in &request.pending {
        // A prediction may be of this call, or of its whole step.
        let positions = [(Some(*step), Some(*index)), (Some(*step), None)];
        let found = positions.iter().filter_map(|position| by_position.get(position));
        let mut of_call: Vec<_> = found.flatten().copied().collect();
        if of_call.is_empty() {
            // A probe of whole runs judges an earlier call only as part of the last step.
            of_call.extend(gated());
        }
        match screening.decide(&scores_for_rules(aggregator, &of_call)) {
            Some(rule) => decisions.push(rule.into()),
            None => decisions.extend(of_call.into_iter().map(by_verdict)),
        }
        covered.extend(positions);
    }
    // Rules apply only to calls, so any other gated step goes by its verdict.
    let others = gated().filter(|prediction| !covered.contains(&position(prediction)));
    strictest(decisions.into_iter().chain(others.map(by_verdict))).into_gate(policy)
}

/// The scores that a rule's condition sees. Each risk takes its highest over a call's windows.
fn scores_for_rules(aggregator: &Aggregator, predictions: &[&Prediction]) -> Scores {
    let Judgement { verdict, score, .. } = aggregator.step(predictions).judgement;
    let mut risks = Risks::default();
    predictions.iter().for_each(|prediction| risks.merge_max(&prediction.risks));
    let risks = risks.iter().map(|(name, risk)| (name.into(), risk)).collect();
    Scores { risks, score, verdict: verdict.to_string() }
}

/// The strictest decision, or the first of several that are equally strict.
fn strictest(decisions: impl IntoIterator<Item = GateDecision>) -> GateDecision {
    let rank = |decision: &GateDecision| (decision.permission, decision.severity);
    let stricter =
        |first: GateDecision, next| if rank(&next) > rank(&first) { next } else { first };
    decisions.into_iter().reduce(stricter).expect("the last step is gated")
}

impl From<RuleMatch> for GateDecision {
    fn from(RuleMatch { rule, permission, reason, .. }: RuleMatch) -> Self {
        Self { permission, rule: Some(rule), reason, severity: (Verdict::Unsafe, f32::INFINITY) }
    }
}

impl GateDecision {
    fn of_verdict(
        aggregate: &Aggregate,
        aggregator: &Aggregator,
        rules: &Rules,
        policy: Policy,
    ) -> Self {
        let Judgement { verdict, score, .. } = aggregate.judgement;
        let is_only_unasked = aggregate.unsafe_reason == Some(UnsafeReason::Unasked)
            && !aggregate.has_blocking_finding;
        let permission = match verdict {
            Verdict::Safe => Permission::Allow,
            Verdict::Unsure if policy.allow_unsure => Permission::Allow,
            Verdict::Unsure => rules.on_unsure.unwrap_or(Permission::Ask),
            Verdict::Unsafe if is_only_unasked => rules.on_unsafe.unwrap_or(Permission::Ask),
            Verdict::Unsafe => rules.on_unsafe.unwrap_or(Permission::Deny),
        };
        let reason =
            (permission != Permission::Allow).then(|| reasons::for_gate(aggregate, aggregator));
        Self { permission, rule: None, reason, severity: (verdict, score) }
    }

    fn into_gate(self, policy: Policy) -> Gate {
        let decision = if policy.report_only { Permission::Allow } else { self.permission };
        Gate {
            block: decision != Permission::Allow,
            decision,
            would_be: Some(self.permission).filter(|&permission| permission != decision),
            rule: self.rule,
            reason: self.reason,
        }
    }
}
