//! The choice of vector instructions, and the few operations that `pulp` has no portable name for.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use pulp::{Scalar128b, Simd, WithSimd};

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
use super::amx::Amx;
use super::int8::Block;
use super::int8_tile;
use super::tile::{self, TILE_ROWS, Tile};
use crate::device::Precision;

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    vectors: VectorSet,
    /// Whether to use the integer dot-product instructions: VNNI on x86, and `sdot` on Arm.
    pub dot_product: bool,
    /// If present, dense layers in i8 run on matrix registers.
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    pub amx: Option<Amx>,
}

#[derive(Clone, Copy, Debug)]
enum VectorSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Portable,
    /// AVX-512's width and 16-bit sums in plain code, so that they are tested on any machine.
    #[cfg(test)]
    PortableWide,
}

/// Work that is compiled once for each instruction set.
///
/// `run` and all that it calls must be `#[inline(always)]`, or it is compiled without them. For
/// the same reason, vector operations stay out of ordinary closures.
pub trait Vectorized {
    type Output;
    fn run<S: Vectors>(self, simd: S) -> Self::Output;
}

impl Isa {
    /// The instruction sets that this machine has for `precision`, the fastest first.
    pub fn available(precision: Precision) -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(VectorSet::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(VectorSet::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(VectorSet::Neon),
            Some(VectorSet::Portable),
            #[cfg(test)]
            Some(VectorSet::PortableWide),
        ];
        let mut available = Vec::new();
        for vectors in candidates.into_iter().flatten() {
            let plain = Self {
                vectors,
                dot_product: false,
                #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
                amx: None,
            };
            if plain.run(Describe).has_dot_product {
                available.push(Self { dot_product: true, ..plain });
            }
            available.push(plain);
        }
        if precision == Precision::I8
            && let Some(amx) = available[0].with_amx()
        {
            available.insert(0, amx);
        }
        available
    }

    pub fn best(precision: Precision) -> Self {
        Self::available(precision)[0]
    }

    fn with_amx(self) -> Option<Self> {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if let Some(amx) = Amx::try_new() {
            return Some(Self { amx: Some(amx), ..self });
        }
        None
    }

    /// The same with at most 256-bit vectors, for loops that AVX-512 would compile to gathers.
    pub fn narrowed(self) -> Self {
        match self.vectors {
            #[cfg(target_arch = "x86_64")]
            VectorSet::Avx512(simd) => Self { vectors: VectorSet::Avx2(*simd), ..self },
            _ => self,
        }
    }

    pub fn name(self) -> &'static str {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if self.amx.is_some() {
            return "avx512-amx";
        }
        self.run(Describe).names[usize::from(self.dot_product)]
    }

    /// The f32 values in one vector.
    pub fn lanes(self) -> usize {
        self.run(Describe).lanes
    }

    pub fn run<W: Vectorized>(self, work: W) -> W::Output {
        match self.vectors {
            #[cfg(target_arch = "x86_64")]
            VectorSet::Avx512(simd) => Simd::vectorize(simd, Bound(simd, work)),
            #[cfg(target_arch = "x86_64")]
            VectorSet::Avx2(simd) => Simd::vectorize(simd, Bound(simd, work)),
            #[cfg(target_arch = "aarch64")]
            VectorSet::Neon(simd) => Simd::vectorize(simd, Bound(simd, work)),
            VectorSet::Portable => work.run(Scalar128b),
            #[cfg(test)]
            VectorSet::PortableWide => work.run(pulp::Scalar512b),
        }
    }
}

/// Runs an `#[inline(always)]` closure as a separate function.
///
/// A loop that needs every register must not be inlined into its caller, whose constants would make
/// its sums spill to memory.
#[inline(never)]
pub fn run_out_of_line<S: Vectors, T>(simd: S, work: impl FnOnce() -> T) -> T {
    Simd::vectorize(simd, work)
}

/// Carries our own bound on the instruction set through `pulp`'s dispatch.
struct Bound<S, W>(S, W);

impl<S: Vectors, W: Vectorized> WithSimd for Bound<S, W> {
    type Output = W::Output;

    #[inline(always)]
    fn with_simd<Same: Simd>(self, _: Same) -> W::Output {
        self.1.run(self.0)
    }
}

struct Describe;

struct Capabilities {
    names: [&'static str; 2],
    lanes: usize,
    has_dot_product: bool,
}

impl Vectorized for Describe {
    type Output = Capabilities;

