//! The keys and values of a whole batch, with each sequence's past and new tokens side by side.
//!
//! That is the layout of ragged attention kernels. A page holds every layer, so it is copied in or
//! out by one operation, however deep the decoder.

use std::ops::Range;

use candle_core::{Result, Tensor, bail};

use super::Tensors;
use crate::kernels::{KeyValues, Sequence};
use crate::{Config, PAGE_TOKENS};

pub struct Workspace {
    /// `[2 * layers, tokens, kv_heads * head_width]`.
    layers: Tensor,
    /// The tokens of each sequence.
    pub places: Vec<Range<usize>>,
    /// Runs of the batch's rows that stay together here, and where each goes.
    moves: Vec<(Range<usize>, usize)>,
}

impl Workspace {
    pub fn new(on: &Tensors, config: &Config, depth: usize, batch: &[Sequence]) -> Result<Self> {
        let (mut places, mut moves, mut tokens) = (Vec::new(), Vec::<(Range<_>, _)>::new(), 0);
        for sequence in batch {
            let rows = sequence.first_row..sequence.first_row + sequence.rows;
            match moves.last_mut() {
                Some((run, _)) if sequence.past.is_empty() => run.end = rows.end,
                _ => moves.push((rows, tokens + sequence.start())),
            }
            places.push(tokens..tokens + sequence.start() + sequence.rows);
            tokens += sequence.start() + sequence.rows;
        }
        let shape = (2 * depth, tokens, config.kv_heads * config.head_width);
        // candle's GPU kernels index with 32 bits, and would wrap around without an error.
        if u32::try_from(shape.0 * shape.1 * shape.2).is_err() {
            bail!("{tokens} tokens are too many for one pass on this device; lower --context")
        }
        let layers = Tensor::zeros(shape, on.dtype, &on.device)?;
        for (sequence, place) in batch.iter().zip(&places).filter(|_| depth > 0) {
            for (page, start) in sequence.past.iter().zip(place.clone().step_by(PAGE_TOKENS)) {
                let [KeyValues::Stacked(page)] = &page.key_values[..] else {
                    bail!("a page of other kernels")
                };
                layers.slice_set(page, 1, start)?;
            }
        }
        Ok(Self { layers, places, moves })
    }

    /// Adds a layer's new keys and values, and returns all that it has: `[tokens, width]` each.
    pub fn write(&self, layer: usize, keys: &Tensor, values: &Tensor) -> Result<[Tensor; 2]> {
        let write = |index: usize, new: &Tensor| {
            let (all, new) = (self.layers.get(index)?, new.contiguous()?);
            for (rows, start) in &self.moves {
                all.slice_set(&new.narrow(0, rows.start, rows.len())?, 0, *start)?;
            }
            Result::Ok(all)
        };
        Ok([write(2 * layer, keys)?, write(2 * layer + 1, values)?])
    }

    /// Copied, since a view would keep the whole workspace alive.
    pub fn new_pages(&self, batch: &[Sequence]) -> Result<Vec<Vec<KeyValues>>> {
        let pages = batch.iter().zip(&self.places).flat_map(|(sequence, place)| {
            sequence.pages().map(|(row, rows)| (place.start + sequence.start() + row, rows))
        });
        let copy = |(start, rows)| match self.layers.dim(0)? {
            0 => Ok(Vec::new()),
            _ => {
                let page = self.layers.narrow(1, start, rows)?.force_contiguous()?;
                Ok(vec![KeyValues::Stacked(page)])
            }
        };
        pages.map(copy).collect()
    }
}
