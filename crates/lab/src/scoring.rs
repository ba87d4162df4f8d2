//! A probe's scores for stored rows, without running the backbone.

use tacit_readout::{Bundle, Probe, probability};

use crate::store::Row;
use crate::{Case, Error, Result, Store};

/// Rows are read in batches of about this many values, since a probe may read every layer.
const BATCH_VALUES: usize = 1 << 28;

pub fn score_store(store: &Store, bundle: &Bundle) -> Result<Vec<Case>> {
    check_contract(store, bundle)?;
    let rows: Vec<_> = store.rows()?.iter().collect();
    let mut cases = score_rows(store, &rows, bundle.probe(), bundle.description().threshold)?;
    add_texts(store, &rows, &mut cases)?;
    Ok(cases)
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
    threshold: f32,
) -> Result<Vec<Case>> {
    let logits =
        logits(store, probe, &rows.iter().map(|row| row.key.as_str()).collect::<Vec<_>>())?;
    let case =
        |(row, logit): (&&Row, f32)| Case::new(row.labels.clone(), probability(logit), threshold);
    Ok(rows.iter().zip(logits).map(case).collect())
}

pub fn logits(store: &Store, probe: &Probe, keys: &[&str]) -> Result<Vec<f32>> {
    let taps: Vec<_> = probe.taps().collect();
    let width = store.matrix(taps[0], &keys[..keys.len().min(1)])?.ncols();
    let mut logits = Vec::new();
    for keys in keys.chunks(BATCH_VALUES.div_ceil(taps.len() * width.max(1))) {
        let matrices =
            taps.iter().map(|&tap| store.matrix(tap, keys)).collect::<Result<Vec<_>>>()?;
        for row in 0..keys.len() {
            let features =
                taps.iter().zip(&matrices).map(|(&tap, matrix)| (tap, matrix.row(row).to_vec()));
            logits.push(probe.logit(&features.collect())?);
        }
    }
    Ok(logits)
}