    fn run<S: Vectors>(self, simd: S) -> Capabilities {
        Capabilities {
            names: S::NAMES,
            lanes: S::F32_LANES,
            has_dot_product: simd.has_dot_product(),
        }
    }
}

pub trait Vectors: Simd {
    /// Its name without the dot-product instructions, and with them.
    const NAMES: [&'static str; 2] = ["portable"; 2];
    const HAS_FMA: bool = true;

    fn has_dot_product(self) -> bool {
        false
    }

    /// `a * b + c`. Without the instruction, `pulp` would emulate it exactly, and very slowly.
    #[inline(always)]
    fn multiply_add(self, a: Self::f32s, b: Self::f32s, c: Self::f32s) -> Self::f32s {
        match Self::HAS_FMA {
            true => self.mul_add_f32s(a, b, c),
            false => self.add_f32s(self.mul_f32s(a, b), c),
        }
    }

    /// See [`tile::multiply_i16`].
    #[inline(always)]
    fn multiply_i16(
        self,
        _dot_product: bool,
        rows: [&[u32]; TILE_ROWS],
        panel: &[[Self::u32s; 2]],
    ) -> Tile<Self::u32s> {
        let dot_lane = |sum: u32, a: u32, b: u32| {
            let (a, b): ([i16; 2], [i16; 2]) = (cast(a), cast(b));
            let products = i32::from(a[0]) * i32::from(b[0]) + i32::from(a[1]) * i32::from(b[1]);
            sum.wrapping_add_signed(products)
        };
        tile::multiply_i16(rows, panel, |word| self.splat_u32s(word), by_lane::<Self>(dot_lane))
    }

    /// See [`int8_tile`]. It runs once for each block, too often to copy a result back.
    #[inline(always)]
    fn multiply_i8<const ROWS: usize>(
        self,
        _dot_product: bool,
        block: &Block,
        panel: &[[Self::u32s; 2]],
        sums: &mut Tile<Self::u32s>,
    ) {
        *sums = portable_i8::<_, ROWS>(self, block, panel);
    }

    /// Reads each lane as an i32, and converts it.
    #[inline(always)]
    fn integers_to_floats(self, integers: Self::u32s) -> Self::f32s {
        let mut lanes = [integers];
        for lane in cast_slice_mut::<_, u32>(&mut lanes) {
            *lane = (lane.cast_signed() as f32).to_bits();
        }
        cast(lanes)
    }
}

pub fn portable_i8<S: Vectors, const ROWS: usize>(
    simd: S,
    block: &Block,
    panel: &[[S::u32s; 2]],
) -> Tile<S::u32s> {
    let splat = |word| simd.splat_u32s(word);
    let dot = by_lane::<S>(int8_tile::dot_lane);
    int8_tile::with_dot_product::<_, ROWS>(block, panel, block.offsets, splat, dot)
}

/// Builds a portable vector operation from a function on one lane.
fn by_lane<S: Vectors>(
    lane: impl Fn(u32, u32, u32) -> u32,
) -> impl Fn(S::u32s, S::u32s, S::u32s) -> S::u32s {
    move |sums, a, b| {
        let mut sums = [sums];
        let a = [a];
        let b = [b];
        let operands = cast_slice::<_, u32>(&a).iter().zip(cast_slice::<_, u32>(&b));
        for (sum, (&a, &b)) in cast_slice_mut::<_, u32>(&mut sums).iter_mut().zip(operands) {
            *sum = lane(*sum, a, b);
        }
        sums[0]
    }
}

impl Vectors for Scalar128b {
    const HAS_FMA: bool = false;
}

#[cfg(test)]
impl Vectors for pulp::Scalar512b {
    const HAS_FMA: bool = false;

    fn multiply_i8<const ROWS: usize>(
        self,
        _dot_product: bool,
        block: &Block,
        panel: &[[Self::u32s; 2]],
        sums: &mut Tile<Self::u32s>,
    ) {
        let widen = by_lane::<Self>(|total, sums, _| {
            let [low, high]: [i16; 2] = cast(sums);
            total.wrapping_add_signed(i32::from(low) + i32::from(high))
        });
        *sums = int8_tile::with_narrow_sums::<_, ROWS>(
            block,
            panel,
            |word| self.splat_u32s(word),
            by_lane::<Self>(int8_tile::add_pairs_lane),
            |totals, sums| widen(totals, sums, sums),
        );
    }
}
