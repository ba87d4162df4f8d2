//! Rows of f32 as 8-bit integers: cut into blocks, each rotated and then given its own scale.
//!
//! Weights and activations get the same [`hadamard`] rotation. It keeps their dot products, and
//! turns a block with outliers into one that is roughly Gaussian, which eight bits hold well.
//!
//! Without a dot-product instruction, x86 is fastest if it sums products in 16-bit lanes, and
//! widens the sums only once for each group of 32 values. The scales make that exact:
//!
//! - A lane sums 16 products. The 16 values on each side are limited in length, so that by
//!   Cauchy-Schwarz their dot product fits an i16.
//! - One side must be unsigned, so weights are stored with 128 added. Each sum starts from an
//!   offset that takes this away again, and may wrap around in between.
//! - `vpmaddubsw` saturates each sum of two products. Neighbouring activations are limited to a
//!   sum of 128, so that it never has to.
//!
//! Every instruction set therefore computes the same integers.

use bytemuck::{Pod, Zeroable, cast, cast_mut, zeroed_vec};
use rayon::prelude::*;

use super::hadamard;
use super::isa::{Isa, Vectorized, Vectors};
use super::matrix::Rows;
use super::tile::{ROUNDER, TILE_ROWS};

/// The values that are rotated together and share a scale. A row's last block may have fewer.
pub const BLOCK_VALUES: usize = 256;
/// The words in a group. Each holds four values: two for each of its 16-bit lanes.
pub const GROUP_WORDS: usize = 8;
const GROUP_VALUES: usize = 4 * GROUP_WORDS;
const BLOCK_GROUPS: usize = BLOCK_VALUES / GROUP_VALUES;
/// The words in a whole block of weights, with its scale.
pub const BLOCK_WEIGHT_WORDS: usize = 1 + BLOCK_GROUPS * GROUP_WORDS;

/// A block has this many 16-bit lanes, and each lane this many values.
const LANES: usize = 2 * BLOCK_GROUPS;
const LANE_VALUES: usize = 2 * GROUP_WORDS;

/// What one side's integers are held to.
#[derive(Clone, Copy)]
struct Limits {
    /// The length of a lane's values. The two sides' product is at most `i16::MAX`.
    length: f32,
    /// The sum of two neighbours, before rounding adds up to one.
    pair: f32,
}

const ACTIVATIONS: Limits = Limits { length: 172.0, pair: 127.0 };
const WEIGHTS: Limits = Limits { length: 190.0, pair: f32::INFINITY };

/// The most that rounding a lane's 16 values can add to its length.
const ROUNDING_LENGTH: f32 = 2.0;
/// Below this, the squares of a block's values could underflow and hide its length.
const LEAST_SCALE: f32 = 1e-15;

/// One block of each row of a tile, in the order that the tile reads it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    pub groups: [Group; BLOCK_GROUPS],
    /// What a 32-bit sum over the whole block starts from.
    pub offsets: [u32; TILE_ROWS],
    pub scales: [f32; TILE_ROWS],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Group {
    /// What the group's two 16-bit sums start from.
    pub offsets: [u32; TILE_ROWS],
    pub words: [[u32; TILE_ROWS]; GROUP_WORDS],
}

/// One block of one row.
pub struct Quantized {
    /// `words[i][g]` is word `i` of group `g`.
    words: [[u32; BLOCK_GROUPS]; GROUP_WORDS],
    /// The sum of each lane's integers.
    sums: [i32; LANES],
    pub scale: f32,
}

/// The size that a block of this many values is padded to.
pub fn padded(values: usize) -> usize {
    values.next_power_of_two().clamp(GROUP_VALUES, BLOCK_VALUES)
}

/// The words in a row of weights: for each block its scale, and then its groups.
pub fn weight_words(width: usize) -> usize {
    let last = match width % BLOCK_VALUES {
        0 => 0,
        values => 1 + padded(values) / 4,
    };
    width / BLOCK_VALUES * BLOCK_WEIGHT_WORDS + last
}

/// Appends the [`weight_words`] of one row.
pub fn encode_weights(isa: Isa, row: &[f32], words: &mut Vec<u32>) {
    const PLUS_128: u32 = 0x8080_8080;
    for values in row.chunks(BLOCK_VALUES) {
        let block = isa.narrowed().run(QuantizeWeights(values));
        // Rotating both sides multiplied their product by the block's width.
        let width = padded(values.len());
        words.push((block.scale / width as f32).to_bits());
        words.extend((0..width / 4).map(|index| block.word(index) ^ PLUS_128));
    }
}

/// Activations as `[tiles, blocks]`, so that a tile reads one run of memory.
pub struct Activations {
    tiles: Vec<Vec<Block>>,
}

impl Activations {
    pub fn new(isa: Isa, rows: Rows) -> Self {
        let first_rows = (0..rows.count).into_par_iter().step_by(TILE_ROWS);
        Self {
            tiles: first_rows
                .map(|first_row| isa.narrowed().run(QuantizeTile { rows, first_row }))
                .collect(),
        }
    }

    /// The blocks of the tile that starts at `first_row`. Rows past the last are zero.
    #[inline(always)]
    pub fn tile(&self, first_row: usize) -> &[Block] {
        &self.tiles[first_row / TILE_ROWS]
    }
}

struct QuantizeWeights<'a>(&'a [f32]);

impl Vectorized for QuantizeWeights<'_> {
    type Output = Quantized;

    #[inline(always)]
    fn run<S: Vectors>(self, _: S) -> Quantized {
        quantize(self.0, WEIGHTS)
    }
}

