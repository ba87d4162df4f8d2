//! The end of a dense layer: SwiGLU and the residual, applied as each tile is stored.

use std::array;

use super::isa::Vectors;
use super::matrix::{OutputBlock, Rows};
use super::tile::{self, TILE_ROWS, Tile};

pub struct Epilogue<'a, 'b> {
    /// If so, a tile's first vector holds gates, and its second the values that they scale.
    pub gated: bool,
    pub residual: Option<Rows<'a>>,
    pub block: OutputBlock<'b>,
}

impl Epilogue<'_, '_> {
    /// Writes a tile at `top` and `left` of the block. Any part of it past the edge is dropped.
    #[inline(always)]
    pub fn write<S: Vectors>(&mut self, simd: S, top: usize, left: usize, tile: Tile<S::f32s>) {
        let mut first: [_; TILE_ROWS] = array::from_fn(|row| tile[row][0]);
        let second: [_; TILE_ROWS] = array::from_fn(|row| tile[row][1]);
        if self.gated {
            for (gate, up) in first.iter_mut().zip(second) {
                *gate = simd.mul_f32s(tile::silu(simd, *gate), up);
            }
        } else if left + S::F32_LANES < self.block.rows[0].len() {
            self.store(simd, top, left + S::F32_LANES, second);
        }
        self.store(simd, top, left, first);
    }

    /// Writes one vector for each row of a tile.
    #[inline(always)]
    fn store<S: Vectors>(
        &mut self,
        simd: S,
        top: usize,
        left: usize,
        mut vectors: [S::f32s; TILE_ROWS],
    ) {
        let OutputBlock { first_row, first_column, rows } = &mut self.block;
        if let Some(residual) = self.residual {
            for (row, vector) in (top..rows.len()).zip(&mut vectors) {
                let values = &residual.row(*first_row + row)[*first_column + left..];
                *vector = simd.add_f32s(*vector, tile::load(simd, values));
            }
        }
        for (outputs, vector) in rows[top..].iter_mut().zip(vectors) {
            tile::store(simd, &mut outputs[left..], vector);
        }
    }
}
