//! Causal attention over a [`Workspace`], in memory that is linear in length.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops;

use super::Tensors;
use super::workspace::Workspace;
use crate::checkpoint::Config;
use crate::kernels::interface::Attention;
use crate::kernels::reference::by_head;
use crate::paging::{KeyValues, Sequence};

/// Queries are taken in tiles of at most this many rows, and this many scores for each head.
const TILE_ROWS: usize = 512;
const TILE_SCORES: usize = 1 << 21;

/// The widths that Metal has both of its attention kernels for.
const SDPA_HEAD_WIDTHS: [usize; 5] = [32, 64, 96, 128, 256];

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// Two matrix products and a softmax, for each tile.
    Products,
    /// Metal's fused kernel, for each tile.
    Sdpa,
}

impl Method {
    pub fn best(kernels: &Tensors) -> Self {
        if kernels.device.is_metal() { Self::Sdpa } else { Self::Products }
    }

    fn supports(self, head_width: usize) -> bool {
        match self {
            Self::Products => true,
            Self::Sdpa => SDPA_HEAD_WIDTHS.contains(&head_width),
        }
    }
}

pub struct PackedAttention<'a> {
    config: &'a Config,
    sequences: &'a [Sequence<'a>],
    workspace: Workspace,
    method: Method,
    /// Row `i` sees every column but the last `rows - 1 - i`, so each tile's mask is a corner of
    /// it.
    mask: Tensor,
}

impl<'a> PackedAttention<'a> {
    pub fn new(
        kernels: &Tensors,
        config: &'a Config,
        depth: usize,
        sequences: &'a [Sequence],
    ) -> Result<Self> {
        let workspace = Workspace::new(kernels, config, depth, sequences)?;
        let method =
            Some(Method::best(kernels)).filter(|method| method.supports(config.head_width));
        let method = method.unwrap_or(Method::Products);
        let [rows, tokens] = longest(sequences);
        let rows = rows.min((TILE_SCORES / tokens).clamp(1, TILE_ROWS));
        // Metal's kernel widens its scores itself.
        let scores = if method == Method::Sdpa { kernels.dtype } else { DType::F32 };
        let mask = mask(&kernels.device, scores, rows, tokens)?;
        Ok(Self { config, sequences, workspace, method, mask })
    }

    fn scale(&self) -> f64 {
        (self.config.head_width as f64).powf(-0.5)
    }

    fn by_tiles(&self, queries: &Tensor, key_values: [Tensor; 2], mask: &Tensor) -> Result<Tensor> {
        let head_width = self.config.head_width;
        let mut tiles = Vec::new();
        let (mask_rows, mask_columns) = mask.dims2()?;
        for (sequence, range) in self.sequences.iter().zip(&self.workspace.ranges) {
            let sequence_heads =
                |all: &Tensor| by_head(&all.narrow(0, range.start, range.len())?, head_width);
            let keys = sequence_heads(&key_values[0])?.contiguous()?.to_dtype(mask.dtype())?;
            let values = sequence_heads(&key_values[1])?.contiguous()?;
            for row in (0..sequence.rows).step_by(mask_rows) {
                let rows = mask_rows.min(sequence.rows - row);
                let seen = sequence.start + row + rows;
                let queries = queries.narrow(0, sequence.first_row + row, rows)?;
                let attended = self.tile(
                    &by_head(&queries, head_width)?.contiguous()?,
                    [keys.narrow(1, 0, seen)?, values.narrow(1, 0, seen)?],
                    &mask.narrow(0, mask_rows - rows, rows)?.narrow(
                        1,
                        mask_columns - seen,
                        seen,
                    )?,
                )?;
                tiles.push(attended.transpose(0, 1)?.reshape(queries.shape())?);
            }
        }
        Tensor::cat(&tiles, 0)
    }

    /// Attends with `[heads, rows, head_width]` queries over `[kv_heads, seen, head_width]` keys
    /// and values, under a `[rows, seen]` mask.
    fn tile(&self, queries: &Tensor, [keys, values]: [Tensor; 2], mask: &Tensor) -> Result<Tensor> {
        let (heads, rows, head_width) = queries.dims3()?;
        let (kv_heads, seen, _) = keys.dims3()?;
        if self.method == Method::Sdpa {
            // The kernel's own causal mode can leave later keys unmasked, and it ignores a mask's
            // offset.
            let mask = mask.force_contiguous()?.broadcast_as((1, heads, rows, seen))?;
            let keys = keys.unsqueeze(0)?;
            let values = values.unsqueeze(0)?;
            let queries = queries.unsqueeze(0)?;
            let scale = self.scale() as f32;
            return ops::sdpa(&queries, &keys, &values, Some(&mask), false, scale, 1.0)?.squeeze(0);
        }
        // Query heads that share a key head are stacked, so that no key is repeated.
        let stacked = queries.reshape((kv_heads, (), head_width))?;
        // In f32, since bf16 would round a score of 20 by a tenth, and a weight by as much.
        let stacked = (stacked.to_dtype(DType::F32)? * self.scale())?;
        let scores = stacked.matmul(&keys.t()?)?.reshape((heads, rows, seen))?;
        let weights = ops::softmax_last_dim(&scores.broadcast_add(mask)?)?;
        let weights = weights.to_dtype(values.dtype())?;
        weights.reshape((kv_heads, (), seen))?.matmul(&values)?.reshape(queries.shape())
    }
}

impl Attention for PackedAttention<'_> {
    fn write(&mut self, layer: usize, keys_and_values: [&Tensor; 2]) -> Result<()> {
        self.workspace.write(layer, keys_and_values)
    }

    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor> {
        self.by_tiles(queries, self.workspace.layer(layer)?, &self.mask)
    }

    fn into_pages(self: Box<Self>) -> Result<Vec<Vec<KeyValues>>> {
        self.workspace.new_pages()
    }
}

/// Returns the most new tokens of any sequence, and the greatest total length of any.
fn longest(sequences: &[Sequence]) -> [usize; 2] {
    sequences.iter().fold([0, 0], |[rows, tokens], sequence| {
        [rows.max(sequence.rows), tokens.max(sequence.end())]
    })
}

/// The additive causal mask, `[rows, tokens]`, for the last `rows` of `tokens` positions.
fn mask(device: &Device, dtype: DType, rows: usize, tokens: usize) -> Result<Tensor> {
    let positions = Tensor::arange(0, tokens as u32, device)?;
    let queries = positions.narrow(0, tokens - rows, rows)?.unsqueeze(1)?;
    let is_seen = positions.unsqueeze(0)?.broadcast_le(&queries)?;
    let filled =
        |value: f32| Tensor::new(value, device)?.to_dtype(dtype)?.broadcast_as((rows, tokens));
    is_seen.where_cond(&filled(0.0)?, &filled(f32::NEG_INFINITY)?)
}