struct QuantizeTile<'a> {
    rows: Rows<'a>,
    first_row: usize,
}

impl Vectorized for QuantizeTile<'_> {
    type Output = Vec<Block>;

    #[inline(always)]
    fn run<S: Vectors>(self, _: S) -> Vec<Block> {
        let mut blocks = zeroed_vec(self.rows.width.div_ceil(BLOCK_VALUES));
        for (slot, row) in (0..TILE_ROWS).zip(self.first_row..self.rows.count) {
            for (values, block) in self.rows.row(row).chunks(BLOCK_VALUES).zip(&mut blocks) {
                quantize_activations(values).place(block, slot);
            }
        }
        blocks
    }
}

#[inline(always)]
pub fn quantize_activations(values: &[f32]) -> Quantized {
    quantize(values, ACTIVATIONS)
}

impl Quantized {
    /// The words in the order that weights are stored in: one group after another.
    #[inline(always)]
    pub fn word(&self, index: usize) -> u32 {
        self.words[index % GROUP_WORDS][index / GROUP_WORDS]
    }

    /// What undoes the weights' added 128 in a sum over the whole block.
    #[inline(always)]
    pub fn offset(&self) -> u32 {
        self.sums.iter().sum::<i32>().wrapping_mul(-128).cast_unsigned()
    }

    /// Makes it row `slot` of `block`, with the offsets that undo the weights' added 128.
    #[inline(always)]
    fn place(&self, block: &mut Block, slot: usize) {
        let offset = |sum: i32| sum.wrapping_mul(-128);
        for (index, group) in block.groups.iter_mut().enumerate() {
            let [low, high] = [self.sums[2 * index], self.sums[2 * index + 1]];
            group.offsets[slot] = cast([offset(low) as i16, offset(high) as i16]);
            for (rows, groups) in group.words.iter_mut().zip(&self.words) {
                rows[slot] = groups[index];
            }
        }
        block.offsets[slot] = self.offset();
        block.scales[slot] = self.scale;
    }
}

/// A block's values with one column for each lane, so that work on all lanes is work on vectors.
type Grid = [[f32; LANES]; LANE_VALUES];

#[inline(always)]
fn quantize(values: &[f32], limits: Limits) -> Quantized {
    let mut grid = Grid::zeroed();
    match padded(values.len()) {
        32 => rotate_short::<32>(values, &mut grid),
        64 => rotate_short::<64>(values, &mut grid),
        128 => rotate_short::<128>(values, &mut grid),
        _ => rotate::<BLOCK_VALUES>(values, cast_mut(&mut grid)),
    }
    let scale = least_scale(&grid, limits);
    let inverse = scale.recip();
    let mut words = [[0; BLOCK_GROUPS]; GROUP_WORDS];
    let mut sums = [0; LANES];
    for (word, [low, high]) in words.iter_mut().zip(grid.as_chunks().0) {
        let mut pairs = [0_u16; LANES];
        for lane in 0..LANES {
            let low = round(low[lane] * inverse);
            let high = round(high[lane] * inverse);
            sums[lane] += low + high;
            pairs[lane] = (low & 0xff | high << 8) as u16;
        }
        *word = cast(pairs);
    }
    Quantized { words, sums, scale }
}

/// Pads `values` with zeros to `N`, and rotates them.
#[inline(always)]
fn rotate<const N: usize>(values: &[f32], rotated: &mut [f32; N]) {
    let mut block = [0.0; N];
    block[..values.len()].copy_from_slice(values);
    hadamard::transform(&mut block, rotated);
}

/// The same, for a block that fills only the first lanes of its grid.
#[inline(always)]
fn rotate_short<const N: usize>(values: &[f32], grid: &mut Grid) {
    let mut rotated = [0.0; N];
    rotate(values, &mut rotated);
    for (row, values) in grid.iter_mut().zip(rotated.chunks_exact(N / LANE_VALUES)) {
        row[..N / LANE_VALUES].copy_from_slice(values);
    }
}

/// The smallest scale that keeps the integers within `limits`, or NaN if a value is not finite.
#[inline(always)]
fn least_scale(grid: &Grid, limits: Limits) -> f32 {
    // One instruction, where `f32::max` takes three to order NaN.
    #[inline(always)]
    fn larger(a: f32, b: f32) -> f32 {
        if a > b { a } else { b }
    }
    let mut squares = [0.0_f32; LANES];
    let mut scales = [LEAST_SCALE; LANES];
    let per_value = f32::from(i8::MAX).recip();
    let per_pair = limits.pair.recip();
    for [low, high] in grid.as_chunks().0 {
        for lane in 0..LANES {
            let low = low[lane];
            let high = high[lane];
            squares[lane] += low * low + high * high;
            let for_values = larger(low.abs(), high.abs()) * per_value;
            scales[lane] = larger(larger(for_values, (low + high).abs() * per_pair), scales[lane]);
        }
    }
    let mut scale = 0.0;
    let mut is_finite = true;
    for lane in 0..LANES {
        scales[lane] =
            larger(squares[lane].sqrt() / (limits.length - ROUNDING_LENGTH), scales[lane]);
        is_finite &= squares[lane].is_finite();
    }
    for lane_scale in scales {
        scale = larger(lane_scale, scale);
    }
    if is_finite { scale } else { f32::NAN }
}

/// The nearest integer, or some small one for NaN.
#[inline(always)]
fn round(value: f32) -> i32 {
    i32::from((value + ROUNDER).to_bits() as i8)
}
