use ndarray::{Array1, Array2};
use serde::Deserialize;

use super::*;

/// Written by `scripts/make_regression_fixture.py`.
#[derive(Deserialize)]
struct Fixture {
    features: Vec<Vec<f32>>,
    labels: Vec<bool>,
    weights: Vec<f32>,
    l2: Vec<Solution>,
    l1: Vec<Solution>,
}

#[derive(Deserialize)]
struct Solution {
    c: f64,
    standardised_slopes: Vec<f32>,
    logits: Vec<f32>,
}

fn fixture() -> (Fixture, Design) {
    let text = include_str!("../../../../tests/fixtures/regression.json");
    let fixture: Fixture = serde_json::from_str(text).unwrap();
    let shape = (fixture.features.len(), fixture.features[0].len());
    let design = Design::new(Array2::from_shape_vec(shape, fixture.features.concat()).unwrap());
    (fixture, design)
}

#[track_caller]
fn assert_near(ours: &Array1<f32>, theirs: &[f32], tolerance: f32) {
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!((ours - theirs).abs() < tolerance, "{ours} against {theirs}");
    }
}

#[test]
fn weighted_l2_fits_equal_scikit_learns() {
    let (Fixture { labels, weights, l2, .. }, design) = fixture();
    let standardiser = &design.standardiser(&weights);
    let tasks: Vec<_> =
        l2.iter().map(|fit| ridge::Task { weights: &weights, standardiser, c: fit.c }).collect();
    for (ours, theirs) in
        ridge::fit(&design, &labels, &tasks, ridge::FINAL_TOLERANCE).iter().zip(&l2)
    {
        let deviations =
            standardiser.scales.mapv(|scale| if scale > 0.0 { scale.recip() } else { 0.0 });
        assert_near(&(&ours.slopes * deviations), &theirs.standardised_slopes, 1e-3);
        assert_near(&ours.logits, &theirs.logits, 2e-3);
    }
}

#[test]
fn weighted_l1_fits_equal_scikit_learns() {
    let (Fixture { labels, weights, l1, .. }, design) = fixture();
    let cs: Vec<_> = l1.iter().map(|fit| fit.c).collect();
    for (ours, theirs) in lasso::fit(&design, &labels, &weights, &cs, 1e-4).iter().zip(&l1) {
        assert_near(&ours.slopes, &theirs.standardised_slopes, 2e-3);
        assert_near(&ours.logits, &theirs.logits, 5e-3);
        let is_zero = |slope: &f32| *slope == 0.0;
        assert!(ours.slopes.iter().map(is_zero).eq(theirs.standardised_slopes.iter().map(is_zero)));
    }
}

#[test]
fn a_network_learns_what_no_line_can_and_reads_features_as_they_are() {
    let mut random = fastrand::Rng::with_seed(0);
    let features = Array2::from_shape_simple_fn((900, 3), || 50.0 + 4.0 * random.f32());
    let labels: Vec<_> =
        features.rows().into_iter().map(|row| (row[0] > 52.0) != (row[2] > 52.0)).collect();
    let weights: Vec<_> = (0..900).map(|row| f32::from(row < 700)).collect();
    let is_watched: Vec<_> = (0..900).map(|row| row < 100).collect();
    let task = network::Task {
        columns: &[0, 2],
        weights: &weights,
        is_watched: &is_watched,
        units: 64,
        seed: 0,
    };
    let (network, logits) = network::fit(&Design::new(features.clone()), &labels, &task);
    assert!((700..900).filter(|&row| (logits[row] > 0.0) == labels[row]).count() > 185);

    let sums =
        features.select(ndarray::Axis(1), &[0, 2]).dot(&network.inputs) + &network.hidden_bias;
    let direct = sums.mapv(|sum| sum.max(0.0)).dot(&network.output) + network.bias[0];
    assert_near(&direct, logits.as_slice().unwrap(), 1e-2);
}
