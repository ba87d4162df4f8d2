//! The reference kernels: each operation in plain candle, slow and easy to check by reading.

use std::ops::Range;

use candle_core::{DType, Result, Tensor};
use candle_nn::{Module, ops, rotary_emb};

use super::interface::{Attention, Kernels, Linear, Paged};
use super::paged::PagedAttention;
use crate::checkpoint::{Config, Rotation};
use crate::paging::{KeyValues, Sequence, bytes_of};

pub struct Reference;

/// One layer's keys and values for a page, each `[kv_heads, tokens, head_width]`.
type ReferencePage = [Tensor; 2];

struct Dense {
    projection: candle_nn::Linear,
    gate: Option<candle_nn::Linear>,
}

impl Linear for Dense {
    fn apply(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let mut output = self.projection.forward(x)?;
        if let Some(gate) = &self.gate {
            output = (gate.forward(x)?.silu()? * output)?;
        }
        match residual {
            Some(residual) => output + residual,
            None => Ok(output),
        }
    }
}

impl Kernels for Reference {
    fn name(&self) -> &'static str {
        "reference"
    }

    fn linear(&self, weight: Tensor, bias: Option<Tensor>) -> Result<Box<dyn Linear>> {
        Ok(Box::new(Dense { projection: candle_nn::Linear::new(weight, bias), gate: None }))
    }

    fn swiglu(&self, gate: Tensor, up: Tensor) -> Result<Box<dyn Linear>> {
        let [gate, projection] = [gate, up].map(|weight| candle_nn::Linear::new(weight, None));
        Ok(Box::new(Dense { projection, gate: Some(gate) }))
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f32) -> Result<Tensor> {
        let runs = x.reshape(((), weight.dim(0)?))?;
        ops::rms_norm(&runs, weight, epsilon)?
            .broadcast_add(&nan_if_overflowed(&runs)?)?
            .reshape(x.shape())
    }

    fn rope(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let (rows, pairs) = rotation.cos.dims2()?;
        let heads = x.reshape((1, rows, (), 2 * pairs))?;
        rotary_emb::rope_thd(&heads, &rotation.cos, &rotation.sin)?.reshape(x.shape())
    }

    fn attention<'a>(
        &'a self,
        config: &'a Config,
        _depth: usize,
        sequences: &'a [Sequence<'a>],
    ) -> Result<Box<dyn Attention + 'a>> {
        Ok(Box::new(PagedAttention::new(self, config.head_width, sequences)))
    }

    fn means(&self, pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor> {
        let states = Tensor::cat(pages, 0)?;
        let mean = |span: &Range<usize>| states.narrow(0, span.start, span.len())?.mean(0);
        Tensor::stack(&spans.iter().map(mean).collect::<Result<Vec<_>>>()?, 0)
    }

    fn paged(&self) -> Option<&dyn Paged> {
        Some(self)
    }
}

impl Paged for Reference {
    fn page(
        &self,
        carried: Option<(&KeyValues, usize)>,
        keys_and_values: [&Tensor; 2],
        head_width: usize,
    ) -> Result<KeyValues> {
        let joined = |side: usize| {
            let mut joined = by_head(keys_and_values[side], head_width)?;
            if let Some((page, tokens)) = carried {
                joined = Tensor::cat(
                    &[page.downcast::<ReferencePage>()?[side].narrow(1, 0, tokens)?, joined],
                    1,
                )?;
            }
            // Copied, since a view would keep the whole batch alive.
            joined.force_contiguous()
        };
        let page: ReferencePage = [joined(0)?, joined(1)?];
        Ok(KeyValues::new(page.iter().map(bytes_of).sum(), page))
    }

    fn attend(&self, queries: &Tensor, pages: &[&KeyValues], start: usize) -> Result<Tensor> {
        let mut all_keys = Vec::new();
        let mut all_values = Vec::new();
        for page in pages {
            let [keys, values] = page.downcast::<ReferencePage>()?;
            all_keys.push(keys);
            all_values.push(values);
        }
        let keys = Tensor::cat(&all_keys, 1)?.contiguous()?;
        let values = Tensor::cat(&all_values, 1)?.contiguous()?;
        let (kv_heads, length, head_width) = keys.dims3()?;
        let rows = queries.dim(0)?;

        // Query heads that share a key head are stacked: [kv_heads, group * rows, head_width].
        let stacked = by_head(queries, head_width)?.reshape((kv_heads, (), head_width))?;
        let scores = (stacked.matmul(&keys.t()?)? / (head_width as f64).sqrt())?;
        let mask = (start..start + rows).flat_map(|position| {
            (0..length).map(move |key| if key <= position { 0.0 } else { f32::NEG_INFINITY })
        });
        let mask = Tensor::from_iter(mask, queries.device())?.reshape((rows, length))?;
        let masked = scores.reshape(((), rows, length))?.broadcast_add(&mask)?;
        let weights = ops::softmax_last_dim(&masked)?.reshape(scores.shape())?;
        let attended = weights.matmul(&values)?.reshape(((), rows, head_width))?;
        attended.transpose(0, 1)?.reshape(queries.shape())
    }
}

/// `[rows, heads * head_width]` as `[heads, rows, head_width]`.
pub(super) fn by_head(x: &Tensor, head_width: usize) -> Result<Tensor> {
    x.reshape((x.dim(0)?, (), head_width))?.transpose(0, 1)
}

/// Returns `[rows, 1]`: NaN for a row whose squares overflow, and zero otherwise. candle's norm
/// would turn such a row into zeros, which look like a valid state.
pub(super) fn nan_if_overflowed(x: &Tensor) -> Result<Tensor> {
    (x.to_dtype(DType::F32)?.sqr()?.sum_keepdim(1)? * 0.0)?.to_dtype(x.dtype())
}
