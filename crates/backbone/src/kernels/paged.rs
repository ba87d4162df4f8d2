//! Attention for kernels that read each page where it lies, one sequence at a time.

use std::sync::Arc;

use candle_core::{Result, Tensor};

use super::{Attention, Kernels, KeyValues, Sequence};

pub(crate) trait Paged: Kernels {
    /// Cuts keys and values of `[rows, kv_heads * head_width]` into pages.
    fn key_values(
        &self,
        keys: &Tensor,
        values: &Tensor,
        head_width: usize,
    ) -> Result<Vec<KeyValues>>;

    /// Causal attention of queries at positions from `start`, over every page up to their own.
    fn attend(&self, queries: &Tensor, pages: &[&KeyValues], start: usize) -> Result<Tensor>;
}

pub(super) struct PagedAttention<'a> {
    kernels: &'a dyn Paged,
    head_width: usize,
    sequences: &'a [Sequence<'a>],
    /// By sequence, page and layer.
    written: Vec<Vec<Vec<KeyValues>>>,
}

impl<'a> PagedAttention<'a> {
    pub fn new(kernels: &'a dyn Paged, head_width: usize, sequences: &'a [Sequence]) -> Self {
        let empty = |sequence: &Sequence| sequence.pages().map(|_| Vec::new()).collect();
        Self { kernels, head_width, sequences, written: sequences.iter().map(empty).collect() }
    }
}

impl Attention for PagedAttention<'_> {
    fn attend(&mut self, layer: usize, [queries, keys, values]: [&Tensor; 3]) -> Result<Tensor> {
        let mut attended = Vec::with_capacity(self.sequences.len());
        for (sequence, pages) in self.sequences.iter().zip(&mut self.written) {
            let own = |packed: &Tensor| packed.narrow(0, sequence.first_row, sequence.rows);
            let new = self.kernels.key_values(&own(keys)?, &own(values)?, self.head_width)?;
            pages.iter_mut().zip(new).for_each(|(page, key_values)| page.push(key_values));
            let past = sequence.past.iter().map(Arc::as_ref).map(|page| &page.key_values);
            let seen: Vec<_> = past.chain(pages.iter()).map(|page| &page[layer]).collect();
            attended.push(self.kernels.attend(&own(queries)?, &seen, sequence.start())?);
        }
        Tensor::cat(&attended, 0)
    }

    fn into_pages(self: Box<Self>) -> Result<Vec<Vec<KeyValues>>> {
        Ok(self.written.into_iter().flatten().collect())
    }
}
