//! The kernel seam: the few operations that a decoder is made of.
//!
//! [`reference`] writes each in plain candle, and both [`cpu`] and [`tensors`] are tested against
//! it. Activations are matrices with one row for each token.

mod cpu;
mod paged;
mod reference;
mod tensors;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor};

pub(crate) use self::cpu::{Cpu, Precision};
pub(crate) use self::reference::Reference;
pub(crate) use self::tensors::Tensors;
use crate::page::bytes_of;
use crate::rope::Rotation;
use crate::{Config, PAGE_TOKENS, Page};

pub(crate) trait Kernels: Send + Sync {
    fn name(&self) -> &'static str;

    /// Where weights and activations are, and their type.
    fn storage(&self) -> (&Device, DType) {
        (&Device::Cpu, DType::F32)
    }

    /// Prepares `x · weightᵀ + bias`, for a weight of `[outputs, inputs]`.
    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>>;

    /// Prepares `silu(x · gateᵀ) * (x · upᵀ)`.
    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>>;

    /// Normalises each run of a row that is as long as `weight`: the whole row, or each head.
    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor>;

    /// Rotates each head of `[rows, heads * head_width]`.
    fn rope(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor>;

    /// Begins one pass through `depth` layers.
    fn attention<'a>(
        &'a self,
        config: &'a Config,
        depth: usize,
        sequences: &'a [Sequence<'a>],
    ) -> Result<Box<dyn Attention + 'a>>;

    /// Makes NaN of any row whose squares overflow, for kernels whose norms would not.
    fn expose_overflow(&self, x: Tensor) -> Result<Tensor> {
        Ok(x)
    }

    /// The mean of each span of the rows of `pages`, as `[spans, width]` in f32.
    fn means(&self, pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor>;
}

/// Weights laid out for the kernels that prepared them.
pub(crate) trait Linear: Send + Sync {
    /// Maps `[rows, inputs]` to `[rows, outputs]`, and adds `residual`.
    fn apply(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor>;
}

/// Causal attention for one batch, which gathers the keys and values of its new pages.
pub(crate) trait Attention {
    /// Takes the packed rows of every sequence. Layers come in order.
    fn attend(&mut self, layer: usize, qkv: [&Tensor; 3]) -> Result<Tensor>;

    /// The keys and values of each new page, in the order of the rows.
    fn into_pages(self: Box<Self>) -> Result<Vec<Vec<KeyValues>>>;
}

/// One segment's place among the packed rows of a batch.
pub(crate) struct Sequence<'a> {
    pub first_row: usize,
    pub rows: usize,
    pub past: &'a [Arc<Page>],
}

impl Sequence<'_> {
    /// The position of its first row.
    pub fn start(&self) -> usize {
        self.past.len() * PAGE_TOKENS
    }

    /// For each new page, where it starts among this sequence's rows, and how many it has.
    pub fn pages(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.rows).step_by(PAGE_TOKENS).map(|row| (row, PAGE_TOKENS.min(self.rows - row)))
    }
}

/// A page's keys and values, laid out for the kernels that wrote them.
pub(crate) enum KeyValues {
    /// One layer's, each `[kv_heads, tokens, head_width]`.
    Plain { keys: Tensor, values: Tensor },
    /// One layer's.
    Panels(cpu::PanelPage),
    /// Every layer's keys and values in turn: `[2 * layers, tokens, kv_heads * head_width]`.
    Stacked(Tensor),
}

impl KeyValues {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Plain { keys, values } => bytes_of(keys) + bytes_of(values),
            Self::Panels(page) => page.bytes(),
            Self::Stacked(layers) => bytes_of(layers),
        }
    }
}
