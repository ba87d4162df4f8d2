//! A preconditioner, which shortens steps along the few directions that hold most of the variance.
//!
//! Hidden states are so correlated that those directions would otherwise limit every step. It
//! changes the way to the optimum, and not the optimum.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

use super::{Design, product};

const DIRECTIONS: usize = 128;

/// Keeps rounding from turning a heavily damped step around.
const STRENGTH: f32 = 0.9999;

/// `[directions, width]`. Standardised, its rows' products are most of the columns' correlations.
pub fn sketch(design: &Design) -> Array2<f32> {
    let (rows, width) = design.values.dim();
    let squares = design.standardiser(&vec![1.0; rows]).scales.mapv_into(|scale| scale * scale);
    let mut random = fastrand::Rng::with_seed(0);
    let shape = (DIRECTIONS.min(rows.min(width) / 4), rows);
    let noise = Array2::from_shape_simple_fn(shape, || random.f32() - 0.5);
    // Through the features and back, noise leans towards their leading directions.
    let slopes = product(noise.view(), design.values.view()) * squares;
    let mixtures = product(slopes.view(), design.values.t());
    let floor = 1e-6 * mixtures.iter().map(|value| value * value).sum::<f32>();
    let basis = whitener(mixtures.view(), floor.max(f32::MIN_POSITIVE)).dot(&mixtures);
    product(basis.view(), design.values.view()) / (rows as f32).sqrt()
}

/// Proportional to the inverse of the sketched correlations plus a floor, by Woodbury's identity.
pub struct Damping<'a> {
    sketch: ArrayView2<'a, f32>,
    scales: ArrayView1<'a, f32>,
    whitener: Array2<f32>,
}

impl<'a> Damping<'a> {
    /// Directions with less variance than `floor` are left nearly as they are.
    pub fn new(sketch: ArrayView2<'a, f32>, scales: ArrayView1<'a, f32>, floor: f32) -> Self {
        Self { sketch, scales, whitener: whitener((&sketch * &scales).view(), floor) }
    }

    /// Takes standardised slopes, and then a bias.
    pub fn apply(&self, step: &Array1<f32>) -> Array1<f32> {
        let along = self.sketch.dot(&(&step.slice(s![..-1]) * &self.scales));
        let shares = self.whitener.t().dot(&self.whitener.dot(&along));
        let mut excess = Array1::zeros(self.scales.len());
        for (direction, share) in self.sketch.rows().into_iter().zip(shares) {
            excess.scaled_add(share, &direction);
        }
        let mut damped = step.clone();
        damped.slice_mut(s![..-1]).scaled_add(-STRENGTH, &(excess * self.scales));
        damped
    }
}

/// The inverse of the Cholesky factor of `vectors · vectorsᵀ + floor`.
fn whitener(vectors: ArrayView2<f32>, floor: f32) -> Array2<f32> {
    let gram = vectors.dot(&vectors.t()).mapv(f64::from);
    let mut inverse = Array2::<f64>::zeros(gram.dim());
    for row in 0..gram.nrows() {
        let above = inverse.slice(s![..row, ..row]);
        let factor = above.dot(&gram.slice(s![row, ..row]));
        let pivot = ((gram[[row, row]] - factor.dot(&factor)).max(0.0) + f64::from(floor)).sqrt();
        let solved = above.t().dot(&factor) / -pivot;
        inverse.slice_mut(s![row, ..row]).assign(&solved);
        inverse[[row, row]] = pivot.recip();
    }
    inverse.mapv(|value| value as f32)
}
