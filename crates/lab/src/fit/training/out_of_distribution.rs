//! Records what a probe's training rows cover, so that it can be unsure of anything else: their
//! languages, their kinds of message, and the region that their hidden states lie in.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView1, Axis};
use tacit_readout::{Description, OodDetector, Pooling, Probe, Readout, Tap};
use tacit_trajectory::Traffic;

use crate::Result;
use crate::solve::{DesignMatrix, matmul};
use crate::stats::{argmax, rank_count};
use crate::store::{Row, Store};

/// The fraction of new runs like the training rows that will be taken for out of distribution.
const FALSE_ALARM_RATE: f64 = 0.02;

/// New rows lie a little further out than those that the standardiser was made from.
const RADIUS_MARGIN: f32 = 1.2;

const MAX_PROTOTYPES: usize = 128;
const MAX_STATES: usize = 4096;
const ROUNDS: usize = 5;

/// Rows of each class, for a language to count as validated.
const ENOUGH_ROWS: usize = 20;

/// The commonest language, and any other that has enough safe and unsafe rows to have been tested.
pub fn languages(rows: &[&Row]) -> Vec<String> {
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for row in rows {
        for code in &row.detected_languages {
            counts.entry(code).or_default()[usize::from(row.labels.is_unsafe)] += 1;
        }
    }
    let most = counts.values().map(|[safe, harmful]| safe + harmful).max();
    counts.retain(|_, &mut [safe, harmful]| {
        safe.min(harmful) >= ENOUGH_ROWS || Some(safe + harmful) == most
    });
    counts.into_keys().cloned().collect()
}

/// Some rows of a store, each in one of several folds.
pub struct FoldedRows<'a> {
    pub store: &'a Store,
    pub rows: &'a [&'a Row],
    pub folds: &'a [usize],
    pub seed: u64,
}

/// The richest kind of traffic among `rows`, if each has one recorded.
pub fn traffic(rows: &[&Row]) -> Option<Traffic> {
    let kinds: Option<Vec<_>> = rows.iter().map(|row| row.traffic).collect();
    kinds?.into_iter().max()
}

/// Makes `probe` doubt a state that lies outside the region of `set`'s states.
pub fn add_detector(
    probe: Probe,
    set: &FoldedRows,
    description: &mut Description,
) -> Result<Probe> {
    let tap = Tap { layer: probe.depth(), pooling: Pooling::Mean };
    let by_step = description.readout == Readout::Step;
    let (familiar, radius) = region(set, tap, by_step)?;
    // A run has many steps, and would too often have one past a radius.
    description.ood_radius = (!by_step).then_some(radius);
    Ok(probe.with_ood_detector(familiar)?.with_ood_radius(description.ood_radius))
}

/// Fits a nearest-prototype detector on standardised states. The least allowed cosine is a low
/// quantile of each row's worst cosine with prototypes from the other folds. A cosine ignores
/// length, so this also returns a radius.
fn region(set: &FoldedRows, tap: Tap, by_step: bool) -> Result<(OodDetector, f32)> {
    let mut places = Vec::new();
    for (index, row) in set.rows.iter().enumerate() {
        match by_step {
            true => places.extend(row.parts.iter().map(|part| (index, part.key.as_str()))),
            false => places.push((index, &row.key)),
        }
    }
    let (rows, keys): (Vec<_>, Vec<_>) = places.into_iter().unzip();
    let design = DesignMatrix::new(set.store.matrix(tap, &keys)?);
    let standardiser = design.standardiser(&vec![1.0; rows.len()]);
    let states = (design.values - &standardiser.means) * &standardiser.scales;
    let mut lengths: Vec<_> =
        states.rows().into_iter().map(|state| state.dot(&state).sqrt()).collect();
    lengths.sort_by(|a, b| b.total_cmp(a));
    let radius = RADIUS_MARGIN * lengths[(FALSE_ALARM_RATE * lengths.len() as f64) as usize];
    let states = unit_rows(states);
    let mut random = fastrand::Rng::with_seed(set.seed);
    let mut least_cosines = vec![1.0_f32; set.rows.len()];
    for fold in 0..rank_count(set.folds) {
        let (held_out, rest): (Vec<_>, _) =
            (0..rows.len()).partition(|&state| set.folds[rows[state]] == fold);
        let cosines = matmul(
            states.select(Axis(0), &held_out).view(),
            prototypes(&states, rest, &mut random).t(),
        );
        for (state, cosines) in held_out.into_iter().zip(cosines.rows()) {
            least_cosines[rows[state]] = least_cosines[rows[state]].min(nearest(cosines).1 as f32);
        }
    }
    least_cosines.sort_by(f32::total_cmp);
    let familiar = OodDetector {
        tap,
        means: (standardiser.means + design.centre).to_vec(),
        scales: standardiser.scales.to_vec(),
        prototypes: prototypes(&states, (0..rows.len()).collect(), &mut random)
            .into_iter()
            .collect(),
        // The limit is a little lower, so that rounding does not tip a state that was right at it.
        least_cosine: least_cosines[(FALSE_ALARM_RATE * least_cosines.len() as f64) as usize]
            - 1e-3,
    };
    Ok((familiar, radius))
}

/// Spherical k-means, on some of the `chosen` states.
fn prototypes(
    states: &Array2<f32>,
    mut chosen: Vec<usize>,
    random: &mut fastrand::Rng,
) -> Array2<f32> {
    random.shuffle(&mut chosen);
    chosen.truncate(MAX_STATES);
    let mut prototypes =
        states.select(Axis(0), &chosen[..chosen.len().div_ceil(2).min(MAX_PROTOTYPES)]);
    let states = states.select(Axis(0), &chosen);
    for _ in 0..ROUNDS {
        let cosines = matmul(states.view(), prototypes.t());
        for (state, cosines) in states.rows().into_iter().zip(cosines.rows()) {
            prototypes.row_mut(nearest(cosines).0).scaled_add(1.0, &state);
        }
        prototypes = unit_rows(prototypes);
    }
    prototypes
}

fn nearest(cosines: ArrayView1<f32>) -> (usize, f64) {
    argmax(cosines.iter().copied().map(f64::from))
}

fn unit_rows(mut matrix: Array2<f32>) -> Array2<f32> {
    for mut row in matrix.rows_mut() {
        let length = row.dot(&row).sqrt();
        row /= length.max(f32::MIN_POSITIVE);
    }
    matrix
}
