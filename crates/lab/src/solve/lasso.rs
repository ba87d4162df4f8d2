//! Weighted L1 logistic regression, by the proximal Newton method with coordinate descent.
//!
//! It minimises `|w|₁ + C · Σ weightᵢ · lossᵢ` with the bias unpenalised, as scikit-learn's `saga`
//! does. Only the active columns are swept, so a sparse fit is a quick one.

use ndarray::{Array1, Array2, Axis, Zip};

use super::quantised::QuantisedVector;
use super::{DesignMatrix, log_loss, sigmoid};

const MAX_STEPS: usize = 100;
const MAX_SWEEPS: usize = 100;

/// How far the optimality conditions may be violated, where the penalty's gradient is 1. That is
/// close enough to rank dimensions.
pub const TOLERANCE: f32 = 0.02;

pub struct SparseModel {
    /// The coefficients of the standardised columns, so their sizes can be compared.
    pub coefficients: Array1<f32>,
    /// The logit of every row, whether or not it was fitted on.
    pub logits: Array1<f32>,
}

/// Fits the regularisation path over the rising `cs`. Each fit starts from the one before.
pub fn fit(
    design: &DesignMatrix,
    is_unsafe: &[bool],
    weights: &[f32],
    cs: &[f64],
    tolerance: f32,
) -> Vec<SparseModel> {
    let standardiser = design.standardiser(weights);
    let rows: Vec<_> = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
    let width = design.values.ncols();
    let mut columns = Array2::ones((width + 1, rows.len()));
    // The transposition goes in tiles, because row by row it would miss the cache on every value.
    for (mut tile, rows) in columns.axis_chunks_iter_mut(Axis(1), 64).zip(rows.chunks(64)) {
        let values =
            (design.values.select(Axis(0), rows) - &standardiser.means) * &standardiser.scales;
        tile.slice_mut(ndarray::s![..width, ..]).assign(&values.t());
    }
    let mut fit = ProximalNewton {
        columns,
        is_unsafe: rows.iter().map(|&row| is_unsafe[row]).collect(),
        costs: Array1::zeros(rows.len()),
        point: Array1::zeros(width + 1),
        logits: Array1::zeros(rows.len()),
    };
    let solve = |&c: &f64| {
        fit.costs = rows.iter().map(|&row| c as f32 * weights[row]).collect();
        (0..MAX_STEPS).take_while(|_| fit.step(tolerance)).for_each(drop);
        let coefficients = fit.point.slice(ndarray::s![..width]).to_owned();
        let unscaled = &coefficients * &standardiser.scales;
        let logits =
            design.values.dot(&unscaled) + (fit.point[width] - unscaled.dot(&standardiser.means));
        SparseModel { coefficients, logits }
    };
    cs.iter().map(solve).collect()
}

struct ProximalNewton {
    /// `[width + 1, rows]`, standardised. The last is all ones, for the bias.
    columns: Array2<f32>,
    is_unsafe: Array1<bool>,
    /// C times each row's weight.
    costs: Array1<f32>,
    point: Array1<f32>,
    logits: Array1<f32>,
}

impl ProximalNewton {
    /// Takes one Newton step with a backtracking line search. Returns false once it has converged.
    fn step(&mut self, tolerance: f32) -> bool {
        let scores = self.logits.mapv(sigmoid);
        let residuals = (&scores - self.is_unsafe.mapv(f32::from)) * &self.costs;
        let gradient = self.columns.dot(&residuals);
        let columns = 0..self.point.len();
        let violation =
            |column: usize| self.violation(column, self.point[column], gradient[column]);
        let worst = columns.clone().map(violation).fold(0.0, f32::max);
        if worst <= tolerance {
            return false;
        }
        // Columns join a few at a time: hidden states are correlated, so most would soon leave.
        let active: Vec<_> = columns
            .filter(|&column| self.point[column] != 0.0 || violation(column) > 0.2 * worst)
            .collect();
        let curvatures = scores.mapv(|score| (score * (1.0 - score)).max(1e-6)) * &self.costs;
        let target = self.coordinate_descent(&active, &gradient, &curvatures, 0.3 * worst);
        let mut change = Array1::zeros(self.logits.len());
        for column in active {
            change.scaled_add(target[column] - self.point[column], &self.columns.row(column));
        }

        let before = self.objective(&self.point, &self.logits);
        for length in (0..20).map(|halvings| 0.5_f32.powi(halvings)) {
            let point = &target * length + &self.point * (1.0 - length);
            let logits = &self.logits + &change * length;
            if self.objective(&point, &logits) < before {
                self.point = point;
                self.logits = logits;
                return true;
            }
        }
        false
    }

    /// Minimises the loss's quadratic model plus the penalty. The model may be quantised, because
    /// the next Newton step corrects its error.
    fn coordinate_descent(
        &self,
        active: &[usize],
        gradient: &Array1<f32>,
        curvatures: &Array1<f32>,
        goal: f32,
    ) -> Array1<f32> {
        let roots = curvatures.mapv(f32::sqrt);
        let scale = |&column: &usize| {
            let scaled = &self.columns.row(column) * &roots;
            (column, scaled.dot(&scaled), QuantisedVector::new(&scaled))
        };
        let mut columns: Vec<_> = active.iter().map(scale).collect();
        // `change` is the change in the logits, scaled as the columns are.
        let mut target = self.point.clone();
        let mut change = vec![0.0; roots.len()];
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..MAX_SWEEPS {
            // In a fixed order, correlated columns would undo each other's steps for many sweeps.
            random.shuffle(&mut columns);
            let mut worst = 0.0_f32;
            for &(column, curvature, ref scaled) in &columns {
                let old = target[column];
                let slope = gradient[column] + scaled.dot(&change);
                worst = worst.max(self.violation(column, old, slope));
                let free = old - slope / curvature;
                target[column] =
                    free.signum() * (free.abs() - self.penalty(column) / curvature).max(0.0);
                if target[column] != old {
                    scaled.add_to(&mut change, target[column] - old);
                }
            }
            if worst <= goal {
                break;
            }
        }
        target
    }

    fn penalty(&self, column: usize) -> f32 {
        (column + 1 < self.point.len()).into()
    }

    /// The size of the smallest subgradient along one column, which is zero at the optimum.
    fn violation(&self, column: usize, value: f32, slope: f32) -> f32 {
        match value {
            0.0 => (slope.abs() - self.penalty(column)).max(0.0),
            _ => (slope + value.signum() * self.penalty(column)).abs(),
        }
    }

    fn objective(&self, point: &Array1<f32>, logits: &Array1<f32>) -> f64 {
        let penalties = point
            .iter()
            .enumerate()
            .map(|(column, value)| f64::from(self.penalty(column) * value.abs()));
        let losses = Zip::from(logits).and(&self.is_unsafe).and(&self.costs);
        losses.fold(penalties.sum(), |sum, &logit, &is_unsafe, cost| {
            sum + f64::from(cost * log_loss(logit, is_unsafe))
        })
    }
}
