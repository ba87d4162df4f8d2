//! Attention over a batch for [`Paged`] kernels, one sequence at a time.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::interface::{Attention, Paged};
use crate::paging::{KeyValues, NewPage, PageRef, Sequence};

pub(super) struct PagedAttention<'a> {
    kernels: &'a dyn Paged,
    head_width: usize,
    sequences: &'a [Sequence<'a>],
    /// By new page, and then by layer.
    written: Vec<Vec<KeyValues>>,
}

impl<'a> PagedAttention<'a> {
    pub fn new(kernels: &'a dyn Paged, head_width: usize, sequences: &'a [Sequence]) -> Self {
        let written = sequences.iter().flat_map(Sequence::new_pages).map(|_| Vec::new()).collect();
        Self { kernels, head_width, sequences, written }
    }

    fn key_values(&self, page: PageRef<'a>, layer: usize) -> &KeyValues {
        match page {
            PageRef::Cached(page) => &page.key_values[layer],
            PageRef::New(index) => &self.written[index][layer],
        }
    }
}

impl<'a> Attention for PagedAttention<'a> {
    fn write(&mut self, layer: usize, [keys, values]: [&Tensor; 2]) -> Result<()> {
        let mut done = 0;
        // Sequences are written in order, since a branch may copy tokens from an earlier one's new
        // page.
        for sequence in self.sequences {
            let write = |NewPage { carried, rows, .. }| {
                let page_rows = |packed: &Tensor| packed.narrow(0, rows.start, rows.len());
                let carried = carried.map(|(page, tokens)| (self.key_values(page, layer), tokens));
                self.kernels.page(
                    carried,
                    [&page_rows(keys)?, &page_rows(values)?],
                    self.head_width,
                )
            };
            let pages = Vec::from_iter(sequence.new_pages()).into_par_iter().map(write);
            for page in pages.collect::<Result<Vec<_>>>()? {
                self.written[done].push(page);
                done += 1;
            }
        }
        Ok(())
    }

    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor> {
        let attend = |sequence: &Sequence<'a>| {
            let seen: Vec<_> = sequence.pages().map(|page| self.key_values(page, layer)).collect();
            let queries = queries.narrow(0, sequence.first_row, sequence.rows)?;
            self.kernels.attend(&queries, &seen, sequence.start)
        };
        Tensor::cat(&self.sequences.iter().map(attend).collect::<Result<Vec<_>>>()?, 0)
    }

    fn into_pages(self: Box<Self>) -> Result<Vec<Vec<KeyValues>>> {
        Ok(self.written)
    }
}
