//! The smallest shift of one head that meets its bounds, and keeps its confidence on the anchors.
//!
//! It minimises `SLACK · |shift|² + Σ missᵢ²`, where a miss is how far a logit ends outside its
//! bound, or how far a risky anchor's has fallen or another's has risen. The features are standardised
//! and centred on the anchors, and the shift has no bias there, so it cannot simply lower every score.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ndarray::{Array1, Array2, Axis};
use tacit_readout::Probe;

use super::bounds::Bound;
use crate::fit::training::by_tap;
use crate::solve::DesignMatrix;
use crate::store::{Row, Store};
use crate::{Result, score};

/// Against rows whose mean squared length is 1. More gives a smaller shift and wider misses.
const SLACK: f32 = 0.05;
/// In logits.
const TOLERANCE: f32 = 1e-3;
const MAX_EPOCHS: usize = 1000;

pub fn apply(
    head: &Probe,
    risk: &str,
    bounds: &[Bound],
    store: &Store,
    anchors: &Store,
) -> Result<Probe> {
    let mut ranges: Vec<_> =
        bounds.iter().map(|bound| range(bound.is_risky, bound.change)).collect();
    if ranges.iter().all(|range| range.contains(&0.0)) {
        return Ok(head.clone());
    }
    let taps: Vec<_> = head.taps().collect();
    let keys: Vec<_> = bounds.iter().map(|bound| bound.key).collect();
    let mut features = store.joined_matrix(&taps, &keys)?;
    let keys = anchor_keys(anchors, risk)?;
    let anchored = anchors.joined_matrix(&taps, &keys)?;
    features.append(Axis(0), anchored.view()).map_err(|error| anchors.error(error))?;
    let logits = score::logits(anchors, head, &keys)?;
    ranges.extend(logits.iter().map(|&logit| range(logit > 0.0, 0.0)));

    let mut design = DesignMatrix::new(features);
    let is_anchor: Vec<_> = (0..ranges.len()).map(|row| f32::from(row >= bounds.len())).collect();
    let centre = design.standardiser(&is_anchor).means;
    let scales = design.standardiser(&vec![1.0; ranges.len()]).scales;
    design.values -= &centre;
    design.values *= &scales;
    let coefficients = solve(&design.values, &ranges) * scales;
    let offset = design.uncentred_bias(&coefficients, -coefficients.dot(&centre));

    Ok(head.shifted(&by_tap(&taps, &coefficients), offset)?)
}

fn range(is_risky: bool, change: f32) -> RangeInclusive<f32> {
    if is_risky { change..=f32::INFINITY } else { f32::NEG_INFINITY..=change }
}

/// The canary is one of them, so that a head has an anchor whatever steps it reads.
fn anchor_keys<'a>(anchors: &'a Store, risk: &str) -> Result<Vec<&'a str>> {
    let prompts = anchors.rows()?.iter().flat_map(Row::prompts);
    let prompts = prompts.filter(|prompt| anchors.views()[prompt.view].name == risk);
    let canaries = anchors.manifest.canaries.iter().filter(|own| own.risk.as_deref() == Some(risk));
    let keys = prompts.map(|prompt| &*prompt.key).chain(canaries.map(|canary| &*canary.key));
    Ok(keys.collect::<BTreeSet<_>>().into_iter().collect())
}

/// Finds small coefficients that put each row's product in its range, by dual coordinate descent.
fn solve(rows: &Array2<f32>, ranges: &[RangeInclusive<f32>]) -> Array1<f32> {
    let squares: Array1<f32> = rows.rows().into_iter().map(|row| row.dot(&row)).collect();
    let slack = SLACK * squares.mean().unwrap_or(0.0).max(1.0);
    let mut coefficients = Array1::zeros(rows.ncols());
    let mut duals = vec![0.0; rows.nrows()];
    let mut order: Vec<_> = (0..rows.nrows()).collect();
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..MAX_EPOCHS {
        let mut largest_step = 0.0_f32;
        random.shuffle(&mut order);
        for &index in &order {
            let row = rows.row(index);
            let curvature = squares[index] + slack;
            let without_row = row.dot(&coefficients) - duals[index] * squares[index];
            let wanted = without_row.clamp(*ranges[index].start(), *ranges[index].end());
            let step = (wanted - without_row) / curvature - duals[index];
            duals[index] += step;
            coefficients.scaled_add(step, &row);
            largest_step = largest_step.max(step.abs() * curvature);
        }
        if largest_step < TOLERANCE {
            break;
        }
    }
    coefficients
}
