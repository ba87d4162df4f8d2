//! A job is one token sequence in the scheduler, with the pages computed for it so far.

use std::ops::Range;
use std::sync::Arc;

use futures::channel::oneshot;
use tacit_backbone::{Branch, PAGE_TOKENS, Page, Spans, Trunk};
use tacit_readout::{Features, Tap};

use super::cache::{self, PageKey, PrefixCache, Tenant};
use super::pooling;
use crate::error::ScoreError;

/// The features of one sequence.
#[derive(Clone, Debug)]
pub struct JobOutput {
    /// One for each of the spans asked for.
    pub features: Vec<Features>,
    pub cached_tokens: usize,
}

pub type JobResult = Result<JobOutput, ScoreError>;

/// A sequence to run, and the spans of it to pool.
pub struct Job {
    pub tenant: Tenant,
    tokens: Vec<u32>,
    spans: Vec<Range<usize>>,
    keys: Vec<PageKey>,
    /// Empty until the job starts, so that a waiting job pins no memory.
    pages: Vec<Arc<Page>>,
    /// The number of tokens that `pages` cover. A shared last page may continue with other tokens.
    position: usize,
    cached_tokens: usize,
    /// Set for a retry, which shares nothing with the cache or with other jobs.
    bypasses_cache: bool,
    caller: oneshot::Sender<JobResult>,
}

impl Job {
    /// Dropping the receiver abandons the job.
    pub fn new(
        tokens: &[u32],
        spans: &[Range<usize>],
        tenant: Tenant,
    ) -> (Self, oneshot::Receiver<JobResult>) {
        let (caller, answer) = oneshot::channel();
        let job = Self {
            tenant,
            tokens: tokens.to_vec(),
            spans: spans.to_vec(),
            keys: cache::page_keys(tenant, tokens),
            pages: Vec::new(),
            position: 0,
            cached_tokens: 0,
            bypasses_cache: false,
            caller,
        };
        (job, answer)
    }

    pub fn length(&self) -> usize {
        self.tokens.len()
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// The position that [`Self::catch_up`] would reach.
    pub fn cached_position(&self, cache: &PrefixCache) -> usize {
        if self.bypasses_cache {
            return self.position;
        }
        let full_pages = self.position / PAGE_TOKENS;
        let found =
            cache.longest_prefix(&self.keys[full_pages..]).into_iter().map(|(_, tokens)| tokens);
        self.position.max(full_pages * PAGE_TOKENS + found.sum::<usize>())
    }

    pub fn is_done(&self) -> bool {
        self.position == self.length()
    }

    pub fn is_abandoned(&self) -> bool {
        self.caller.is_canceled()
    }

    /// The number of leading tokens that this job could share with the first `end` of `other`.
    pub fn shared_with(&self, other: &Self, end: usize) -> usize {
        match self.tenant == other.tenant && !self.bypasses_cache {
            true => cache::common_prefix(&self.tokens, &other.tokens[..end]),
            false => 0,
        }
    }

    /// Skips ahead over cached pages. Other jobs may have added some since this job began.
    pub fn catch_up(&mut self, cache: &PrefixCache) {
        let position = self.cached_position(cache);
        if position > self.position {
            self.pages.truncate(self.position / PAGE_TOKENS);
            let found = cache.longest_prefix(&self.keys[self.pages.len()..]);
            self.pages.extend(found.into_iter().map(|(page, _)| Arc::clone(page)));
            self.cached_tokens += position - self.position;
            self.position = position;
        }
    }

    /// A range of tokens to compute. They continue the batch's `parent` branch, or else this job's
    /// pages.
    pub fn branch(&self, tokens: Range<usize>, parent: Option<usize>) -> Branch<'_> {
        let trunk = parent.map_or(Trunk::Pages(&self.pages), Trunk::Branch);
        Branch { trunk, start: tokens.start, tokens: &self.tokens[tokens] }
    }

    /// Records a pass that `computed` some tokens. `pages` are all of the job's, from its start.
    pub fn advance(&mut self, computed: Range<usize>, pages: Vec<Arc<Page>>) {
        self.cached_tokens += computed.start - self.position;
        self.position = computed.end;
        self.pages = pages;
    }

    /// Caches the job's pages. Its position must be at the edge of a page, or at its end.
    pub fn store_in(&self, cache: &mut PrefixCache) {
        cache.insert(&self.keys, &self.pages);
    }

    pub fn spans_to_pool(&self, taps: &[Tap]) -> Vec<Spans<'_>> {
        pooling::spans_by_tap(&self.pages, taps, &self.spans)
    }

    /// Takes this job's pooled `vectors` and answers its caller. Returns the job if it must be
    /// retried.
    pub fn finish(
        self,
        taps: &[Tap],
        vectors: impl Iterator<Item = Vec<f32>>,
        cache: &mut PrefixCache,
    ) -> Option<Self> {
        let features =
            pooling::features(taps, vectors.take(taps.len() * self.spans.len()).collect());
        let cached_tokens = self.cached_tokens;
        // Attention spreads a NaN to the earlier tokens of its pass, so a NaN in shared pages may
        // come from another job. Such a job is retried without them.
        if features.is_err() {
            cache.invalidate(&self.keys);
            if cached_tokens > 0 {
                return Some(Self {
                    pages: Vec::new(),
                    position: 0,
                    cached_tokens: 0,
                    bypasses_cache: true,
                    ..self
                });
            }
        }
        self.answer(features.map(|features| JobOutput { features, cached_tokens }));
        None
    }

    pub fn answer(self, answer: JobResult) {
        // A caller that has left needs no answer.
        _ = self.caller.send(answer);
    }
}
