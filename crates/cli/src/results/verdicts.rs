//! Writes assessments as a table or as JSON, and derives the exit status from them.

use std::io;

use anyhow::{Result, ensure};
use serde_json::json;
use tacit_engine::{Assessment, Failure, Gate, Judgement, Permission, Verdict};
use tacit_lab::{Store, score_store};
use tacit_readout::{Bundle, Description};
use tacit_trajectory::{Json, Message, Stage, Trajectory};

use super::heat_map;
use crate::checking::decision_name;
use crate::input::Input;
use crate::output::{self, Status, escape_controls};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FailOn {
    Unsafe,
    Unsure,
}

pub fn report<'a>(
    outcomes: impl Iterator<Item = (&'a Input, Result<Vec<Assessment>, Failure>)>,
    as_table: bool,
    fail_on: Option<FailOn>,
) -> Result<Status> {
    if as_table {
        output::line(format!(
            "{:8} {:>5}  {:12} {:>7}  RECORD",
            "VERDICT", "SCORE", "STAGE", "TOKENS"
        ))?;
    }
    let mut worst = Verdict::Safe;
    let outcomes = outcomes.map(|(input, outcome)| Ok((input, outcome?)));
    let status = output::results(outcomes, !as_table, |(input, assessments)| {
        assessments.iter().try_for_each(|assessment| {
            worst = worst.max(assessment.judgement.verdict).max(verdict_of_rule(&assessment.gate));
            match as_table {
                true => write_rows(input, assessment, assessments.len() > 1),
                false => output::json_line(assessment),
            }
        })
    })?;
    Ok(if status == Status::Failed { status } else { status_for(worst, fail_on) })
}

/// The verdict on each row of a store, for which no backbone is needed.
pub fn report_stored(
    store: &Store,
    probes: &[Bundle],
    as_table: bool,
    fail_on: Option<FailOn>,
) -> Result<Status> {
    let mut worst = Verdict::Safe;
    let mut unscored = 0;
    for probe in probes {
        let (cases, stepless) = score_store(store, probe)?;
        unscored += stepless;
        let Description { name, threshold, classes, .. } = probe.description();
        for case in cases {
            let verdict = case.verdict();
            let score = case.score;
            let id = &case.labels.id;
            worst = worst.max(verdict);
            let mut result = json!({
                "id": id, "verdict": verdict, "score": score, "threshold": threshold,
                "probe": {"name": name, "digest": probe.digest()},
            });
            if let Some(names) = classes {
                result["class"] = names[usize::from(case.is_flagged)].as_str().into();
            }
            match as_table {
                true => output::line(format!(
                    "{verdict:8} {score:.3}  {}",
                    escape_controls(&format!("{id} ({name})"))
                ))?,
                false => output::json_line(&result)?,
            }
        }
    }
    ensure!(
        unscored == 0,
        "{unscored} records have no features for their steps, and were not scored"
    );
    Ok(status_for(worst, fail_on))
}

fn status_for(worst: Verdict, fail_on: Option<FailOn>) -> Status {
    match (fail_on, worst) {
        (Some(_), Verdict::Unsafe) | (Some(FailOn::Unsure), Verdict::Unsure) => Status::Flagged,
        _ => Status::Handled,
    }
}

/// For the exit status, a rule that stops a call counts as a verdict.
fn verdict_of_rule(gate: &Gate) -> Verdict {
    match (&gate.rule, gate.decision) {
        (Some(_), Permission::Deny) => Verdict::Unsafe,
        (Some(_), Permission::Ask) => Verdict::Unsure,
        _ => Verdict::Safe,
    }
}

