//! Quantises rows of f32 to 16-bit integers, with one scale for each row.
//!
//! Rows are scaled by their L2 norm, and not by their largest value. By Cauchy-Schwarz no dot
//! product can then overflow an i32, so nothing is clipped, however large a model's outlier
//! channels are.

use rayon::prelude::*;

use super::Cpu;
use super::isa::{Isa, Vectorized, Vectors};
use super::matrix::{Rows, zeros};
use super::tile::{ROUNDER, STRIDE, sum_of_squares};
use crate::device::Precision;

/// The lengths that rows are scaled to. Their product is below 2³¹, with room for rounding.
pub const ACTIVATION_LENGTH: f32 = 32_000.0;
pub const WEIGHT_LENGTH: f32 = 64_000.0;
const LARGEST_VALUE: f32 = 32_000.0;

/// The words that hold a row of `width` values. Integers are padded with zeros to whole strides.
///
/// Attention's queries and keys are in i16 when the dense layers are in i8.
pub fn words_for(precision: Precision, width: usize) -> usize {
    match precision {
        Precision::F32 => width,
        Precision::I16 | Precision::I8 => width.div_ceil(2).next_multiple_of(STRIDE),
    }
}

/// Writes a row as `cpu`'s tile reads it, and returns its scale.
pub fn encode(cpu: Cpu, values: &[f32], words: &mut [u32], length: f32) -> f32 {
    match cpu.precision {
        Precision::F32 => {
            words.copy_from_slice(bytemuck::cast_slice(values));
            1.0
        }
        Precision::I16 | Precision::I8 => cpu.isa.run(QuantizeRow { values, words, length }),
    }
}

pub struct Activations {
    /// Two neighbouring columns in each word.
    words: Vec<u32>,
    words_per_row: usize,
    /// What a row's integers are multiplied by to give its values.
    pub scales: Vec<f32>,
}

impl Activations {
    pub fn new(isa: Isa, rows: Rows) -> Self {
        let length = ACTIVATION_LENGTH;
        let words_per_row = words_for(Precision::I16, rows.width);
        let mut words = zeros(rows.count * words_per_row);
        let scales = words
            .par_chunks_mut(words_per_row)
            .enumerate()
            .with_min_len(16)
            .map(|(index, words)| isa.run(QuantizeRow { values: rows.row(index), words, length }))
            .collect();
        Self { words, words_per_row, scales }
    }

    #[inline(always)]
    pub fn rows(&self) -> Rows<'_, u32> {
        Rows::new(&self.words, self.words_per_row)
    }
}

struct QuantizeRow<'a> {
    values: &'a [f32],
    words: &'a mut [u32],
    length: f32,
}

impl Vectorized for QuantizeRow<'_> {
    type Output = f32;

    /// A row that is not finite gets a scale that is not, and so do its products.
    #[inline(always)]
    fn run<S: Vectors>(self, simd: S) -> f32 {
        let mut scale = sum_of_squares(simd, self.values).sqrt() / self.length;
        if self.length > LARGEST_VALUE && scale.is_finite() {
            let largest = self.values.iter().fold(0.0, |largest, value| value.abs().max(largest));
            scale = scale.max(largest / LARGEST_VALUE);
        }
        // A row of zeros has no length, and any scale will do for it.
        if scale == 0.0 {
            scale = 1.0;
        }
        let inverse = scale.recip();
        let integers: &mut [u16] = bytemuck::cast_slice_mut(self.words);
        for (integer, value) in integers.iter_mut().zip(self.values) {
            *integer = (value * inverse + ROUNDER).to_bits() as u16;
        }
        scale
    }
}
