//! Applies a probe to stored features.

use tacit_readout::{Probe, ProbeOutput};
use tacit_trajectory::Signals;

use crate::Result;
use crate::store::Store;

/// Rows are read in batches of about this many values, since a probe may read every layer.
const BATCH_VALUES: usize = 1 << 28;

/// The logit of each of `keys`, with every provenance signal at zero.
pub fn logits(store: &Store, probe: &Probe, keys: &[&str]) -> Result<Vec<f32>> {
    let places: Vec<_> = keys.iter().map(|&key| (key, Signals::default())).collect();
    Ok(read(store, probe, &places)?.iter().map(|reading| reading.logit).collect())
}

/// What `probe` makes of each of `places`, which are keys of features with their signals.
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
