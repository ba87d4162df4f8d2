//! A low-rank preconditioner for L-BFGS, built from a randomised sketch of the features.
//!
//! Hidden states are so correlated that a few directions hold most of the variance, and would limit
//! every step. The preconditioner shortens steps along those. It changes the path to the optimum,
//! and not the optimum.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, LinalgScalar, s};

use super::{DesignMatrix, matmul};

const DIRECTIONS: usize = 128;

/// Just under 1, so that rounding cannot reverse a step that is shortened a great deal.
const STRENGTH: f32 = 0.9999;

/// Finds the leading directions by a randomised range finder with one power iteration. It returns
/// `[directions, width]`, whose standardised Gram matrix approximates the columns' correlations.
pub fn sketch(design: &DesignMatrix) -> Array2<f32> {
    let (rows, width) = design.values.dim();
    let squares = design.standardiser(&vec![1.0; rows]).scales.mapv_into(|scale| scale * scale);
    let mut random = fastrand::Rng::with_seed(0);
    let shape = (DIRECTIONS.min(rows.min(width) / 4), rows);
    let noise = Array2::from_shape_simple_fn(shape, || random.f32() - 0.5);
    // Multiplying noise by the features and back turns it towards their leading directions.
    let coefficients = matmul(noise.view(), design.values.view()) * squares;
    let mixtures = matmul(coefficients.view(), design.values.t());
    let floor = 1e-6 * mixtures.iter().map(|value| value * value).sum::<f32>();
    let basis = inverse_cholesky(mixtures.view(), floor.max(f32::MIN_POSITIVE)).dot(&mixtures);
    matmul(basis.view(), design.values.view()) / (rows as f32).sqrt()
}

/// Applies a multiple of the inverse of the sketched correlations plus a ridge, by Woodbury's
/// identity.
pub struct LowRankPreconditioner<'a> {
    sketch: ArrayView2<'a, f32>,
    scales: ArrayView1<'a, f32>,
    inverse_cholesky: Array2<f32>,
}

impl<'a> LowRankPreconditioner<'a> {
    /// Directions with less variance than `floor` are left nearly as they are.
    pub fn new(sketch: ArrayView2<'a, f32>, scales: ArrayView1<'a, f32>, floor: f32) -> Self {
        Self {
            sketch,
            scales,
            inverse_cholesky: inverse_cholesky((&sketch * &scales).view(), floor),
        }
    }

    /// Preconditions a step, which has the standardised coefficients and then the bias.
    pub fn apply(&self, step: &Array1<f32>) -> Array1<f32> {
        let along = self.sketch.dot(&(&step.slice(s![..-1]) * &self.scales));
        let shares = mix_rows(self.inverse_cholesky.view(), &self.inverse_cholesky.dot(&along));
        let excess = mix_rows(self.sketch, &shares);
        let mut preconditioned = step.clone();
        preconditioned.slice_mut(s![..-1]).scaled_add(-STRENGTH, &(excess * self.scales));
        preconditioned
    }
}

/// `matrixᵀ · weights`, row by row, which is several times as fast as reading down the columns.
fn mix_rows<T: LinalgScalar>(matrix: ArrayView2<T>, weights: &Array1<T>) -> Array1<T> {
    let mut mixed = Array1::zeros(matrix.ncols());
    for (row, &weight) in matrix.rows().into_iter().zip(weights) {
        mixed.scaled_add(weight, &row);
    }
    mixed
}

/// The inverse of the Cholesky factor of `vectors · vectorsᵀ + floor`.
fn inverse_cholesky(vectors: ArrayView2<f32>, floor: f32) -> Array2<f32> {
    let gram = vectors.dot(&vectors.t()).mapv(f64::from);
    let mut inverse = Array2::<f64>::zeros(gram.dim());
    for row in 0..gram.nrows() {
        let above = inverse.slice(s![..row, ..row]);
        let factor = above.dot(&gram.slice(s![row, ..row]));
        let pivot = ((gram[[row, row]] - factor.dot(&factor)).max(0.0) + f64::from(floor)).sqrt();
        let solved = mix_rows(above, &factor) / -pivot;
        inverse.slice_mut(s![row, ..row]).assign(&solved);
        inverse[[row, row]] = pivot.recip();
    }
    inverse.mapv(|value| value as f32)
}
