use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array1, Array2, ArrayView2, s};
use serde::Deserialize;

use super::skinny_matmul::skinny_matmul;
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

fn fixture() -> (Fixture, DesignMatrix) {
    let text = include_str!("../../../../tests/fixtures/regression.json");
    let fixture: Fixture = serde_json::from_str(text).unwrap();
    let shape = (fixture.features.len(), fixture.features[0].len());
    let design =
        DesignMatrix::new(Array2::from_shape_vec(shape, fixture.features.concat()).unwrap());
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
    let problems: Vec<_> =
        l2.iter().map(|fit| ridge::Problem { weights: &weights, standardiser, c: fit.c }).collect();
    for (ours, theirs) in
        ridge::fit(&design, &labels, &problems, ridge::FINAL_TOLERANCE).iter().zip(&l2)
    {
        let deviations =
            standardiser.scales.mapv(|scale| if scale > 0.0 { scale.recip() } else { 0.0 });
        assert_near(&(&ours.coefficients * deviations), &theirs.standardised_slopes, 1e-3);
        assert_near(&ours.logits, &theirs.logits, 2e-3);
    }
}

#[test]
fn weighted_l1_fits_equal_scikit_learns() {
    let (Fixture { labels, weights, l1, .. }, design) = fixture();
    let cs: Vec<_> = l1.iter().map(|fit| fit.c).collect();
    for (ours, theirs) in lasso::fit(&design, &labels, &weights, &cs, 1e-4).iter().zip(&l1) {
        assert_near(&ours.coefficients, &theirs.standardised_slopes, 2e-3);
        assert_near(&ours.logits, &theirs.logits, 5e-3);
        let is_zero = |slope: &f32| *slope == 0.0;
        assert!(
            ours.coefficients
                .iter()
                .map(is_zero)
                .eq(theirs.standardised_slopes.iter().map(is_zero))
        );
    }
}

#[test]
fn a_network_learns_what_no_line_can_and_reads_features_as_they_are() {
    let mut random = fastrand::Rng::with_seed(0);
    let features = Array2::from_shape_simple_fn((900, 3), || 50.0 + 4.0 * random.f32());
    let labels: Vec<_> =
        features.rows().into_iter().map(|row| (row[0] > 52.0) != (row[2] > 52.0)).collect();
    let weights: Vec<_> = (0..900).map(|row| f32::from(row < 700)).collect();
    let is_validation: Vec<_> = (0..900).map(|row| row < 100).collect();
    let problem = network::Problem {
        columns: &[0, 2],
        weights: &weights,
        is_validation: &is_validation,
        units: 64,
        seed: 0,
    };
    let (network, logits) = network::fit(&DesignMatrix::new(features.clone()), &labels, &problem);
    assert!((700..900).filter(|&row| (logits[row] > 0.0) == labels[row]).count() > 185);

    let sums =
        features.select(ndarray::Axis(1), &[0, 2]).dot(&network.inputs) + &network.hidden_bias;
    let direct = sums.mapv(|sum| sum.max(0.0)).dot(&network.output) + network.bias[0];
    assert_near(&direct, logits.as_slice().unwrap(), 1e-2);
}

#[test]
fn skinny_products_equal_plain_ones_at_ragged_sizes() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut matrix = |shape| Array2::from_shape_simple_fn(shape, || random.f32() - 0.5);
    for (fits, inner, outer) in [(1, 1, 1), (3, 0, 4), (17, 2050, 7), (40, 35, 655)] {
        let vectors = matrix((fits, inner));
        let turned = matrix((outer, inner));
        let expected: Vec<_> = vectors.dot(&turned.t()).into_iter().collect();
        for large in [turned.t(), turned.t().as_standard_layout().view()] {
            assert_near(
                &skinny_matmul(vectors.view(), large).into_iter().collect(),
                &expected,
                1e-4,
            );
        }
    }
}

/// Counts its rounds, and may hide its sketch.
struct Counted<'a> {
    design: &'a DesignMatrix,
    is_preconditioned: bool,
    rounds: AtomicUsize,
}

impl LinearOperator for Counted<'_> {
    fn apply(&self, coefficients: ArrayView2<f32>) -> Array2<f32> {
        self.rounds.fetch_add(1, Ordering::Relaxed);
        self.design.apply(coefficients)
    }

    fn apply_transpose(&self, residuals: ArrayView2<f32>) -> Array2<f32> {
        self.design.apply_transpose(residuals)
    }

    fn sketch(&self) -> ArrayView2<'_, f32> {
        self.design.sketch().slice_move(s![..if self.is_preconditioned { 50 } else { 0 }, ..])
    }
}

#[test]
fn preconditioning_reaches_the_same_fit_in_fewer_rounds_even_when_columns_repeat() {
    for noise in [0.3, 0.0] {
        let mut random = fastrand::Rng::with_seed(0);
        let mut matrix = |shape| Array2::from_shape_simple_fn(shape, || random.f32() - 0.5);
        let factors =
            matrix((400, 30)) * Array1::from_iter((1..=30).map(|rank| 30.0 / rank as f32));
        let design =
            DesignMatrix::new(factors.dot(&matrix((30, 200))) + matrix((400, 200)) * noise);
        let labels: Vec<_> = factors.rows().into_iter().map(|row| row[20] > row[25]).collect();
        let weights = &[1.0; 400];
        let [(plain, slow), (preconditioned, quick)] = [false, true].map(|is_preconditioned| {
            let features = Counted { design: &design, is_preconditioned, rounds: 0.into() };
            let problem =
                ridge::Problem { weights, standardiser: &design.standardiser(weights), c: 1.0 };
            let mut models = ridge::fit(&features, &labels, &[problem], ridge::FINAL_TOLERANCE);
            (models.remove(0).logits, features.rounds.into_inner())
        });
        assert_near(&preconditioned, plain.as_slice().unwrap(), 1e-2);
        assert!(2 * quick < slow, "{quick} rounds against {slow}");
    }
}
