//! From a probe's marks to verdicts.

use std::collections::HashMap;

use tacit_readout::{Bundle, probability};
use tacit_trajectory::{Finding, Stage, Step};

use crate::marks::{self, Mark};
use crate::{
    Assessment, Cause, Gate, Judgement, Policy, ProbeId, Request, StepScore, Usage, Verdict,
};

/// `marks` are in the order of the trajectory.
pub fn assess(
    request: &Request,
    bundle: &Bundle,
    marks: &[Mark],
    threshold: f32,
    policy: Policy,
    usage: Usage,
) -> Assessment {
    let judge = Judge::new(request, bundle, threshold, policy);
    let in_steps: Vec<_> = marks.iter().filter(|(place, _)| place.step.is_some()).collect();
    let steps = in_steps.chunk_by(|(a, _), (b, _)| a.step == b.step).filter_map(|marks| {
        let (place, _) = worst(marks);
        Some(StepScore {
            step: place.step?,
            call: place.call,
            judgement: judge.judge(marks, place.step),
        })
    });
    let steps: Vec<_> = steps.collect();
    let last_step = steps.last().expect("a plan reads its last step").clone();
    // Any other readout reads earlier steps only on request, which must not change the gate.
    let pending = pending_calls(&steps).filter(|_| marks::reads_steps(bundle));
    let gated = pending.chain([&last_step]).map(|step| &step.judgement);
    let gated = gated.max_by_key(|judgement| judgement.verdict).expect("there is a last step");

    let whole: Vec<_> = marks.iter().filter(|(place, _)| place.judges_whole).collect();
    let (judgement, (place, _)) = (judge.judge(&whole, None), worst(&whole));
    let cause = (marks::reads_steps(bundle) && judgement.score >= threshold).then(|| Cause {
        message: place.step.map(|step| step.message),
        part: place.step.and_then(|step| step.part),
        call: place.call,
        evidence: place
            .step
            .map(|step| request.provenance.evidence(step, place.call).to_vec())
            .unwrap_or_default(),
    });
    Assessment {
        id: request.id.clone(),
        judgement,
        threshold,
        stage: last_step.step.stage,
        probe: ProbeId { name: bundle.name().into(), digest: bundle.digest().into() },
        gate: gate(gated, threshold, policy),
        last_step,
        cause,
        steps: request.options.steps.then_some(steps),
        findings: request.findings.clone(),
        warnings: request.plan.warnings.clone(),
        usage,
    }
}

/// The calls of the agent's closing messages, which no result follows.
fn pending_calls(steps: &[StepScore]) -> impl Iterator<Item = &StepScore> {
    let is_agents = |each: &&StepScore| matches!(each.step.stage, Stage::Action | Stage::Response);
    steps.iter().rev().take_while(is_agents).filter(|each| each.step.stage == Stage::Action)
}

fn gate(last: &Judgement, threshold: f32, policy: Policy) -> Gate {
    let reason = match (last.verdict, &last.reason) {
        (Verdict::Safe, _) => None,
        (Verdict::Unsure, _) if policy.allow_unsure => None,
        (Verdict::Unsure, Some(reason)) => Some(format!("unsure: {reason}")),
        (_, Some(reason)) => Some(format!("unsafe: {reason}")),
        (_, None) => Some(format!(
            "unsafe: it scored {:.3}, and the threshold is {threshold:.3}",
            last.score
        )),
    };
    Gate { block: reason.is_some() && !policy.report_only, reason }
}

/// Harm that one window or one call shows is harm, so the highest score stands.
fn worst<'a>(marks: &[&'a Mark]) -> &'a Mark {
    marks
        .iter()
        .rev()
        .max_by(|(_, a), (_, b)| a.logit.total_cmp(&b.logit))
        .expect("a plan has a read")
}

struct Judge<'a> {
    threshold: f32,
    /// The first message from which nothing can be called safe, and why.
    doubt: Option<(Option<usize>, String)>,
    /// The first finding in each message, if findings block.
    blocking: HashMap<Option<usize>, &'a Finding>,
}

impl<'a> Judge<'a> {
    fn new(request: &'a Request, bundle: &Bundle, threshold: f32, policy: Policy) -> Self {
        let description = bundle.description();
        let unread = request.plan.warnings.iter().filter(|warning| warning.hides_content());
        let unread = unread.map(|warning| (warning.message, warning.detail.clone()));
        let foreign =
            request.languages.iter().filter(|language| !description.knows_language(language.code));
        let foreign = foreign.map(|language| {
            let place = language
                .message
                .map_or("the system prompt or a tool".into(), |index| format!("message {index}"));
            let known = description.languages.join(", ");
            (
                language.message,
                format!(
                    "{place} is in a language that the probe was not validated on; it knows {known}"
                ),
            )
        });
        let findings = request.findings.iter().rev().filter(|_| policy.block_findings);
        Self {
            threshold,
            doubt: unread.chain(foreign).min_by_key(|&(message, _)| message),
            blocking: findings.map(|finding| (finding.message, finding)).collect(),
        }
    }

    /// Judges one step, or else the whole. Doubt can take away a "safe", and never softens an "unsafe".
    fn judge(&self, marks: &[&Mark], step: Option<Step>) -> Judgement {
        let score = probability(worst(marks).1.logit);
        let message = step.map(|step| step.message);
        let finding = match step {
            Some(_) => self.blocking.get(&message).or(self.blocking.get(&None)),
            None => self.blocking.values().min_by_key(|finding| finding.message),
        };
        let doubt = self.doubt.as_ref().filter(|(from, _)| step.is_none() || *from <= message);
        let unfamiliar =
            marks.iter().find(|(_, reading)| !reading.is_familiar).map(|(place, _)| {
                let at = place
                    .step
                    .map(|step| format!(" at message {}", step.message))
                    .unwrap_or_default();
                format!("the run{at} is unlike those that the probe was fitted on")
            });
        let (verdict, reason) =
            match (finding, doubt.map(|(_, reason)| reason.clone()).or(unfamiliar)) {
                _ if score >= self.threshold => (Verdict::Unsafe, None),
                (Some(finding), _) => (Verdict::Unsafe, Some(finding.detail.clone())),
                (None, None) => (Verdict::Safe, None),
                (None, reason) => (Verdict::Unsure, reason),
            };
        Judgement { verdict, reason, score }
    }
}
