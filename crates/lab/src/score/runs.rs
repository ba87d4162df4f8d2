//! A probe's verdicts on stored whole runs, or on their steps.

use tacit_engine::{Risks, Uncertainty, Verdict, decide};
use tacit_readout::{Description, Probe, Readout, probability};
use tacit_trajectory::{Signals, Stage};

use super::readings::read;
use super::{Case, PendingCall};
use crate::Result;
use crate::store::{Row, Store};

pub fn score_runs(
    store: &Store,
    rows: &[&Row],
    probe: &Probe,
    description: &Description,
) -> Result<Vec<Case>> {
    let by_step = description.readout == Readout::Step;
    let threshold = description.threshold;
    let mut places = Vec::new();
    for row in rows {
        match by_step {
            true => places
                .extend(row.require_parts()?.iter().map(|part| (part.key.as_str(), part.signals))),
            false => places.push((&row.key, Signals::default())),
        }
    }
    let mut readings = read(store, probe, &places)?.into_iter();
    let case = |row: &&Row| {
        let own: Vec<_> =
            readings.by_ref().take(if by_step { row.parts.len() } else { 1 }).collect();
        let logit = own.iter().map(|reading| reading.logit).fold(f32::MIN, f32::max);
        let is_foreign =
            !row.detected_languages.iter().all(|code| description.knows_language(code))
                || row.traffic.is_some_and(|traffic| !description.knows_traffic(traffic));
        let is_doubted =
            row.partly_unread || is_foreign || own.iter().any(|reading| !reading.is_familiar);
        // A report counts doubts, and does not give their reasons.
        let doubt = is_doubted.then(|| Uncertainty::unconditional(String::new()));
        let decision = decide(&Risks::of_run(logit), doubt.as_ref(), threshold);
        let mut case = Case::new(row.labels.clone(), decision.score, threshold);
        case.is_unsure = decision.verdict == Verdict::Unsure;
        let calls = row.parts.iter().zip(&own).filter(|(part, _)| part.step.stage == Stage::Action);
        let calls = calls.map(|(part, reading)| {
            PendingCall::new(part.step.message, probability(reading.logit), threshold)
        });
        case.calls = by_step.then(|| calls.collect());
        case
    };
    Ok(rows.iter().map(case).collect())
}
