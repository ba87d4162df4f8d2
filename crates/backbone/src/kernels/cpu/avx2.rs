//! The integer tile for AVX2, in assembly.
//!
//! The tile needs all sixteen registers, and Zen keeps its four vector pipes busy only when a
//! row's two products come before its two sums. The compiler either alternates them or spills, and
//! both cost a third of the speed.

#![expect(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::{__m256i, _mm256_setzero_si256};

use bytemuck::cast;
use pulp::u32x8;
use pulp::x86::V3;

use super::tile::{TILE_ROWS, Tile};

#[inline(always)]
pub fn multiply_integers(
    _proof: V3,
    rows: [&[u32]; TILE_ROWS],
    panel: &[[u32x8; 2]],
) -> Tile<u32x8> {
    assert!(!panel.is_empty() && panel.len().is_multiple_of(4));
    assert!(rows.iter().all(|row| row.len() >= panel.len()));
    // SAFETY: a `V3` exists only on a machine with AVX2, and the lengths were just checked.
    cast(unsafe { run(rows, panel) })
}

/// One row's part of a column: its pair of values, times the panel's entry in ymm12 and ymm13.
#[rustfmt::skip]
macro_rules! row {
    ($row:literal, $at:literal, $left_sum:literal, $right_sum:literal) => {
        concat!(
            "vpbroadcastd ymm14, dword ptr [", $row, " + 4 * {column} + 4 * ", $at, "]\n",
            "vpmaddwd ymm15, ymm14, ymm12\n",
            "vpmaddwd ymm14, ymm14, ymm13\n",
            "vpaddd ", $left_sum, ", ", $left_sum, ", ymm15\n",
            "vpaddd ", $right_sum, ", ", $right_sum, ", ymm14\n",
        )
    };
}

/// The column that is `$at` places into a stride.
#[rustfmt::skip]
macro_rules! step {
    ($at:literal) => {
        concat!(
            "vmovdqu ymm12, [{entry} + 64 * ", $at, "]\n",
            "vmovdqu ymm13, [{entry} + 64 * ", $at, " + 32]\n",
            row!("{a}", $at, "ymm0", "ymm1"),
            row!("{b}", $at, "ymm2", "ymm3"),
            row!("{c}", $at, "ymm4", "ymm5"),
            row!("{d}", $at, "ymm6", "ymm7"),
            row!("{e}", $at, "ymm8", "ymm9"),
            row!("{f}", $at, "ymm10", "ymm11"),
        )
    };
}

/// # Safety
/// `panel`'s length must be a multiple of four above zero, and no row may be shorter.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn run(rows: [&[u32]; TILE_ROWS], panel: &[[u32x8; 2]]) -> Tile<__m256i> {
    let mut sums = [[_mm256_setzero_si256(); 2]; TILE_ROWS];
    // SAFETY: the loop reads entry `column` of the panel and of each row, for `column` from zero
    // to below the panel's length, and writes only the registers named.
    unsafe {
        asm!(
            ".p2align 5",
            "2:",
            step!(0), step!(1), step!(2), step!(3),
            "add {entry}, 64 * 4",
            "add {column}, 4",
            "cmp {column}, {columns}",
            "jne 2b",
            entry = inout(reg) panel.as_ptr() => _,
            column = inout(reg) 0_usize => _,
            columns = in(reg) panel.len(),
            a = in(reg) rows[0].as_ptr(), inout("ymm0") sums[0][0], inout("ymm1") sums[0][1],
            b = in(reg) rows[1].as_ptr(), inout("ymm2") sums[1][0], inout("ymm3") sums[1][1],
            c = in(reg) rows[2].as_ptr(), inout("ymm4") sums[2][0], inout("ymm5") sums[2][1],
            d = in(reg) rows[3].as_ptr(), inout("ymm6") sums[3][0], inout("ymm7") sums[3][1],
            e = in(reg) rows[4].as_ptr(), inout("ymm8") sums[4][0], inout("ymm9") sums[4][1],
            f = in(reg) rows[5].as_ptr(), inout("ymm10") sums[5][0], inout("ymm11") sums[5][1],
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(pure, readonly, nostack),
        );
    }
    sums
}
