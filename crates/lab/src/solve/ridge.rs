//! Weighted L2 logistic regression by preconditioned L-BFGS, for many folds and penalties at once.
//!
//! Each fit minimises `|w|² / 2 + C · Σ weightᵢ · lossᵢ` with the bias unpenalised, as scikit-learn
//! does. One fit alone is bound by memory, so all the fits share two matrix products a round.
//! Logits are linear along a direction, so the line search does not read the features at all.

use std::collections::VecDeque;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};
use rayon::prelude::*;

use super::preconditioner::LowRankPreconditioner;
use super::{LinearOperator, Standardiser, sigmoid};

const HISTORY: usize = 10;
const MAX_ROUNDS: usize = 1000;

/// Limits on the largest component of the mean loss's gradient. The first is scikit-learn's
/// default.
pub const SEARCH_TOLERANCE: f32 = 1e-4;
pub const FINAL_TOLERANCE: f32 = 1e-6;

/// One regression to solve: the rows' weights, their standardisation, and the inverse penalty `c`.
pub struct Problem<'a> {
    pub weights: &'a [f32],
    pub standardiser: &'a Standardiser,
    pub c: f64,
}

/// A fitted model, with the standardisation folded into its coefficients.
pub struct LinearModel {
    pub coefficients: Array1<f32>,
    pub bias: f32,
    /// The logit of every row, whether or not it was fitted on.
    pub logits: Array1<f32>,
}

/// Solves each of `problems` on the same features and labels.
pub fn fit(
    features: &impl LinearOperator,
    is_unsafe: &[bool],
    problems: &[Problem],
    tolerance: f32,
) -> Vec<LinearModel> {
    let targets: Array1<f32> = is_unsafe.iter().map(|&is_unsafe| is_unsafe.into()).collect();
    let sketch = features.sketch().reborrow();
    let mut fits: Vec<_> =
        problems.par_iter().map(|problem| Lbfgs::new(problem, &targets, sketch)).collect();
    let mut running: Vec<_> = fits.iter_mut().collect();
    for _ in 0..MAX_ROUNDS {
        if running.is_empty() {
            break;
        }
        let residuals = stack(running.par_iter().map(|fit| fit.residuals()).collect());
        let column_products = features.apply_transpose(residuals.view());
        let directions: Vec<_> = running
            .par_iter_mut()
            .enumerate()
            .map(|(index, fit)| {
                fit.choose_direction(
                    column_products.row(index),
                    residuals.row(index).sum(),
                    tolerance,
                )
            })
            .collect();
        let moving = running
            .into_iter()
            .zip(directions)
            .filter_map(|(fit, direction)| Some((fit, direction?)));
        let (moving, (coefficients, offsets)): (Vec<_>, (Vec<_>, Vec<_>)) = moving.unzip();
        if moving.is_empty() {
            break;
        }
        let changes = features.apply(stack(coefficients).view());
        running = moving
            .into_par_iter()
            .enumerate()
            .filter_map(|(index, fit)| {
                fit.advance(&(&changes.row(index) + offsets[index])).then_some(fit)
            })
            .collect();
    }
    let model = |fit: Lbfgs| {
        let (coefficients, bias) = fit.unstandardise(&fit.point);
        LinearModel { coefficients, bias, logits: fit.logits }
    };
    fits.into_iter().map(model).collect()
}

fn stack(rows: Vec<Array1<f32>>) -> Array2<f32> {
    let views: Vec<_> = rows.iter().map(Array1::view).collect();
    ndarray::stack(ndarray::Axis(0), &views).expect("rows of one length")
}

/// One fit in progress. Its objective is divided by `C · Σ weight`, so one tolerance suits all.
struct Lbfgs<'a> {
    standardiser: &'a Standardiser,
    preconditioner: LowRankPreconditioner<'a>,
    targets: &'a Array1<f32>,
    weights: Array1<f32>,
    penalty: f32,
    /// The standardised coefficients, and then the bias. `gradient` and `direction` are laid out
    /// alike.
    point: Array1<f32>,
    gradient: Array1<f32>,
    /// The search direction, which becomes the step once that is taken.
    direction: Array1<f32>,
    logits: Array1<f32>,
    /// Each step, the change in the gradient that it made, and their dot product.
    history: VecDeque<(Array1<f32>, Array1<f32>, f32)>,
}

