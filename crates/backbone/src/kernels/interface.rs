//! The traits that each set of kernels implements.

use std::any::Any;
use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};

use crate::checkpoint::{Config, Rotation};
use crate::paging::{KeyValues, Sequence};

/// One implementation of a decoder's operations.
pub(crate) trait Kernels: Any + Send + Sync {
    fn name(&self) -> &'static str;

    /// Where weights and activations are, and their type.
    fn storage(&self) -> (&Device, DType) {
        (&Device::Cpu, DType::F32)
    }

    /// Prepares `x · weightᵀ + bias`, for a weight of `[outputs, inputs]`.
    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>>;

    /// Prepares `silu(x · gateᵀ) * (x · upᵀ)`.
    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>>;

    /// Applies RMSNorm to each run of a row that is as long as `weight`: the whole row, or each
    /// head.
    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor>;

    /// Rotates each head of `[rows, heads * head_width]`.
    fn rope(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor>;

    /// Sets up attention for one pass through `depth` layers.
    fn attention<'a>(
        &'a self,
        config: &'a Config,
        depth: usize,
        sequences: &'a [Sequence<'a>],
    ) -> Result<Box<dyn Attention + 'a>>;

    /// Turns any row whose squares overflow into NaN. Kernels whose norms do that already skip it.
    fn expose_overflow(&self, x: Tensor) -> Result<Tensor> {
        Ok(x)
    }

    /// The mean of each span of the rows of `pages`, as `[spans, width]` in f32.
    fn means(&self, pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor>;

    /// These kernels, if they can attend to pages outside of a pass.
    fn paged(&self) -> Option<&dyn Paged> {
        None
    }
}

/// A dense layer's `[rows, outputs]` result, with a bias that the next kernel must add.
pub(crate) struct DenseOutput<'a> {
    pub values: Tensor,
    pub bias: Option<&'a Tensor>,
}

/// Weights laid out for the kernels that prepared them.
pub(crate) trait Linear: Send + Sync {
    /// Maps `[rows, inputs]` to `[rows, outputs]`, and adds `residual`.
    fn apply(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor>;

    /// Like [`Linear::apply`], but the kernels may leave the bias for the caller to add.
    fn product(&self, x: &Tensor) -> Result<DenseOutput<'_>> {
        Ok(DenseOutput { values: self.apply(x, None)?, bias: None })
    }

    /// The weights as one run of bytes, if these kernels keep them so.
    fn packed(&self) -> Option<&[u8]> {
        None
    }
}

/// Causal attention for one batch, which gathers the keys and values of its new pages.
pub(crate) trait Attention {
    /// Stores a layer's keys and values, each `[rows, kv_width]`. Layers must come in order.
    fn write(&mut self, layer: usize, keys_and_values: [&Tensor; 2]) -> Result<()>;

    /// Attends with `[rows, query_width]` queries in a layer that has been written. The result has
    /// the same shape.
    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor>;

    /// The keys and values of each new page, in the order of the rows.
    fn into_pages(self: Box<Self>) -> Result<Vec<Vec<KeyValues>>>;
}

/// Kernels whose attention reads each page in place.
pub(crate) trait Paged: Kernels {
    /// One layer's page: some leading tokens `carried` over from another page, and then keys and
    /// values of `[rows, kv_heads * head_width]`.
    fn page(
        &self,
        carried: Option<(&KeyValues, usize)>,
        keys_and_values: [&Tensor; 2],
        head_width: usize,
    ) -> Result<KeyValues>;

    /// Causal attention of queries at positions from `start`, over every page up to their own.
    fn attend(&self, queries: &Tensor, pages: &[&KeyValues], start: usize) -> Result<Tensor>;
}
