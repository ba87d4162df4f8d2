//! The keys and values of a whole batch, with each sequence's past and new tokens side by side.
//!
//! That is the layout of ragged attention kernels. A page holds every layer, so it is copied in or
//! out by one operation, however deep the decoder.

use std::ops::Range;

use candle_core::{Result, Tensor, bail};

use super::Tensors;
use crate::checkpoint::Config;
use crate::paging::{KeyValues, PAGE_TOKENS, PageRef, Sequence, bytes_of};

/// A page's keys and values for each layer in turn: `[2 * layers, tokens, kv_heads * head_width]`.
type StackedPage = Tensor;

pub struct Workspace {
    /// `[2 * layers, tokens, kv_heads * head_width]`.
    layers: Tensor,
    /// Where each sequence's tokens lie in `layers`.
    pub ranges: Vec<Range<usize>>,
    /// Runs of the batch's rows that stay together here, and where each goes.
    moves: Vec<(Range<usize>, usize)>,
    /// Tokens that a branch shares with an earlier one of the batch, and where their copy goes.
    shared: Vec<(Range<usize>, usize)>,
    /// The tokens of each page that the pass writes.
    new_pages: Vec<Range<usize>>,
}

impl Workspace {
    pub fn new(
        kernels: &Tensors,
        config: &Config,
        depth: usize,
        batch: &[Sequence],
    ) -> Result<Self> {
        let mut ranges = Vec::new();
        let mut moves: Vec<(Range<usize>, usize)> = Vec::new();
        let mut tokens = 0;
        let mut new_pages = Vec::new();
        for sequence in batch {
            let rows = sequence.first_row..sequence.first_row + sequence.rows;
            match moves.last_mut() {
                Some((run, _)) if sequence.start == 0 => run.end = rows.end,
                _ => moves.push((rows, tokens + sequence.start)),
            }
            for page in sequence.new_pages() {
                new_pages.push(tokens + page.position..tokens + page.position + page.tokens());
            }
            ranges.push(tokens..tokens + sequence.end());
            tokens += sequence.end();
        }
        let shape = (2 * depth, tokens, config.kv_heads * config.head_width);
        // candle's GPU kernels index with 32 bits, and would wrap around without an error.
        if u32::try_from(shape.0 * shape.1 * shape.2).is_err() {
            bail!("{tokens} tokens are too many for one pass on this device; lower `context`")
        }
        let layers = Tensor::zeros(shape, kernels.dtype, &kernels.device)?;
        let mut shared = Vec::new();
        for (sequence, range) in batch.iter().zip(&ranges).filter(|_| depth > 0) {
            for (page, position) in sequence.past.iter().zip((0..).step_by(PAGE_TOKENS)) {
                let used = PAGE_TOKENS.min(sequence.start - position);
                match *page {
                    PageRef::Cached(page) => {
                        let page = page.all_layers::<StackedPage>()?;
                        let page = page.narrow(1, 0, used)?.contiguous()?;
                        layers.slice_set(&page, 1, range.start + position)?;
                    }
                    PageRef::New(index) => {
                        let from = new_pages[index].start;
                        shared.push((from..from + used, range.start + position));
                    }
                }
            }
        }
        Ok(Self { layers, ranges, moves, shared, new_pages })
    }

    /// All the keys and values of a layer: `[tokens, width]` each.
    pub fn layer(&self, layer: usize) -> Result<[Tensor; 2]> {
        Ok([self.layers.get(2 * layer)?, self.layers.get(2 * layer + 1)?])
    }

    /// Adds a layer's new keys and values.
    pub fn write(&self, layer: usize, keys_and_values: [&Tensor; 2]) -> Result<()> {
        for (all, new) in self.layer(layer)?.iter().zip(keys_and_values) {
            let new = new.contiguous()?;
            for (rows, start) in &self.moves {
                all.slice_set(&new.narrow(0, rows.start, rows.len())?, 0, *start)?;
            }
            for (tokens, start) in &self.shared {
                // candle cannot copy within one tensor.
                let copy = all.narrow(0, tokens.start, tokens.len())?.force_contiguous()?;
                all.slice_set(&copy, 0, *start)?;
            }
        }
        Ok(())
    }

    /// Copies out the new pages, since a view would keep the whole workspace alive.
    pub fn new_pages(&self) -> Result<Vec<Vec<KeyValues>>> {
        let copy = |tokens: &Range<usize>| match self.layers.dim(0)? {
            0 => Ok(Vec::new()),
            _ => {
                let page: StackedPage =
                    self.layers.narrow(1, tokens.start, tokens.len())?.force_contiguous()?;
                Ok(vec![KeyValues::new(bytes_of(&page), page)])
            }
        };
        self.new_pages.iter().map(copy).collect()
    }
}
