//! The plain path of CUDA and Metal, written in candle's tensor operations so that it runs
//! anywhere.
//!
//! Weights and activations have one type, such as bf16. Rotations, pooling and the sums inside
//! norms are in f32. Nothing here reads a value back, so the host never waits inside a pass.

mod attention;
mod workspace;

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops;

use self::attention::{Method, PackedAttention};
use super::reference::{Reference, nan_if_overflowed};
use crate::checkpoint::{Config, Rotation};
use crate::kernels::interface::{Attention, Kernels, Linear};
use crate::paging::Sequence;

/// Spans pooled by one product, which takes a row of weights as long as the sequence for each.
const SPANS_AT_ONCE: usize = 256;

pub struct Tensors {
    pub device: Device,
    pub dtype: DType,
}

impl Kernels for Tensors {
    fn name(&self) -> &'static str {
        match Method::best(self) {
            Method::Products => "tensors",
            Method::Sdpa => "sdpa",
        }
    }

    fn storage(&self) -> (&Device, DType) {
        (&self.device, self.dtype)
    }

    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>> {
        Reference.linear(weight, bias)
    }

    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>> {
        Reference.swiglu(gate, up)
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor> {
        ops::rms_norm(&x.reshape(((), weight.dim(0)?))?, weight, epsilon)?.reshape(x.shape())
    }

    fn rope(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        Reference.rope(&x.to_dtype(DType::F32)?, rotation)?.to_dtype(self.dtype)
    }

    fn attention<'a>(
        &'a self,
        config: &'a Config,
        depth: usize,
        sequences: &'a [Sequence<'a>],
    ) -> Result<Box<dyn Attention + 'a>> {
        Ok(Box::new(PackedAttention::new(self, config, depth, sequences)?))
    }

    /// An overflowing row stays just as large in the residual, so one check at the end finds it.
    fn expose_overflow(&self, x: Tensor) -> Result<Tensor> {
        x.broadcast_add(&nan_if_overflowed(&x)?)
    }

    /// Pools by a matrix product, so a NaN anywhere in the sequence reaches every mean.
    fn means(&self, pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor> {
        let states = Tensor::cat(pages, 0)?.to_dtype(DType::F32)?;
        let tokens = states.dim(0)?;
        let means = spans.chunks(SPANS_AT_ONCE).map(|spans| {
            let mut weights = vec![0.0; spans.len() * tokens];
            for (row, span) in weights.chunks_mut(tokens).zip(spans) {
                row[span.clone()].fill(1.0 / span.len() as f32);
            }
            Tensor::from_vec(weights, (spans.len(), tokens), &self.device)?.matmul(&states)
        });
        Tensor::cat(&means.collect::<Result<Vec<_>>>()?, 0)
    }
}
