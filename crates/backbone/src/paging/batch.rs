//! The input of a forward pass, and where each sequence's rows and pages lie in the packed batch.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use candle_core::Tensor;

use super::page::{KeyValues, PAGE_TOKENS, Page};
use crate::error::Result;

/// New tokens of one sequence, after the full pages already computed for it.
pub struct Segment<'a> {
    /// The sequence's earlier pages, which must all be full.
    pub past: &'a [Arc<Page>],
    /// The new token ids.
    pub tokens: &'a [u32],
}

/// New tokens that continue another sequence from any of its tokens, even inside a page.
pub struct Branch<'a> {
    /// The sequence that is continued.
    pub trunk: Trunk<'a>,
    /// How many of the trunk's tokens come before the new ones.
    pub start: usize,
    /// The new token ids.
    pub tokens: &'a [u32],
}

/// The sequence that a [`Branch`] grows from.
#[derive(Clone, Copy)]
pub enum Trunk<'a> {
    /// The pages of a sequence that an earlier pass computed.
    Pages(&'a [Arc<Page>]),
    /// The whole sequence of an earlier branch in the same pass, by its index.
    Branch(usize),
}

/// A page that a pass reads.
#[derive(Clone, Copy)]
pub(crate) enum PageRef<'a> {
    Cached(&'a Arc<Page>),
    /// A page that this pass writes, by its index among the whole batch's new pages.
    New(usize),
}

/// One branch's place among the packed rows of a batch.
pub(crate) struct Sequence<'a> {
    pub first_row: usize,
    pub rows: usize,
    /// The position of its first row.
    pub start: usize,
    /// The pages that hold the tokens before `start`. The last may hold later ones too.
    pub past: Vec<PageRef<'a>>,
    first_new_page: usize,
}

/// A page that a pass writes.
pub(crate) struct NewPage<'a> {
    /// The position of its first token.
    pub position: usize,
    /// If a branch starts inside the page: the trunk's page, and how many tokens are copied from
    /// it.
    pub carried: Option<(PageRef<'a>, usize)>,
    /// The rows of the batch that make up the rest.
    pub rows: Range<usize>,
}

impl NewPage<'_> {
    pub fn tokens(&self) -> usize {
        self.carried.map_or(0, |(_, tokens)| tokens) + self.rows.len()
    }
}

impl<'a> Sequence<'a> {
    /// Packs the branches' tokens into consecutive rows.
    ///
    /// # Panics
    /// If a branch is empty, or starts past the end of its trunk.
    pub fn from_branches(branches: &[Branch<'a>]) -> Vec<Self> {
        let mut sequences: Vec<Self> = Vec::new();
        let mut first_row = 0;
        let mut first_new_page = 0;
        for &Branch { trunk, start, tokens } in branches {
            let needed = start.div_ceil(PAGE_TOKENS);
            let (past, length) = match trunk {
                Trunk::Pages(pages) => {
                    let pages = &pages[..needed];
                    assert!(pages.iter().rev().skip(1).all(|page| page.tokens == PAGE_TOKENS));
                    let length = pages.iter().map(|page| page.tokens).sum();
                    (pages.iter().map(PageRef::Cached).collect(), length)
                }
                Trunk::Branch(index) => {
                    (sequences[index].pages().take(needed).collect(), sequences[index].end())
                }
            };
            assert!(!tokens.is_empty() && start <= length);
            let sequence = Self { first_row, rows: tokens.len(), start, past, first_new_page };
            first_row += sequence.rows;
            first_new_page += sequence.new_pages().count();
            sequences.push(sequence);
        }
        sequences
    }

    /// The position after its last row.
    pub fn end(&self) -> usize {
        self.start + self.rows
    }

    /// Every page of the sequence from its first token, both cached and new.
    pub fn pages(&self) -> impl Iterator<Item = PageRef<'a>> {
        let new = (self.first_new_page..).take(self.new_pages().count()).map(PageRef::New);
        self.past[..self.start / PAGE_TOKENS].iter().copied().chain(new)
    }

    pub fn new_pages(&self) -> impl Iterator<Item = NewPage<'a>> {
        let row =
            |position: usize| self.first_row + position.clamp(self.start, self.end()) - self.start;
        (self.start / PAGE_TOKENS..self.end().div_ceil(PAGE_TOKENS)).map(move |page| {
            let position = page * PAGE_TOKENS;
            let carried = self.past.get(page).map(|&past| (past, self.start - position));
            NewPage { position, carried, rows: row(position)..row(position + PAGE_TOKENS) }
        })
    }
}

/// Builds the new pages from their keys and values, and from the pass's `[rows, width]` `states`.
pub(crate) fn assemble_pages<'a>(
    new_pages: impl Iterator<Item = (NewPage<'a>, Vec<KeyValues>)>,
    states: &[(usize, Tensor)],
    lazy_exit: bool,
) -> Result<Vec<Page>> {
    let mut pages: Vec<Page> = Vec::new();
    for (new, key_values) in new_pages {
        let carried = new.carried.map(|(page, tokens)| match page {
            PageRef::Cached(page) => (&**page, tokens),
            PageRef::New(index) => (&pages[index], tokens),
        });
        let mut page_states = Vec::new();
        for (index, (layer, all)) in states.iter().enumerate() {
            let rows = all.narrow(0, new.rows.start, new.rows.len())?;
            // Both arms copy, since a view would keep the whole batch alive.
            let rows = match carried {
                Some((page, tokens)) => {
                    Tensor::cat(&[page.states[index].1.narrow(0, 0, tokens)?, rows], 0)?
                }
                None => rows.force_contiguous()?,
            };
            page_states.push((*layer, rows));
        }
        let mut exits = Vec::new();
        if lazy_exit {
            exits.extend(carried.iter().flat_map(|(page, tokens)| &page.exits[..*tokens]).cloned());
            exits.resize_with(new.tokens(), OnceLock::new);
        }
        pages.push(Page { tokens: new.tokens(), key_values, states: page_states, exits });
    }
    Ok(pages)
}
