//! The matrix multiplication's microkernel, or register tile, and the vector functions around it.

use std::f32::consts::{LN_2, LOG2_E};

use bytemuck::cast;

use super::isa::Vectors;

/// Six rows of two vectors leave four of AVX2's sixteen registers for the operands.
pub const TILE_ROWS: usize = 6;

/// Columns taken in one turn of a tile's loop, so that counting them is little of the work.
pub const STRIDE: usize = 4;

/// Sums for [`TILE_ROWS`] rows of output, each two vectors wide.
pub type Tile<V> = [[V; 2]; TILE_ROWS];

/// Adding this rounds a small float to an integer, which is left in the low bits.
pub const ROUNDER: f32 = (3 << 22) as f32;

#[inline(always)]
pub fn zeros<S: Vectors>(simd: S) -> Tile<S::f32s> {
    [[simd.splat_f32s(0.0); 2]; TILE_ROWS]
}

/// `tile + rows · panel`. A panel is two vectors wide, with one entry for each column of `rows`.
#[inline(always)]
pub fn multiply_add<S: Vectors>(
    simd: S,
    mut tile: Tile<S::f32s>,
    rows: [&[f32]; TILE_ROWS],
    panel: &[[S::f32s; 2]],
) -> Tile<S::f32s> {
    let (strides, rest) = panel.as_chunks::<STRIDE>();
    let [a, b, c, d, e, f] = cut_to(rows, panel.len());
    let whole = [
        a.as_chunks::<STRIDE>().0,
        b.as_chunks().0,
        c.as_chunks().0,
        d.as_chunks().0,
        e.as_chunks().0,
        f.as_chunks().0,
    ];
    let [a, b, c, d, e, f] = whole;
    let columns = strides.iter().zip(a).zip(b).zip(c).zip(d).zip(e).zip(f);
    for ((((((entries, a), b), c), d), e), f) in columns {
        for (at, &entry) in entries.iter().enumerate() {
            add_column(simd, &mut tile, [&a[at], &b[at], &c[at], &d[at], &e[at], &f[at]], entry);
        }
    }
    let [a, b, c, d, e, f] = rows;
    for (at, &entry) in (strides.len() * STRIDE..).zip(rest) {
        add_column(simd, &mut tile, [&a[at], &b[at], &c[at], &d[at], &e[at], &f[at]], entry);
    }
    tile
}

#[inline(always)]
fn add_column<S: Vectors>(
    simd: S,
    tile: &mut Tile<S::f32s>,
    column: [&f32; TILE_ROWS],
    [left, right]: [S::f32s; 2],
) {
    for (sums, &value) in tile.iter_mut().zip(column) {
        let value = simd.splat_f32s(value);
        *sums = [simd.multiply_add(value, left, sums[0]), simd.multiply_add(value, right, sums[1])];
    }
}

/// `rows · panel`, where each word holds two neighbouring columns as i16.
///
/// `dot(sums, a, b)` multiplies such pairs, and adds both products to their 32-bit lane.
#[inline(always)]
pub fn multiply_i16<V: Copy>(
    rows: [&[u32]; TILE_ROWS],
    panel: &[[V; 2]],
    splat: impl Fn(u32) -> V,
    dot: impl Fn(V, V, V) -> V,
) -> Tile<V> {
    let rows = cut_to(rows, panel.len());
    let mut tile = [[splat(0); 2]; TILE_ROWS];
    for column in 0..panel.len() {
        let [left, right] = panel[column];
        for (sums, row) in tile.iter_mut().zip(&rows) {
            let pair = splat(row[column]);
            *sums = [dot(sums[0], pair, left), dot(sums[1], pair, right)];
        }
    }
    tile
}

/// Integer sums as floats, each times the scale of its lane.
#[inline(always)]
pub fn scale_integers<S: Vectors>(
    simd: S,
    sums: Tile<S::u32s>,
    scales: [S::f32s; 2],
) -> Tile<S::f32s> {
    let mut tile = zeros(simd);
    for (floats, sums) in tile.iter_mut().zip(sums) {
        floats[0] = simd.mul_f32s(simd.integers_to_floats(sums[0]), scales[0]);
        floats[1] = simd.mul_f32s(simd.integers_to_floats(sums[1]), scales[1]);
    }
    tile
}

/// Rows of one known length need no bounds checks in the loop.
#[inline(always)]
fn cut_to<T>(rows: [&[T]; TILE_ROWS], length: usize) -> [&[T]; TILE_ROWS] {
    let [a, b, c, d, e, f] = rows;
    [&a[..length], &b[..length], &c[..length], &d[..length], &e[..length], &f[..length]]
}

/// `2^x` for `x <= 0`, to about one part in ten million. NaN stays NaN.
#[inline(always)]
pub fn exp2<S: Vectors>(simd: S, x: S::f32s) -> S::f32s {
    // Smaller results are flushed to zero: their products would be denormal, which is slow.
    const FLOOR: f32 = -80.0;
    const TAYLOR: [f32; 7] = {
        let mut terms = [1.0; 7];
        let mut power = 1;
        while power < terms.len() {
            terms[power] = terms[power - 1] * LN_2 / power as f32;
            power += 1;
        }
        terms
    };
    let biased_rounder = simd.splat_f32s(ROUNDER + 127.0);
    let rounded = simd.add_f32s(x, biased_rounder);
    let fraction = simd.sub_f32s(x, simd.sub_f32s(rounded, biased_rounder));
    let mut series = simd.splat_f32s(TAYLOR[6]);
    for &term in TAYLOR[..6].iter().rev() {
        series = simd.multiply_add(series, fraction, simd.splat_f32s(term));
    }
    let whole_power = cast(simd.mul_u32s(cast(rounded), simd.splat_u32s(1 << 23)));
    let negligible = simd.less_than_f32s(x, simd.splat_f32s(FLOOR));
    simd.select_f32s(negligible, simd.splat_f32s(0.0), simd.mul_f32s(series, whole_power))
}

#[inline(always)]
pub fn silu<S: Vectors>(simd: S, x: S::f32s) -> S::f32s {
    let one = simd.splat_f32s(1.0);
    let decay = exp2(simd, simd.mul_f32s(simd.abs_f32s(x), simd.splat_f32s(-LOG2_E)));
    let numerator = simd.select_f32s(simd.less_than_f32s(x, simd.splat_f32s(0.0)), decay, one);
    simd.div_f32s(simd.mul_f32s(x, numerator), simd.add_f32s(one, decay))
}

#[inline(always)]
pub fn sum_of_squares<S: Vectors>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(values);
    let rest = simd.partial_load_f32s(rest);
    let mut sums = simd.mul_f32s(rest, rest);
    for &vector in vectors {
        sums = simd.multiply_add(vector, vector, sums);
    }
    simd.reduce_sum_f32s(sums)
}

/// The first vector of `values`, padded with zeros if they are too few.
#[inline(always)]
pub fn load<S: Vectors>(simd: S, values: &[f32]) -> S::f32s {
    match S::as_simd_f32s(values) {
        ([vector, ..], _) => *vector,
        (_, rest) => simd.partial_load_f32s(rest),
    }
}

/// Stores as much of `vector` as fits. Masked stores are slow on AMD, so whole ones avoid them.
#[inline(always)]
pub fn store<S: Vectors>(simd: S, values: &mut [f32], vector: S::f32s) {
    match S::as_mut_simd_f32s(values) {
        ([whole, ..], _) => *whole = vector,
        (_, rest) => simd.partial_store_f32s(rest, vector),
    }
}
