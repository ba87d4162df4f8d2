//! Views of tensors as rows, aligned buffers, and outputs cut into blocks for threads.

use std::ops::Deref;

use bytemuck::{Pod, Zeroable};
use candle_core::{Device, Layout, Result, Storage, Tensor, bail};
use rayon::prelude::*;

use super::tile::TILE_ROWS;

/// A read lock on a tensor's storage.
pub struct Borrowed<'a> {
    storage: Box<dyn Deref<Target = Storage> + 'a>,
    layout: &'a Layout,
}

impl<'a> Borrowed<'a> {
    pub fn new(tensor: &'a Tensor) -> Self {
        let (storage, layout) = tensor.storage_and_layout();
        Self { storage: Box::new(storage), layout }
    }

    pub fn rows(&self) -> Result<Rows<'_>> {
        match (&**self.storage, self.layout.dims(), self.layout.stride()) {
            (Storage::Cpu(storage), &[count, width], &[stride, 1]) => {
                let values = &storage.as_slice()?[self.layout.start_offset()..];
                Ok(Rows { values, count, width, stride })
            }
            _ => bail!("the CPU kernels take row-major matrices in main memory"),
        }
    }
}

/// A row-major matrix, which may be some columns of a wider one.
#[derive(Clone, Copy)]
pub struct Rows<'a, T = f32> {
    values: &'a [T],
    pub count: usize,
    pub width: usize,
    stride: usize,
}

impl<'a, T> Rows<'a, T> {
    pub fn new(values: &'a [T], width: usize) -> Self {
        Self { values, count: values.len() / width, width, stride: width }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [T] {
        &self.values[index * self.stride..][..self.width]
    }

    /// Returns six rows. The calls are written out because `array::map` is not inlined.
    #[inline(always)]
    pub fn tile(&self, [a, b, c, d, e, f]: [usize; TILE_ROWS]) -> [&'a [T]; TILE_ROWS] {
        [self.row(a), self.row(b), self.row(c), self.row(d), self.row(e), self.row(f)]
    }
}

pub const CACHE_LINE_BYTES: usize = size_of::<CacheLine>();

/// Asks for a byte's cache line to be brought into L2.
#[inline(always)]
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
pub fn prefetch(byte: &u8) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn prefetch(_: &u8) {}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u32; 16]);

/// Zeroed 32-bit words that start on a cache line, so that no vector load straddles two.
#[derive(Clone)]
pub struct Aligned(Vec<CacheLine>);

impl Aligned {
    pub fn zeroed(words: usize) -> Self {
        Self(vec![CacheLine::zeroed(); words.div_ceil(16)])
    }

    #[inline(always)]
    pub fn view<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn view_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        self.view()
    }
}

/// Allocates zeros in parallel, since one thread alone would keep the others waiting.
pub fn zeros<T: Pod + Send>(length: usize) -> Vec<T> {
    (0..length).into_par_iter().with_min_len(1 << 14).map(|_| T::zeroed()).collect()
}

/// A rectangle of an output matrix, which one thread fills.
pub struct OutputBlock<'a> {
    pub first_row: usize,
    pub first_column: usize,
    pub rows: Vec<&'a mut [f32]>,
}

/// Builds a matrix of `shape` by calling `fill`, in parallel, on zeroed blocks of at most `size`.
pub fn fill_by_blocks(
    shape: (usize, usize),
    size: (usize, usize),
    fill: impl Fn(OutputBlock) + Sync + Send,
) -> Result<Tensor> {
    let (rows, width) = shape;
    let (block_rows, block_width) = size;
    let mut values = zeros(rows * width);
    let bands = values.par_chunks_mut(block_rows * width).with_max_len(1).enumerate();
    bands.for_each(|(band, values)| {
        let mut blocks: Vec<_> = (0..width)
            .step_by(block_width)
            .map(|first_column| OutputBlock {
                first_row: band * block_rows,
                first_column,
                rows: Vec::with_capacity(block_rows),
            })
            .collect();
        for row in values.chunks_mut(width) {
            for (block, part) in blocks.iter_mut().zip(row.chunks_mut(block_width)) {
                block.rows.push(part);
            }
        }
        blocks.into_par_iter().with_max_len(1).for_each(&fill);
    });
    Tensor::from_vec(values, shape, &Device::Cpu)
}