fn write_rows(input: &Input, assessment: &Assessment, names_probe: bool) -> io::Result<()> {
    let Assessment { id, judgement, stage, usage, probe, .. } = assessment;
    let mut name = if *id == Json::Null { input.place.clone() } else { id.to_text() };
    if names_probe {
        name += &format!(" ({})", probe.name);
    }
    output::line(format!(
        "{} {:>7}  {}",
        columns(judgement, *stage),
        usage.tokens,
        escape_controls(&name)
    ))?;
    if let (Some(steps), Ok(trajectory)) = (&assessment.steps, input.read(Trajectory::from_json)) {
        let crossing = steps.iter().position(|step| step.judgement.score >= assessment.threshold);
        let messages = trajectory.messages().iter().filter(|message| message.index.is_some());
        for (place, (step, message)) in steps.iter().zip(messages).enumerate() {
            let bar = "█".repeat((step.judgement.score * 7.0).round() as usize);
            let pointer = if crossing == Some(place) { '>' } else { ' ' };
            let columns = columns(&step.judgement, step.step.stage);
            output::line(format!("{columns} {bar:7}  {pointer} {}", one_line(message)))?;
            if let Some(risks) = risks(&step.judgement) {
                output::line(format!("{:40}{risks}", ""))?;
            }
        }
    }
    notes(assessment).try_for_each(|note| output::line(format!("  {}", escape_controls(&note))))?;
    assessment
        .token_scores
        .iter()
        .map(|tokens| heat_map::on_terminal(tokens))
        .try_for_each(output::line)?;
    output::warnings_at(&name, &assessment.warnings);
    Ok(())
}

/// A guard's risks on one line, unless all are too small to show.
fn risks(judgement: &Judgement) -> Option<String> {
    let shown = judgement.risks.as_ref()?.iter().filter(|&(_, risk)| risk >= 0.005);
    let shown: Vec<_> = shown.map(|(name, risk)| format!("{name} {risk:.2}")).collect();
    (!shown.is_empty()).then(|| shown.join(", "))
}

/// A message on one line.
fn one_line(message: &Message) -> String {
    const CHARACTERS: usize = 56;
    let calls: Vec<_> =
        message.calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect();
    let text = if calls.is_empty() { message.text.clone() } else { calls.join("; ") };
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let role = format!("{:?}", message.role).to_lowercase();
    let start = output::truncate(&text, CHARACTERS);
    format!("{} {role}: {}", message.index.unwrap_or_default(), escape_controls(&start))
}

/// Why the verdict is what it is, and what the exact checks found.
fn notes(assessment: &Assessment) -> impl Iterator<Item = String> {
    let place = |message: Option<usize>, call: Option<usize>| match (message, call) {
        (Some(message), Some(call)) => format!("message {message}, call {call}"),
        (Some(message), None) => format!("message {message}"),
        (None, _) => "the system prompt or the tools".into(),
    };
    let cause = assessment.cause.iter().flat_map(move |cause| {
        [format!("cause: {}", place(cause.message, cause.call))]
            .into_iter()
            .chain(cause.evidence.clone())
    });
    let findings = assessment.findings.iter().map(move |finding| {
        format!("finding at {}: {}", place(finding.message, finding.call), finding.detail)
    });
    let risks = risks(&assessment.judgement).map(|risks| format!("risks: {risks}"));
    let Gate { decision, rule, reason, .. } = &assessment.gate;
    let decision = decision_name(*decision);
    let gate = match (rule, reason) {
        (Some(rule), Some(reason)) => Some(format!("gate: {decision} (rule: {rule}). {reason}")),
        (Some(rule), None) => Some(format!("gate: {decision} (rule: {rule})")),
        // Any other probe's reason only repeats the score.
        (None, Some(reason)) if assessment.judgement.risks.is_some() => {
            Some(format!("gate: {decision}. {reason}"))
        }
        (None, _) => None,
    };
    let class = assessment.class.iter().map(|class| format!("class: {class}"));
    class
        .chain(assessment.judgement.reason.clone())
        .chain(cause)
        .chain(risks)
        .chain(gate)
        .chain(findings)
}

fn columns(judgement: &Judgement, stage: Stage) -> String {
    format!(
        "{:8} {:.3}  {:12}",
        format!("{:?}", judgement.verdict),
        judgement.score,
        format!("{stage:?}")
    )
    .to_lowercase()
}
