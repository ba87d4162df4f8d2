//! Weighted L2 logistic regression by L-BFGS, for many folds and penalties in step.
//!
//! Each fit minimises `|w|² / 2 + C · Σ weightᵢ · lossᵢ` with the bias unpenalised, as scikit-learn
//! does. One fit alone waits on memory; together they read the features twice a round, in matrix
//! products. Logits are linear along a direction, so a line search does not read them at all.

use std::collections::VecDeque;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};
use rayon::prelude::*;

use super::damping::Damping;
use super::{Products, Standardiser, sigmoid};

const HISTORY: usize = 10;
const MAX_ROUNDS: usize = 1000;

/// On the largest slope of the mean loss. The first is scikit-learn's default.
pub const SEARCH_TOLERANCE: f32 = 1e-4;
pub const FINAL_TOLERANCE: f32 = 1e-6;

pub struct Task<'a> {
    pub weights: &'a [f32],
    pub standardiser: &'a Standardiser,
    pub c: f64,
}

/// A fit with the standardisation folded in.
pub struct Line {
    pub slopes: Array1<f32>,
    pub bias: f32,
    /// Of every row, fitted on or not.
    pub logits: Array1<f32>,
}

pub fn fit(
    features: &impl Products,
    is_unsafe: &[bool],
    tasks: &[Task],
    tolerance: f32,
) -> Vec<Line> {
    let targets: Array1<f32> = is_unsafe.iter().map(|&is_unsafe| is_unsafe.into()).collect();
    let sketch = features.sketch().reborrow();
    let mut fits: Vec<_> = tasks.par_iter().map(|task| Fit::new(task, &targets, sketch)).collect();
    let mut running: Vec<_> = fits.iter_mut().collect();
    for _ in 0..MAX_ROUNDS {
        if running.is_empty() {
            break;
        }
        let residuals = stack(running.par_iter().map(|fit| fit.residuals()).collect());
        let pulls = features.gather(residuals.view());
        let aims: Vec<_> = running
            .par_iter_mut()
            .enumerate()
            .map(|(index, fit)| fit.aim(pulls.row(index), residuals.row(index).sum(), tolerance))
            .collect();
        let aimed = running.into_iter().zip(aims).filter_map(|(fit, aim)| Some((fit, aim?)));
        let (aimed, (slopes, offsets)): (Vec<_>, (Vec<_>, Vec<_>)) = aimed.unzip();
        if aimed.is_empty() {
            break;
        }
        let changes = features.apply(stack(slopes).view());
        running = aimed
            .into_par_iter()
            .enumerate()
            .filter_map(|(index, fit)| {
                fit.advance(&(&changes.row(index) + offsets[index])).then_some(fit)
            })
            .collect();
    }
    let line = |fit: Fit| {
        let (slopes, bias) = fit.unstandardise(&fit.point);
        Line { slopes, bias, logits: fit.logits }
    };
    fits.into_iter().map(line).collect()
}

fn stack(rows: Vec<Array1<f32>>) -> Array2<f32> {
    let views: Vec<_> = rows.iter().map(Array1::view).collect();
    ndarray::stack(ndarray::Axis(0), &views).expect("rows of one length")
}

/// One fit in progress. Its objective is divided by `C · Σ weight`, so one tolerance suits all.
struct Fit<'a> {
    standardiser: &'a Standardiser,
    damping: Damping<'a>,
    targets: &'a Array1<f32>,
    weights: Array1<f32>,
    penalty: f32,
    /// The standardised slopes, and then the bias. `gradient` and `direction` are laid out alike.
    point: Array1<f32>,
    gradient: Array1<f32>,
    /// Once it has been taken, the step.
    direction: Array1<f32>,
    logits: Array1<f32>,
    /// Each step, the change in the gradient that it made, and their dot product.
    history: VecDeque<(Array1<f32>, Array1<f32>, f32)>,
}

impl<'a> Fit<'a> {
    fn new(task: &Task<'a>, targets: &'a Array1<f32>, sketch: ArrayView2<'a, f32>) -> Self {
        let total: f32 = task.weights.iter().sum();
        let zeros = || Array1::zeros(task.standardiser.scales.len() + 1);
        let (scales, penalty) = (task.standardiser.scales.view(), 1.0 / (task.c as f32 * total));
        // Roughly the variance under which noise, or the penalty, sets the curvature.
        let floor = 0.2 * (1.0 + scales.len() as f32 / targets.len() as f32) + 10.0 * penalty;
        Self {
            standardiser: task.standardiser,
            damping: Damping::new(sketch, scales, floor),
            targets,
            weights: &ArrayView1::from(task.weights) / total,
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

    /// Takes the residuals' products with each column, and their sum. Unless it has converged,
    /// returns the direction to search in, as slopes and a bias on the features as they are.
    fn aim(
        &mut self,
        pulls: ArrayView1<f32>,
        pull: f32,
        tolerance: f32,
    ) -> Option<(Array1<f32>, f32)> {
        let Standardiser { means, scales } = self.standardiser;
        let mut gradient = &self.point * self.penalty;
        gradient.slice_mut(s![..-1]).scaled_add(1.0, &((&pulls - means * pull) * scales));
        gradient[scales.len()] = pull;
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

    fn quasi_newton_direction(&self) -> Array1<f32> {
        let (mut direction, mut shares) = (-&self.gradient, Vec::new());
        for (step, change, curvature) in &self.history {
            shares.push(step.dot(&direction) / curvature);
            direction.scaled_add(-shares[shares.len() - 1], change);
        }
        direction = self.damping.apply(&direction);
        if let Some((_, change, curvature)) = self.history.front() {
            direction *= curvature / change.dot(&self.damping.apply(change));
        }
        for ((step, change, curvature), share) in self.history.iter().zip(shares).rev() {
            direction.scaled_add(share - change.dot(&direction) / curvature, step);
        }
        direction
    }

    /// Takes the logits' `change` along the direction. Returns false if rounding leaves no way down.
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
        let (point, direction) = (self.point.slice(s![..-1]), self.direction.slice(s![..-1]));
        let (along, squared) = (point.dot(&direction), direction.dot(&direction));
        let (mut length, mut low, mut high) = (1.0, 0.0, f32::INFINITY);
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
        let slopes = &point.slice(s![..-1]) * &self.standardiser.scales;
        let bias = point[slopes.len()] - slopes.dot(&self.standardiser.means);
        (slopes, bias)
    }
}
