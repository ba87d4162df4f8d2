//! The kernels that treat each row on its own.

use candle_core::{Result, Tensor};

use super::isa::{Isa, Vectorized, Vectors};
use super::matrix::{OutputBlock, Rows, fill_by_blocks};
use super::tile::sum_of_squares;

const BLOCK_ROWS: usize = 32;

/// Normalises each run of `weight.len()` values: a whole row, or one head of it.
pub fn rms_norm(isa: Isa, x: Rows, weight: &[f32], epsilon: f32) -> Result<Tensor> {
    fill_by_blocks((x.count, x.width), (BLOCK_ROWS, x.width), |block| {
        isa.run(RmsNorm { x, weight, epsilon, block });
    })
}

struct RmsNorm<'a, 'b> {
    x: Rows<'a>,
    weight: &'a [f32],
    epsilon: f32,
    block: OutputBlock<'b>,
}

impl Vectorized for RmsNorm<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Vectors>(self, simd: S) {
        let norm_width = self.weight.len();
        for (row, output_row) in (self.block.first_row..).zip(self.block.rows) {
            let inputs = self.x.row(row).chunks(norm_width);
            for (values, outputs) in inputs.zip(output_row.chunks_mut(norm_width)) {
                let mean_square = sum_of_squares(simd, values) / norm_width as f32;
                // Dividing by an overflowed sum would give zeros, which look like a valid state.
                let scale = match mean_square.is_finite() {
                    true => (mean_square + self.epsilon).sqrt().recip(),
                    false => f32::NAN,
                };
                for ((output, value), weight) in outputs.iter_mut().zip(values).zip(self.weight) {
                    *output = value * scale * weight;
                }
            }
        }
    }
}

/// Rotates value `i` of each head together with value `i + head_width / 2`. `x` is
/// `[rows, heads * head_width]`, and `cos` and `sin` are `[rows, head_width / 2]`.
pub fn rope(x: Rows, cos: Rows, sin: Rows) -> Result<Tensor> {
    let pairs = cos.width;
    fill_by_blocks((x.count, x.width), (BLOCK_ROWS, x.width), |block| {
        for (row, outputs) in (block.first_row..).zip(block.rows) {
            let cos = &cos.row(row)[..pairs];
            let sin = &sin.row(row)[..pairs];
            let heads = x.row(row).chunks_exact(2 * pairs);
            for (head, outputs) in heads.zip(outputs.chunks_exact_mut(2 * pairs)) {
                let (low, high) = head.split_at(pairs);
                let (new_low, new_high) = outputs.split_at_mut(pairs);
                for pair in 0..pairs {
                    new_low[pair] = low[pair] * cos[pair] - high[pair] * sin[pair];
                    new_high[pair] = high[pair] * cos[pair] + low[pair] * sin[pair];
                }
            }
        }
    })
}
