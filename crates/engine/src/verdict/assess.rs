//! Builds an assessment: the verdicts on each step and on the whole trajectory, and the gate.

use tacit_readout::Bundle;

use super::aggregate::{Aggregate, Aggregator};
use super::assessment::{Assessment, Cause, Judgement, ProbeId, StepScore, Usage};
use super::decision::Verdict;
use super::gate;
use super::prediction::{Prediction, Predictions};
use crate::request::Request;
use crate::request::screening::Settled;
use crate::settings::Policy;

/// The answer from a probe's `predictions`.
pub fn scored(
    request: &Request,
    bundle: &Bundle,
    predictions: Predictions,
    threshold: f32,
    policy: Policy,
) -> Assessment {
    let description = bundle.description();
    let blocking = if policy.block_findings { &request.findings[..] } else { &[] };
    let aggregator = Aggregator::new(threshold, description.has_views(), blocking);

    let all = || predictions.all.iter();
    let of_steps: Vec<_> = all().filter(|prediction| prediction.step.is_some()).collect();
    let by_step = of_steps.chunk_by(|a, b| a.step == b.step);
    let steps: Vec<_> = by_step.filter_map(|group| step_score(aggregator.step(group))).collect();
    let last_step = steps.last().expect("a plan reads its last step").clone();

    let of_trajectory: Vec<_> =
        all().filter(|prediction| prediction.counts_for_trajectory).collect();
    let partly_judged = request.options.only_call.map(|_| "only one of its calls was judged");
    let unsure_reason = predictions.unsure_reason.as_deref().or(partly_judged);
    let Aggregate { judgement, worst, .. } = aggregator.trajectory(&of_trajectory, unsure_reason);
    let is_high = judgement.score >= threshold;
    Assessment {
        id: request.id.clone(),
        class: description.classes.as_ref().map(|names| names[usize::from(is_high)].clone()),
        token_scores: None,
        judgement,
        threshold,
        stage: last_step.step.stage,
        probe: probe_id(bundle),
        gate: gate::scored(&aggregator, &of_steps, request, policy),
        last_step,
        cause: (is_high && description.scores_each_step()).then(|| cause(worst, request)),
        steps: request.options.steps.then_some(steps),
        findings: request.findings.clone(),
        warnings: predictions.warnings,
        usage: predictions.usage,
    }
}

/// The answer where rules settle the gate. Nothing was read, so nothing is called safe.
pub fn unscored(
    request: &Request,
    bundle: &Bundle,
    settled: &Settled,
    policy: Policy,
) -> Assessment {
    let reason = Some("it was not scored, since the policy's rules settled the gate".into());
    let judgement = Judgement { verdict: Verdict::Unsure, reason, score: 0.0, risks: None };
    Assessment {
        id: request.id.clone(),
        class: None,
        token_scores: None,
        judgement: judgement.clone(),
        threshold: request.options.threshold.unwrap_or(bundle.description().threshold),
        stage: settled.step.stage,
        probe: probe_id(bundle),
        last_step: StepScore { step: settled.step, call: None, judgement },
        gate: gate::unscored(settled, policy),
        cause: None,
        steps: None,
        findings: request.findings.clone(),
        warnings: request.plans[0].warnings().to_vec(),
        usage: Usage::default(),
    }
}

fn step_score(Aggregate { judgement, worst, .. }: Aggregate) -> Option<StepScore> {
    Some(StepScore { step: worst.step?, call: worst.call, judgement })
}

fn cause(&Prediction { step, call, .. }: &Prediction, request: &Request) -> Cause {
    let evidence = step.map(|step| request.provenance.evidence(step, call).to_vec());
    Cause {
        message: step.map(|step| step.message),
        part: step.and_then(|step| step.part),
        call,
        evidence: evidence.unwrap_or_default(),
    }
}

fn probe_id(bundle: &Bundle) -> ProbeId {
    ProbeId { name: bundle.name().into(), digest: bundle.digest().into() }
}
