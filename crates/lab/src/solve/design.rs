//! The design matrix of a linear model, and its standardisation.

use std::sync::OnceLock;

use ndarray::linalg::general_mat_mul;
use ndarray::parallel::prelude::*;
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip};

use super::preconditioner;
use super::skinny_matmul::skinny_matmul;

/// A column that varies by less than this share of its size holds only rounding.
const NOISE_FLOOR: f64 = 1e-5;

/// The rows or columns that one thread takes at a time.
const BLOCK: usize = 256;

/// A `[rows, width]` matrix of features, known only by its products. Each product serves many fits.
pub trait LinearOperator: Sync {
    /// Multiplies `[fits, width]` coefficients by the features, to give `[fits, rows]` logits.
    fn apply(&self, coefficients: ArrayView2<f32>) -> Array2<f32>;
    /// Multiplies `[fits, rows]` residuals by the features, to give `[fits, width]` gradients.
    fn apply_transpose(&self, residuals: ArrayView2<f32>) -> Array2<f32>;
    /// A `[directions, width]` sketch from [`preconditioner::sketch`]. An empty one turns
    /// preconditioning off.
    fn sketch(&self) -> ArrayView2<'_, f32>;
}

/// Dense features, with each column centred. Some dimensions are thousands of deviations from zero,
/// and sums in f32 would lose their variation.
pub struct DesignMatrix {
    pub values: Array2<f32>,
    pub centre: Array1<f32>,
    sketch: OnceLock<Array2<f32>>,
}

/// Makes each column's mean 0 and its deviation 1, over the rows fitted on.
#[derive(Clone)]
pub struct Standardiser {
    pub means: Array1<f32>,
    /// One over each deviation. Zero leaves a column out.
    pub scales: Array1<f32>,
}

impl DesignMatrix {
    pub fn new(mut values: Array2<f32>) -> Self {
        let centre = values.mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(values.ncols()));
        values -= &centre;
        Self { values, centre, sketch: OnceLock::new() }
    }

    /// Standardises over the rows whose weight is above zero.
    pub fn standardiser(&self, weights: &[f32]) -> Standardiser {
        let width = self.values.ncols();
        let mut sums = Array1::<f64>::zeros(width);
        let mut squares = Array1::<f64>::zeros(width);
        let mut count = 0.0;
        for (row, _) in
            self.values.rows().into_iter().zip(weights).filter(|(_, weight)| **weight > 0.0)
        {
            count += 1.0;
            Zip::from(&mut sums).and(&mut squares).and(row).for_each(|sum, square, &value| {
                *sum += f64::from(value);
                *square += f64::from(value).powi(2);
            });
        }
        let means = sums / count;
        let scales = Zip::from(&means).and(&squares).and(&self.centre).map_collect(
            |mean, square, &centre| {
                let deviation = (square / count - mean * mean).sqrt();
                let floor = NOISE_FLOOR * (mean.abs() + f64::from(centre.abs()));
                if deviation > floor { deviation.recip() as f32 } else { 0.0 }
            },
        );
        Standardiser { means: means.mapv(|mean| mean as f32), scales }
    }

    /// The bias that gives the same logits on the features as they were before centring.
    pub fn uncentred_bias(&self, coefficients: &Array1<f32>, bias: f32) -> f32 {
        let shift = coefficients
            .iter()
            .zip(&self.centre)
            .map(|(&slope, &centre)| f64::from(slope) * f64::from(centre));
        (f64::from(bias) - shift.sum::<f64>()) as f32
    }
}

impl Standardiser {
    pub fn identity(width: usize) -> Self {
        Self { means: Array1::zeros(width), scales: Array1::ones(width) }
    }
}

impl LinearOperator for DesignMatrix {
    fn apply(&self, coefficients: ArrayView2<f32>) -> Array2<f32> {
        skinny_matmul(coefficients, self.values.t())
    }

    fn apply_transpose(&self, residuals: ArrayView2<f32>) -> Array2<f32> {
        skinny_matmul(residuals, self.values.view())
    }

    fn sketch(&self) -> ArrayView2<'_, f32> {
        // This runs on rayon, so tasks that shared one design could wait on each other here.
        self.sketch.get_or_init(|| preconditioner::sketch(self)).view()
    }
}

/// A general matrix product, in parallel over blocks of columns.
pub fn matmul(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let mut output = Array2::zeros((left.nrows(), right.ncols()));
    let blocks = output.axis_chunks_iter_mut(Axis(1), BLOCK).into_par_iter();
    blocks.zip(right.axis_chunks_iter(Axis(1), BLOCK)).for_each(|(mut output, right)| {
        general_mat_mul(1.0, &left, &right, 0.0, &mut output);
    });
    output
}
