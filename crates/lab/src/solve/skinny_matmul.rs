//! Multiplies a few vectors by a large matrix, which is most of the work of a linear fit.
//!
//! A general routine first packs the large matrix into its own layout, which here costs more than
//! the arithmetic. This kernel gives each fit a SIMD lane, and so reads the matrix where it lies.

use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use pulp::{Arch, Simd, WithSimd};

/// The rows of the matrix whose sums are in registers at once.
const TILE: usize = 6;

/// Fits are padded to a multiple of this, which fills the widest register.
const LANES: usize = 16;

/// `[fits, inner]` times `[inner, outer]`.
pub fn skinny_matmul(vectors: ArrayView2<f32>, matrix: ArrayView2<f32>) -> Array2<f32> {
    let (fits, inner) = vectors.dim();
    let matrix = matrix.t();
    let mut factors = Array2::zeros((inner, fits.next_multiple_of(LANES)));
    factors.slice_mut(s![.., ..fits]).assign(&vectors.t());
    // Blocks are long in the direction that memory runs, so that it is fetched ahead.
    let (height, depth) = if matrix.stride_of(Axis(1)) == 1 { (96, 512) } else { (648, 32) };
    let mut sums = Array2::zeros((matrix.nrows(), factors.ncols()));
    let bands = sums.axis_chunks_iter_mut(Axis(0), height).into_par_iter();
    bands.zip(matrix.axis_chunks_iter(Axis(0), height)).for_each(|(mut sums, band)| {
        let blocks = band.axis_chunks_iter(Axis(1), depth);
        for (values, factors) in blocks.zip(factors.axis_chunks_iter(Axis(0), depth)) {
            Arch::new().dispatch(Block { values, factors, sums: sums.view_mut(), fits });
        }
    });
    sums.slice(s![.., ..fits]).t().as_standard_layout().into_owned()
}

/// Adds `values` times `factors` to `sums`.
struct Block<'a, 'b> {
    values: ArrayView2<'a, f32>,
    factors: ArrayView2<'a, f32>,
    sums: ArrayViewMut2<'b, f32>,
    fits: usize,
}

impl WithSimd for Block<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rows = self.values.nrows();
        let registers = self.fits.div_ceil(S::F32_LANES);
        for first in (0..registers).step_by(2) {
            let whole = rows - rows % TILE;
            let is_pair = first + 1 < registers;
            for row in (0..whole).step_by(TILE).chain(whole..rows) {
                match (row < whole, is_pair) {
                    (true, true) => self.tile::<S, TILE, 2>(simd, row, first),
                    (true, false) => self.tile::<S, TILE, 1>(simd, row, first),
                    (false, true) => self.tile::<S, 1, 2>(simd, row, first),
                    (false, false) => self.tile::<S, 1, 1>(simd, row, first),
                }
            }
        }
    }
}

impl Block<'_, '_> {
    /// `ROWS` rows from `row`, and `WIDE` registers of fits from the `first`.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const WIDE: usize>(
        &mut self,
        simd: S,
        row: usize,
        first: usize,
    ) {
        let stride = self.sums.ncols() / S::F32_LANES;
        let factors = S::as_simd_f32s(self.factors.as_slice().expect("whole rows")).0;
        let sums = S::as_mut_simd_f32s(self.sums.as_slice_mut().expect("whole rows")).0;
        let mut tile = [[simd.splat_f32s(0.0); WIDE]; ROWS];
        assert!(row < self.values.nrows() && ROWS <= self.values.nrows() - row);
        for (inner, factors) in (0..self.values.ncols()).zip(factors.chunks_exact(stride)) {
            for (place, tile) in tile.iter_mut().enumerate() {
                let value = simd.splat_f32s(self.values[[row + place, inner]]);
                for (sum, &factor) in tile.iter_mut().zip(&factors[first..][..WIDE]) {
                    *sum = simd.mul_add_e_f32s(value, factor, *sum);
                }
            }
        }
        for (place, tile) in tile.into_iter().enumerate() {
            for (sum, part) in sums[(row + place) * stride + first..].iter_mut().zip(tile) {
                *sum = simd.add_f32s(*sum, part);
            }
        }
    }
}
