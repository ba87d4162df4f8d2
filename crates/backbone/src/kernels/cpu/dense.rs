//! Dense layers over packed [`Panels`], with the bias, SwiGLU and residual fused in.

use std::array;

use bytemuck::{Zeroable, cast, cast_slice};
use candle_core::{Result, Tensor};

use super::epilogue::Epilogue;
use super::isa::{Vectorized, Vectors, run_out_of_line};
use super::matrix::{Borrowed, CACHE_LINE_BYTES, Rows, fill_by_blocks, prefetch};
use super::tile::{self, TILE_ROWS, Tile};
use super::{Panels, int8, int16};
use crate::device::Precision;
use crate::kernels::interface::Linear;

/// A thread's unit of work: few enough panels to stay in L2 while the rows stream past them.
const BLOCK_BYTES: usize = 192 << 10;
const MAX_BLOCK_PANELS: usize = 4;
const BLOCK_ROWS: usize = 48 * TILE_ROWS;

/// The rows to multiply, in the precision of the weights.
enum Input<'a> {
    F32(Rows<'a>),
    I16(int16::Activations),
    I8(int8::Activations),
}

impl Linear for Panels {
    fn apply(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let x = Borrowed::new(x);
        let residual = residual.map(Borrowed::new);
        let x = x.rows()?;
        let residual = residual.as_ref().map(Borrowed::rows).transpose()?;
        let isa = self.cpu.isa;
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if let Some(amx) = isa.amx
            && super::amx_dense::suits(self, x.count)
        {
            return super::amx_dense::apply(amx, self, x, residual);
        }
        let input = match self.cpu.precision {
            Precision::F32 => Input::F32(x),
            Precision::I16 => Input::I16(int16::Activations::new(isa, x)),
            Precision::I8 => Input::I8(int8::Activations::new(isa, x)),
        };
        let panel_bytes = self.depth * 2 * isa.lanes() * size_of::<u32>();
        let block_panels = (BLOCK_BYTES / panel_bytes).clamp(1, MAX_BLOCK_PANELS);
        let block_width = block_panels * self.shape.outputs_per_panel(isa.lanes());
        fill_by_blocks((x.count, self.shape.outputs), (BLOCK_ROWS, block_width), |block| {
            let epilogue = Epilogue { gated: self.shape.gated, residual, block };
            isa.run(MatmulTask { weights: self, input: &input, epilogue });
        })
    }

    fn packed(&self) -> Option<&[u8]> {
        Some(self.bytes())
    }
}

/// Aligns sums that do not fit in registers, so that no vector straddles two cache lines.
#[repr(align(64))]
struct OnCacheLine<T>(T);

/// One thread's work: a block of the `[rows, outputs]` product.
struct MatmulTask<'a, 'b> {
    weights: &'a Panels,
    input: &'a Input<'a>,
    epilogue: Epilogue<'a, 'b>,
}

impl Vectorized for MatmulTask<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Vectors>(mut self, simd: S) {
        let Panels { shape, depth, .. } = *self.weights;
        let entries: &[[S::u32s; 2]] = cast_slice(self.weights.bytes());
        let per_panel = shape.outputs_per_panel(S::F32_LANES);
        let height = self.epilogue.block.rows.len();
        let width = self.epilogue.block.rows[0].len();
        // A short step would wait on memory for each new panel, so the next block's are fetched
        // while this one is computed, an equal share for each tile.
        let block_entries = width.div_ceil(per_panel) * depth;
        let next = self.epilogue.block.first_column / per_panel * depth + block_entries;
        let upcoming = &entries[next..entries.len().min(next + block_entries)];
        let mut upcoming = upcoming.chunks(depth.div_ceil(height.div_ceil(TILE_ROWS)));
        for top in (0..height).step_by(TILE_ROWS) {
            for left in (0..width).step_by(per_panel) {
                let panel = (self.epilogue.block.first_column + left) / per_panel;
                let panel = &entries[panel * depth..][..depth];
                let upcoming = cast_slice(upcoming.next().unwrap_or_default());
                let tile = self.multiply(simd, top, panel, upcoming);
                self.epilogue.write(simd, top, left, tile);
            }
        }
    }
}

impl MatmulTask<'_, '_> {
    /// The tile that starts at row `top` of the block. Any part of it past the edge is not stored.
    #[inline(always)]
    fn multiply<S: Vectors>(
        &self,
        simd: S,
        top: usize,
        panel: &[[S::u32s; 2]],
        upcoming: &[u8],
    ) -> Tile<S::f32s> {
        let (bias, panel): ([S::f32s; 2], _) = (cast(panel[0]), &panel[1..]);
        let first_row = self.epilogue.block.first_row + top;
        let height = self.epilogue.block.rows.len() - top;
        let rows = array::from_fn(|row| first_row + row.min(height - 1));
        match self.input {
            Input::F32(x) => {
                let rows = x.tile(rows);
                run_out_of_line(
                    simd,
                    #[inline(always)]
                    || tile::multiply_add(simd, [bias; TILE_ROWS], rows, cast_slice(panel)),
                )
            }
            Input::I16(x) => {
                let dot_product = self.weights.cpu.isa.dot_product;
                let sums = simd.multiply_i16(dot_product, x.rows().tile(rows), &panel[1..]);
                let mut tile = tile::scale_integers(simd, sums, cast(panel[0]));
                for (outputs, row) in tile.iter_mut().zip(rows) {
                    let scale = simd.splat_f32s(x.scales[row]);
                    outputs[0] = simd.multiply_add(outputs[0], scale, bias[0]);
                    outputs[1] = simd.multiply_add(outputs[1], scale, bias[1]);
                }
                tile
            }
            // A short step has few tiles, so it pays to compute less of the last one.
            Input::I8(x) => match height {
                1 | 2 => self.multiply_i8::<S, 2>(simd, x.tile(first_row), bias, panel, upcoming),
                3 | 4 => self.multiply_i8::<S, 4>(simd, x.tile(first_row), bias, panel, upcoming),
                _ => {
                    self.multiply_i8::<S, TILE_ROWS>(simd, x.tile(first_row), bias, panel, upcoming)
                }
            },
        }
    }

    #[inline(always)]
    fn multiply_i8<S: Vectors, const ROWS: usize>(
        &self,
        simd: S,
        blocks: &[int8::Block],
        bias: [S::f32s; 2],
        panel: &[[S::u32s; 2]],
        upcoming: &[u8],
    ) -> Tile<S::f32s> {
        let dot_product = self.weights.cpu.isa.dot_product;
        let mut lines = upcoming.iter().step_by(CACHE_LINE_BYTES);
        let lines_per_block = lines.len().div_ceil(blocks.len());
        let OnCacheLine(tile) = &mut OnCacheLine([bias; TILE_ROWS]);
        let OnCacheLine(sums) = &mut OnCacheLine(Tile::zeroed());
        for (block, entries) in blocks.iter().zip(panel.chunks(int8::BLOCK_WEIGHT_WORDS)) {
            lines.by_ref().take(lines_per_block).for_each(prefetch);
            simd.multiply_i8::<ROWS>(dot_product, block, &entries[1..], sums);
            let products = tile::scale_integers(simd, *sums, cast(entries[0]));
            for row in 0..ROWS {
                let scale = simd.splat_f32s(block.scales[row]);
                tile[row][0] = simd.multiply_add(products[row][0], scale, tile[row][0]);
                tile[row][1] = simd.multiply_add(products[row][1], scale, tile[row][1]);
            }
        }
        *tile
    }
}
