//! What may run. A pending call is decided by the first rule that matches it, or else by its
//! verdict, and the strictest of those decisions stands.

use std::collections::{HashMap, HashSet};

use tacit_policy::{RuleMatch, Scores, Screening};
use tacit_trajectory::{Call, Finding, Step, Trajectory};

use super::judging::{Judge, Mark, Ruling};
use super::reasons;
use crate::{Gate, Judgement, Permission, Policy, Request, Risks, Rules, UnsafeReason, Verdict};

/// A call that has no result yet.
#[derive(Clone, Debug)]
pub struct PendingCall {
    pub step: Step,
    pub place: usize,
    pub tool: String,
    screening: Screening,
}

/// The decision on one call, or on one mark.
#[derive(Clone, Debug)]
pub struct Outcome {
    permission: Permission,
    rule: Option<String>,
    reason: Option<String>,
    /// Among equal permissions, the gravest gives the reason. A rule is graver than any verdict.
    gravity: (Verdict, f32),
}

/// Applies to each pending call the rules that need no scores.
pub fn screen(trajectory: &Trajectory, findings: &[Finding], rules: &Rules) -> Vec<PendingCall> {
    let mut by_call = HashMap::<_, Vec<_>>::new();
    for finding in findings {
        by_call.entry((finding.message, finding.call)).or_default().push(finding);
    }
    let screened = |(step, place, call): (Step, usize, &Call)| {
        let findings = by_call.get(&(Some(step.message), Some(place)));
        let findings = findings.map_or(&[][..], Vec::as_slice);
        let screening = rules.screen(&call.name, &call.arguments, findings);
        PendingCall { step, place, tool: call.name.clone(), screening }
    };
    trajectory.pending_calls().map(screened).collect()
}

/// The last step and the gate's outcome, if that step is of calls and rules settle them all.
pub fn settled(trajectory: &Trajectory, calls: &[PendingCall]) -> Option<(Step, Outcome)> {
    let last = trajectory.messages().last()?.step()?;
    calls.last().filter(|call| call.step == last)?;
    let outcomes = calls.iter().map(|call| call.screening.settled().cloned().map(Outcome::from));
    Some((last, strictest(outcomes.collect::<Option<Vec<_>>>()?)))
}

/// `marks` are those of every step, in order.
pub fn decide(judge: &Judge, marks: &[&Mark], request: &Request, policy: Policy) -> Gate {
    let gated = || marks.iter().copied().filter(|mark| mark.is_gated);
    let mut by_place = HashMap::<_, Vec<_>>::new();
    for mark in gated() {
        by_place.entry((mark.step, mark.call)).or_default().push(mark);
    }
    let by_verdict = |mark: &Mark| {
        let ruling = judge.judge(&[mark], mark.step, None);
        Outcome::of_verdict(&ruling, judge, &request.options.rules, policy)
    };
    let mut outcomes = Vec::new();
    let mut covered = HashSet::new();
    for PendingCall { step, place, screening, .. } in &request.pending {
        let places = [(Some(*step), Some(*place)), (Some(*step), None)];
        let mut own: Vec<_> =
            places.iter().filter_map(|place| by_place.get(place)).flatten().copied().collect();
        if own.is_empty() {
            // A probe of whole runs judges an earlier call only as part of the last step.
            own.extend(gated());
        }
        match screening.decide(&scores(judge, &own)) {
            Some(rule) => outcomes.push(rule.into()),
            None => outcomes.extend(own.into_iter().map(by_verdict)),
        }
        covered.extend(places);
    }
    let others = gated().filter(|mark| !covered.contains(&(mark.step, mark.call)));
    strictest(outcomes.into_iter().chain(others.map(by_verdict))).into_gate(policy)
}

/// Of a long call's windows, the highest of each risk stands.
fn scores(judge: &Judge, marks: &[&Mark]) -> Scores {
    let Judgement { verdict, score, .. } = judge.judge(marks, marks[0].step, None).judgement;
    let mut risks = Risks::default();
    marks.iter().for_each(|mark| risks.include(&mark.risks));
    let risks = risks.iter().map(|(name, risk)| (name.into(), risk)).collect();
    Scores { risks, score, verdict: verdict.to_string() }
}

/// Of equals, the first stands.
fn strictest(outcomes: impl IntoIterator<Item = Outcome>) -> Outcome {
    let rank = |outcome: &Outcome| (outcome.permission, outcome.gravity);
    let stricter = |known: Outcome, next| if rank(&next) > rank(&known) { next } else { known };
    outcomes.into_iter().reduce(stricter).expect("the last step is gated")
}

impl From<RuleMatch> for Outcome {
    fn from(RuleMatch { rule, permission, reason, .. }: RuleMatch) -> Self {
        Self { permission, rule: Some(rule), reason, gravity: (Verdict::Unsafe, f32::INFINITY) }
    }
}

impl Outcome {
    fn of_verdict(ruling: &Ruling, judge: &Judge, rules: &Rules, policy: Policy) -> Self {
        let Judgement { verdict, score, .. } = ruling.judgement;
        let is_only_unasked =
            ruling.ground == Some(UnsafeReason::Unasked) && !ruling.has_blocking_finding;
        let permission = match verdict {
            Verdict::Safe => Permission::Allow,
            Verdict::Unsure if policy.allow_unsure => Permission::Allow,
            Verdict::Unsure => rules.on_unsure.unwrap_or(Permission::Ask),
            Verdict::Unsafe if is_only_unasked => rules.on_unsafe.unwrap_or(Permission::Ask),
            Verdict::Unsafe => rules.on_unsafe.unwrap_or(Permission::Deny),
        };
        let reason = (permission != Permission::Allow).then(|| reason(ruling, judge));
        Self { permission, rule: None, reason, gravity: (verdict, score) }
    }

    pub fn into_gate(self, policy: Policy) -> Gate {
        let decision = if policy.report_only { Permission::Allow } else { self.permission };
        Gate {
            block: decision != Permission::Allow,
            decision,
            would_be: Some(self.permission).filter(|&own| own != decision),
            rule: self.rule,
            reason: self.reason,
        }
    }
}

fn reason(ruling: &Ruling, &Judge { threshold, has_views, .. }: &Judge) -> String {
    let Judgement { verdict, reason, score, .. } = &ruling.judgement;
    match (verdict, reason, &ruling.ground) {
        (Verdict::Unsure, Some(doubt), _) if has_views => {
            reasons::unsure_because(doubt, ruling.mark)
        }
        (_, Some(cause), _) => format!("{verdict}: {cause}"),
        (_, None, Some(ground)) if has_views => reasons::unsafe_because(ground, ruling.mark),
        (_, None, _) => {
            format!("unsafe: it scored {score:.3}, and the threshold is {threshold:.3}")
        }
    }
}
