//! Each kernel's arguments and grid. The `.cuh` files declare the same structs, and explain them.

use bytemuck::{Pod, Zeroable};
use candle_core::Result;

use super::gpu::Gpu;

const ROW_THREADS: u32 = 256;
const LANES: u32 = 32;
pub const ATTENTION_THREADS: u32 = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AddNorm {
    pub hidden: u64,
    pub update: u64,
    pub bias: u64,
    pub weight: u64,
    pub sum: u64,
    pub normed: u64,
    pub width: u32,
    pub epsilon: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    pub position: u32,
    pub token: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Rotate {
    pub qkv: u64,
    pub bias: u64,
    pub query_norm: u64,
    pub key_norm: u64,
    pub frequencies: u64,
    pub rows: u64,
    pub tokens: u64,
    pub layer_offset: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_width: u32,
    pub epsilon: f32,
    pub padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Swiglu {
    pub gate_and_up: u64,
    pub output: u64,
    pub width: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tile {
    pub first_row: u32,
    pub rows: u32,
    pub start: u32,
    pub first_token: u32,
    pub first_query: u32,
    pub first_key: u32,
    pub end_key: u32,
    pub first_slot: u32,
    pub part: u32,
    pub parts: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Attend {
    pub queries: u64,
    pub output: u64,
    pub tokens: u64,
    pub tiles: u64,
    pub partials: u64,
    pub arrivals: u64,
    pub query_stride: u32,
    pub layer_offset: u32,
    pub kv_heads: u32,
    pub group: u32,
    pub head_width: u32,
    pub scale: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub first_page: u32,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pool {
    pub pages: u64,
    pub spans: u64,
    pub means: u64,
    pub width: u64,
}

impl AddNorm {
    pub fn launch(self, gpu: &dyn Gpu, rows: usize) -> Result<()> {
        launch(gpu, "add_norm", [rows as u32, 1], ROW_THREADS, self)
    }
}

impl Rotate {
    pub fn launch(self, gpu: &dyn Gpu, rows: usize) -> Result<()> {
        let blocks = (self.heads + 2 * self.kv_heads).div_ceil(ROW_THREADS / LANES);
        launch(gpu, "rotate", [rows as u32, blocks], ROW_THREADS, self)
    }
}

impl Swiglu {
    pub fn launch(self, gpu: &dyn Gpu, rows: usize) -> Result<()> {
        let blocks = (self.width as u32).div_ceil(4 * ROW_THREADS);
        launch(gpu, "swiglu", [rows as u32, blocks], ROW_THREADS, self)
    }
}

impl Attend {
    /// The width that the kernel pads a head to.
    pub fn padded(head_width: usize) -> usize {
        head_width.next_multiple_of(64)
    }

    pub fn launch(self, gpu: &dyn Gpu, tiles: usize) -> Result<()> {
        let kernel =
            if Self::padded(self.head_width as usize) == 64 { "attend_64" } else { "attend_128" };
        launch(gpu, kernel, [tiles as u32, self.kv_heads], ATTENTION_THREADS, self)
    }
}

impl Pool {
    pub fn launch(self, gpu: &dyn Gpu, spans: usize) -> Result<()> {
        launch(gpu, "pool", [spans as u32, (self.width as u32).div_ceil(LANES)], ROW_THREADS, self)
    }
}

#[allow(unsafe_code)]
fn launch(
    gpu: &dyn Gpu,
    kernel: &str,
    grid: [u32; 2],
    threads: u32,
    arguments: impl Pod,
) -> Result<()> {
    // SAFETY: these structs are filled only in this module's parent, from tensors that are held until
    // the launch and freed in stream order. The emulator checks each size and every address.
    unsafe { gpu.launch(kernel, grid, threads, bytemuck::bytes_of(&arguments)) }
}
