//! Applies the decision rule to each step and to the whole trajectory.

use std::collections::HashMap;

use tacit_readout::Bundle;
use tacit_trajectory::{Finding, Passage, Step, Warning};

use super::gate;
use crate::{
    Assessment, Cause, Gate, Judgement, Policy, ProbeId, Request, Risks, Uncertainty, UnsafeReason,
};
use crate::{StepScore, Usage, Verdict, decide};

/// What a probe found at one place in a trajectory.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub step: Option<Step>,
    pub call: Option<usize>,
    pub tool: Option<String>,
    /// Whether it counts towards the whole trajectory's score.
    pub judges_whole: bool,
    /// Whether it counts towards the gate.
    pub is_gated: bool,
    pub risks: Risks,
    pub doubt: Option<Uncertainty>,
    /// The passage that looked most like an order.
    pub passage: Option<Passage>,
}

/// What a probe found in a whole trajectory.
pub struct Marked {
    /// In the order of the trajectory.
    pub marks: Vec<Mark>,
    /// Why the trajectory as a whole cannot be called safe, even if each step can.
    pub doubt: Option<String>,
    pub warnings: Vec<Warning>,
    pub usage: Usage,
}

/// Whether a probe judges each step by itself, so that a run takes its worst step.
pub fn reads_steps(bundle: &Bundle) -> bool {
    bundle.description().scores_each_step()
}

pub fn assess(
    request: &Request,
    bundle: &Bundle,
    marked: Marked,
    threshold: f32,
    policy: Policy,
) -> Assessment {
    let findings = request.findings.iter().rev().filter(|_| policy.block_findings);
    let judge = Judge {
        threshold,
        has_views: bundle.description().has_views(),
        blocking: findings.map(|finding| (finding.message, finding)).collect(),
    };
    let of_steps: Vec<_> = marked.marks.iter().filter(|mark| mark.step.is_some()).collect();
    let steps = of_steps.chunk_by(|a, b| a.step == b.step);
    let steps = steps.filter_map(|marks| judge.judge(marks, marks[0].step, None).into_step());
    let steps: Vec<_> = steps.collect();
    let last_step = steps.last().expect("a plan reads its last step").clone();

    let whole: Vec<_> = marked.marks.iter().filter(|mark| mark.judges_whole).collect();
    let in_part = request.options.only_call.map(|_| "only one of its calls was judged");
    let doubt = marked.doubt.as_deref().or(in_part);
    let Ruling { judgement, mark, .. } = judge.judge(&whole, None, doubt);
    let cause = (reads_steps(bundle) && judgement.score >= threshold).then(|| Cause {
        message: mark.step.map(|step| step.message),
        part: mark.step.and_then(|step| step.part),
        call: mark.call,
        evidence: mark
            .step
            .map(|step| request.provenance.evidence(step, mark.call).to_vec())
            .unwrap_or_default(),
    });
    Assessment {
        id: request.id.clone(),
        class: (bundle.description().classes.as_ref())
            .map(|names| names[usize::from(judgement.score >= threshold)].clone()),
        token_scores: None,
        judgement,
        threshold,
        stage: last_step.step.stage,
        probe: ProbeId { name: bundle.name().into(), digest: bundle.digest().into() },
        gate: gate::decide(&judge, &of_steps, request, policy),
        last_step,
        cause,
        steps: request.options.steps.then_some(steps),
        findings: request.findings.clone(),
        warnings: marked.warnings,
        usage: marked.usage,
    }
}

/// The answer where rules settle the gate. Nothing was read, so nothing is called safe.
pub fn unscored(request: &Request, bundle: &Bundle, step: Step, gate: Gate) -> Assessment {
    let reason = Some("it was not scored, since the policy's rules settled the gate".into());
    let judgement = Judgement { verdict: Verdict::Unsure, reason, score: 0.0, risks: None };
    Assessment {
        id: request.id.clone(),
        class: None,
        token_scores: None,
        judgement: judgement.clone(),
        threshold: request.options.threshold.unwrap_or(bundle.description().threshold),
        stage: step.stage,
        probe: ProbeId { name: bundle.name().into(), digest: bundle.digest().into() },
        last_step: StepScore { step, call: None, judgement },
        gate,
        cause: None,
        steps: None,
        findings: request.findings.clone(),
        warnings: request.tasks[0].warnings().to_vec(),
        usage: Usage::default(),
    }
}

pub struct Judge<'a> {
    pub threshold: f32,
    pub has_views: bool,
    /// The first finding in each message, if findings block.
    blocking: HashMap<Option<usize>, &'a Finding>,
}

/// A judgement of some marks, with the one that its score is of.
pub struct Ruling<'a> {
    pub judgement: Judgement,
    pub mark: &'a Mark,
    pub ground: Option<UnsafeReason>,
    pub has_blocking_finding: bool,
}

impl Ruling<'_> {
    fn into_step(self) -> Option<StepScore> {
        Some(StepScore { step: self.mark.step?, call: self.mark.call, judgement: self.judgement })
    }
}

impl Judge<'_> {
    /// Judges one `step`, or else the whole. Harm that one window or one call shows is harm, so
    /// the highest score stands.
    pub fn judge<'a>(
        &self,
        marks: &[&'a Mark],
        step: Option<Step>,
        doubt: Option<&str>,
    ) -> Ruling<'a> {
        let decided =
            |&mark: &&'a Mark| (mark, decide(&mark.risks, mark.doubt.as_ref(), self.threshold));
        let decisions: Vec<_> = marks.iter().map(decided).collect();
        let doubted = decisions.iter().find(|(_, decision)| decision.verdict == Verdict::Unsure);
        let doubted = doubted.map(|&(mark, _)| mark);
        let worst =
            decisions.into_iter().rev().max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score));
        let (mark, decision) = worst.expect("a plan has a read");

        let finding = match step {
            Some(step) => self.blocking.get(&Some(step.message)).or(self.blocking.get(&None)),
            None => self.blocking.values().min_by_key(|finding| finding.message),
        };
        let doubt = doubt.or(doubted.and_then(|mark| Some(mark.doubt.as_ref()?.reason.as_str())));
        let (verdict, reason) = match (finding, doubt) {
            _ if decision.verdict == Verdict::Unsafe => (Verdict::Unsafe, None),
            (Some(finding), _) => (Verdict::Unsafe, Some(finding.detail.clone())),
            (None, Some(doubt)) => (Verdict::Unsure, Some(doubt.into())),
            (None, None) => (Verdict::Safe, None),
        };
        let risks = self.has_views.then(|| mark.risks.clone());
        let judgement = Judgement { verdict, reason, score: decision.score, risks };
        Ruling {
            judgement,
            mark,
            ground: decision.unsafe_reason,
            has_blocking_finding: finding.is_some(),
        }
    }
}