impl<'a> Lbfgs<'a> {
    fn new(problem: &Problem<'a>, targets: &'a Array1<f32>, sketch: ArrayView2<'a, f32>) -> Self {
        let total: f32 = problem.weights.iter().sum();
        let zeros = || Array1::zeros(problem.standardiser.scales.len() + 1);
        let scales = problem.standardiser.scales.view();
        let penalty = 1.0 / (problem.c as f32 * total);
        // Roughly the variance under which noise, or the penalty, sets the curvature.
        let floor = 0.2 * (1.0 + scales.len() as f32 / targets.len() as f32) + 10.0 * penalty;
        Self {
            standardiser: problem.standardiser,
            preconditioner: LowRankPreconditioner::new(sketch, scales, floor),
            targets,
            weights: &ArrayView1::from(problem.weights) / total,
            penalty,
            point: zeros(),
            gradient: zeros(),
            direction: zeros(),
            logits: Array1::zeros(targets.len()),
            history: VecDeque::new(),
        }
    }

    fn residuals(&self) -> Array1<f32> {
        (self.logits.mapv(sigmoid) - self.targets) * &self.weights
    }

    /// Updates the gradient from the residuals' products with each column, and from their sum.
    /// Unless the fit has converged, returns the search direction as coefficients and a bias on the
    /// unstandardised features.
    fn choose_direction(
        &mut self,
        column_products: ArrayView1<f32>,
        residual_sum: f32,
        tolerance: f32,
    ) -> Option<(Array1<f32>, f32)> {
        let Standardiser { means, scales } = self.standardiser;
        let mut gradient = &self.point * self.penalty;
        gradient
            .slice_mut(s![..-1])
            .scaled_add(1.0, &((&column_products - means * residual_sum) * scales));
        gradient[scales.len()] = residual_sum;
        if gradient.iter().all(|slope| slope.abs() <= tolerance) {
            return None;
        }
        let change = &gradient - &self.gradient;
        let curvature = change.dot(&self.direction);
        if curvature > 0.0 {
            self.history.truncate(HISTORY - 1);
            self.history.push_front((std::mem::take(&mut self.direction), change, curvature));
        }
        self.gradient = gradient;
        self.direction = self.quasi_newton_direction();
        Some(self.unstandardise(&self.direction))
    }

    /// The two-loop recursion of L-BFGS, with the preconditioner as the initial inverse Hessian.
    fn quasi_newton_direction(&self) -> Array1<f32> {
        let mut direction = -&self.gradient;
        let mut alphas = Vec::new();
        for (step, change, curvature) in &self.history {
            alphas.push(step.dot(&direction) / curvature);
            direction.scaled_add(-alphas[alphas.len() - 1], change);
        }
        direction = self.preconditioner.apply(&direction);
        if let Some((_, change, curvature)) = self.history.front() {
            direction *= curvature / change.dot(&self.preconditioner.apply(change));
        }
        for ((step, change, curvature), alpha) in self.history.iter().zip(alphas).rev() {
            direction.scaled_add(alpha - change.dot(&direction) / curvature, step);
        }
        direction
    }

    /// Steps along the direction, given the `change` that it makes to the logits. Returns false if
    /// rounding leaves no step that lowers the objective.
    fn advance(&mut self, change: &Array1<f32>) -> bool {
        let descent = self.gradient.dot(&self.direction);
        let Some(length) = self.line_search(change, descent.into()) else { return false };
        self.direction *= length;
        self.point += &self.direction;
        self.logits.scaled_add(length, change);
        true
    }

    /// Newton's method on the length of the step, kept within a bracket.
    fn line_search(&self, change: &Array1<f32>, descent: f64) -> Option<f32> {
        let point = self.point.slice(s![..-1]);
        let direction = self.direction.slice(s![..-1]);
        let along = point.dot(&direction);
        let squared = direction.dot(&direction);
        let mut length = 1.0;
        let mut low = 0.0;
        let mut high = f32::INFINITY;
        for _ in 0..30 {
            let mut slope = f64::from(self.penalty * (along + length * squared));
            let mut curvature = f64::from(self.penalty * squared);
            for (row, &weight) in
                self.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0)
            {
                let score = sigmoid(self.logits[row] + length * change[row]);
                slope += f64::from(weight * (score - self.targets[row]) * change[row]);
                curvature += f64::from(weight * score * (1.0 - score) * change[row] * change[row]);
            }
            if slope.abs() < -0.1 * descent {
                return Some(length);
            }
            *(if slope < 0.0 { &mut low } else { &mut high }) = length;
            let newton = length - (slope / curvature) as f32;
            length = if low < newton && newton < high {
                newton
            } else {
                (2.0 * length).min((low + high) / 2.0)
            };
        }
        None
    }

    fn unstandardise(&self, point: &Array1<f32>) -> (Array1<f32>, f32) {
        let coefficients = &point.slice(s![..-1]) * &self.standardiser.scales;
        let bias = point[coefficients.len()] - coefficients.dot(&self.standardiser.means);
        (coefficients, bias)
    }
}
