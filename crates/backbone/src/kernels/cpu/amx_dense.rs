//! Dense layers in [`int8`] on [`Amx`] registers.
//!
//! The weights are the same [`Panels`] that the vector kernels read, and the results are the same
//! to the bit. Only the activations are laid out differently.

use std::array;
use std::slice::Chunks;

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

/// AMX multiplies a block in this many slices.
const SLICES: usize = BLOCK_VALUES / (4 * WORDS);

/// A thread's unit of work. Its panels share each block of activations while that is in L1.
const TASK_PANELS: usize = 4;
const TASK_ROWS: usize = 9 * ROWS;
/// The blocks of each panel that stay in L2 while all of a task's rows pass.
const BLOCKS_IN_L2: usize = 8;

type CacheLine = [u8; CACHE_LINE_BYTES];

/// One block of each row of a band, which is [`ROWS`] rows. Rows past the last are zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Block {
    slices: [[[u32; WORDS]; ROWS]; SLICES],
    offsets: [u32; ROWS],
    scales: [f32; ROWS],
}

/// The vector kernels keep a few rows, which would cost AMX a whole band, and weights whose last
/// block is narrower than a slice.
pub fn suits(weights: &Panels, rows: usize) -> bool {
    let last_block = weights.shape.inputs % BLOCK_VALUES;
    rows >= ROWS / 2 && (last_block == 0 || int8::padded(last_block) >= 4 * WORDS)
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
            amx.simd(),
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
                for (slice, rows) in block.slices.iter_mut().enumerate() {
                    for (index, word) in rows[slot].iter_mut().enumerate() {
                        *word = quantized.word(slice * WORDS + index);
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
                epilogue.write(amx.simd(), top, panel * per_panel, tile);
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
        for run_start in (0..self.bands[0].len()).step_by(BLOCKS_IN_L2) {
            for (band, blocks) in self.bands.iter().enumerate() {
                for (index, block) in blocks.iter().enumerate().skip(run_start).take(BLOCKS_IN_L2) {
                    for panel in 0..self.panels {
                        let mut upcoming = self.upcoming(band, panel, index);
                        let (scales, weights) = self.weights(panel, index).split_at(1);
                        registers.clear_sums();
                        for (slice, rows) in block.slices.iter().enumerate() {
                            if let Some(weights) = weights.as_chunks().0.get(slice) {
                                registers.multiply_add(rows, weights);
                            }
                            for line in upcoming.next().unwrap_or_default() {
                                prefetch(&line[0]);
                            }
                            if let Some(scaling) = &pending {
                                scaling.add_part(amx.simd(), slice, sums, totals);
                            }
                        }
                        registers.store_sums(sums);
                        let weight_scales = cast(scales[0]);
                        let first_total = (panel * self.bands.len() + band) * ROWS;
                        pending = Some(Scaling { block, weight_scales, first_total });
                    }
                }
            }
        }
        if let Some(scaling) = pending {
            for part in 0..SLICES {
                scaling.add_part(amx.simd(), part, sums, totals);
            }
        }
    }

    /// One block of one panel, with its scales first. It is empty past the last panel.
    #[inline(always)]
    fn weights(&self, panel: usize, block: usize) -> &[[u32x16; 2]] {
        // A panel opens with its biases.
        let start = panel * self.depth + 1 + block * BLOCK_WEIGHT_WORDS;
        let end = (start + BLOCK_WEIGHT_WORDS).min((panel + 1) * self.depth);
        self.entries.get(start..end).unwrap_or_default()
    }

    /// One band's share of the weights to prefetch, in a part for each slice.
    ///
    /// They are from the next run of blocks or, during the last run, from the next task's first.
    #[inline(always)]
    fn upcoming(&self, band: usize, panel: usize, block: usize) -> Chunks<'_, CacheLine> {
        let weights = match block + BLOCKS_IN_L2 < self.bands[0].len() {
            true => self.weights(panel, block + BLOCKS_IN_L2),
            false => self.weights(panel + TASK_PANELS, block % BLOCKS_IN_L2),
        };
        let part = (2 * BLOCK_WEIGHT_WORDS).div_ceil(self.bands.len() * SLICES);
        cast_slice(weights).get(band * SLICES * part..).unwrap_or_default().chunks(part)
    }
}

impl Scaling<'_> {
    /// Scales one of [`SLICES`] equal parts of the rows, and adds it to its totals.
    #[inline(always)]
    fn add_part(&self, simd: V4, part: usize, sums: &Sums, totals: &mut [[f32x16; 2]]) {
        const PART_ROWS: usize = ROWS / SLICES;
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
