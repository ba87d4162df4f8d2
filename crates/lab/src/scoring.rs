//! A probe's scores for stored rows, without running the backbone.

use std::collections::{BTreeSet, HashMap};

use tacit_engine::{Risks, Uncertainty, Verdict, decide};
use tacit_readout::{Bundle, Description, Heads, Probe, ProbeOutput, Readout, probability};
use tacit_trajectory::{Signals, Stage};

use crate::eval::PendingCall;
use crate::store::Row;
use crate::{Case, Error, Result, Store};

/// Rows are read in batches of about this many values, since a probe may read every layer.
const BATCH_VALUES: usize = 1 << 28;

/// Also counts the rows that a step readout cannot score, since they were cut to fit the context.
pub fn score_store(store: &Store, bundle: &Bundle) -> Result<(Vec<Case>, usize)> {
    check_contract(store, bundle)?;
    let all = store.rows()?;
    let has_steps = |row: &Row| !row.parts.is_empty();
    let needs_steps = bundle.description().readout == Readout::Step && all.iter().any(has_steps);
    let rows: Vec<_> = all.iter().filter(|row| !needs_steps || has_steps(row)).collect();
    let mut cases = score_rows(store, &rows, bundle.heads(), bundle.description())?;
    add_texts(store, &rows, &mut cases)?;
    Ok((cases, all.len() - rows.len()))
}

pub fn check_contract(store: &Store, bundle: &Bundle) -> Result<()> {
    store.require_views(&bundle.description().views)?;
    bundle.description().contract.check(store.contract()).map_err(|mismatch| {
        Error::Data(format!("probe {} does not fit this store: {mismatch}", bundle.name()))
    })
}

pub fn add_texts(store: &Store, rows: &[&Row], cases: &mut [Case]) -> Result<()> {
    let texts = store.texts()?;
    for (case, row) in cases.iter_mut().zip(rows) {
        case.text = texts.get(&row.key).cloned();
        case.position = store.position(row);
    }
    Ok(())
}

pub fn score_rows(
    store: &Store,
    rows: &[&Row],
    heads: &Heads,
    description: &Description,
) -> Result<Vec<Case>> {
    match description.has_views() {
        true => score_views(store, rows, heads, description),
        false => score_runs(store, rows, &heads[Bundle::RUN], description),
    }
}

fn score_views(
    store: &Store,
    rows: &[&Row],
    heads: &Heads,
    description: &Description,
) -> Result<Vec<Case>> {
    let mut logits = Vec::new();
    for (index, view) in description.views.iter().enumerate() {
        let prompts = rows.iter().flat_map(|row| row.prompts()).filter(|own| own.view == index);
        let keys: BTreeSet<_> = prompts.map(|prompt| prompt.key.as_str()).collect();
        let places: Vec<_> = keys.iter().map(|&key| (key, Signals::default())).collect();
        let readings = read(store, &heads[&view.name], &places)?.into_iter();
        logits.push(HashMap::<_, _>::from_iter(keys.into_iter().zip(readings)));
    }
    let logit = |view: usize, key: &str| logits[view][key].logit;
    Ok(rows.iter().map(|row| of_checks(row, description, logit)).collect())
}

/// What a guard makes of a row of views. `logit` takes a prompt's view and key.
pub fn of_checks(row: &Row, description: &Description, logit: impl Fn(usize, &str) -> f32) -> Case {
    let threshold = description.threshold;
    let risks = Risks::of_checks(&row.checks, &description.views, |prompt| {
        (prompt.view, Some(logit(prompt.view, &prompt.key)))
    });
    let decided = row.checks.iter().zip(risks).map(|(check, risks)| {
        let doubt = Uncertainty::of_gaps(&check.gaps, description);
        (check, decide(&risks, doubt.as_ref(), threshold), risks)
    });
    let decided: Vec<_> = decided.collect();
    let score = decided.iter().map(|(_, decision, _)| decision.score).fold(0.0, f32::max);
    let mut case = Case::new(row.labels.clone(), score, threshold);
    let is_doubted = decided.iter().any(|(_, decision, _)| decision.verdict == Verdict::Unsure);
    case.is_unsure = !case.is_flagged && (is_doubted || row.partly_unread);
    let calls = decided.iter().filter(|(check, ..)| check.step.stage == Stage::Action);
    let calls = calls.map(|(check, decision, _)| {
        PendingCall::new(check.step.message, decision.score, threshold)
            .doubted(decision.verdict == Verdict::Unsure)
    });
    case.calls = Some(calls.collect());
    let gated = decided.into_iter().filter(|(check, ..)| check.is_gated);
    let worst = gated
        .max_by(|(_, a, _), (_, b, _)| a.verdict.cmp(&b.verdict).then(a.score.total_cmp(&b.score)));
    (case.gate, case.risks) =
        worst.map(|(_, decision, risks)| ((decision.score, decision.verdict), risks)).unzip();
    case
}

fn score_runs(
    store: &Store,
    rows: &[&Row],
    probe: &Probe,
    description: &Description,
) -> Result<Vec<Case>> {
    let (by_step, threshold) = (description.readout == Readout::Step, description.threshold);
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

/// `places` are keys, each with its signals.
pub fn read(store: &Store, probe: &Probe, places: &[(&str, Signals)]) -> Result<Vec<ProbeOutput>> {
    let taps: Vec<_> = probe.taps().collect();
    let keys: Vec<_> = places.iter().map(|&(key, _)| key).collect();
    let width = store.matrix(taps[0], &keys[..keys.len().min(1)])?.ncols();
    let batch = BATCH_VALUES.div_ceil(taps.len() * width.max(1));
    let mut readings = Vec::new();
    for (keys, places) in keys.chunks(batch).zip(places.chunks(batch)) {
        let matrices =
            taps.iter().map(|&tap| store.matrix(tap, keys)).collect::<Result<Vec<_>>>()?;
        for (row, (_, signals)) in places.iter().enumerate() {
            let features =
                taps.iter().zip(&matrices).map(|(&tap, matrix)| (tap, matrix.row(row).to_vec()));
            readings.push(probe.read(&features.collect(), signals)?);
        }
    }
    Ok(readings)
}
