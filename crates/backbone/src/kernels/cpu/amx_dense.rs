//! Dense layers in [`int8`] on [`Amx`] registers.
//!
//! The weights are the same [`Panels`] that the vector kernels read, and the results are the same
//! to the bit. Only the activations are laid out differently.

use std::array;

use bytemuck::{Pod, Zeroable, cast, cast_slice, zeroed_vec};
use candle_core::{Result, Tensor};
use pulp::x86::V4;
use pulp::{Simd, f32x16, u32x16};
use rayon::prelude::*;

use super::amx::{Amx, ROWS, Sums, WORDS};
use super::epilogue::Epilogue;
use super::int8::{self, BLOCK_VALUES, BLOCK_WEIGHT_WORDS};
use super::isa::{Vectorized, Vectors};
use super::matrix::{Aligned, CACHE_LINE_BYTES, Rows, fill_by_blocks, prefetch};
use super::panels::Panels;
use super::tile::TILE_ROWS;

/// The multiplications that one block of a row takes.
const STEPS: usize = BLOCK_VALUES / (4 * WORDS);

/// A thread's unit of work. Its panels share each block of activations while that is in L1.
const TASK_PANELS: usize = 4;
const TASK_ROWS: usize = 9 * ROWS;
/// The blocks of each panel that stay in L2 while all of a task's rows pass.
const BLOCKS_IN_L2: usize = 8;

/// One block of each of [`ROWS`] rows. Rows past the last are zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Block {
    steps: [[[u32; WORDS]; ROWS]; STEPS],
    offsets: [u32; ROWS],
    scales: [f32; ROWS],
}

/// Whether every block of the weights is a whole number of steps.
pub fn supports(weights: &Panels) -> bool {
    let last_block = weights.shape.inputs % BLOCK_VALUES;
    last_block == 0 || int8::padded(last_block) >= 4 * WORDS
}

pub fn apply(amx: Amx, weights: &Panels, x: Rows, residual: Option<Rows>) -> Result<Tensor> {
    let isa = weights.cpu.isa.narrowed();
    let first_rows = (0..x.count).into_par_iter().step_by(ROWS);
    let bands: Vec<_> =
        first_rows.map(|first_row| isa.run(QuantizeBand { x, first_row })).collect();

    let per_panel = weights.shape.outputs_per_panel(V4::F32_LANES);
    let task_size = (TASK_ROWS, TASK_PANELS * per_panel);
    fill_by_blocks((x.count, weights.shape.outputs), task_size, |block| {
        let task = MatmulTask {
            bands: &bands[block.first_row / ROWS..][..block.rows.len().div_ceil(ROWS)],
            entries: &cast_slice(weights.bytes())[block.first_column / per_panel * weights.depth..],
            depth: weights.depth,
            panels: block.rows[0].len().div_ceil(per_panel),
        };
        let epilogue = Epilogue { gated: weights.shape.gated, residual, block };
        Simd::vectorize(
            amx.simd,
            #[inline(always)]
            || task.run(amx, per_panel, epilogue),
        );
    })
}

struct QuantizeBand<'a> {
    x: Rows<'a>,
    first_row: usize,
}

impl Vectorized for QuantizeBand<'_> {
    type Output = Vec<Block>;

    #[inline(always)]
    fn run<S: Vectors>(self, _: S) -> Vec<Block> {
        let mut blocks: Vec<Block> = zeroed_vec(self.x.width.div_ceil(BLOCK_VALUES));
        for (slot, row) in (0..ROWS).zip(self.first_row..self.x.count) {
            for (values, block) in self.x.row(row).chunks(BLOCK_VALUES).zip(&mut blocks) {
                let quantized = int8::quantize_activations(values);
                for (step, rows) in block.steps.iter_mut().enumerate() {
                    for (index, word) in rows[slot].iter_mut().enumerate() {
                        *word = quantized.word(step * WORDS + index);
                    }
                }
                block.offsets[slot] = quantized.offset();
                block.scales[slot] = quantized.scale;
            }
        }
        blocks
    }
}

/// One thread's work: some bands of rows, times a few panels.
struct MatmulTask<'a> {
    bands: &'a [Vec<Block>],
    /// The weights, from the task's first panel to the layer's last.
    entries: &'a [[u32x16; 2]],
    depth: usize,
    panels: usize,
}

/// What turns one block's integer sums into floats, and where those are to be added.
struct Scaling<'a> {
    block: &'a Block,
    weight_scales: [f32x16; 2],
    first_total: usize,
}

