//! One sequence on its way through the backbone.

use std::ops::Range;
use std::sync::Arc;

use futures::channel::oneshot;
use tacit_backbone::{PAGE_TOKENS, Page, Segment, Spans};
use tacit_readout::{Features, Tap};

use crate::cache::{self, PageKey, PrefixCache};
use crate::{ScoreError, Tenant, pooling};

/// What the backbone made of one sequence.
#[derive(Clone, Debug)]
pub struct Reading {
    /// One for each of the spans asked for.
    pub features: Vec<Features>,
    pub cached_tokens: usize,
}

pub type Answer = Result<Reading, ScoreError>;

pub struct Job {
    pub tenant: Tenant,
    tokens: Vec<u32>,
    spans: Vec<Range<usize>>,
    keys: Vec<PageKey>,
    /// Empty until it starts, so that a waiting job pins no memory.
    pages: Vec<Arc<Page>>,
    cached_tokens: usize,
    caller: oneshot::Sender<Answer>,
}

impl Job {
    /// Dropping the receiver abandons the job.
    pub fn new(
        tokens: &[u32],
        spans: &[Range<usize>],
        tenant: Tenant,
    ) -> (Self, oneshot::Receiver<Answer>) {
        let (caller, answer) = oneshot::channel();
        let keys = cache::page_keys(tenant, tokens);
        let (tokens, spans) = (tokens.to_vec(), spans.to_vec());
        (Self { tenant, tokens, spans, keys, pages: Vec::new(), cached_tokens: 0, caller }, answer)
    }

    pub fn length(&self) -> usize {
        self.tokens.len()
    }

    /// The number of tokens that it has pages for.
    pub fn position(&self) -> usize {
        self.position_after(self.pages.len())
    }

    /// Where it would be after [`Self::catch_up`].
    pub fn position_with(&self, cache: &PrefixCache) -> usize {
        self.position_after(
            self.pages.len() + cache.leading(&self.keys[self.pages.len()..]).count(),
        )
    }

    fn position_after(&self, pages: usize) -> usize {
        self.length().min(pages * PAGE_TOKENS)
    }

    /// The page to compute next, or `None` if the job is done.
    pub fn next_page(&self) -> Option<PageKey> {
        self.keys.get(self.pages.len()).copied()
    }

    pub fn is_abandoned(&self) -> bool {
        self.caller.is_canceled()
    }

    /// Takes all that the cache has for it, which other jobs may have added to since it began.
    pub fn catch_up(&mut self, cache: &PrefixCache) {
        let before = self.position();
        let missing = &self.keys[self.pages.len()..];
        self.pages.extend(cache.leading(missing).cloned());
        self.cached_tokens += self.position() - before;
    }

    pub fn segment_to(&self, end: usize) -> Segment<'_> {
        Segment { past: &self.pages, tokens: &self.tokens[self.position()..end] }
    }

    pub fn advance(&mut self, pages: Vec<Page>, cache: &mut PrefixCache) {
        self.pages.extend(pages.into_iter().map(Arc::new));
        cache.keep(&self.keys, &self.pages);
    }

    pub fn wanted(&self, taps: &[Tap]) -> Vec<Spans<'_>> {
        pooling::wanted(&self.pages, taps, &self.spans)
    }

    /// Takes its own from the `means` of a round.
    pub fn finish(self, taps: &[Tap], means: impl Iterator<Item = Vec<f32>>) {
        let features = pooling::features(taps, means.take(taps.len() * self.spans.len()).collect());
        let cached_tokens = self.cached_tokens;
        self.answer(features.map(|features| Reading { features, cached_tokens }));
    }

    pub fn answer(self, answer: Answer) {
        // A caller that has left needs no answer.
        _ = self.caller.send(answer);
    }
}
