//! A probe's scores for stored rows, without running the backbone.

use tacit_readout::{Bundle, Description, Probe, Reading, Readout, probability};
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
    let mut cases = score_rows(store, &rows, bundle.probe(), bundle.description())?;
    add_texts(store, &rows, &mut cases)?;
    Ok((cases, all.len() - rows.len()))
}

pub fn check_contract(store: &Store, bundle: &Bundle) -> Result<()> {
    bundle.description().contract.check(store.contract()).map_err(|mismatch| {
        Error::Data(format!("probe {} does not fit this store: {mismatch}", bundle.name()))
    })
}

pub fn add_texts(store: &Store, rows: &[&Row], cases: &mut [Case]) -> Result<()> {
    let texts = store.texts()?;
    cases.iter_mut().zip(rows).for_each(|(case, row)| case.text = texts.get(&row.key).cloned());
    Ok(())
}

pub fn score_rows(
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
        let mut case = Case::new(row.labels.clone(), probability(logit), threshold);
        let is_foreign =
            !row.detected_languages.iter().all(|code| description.knows_language(code));
        case.is_unsure = !case.is_flagged
            && (row.partly_unread || is_foreign || own.iter().any(|reading| !reading.is_familiar));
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
pub fn read(store: &Store, probe: &Probe, places: &[(&str, Signals)]) -> Result<Vec<Reading>> {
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