impl MatmulTask<'_> {
    #[inline(always)]
    fn run(&self, amx: Amx, per_panel: usize, mut epilogue: Epilogue) {
        let panel_rows = self.bands.len() * ROWS;
        let mut totals = Aligned::zeroed(self.panels * panel_rows * 2 * V4::F32_LANES);
        let totals: &mut [[f32x16; 2]] = totals.view_mut();
        for (panel, totals) in totals.chunks_mut(panel_rows).enumerate() {
            let bias = self.entries[panel * self.depth];
            totals.fill(cast(bias));
        }
        self.multiply(amx, totals);
        for top in (0..epilogue.block.rows.len()).step_by(TILE_ROWS) {
            for (panel, totals) in totals.chunks(panel_rows).enumerate() {
                let tile = array::from_fn(|row| totals[(top + row).min(panel_rows - 1)]);
                epilogue.write(amx.simd, top, panel * per_panel, tile);
            }
        }
    }

    /// Adds the products to `totals`, which is `[panels, rows]`.
    ///
    /// The loop is software-pipelined: the vector units scale one block's sums while the matrix
    /// unit computes the next block's.
    #[inline(always)]
    fn multiply(&self, amx: Amx, totals: &mut [[f32x16; 2]]) {
        let mut registers = amx.registers();
        let mut sums = Aligned::zeroed(size_of::<Sums>() / size_of::<u32>());
        let sums = &mut sums.view_mut::<Sums>()[0];
        let mut pending: Option<Scaling> = None;
        let blocks = self.bands[0].len();
        for first in (0..blocks).step_by(BLOCKS_IN_L2) {
            for (band, band_blocks) in self.bands.iter().enumerate() {
                for (index, block) in band_blocks.iter().enumerate().skip(first).take(BLOCKS_IN_L2)
                {
                    for panel in 0..self.panels {
                        match index + BLOCKS_IN_L2 < blocks {
                            true => self.prefetch(band, panel, index + BLOCKS_IN_L2),
                            false => self.prefetch(band, panel + TASK_PANELS, index % BLOCKS_IN_L2),
                        }
                        let weights = self.weights(panel, index);
                        let steps = weights[1..].as_chunks().0;
                        registers.clear_sums();
                        for step in 0..STEPS {
                            if let Some(weights) = steps.get(step) {
                                registers.multiply_add(&block.steps[step], weights);
                            }
                            if let Some(scaling) = &pending {
                                scaling.add_part(amx.simd, step, sums, totals);
                            }
                        }
                        registers.store_sums(sums);
                        let first_total = (panel * self.bands.len() + band) * ROWS;
                        pending =
                            Some(Scaling { block, weight_scales: cast(weights[0]), first_total });
                    }
                }
            }
        }
        if let Some(scaling) = pending {
            for part in 0..STEPS {
                scaling.add_part(amx.simd, part, sums, totals);
            }
        }
    }

    /// One block of one panel, with its scales first. It is empty past the last panel.
    #[inline(always)]
    fn weights(&self, panel: usize, block: usize) -> &[[u32x16; 2]] {
        let start = panel * self.depth + 1 + block * BLOCK_WEIGHT_WORDS;
        let end = (start + BLOCK_WEIGHT_WORDS).min((panel + 1) * self.depth);
        self.entries.get(start..end).unwrap_or_default()
    }

    /// Fetches one band's share of weights that will be needed once all the bands have passed.
    #[inline(always)]
    fn prefetch(&self, band: usize, panel: usize, block: usize) {
        let lines: &[[u8; CACHE_LINE_BYTES]] = cast_slice(self.weights(panel, block));
        let share = (2 * BLOCK_WEIGHT_WORDS).div_ceil(self.bands.len());
        for line in lines.iter().skip(band * share).take(share) {
            prefetch(&line[0]);
        }
    }
}

impl Scaling<'_> {
    /// Scales one of [`STEPS`] equal parts of the rows, and adds it to its totals.
    #[inline(always)]
    fn add_part(&self, simd: V4, part: usize, sums: &Sums, totals: &mut [[f32x16; 2]]) {
        const PART_ROWS: usize = ROWS / STEPS;
        let totals = &mut totals[self.first_total..][..ROWS];
        for row in part * PART_ROWS..(part + 1) * PART_ROWS {
            let offset = simd.splat_u32s(self.block.offsets[row]);
            let scale = simd.splat_f32s(self.block.scales[row]);
            for half in 0..2 {
                let sum = simd.integers_to_floats(simd.add_u32s(sums[row][half], offset));
                let product = simd.mul_f32s(sum, self.weight_scales[half]);
                totals[row][half] = simd.mul_add_f32s(product, scale, totals[row][half]);
            }
        }
    }
}
