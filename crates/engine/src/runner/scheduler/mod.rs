//! Continuous batching with chunked prefill, on the one thread that owns the decoder and the cache.
//!
//! Each round is one pass over a batch of chunks. The tenant that has had the least work done goes
//! first, and within a tenant the job with the least work left. So a short request waits for at
//! most one chunk of a long one.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tacit_backbone::{Decoder, Error, PAGE_TOKENS};
use tacit_readout::Tap;

use super::budget::Budget;
use super::cache::{PrefixCache, Tenant};
use super::job::Job;
use super::pooling;
use super::throughput::Throughput;
use crate::error::ScoreError;

/// After this many rounds without a turn, the oldest job goes first, so that no job starves.
const MAX_SKIPPED_ROUNDS: usize = 3;

/// What one pass computed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pass {
    /// The number of sequences in the batch.
    pub sequences: usize,
    /// The number of tokens computed. Cached tokens are not counted.
    pub tokens: usize,
}

pub type Observer = Arc<OnceLock<Box<dyn Fn(Pass) + Send + Sync>>>;

pub struct Scheduler {
    decoder: Decoder,
    taps: Vec<Tap>,
    cache: PrefixCache,
    /// The oldest first.
    jobs: Vec<Job>,
    oldest_skipped_rounds: usize,
    /// The work done for each tenant that has jobs.
    work_done: HashMap<Tenant, usize>,
    budget: Budget,
    pub observer: Observer,
    pub throughput: Arc<Throughput>,
    /// Checks the device after a failure. Tests have no device to kill, so they replace this.
    is_alive: fn(&Decoder) -> bool,
    is_dead: bool,
}

/// The part of a job that runs in one round.
struct Chunk {
    job: usize,
    tokens: Range<usize>,
    /// An earlier chunk of the batch to branch from, if it shares more of the job's prefix than the
    /// cache has.
    parent: Option<usize>,
}

impl Scheduler {
    pub fn new(decoder: Decoder, taps: Vec<Tap>, budget: Budget) -> Self {
        Self {
            decoder,
            taps,
            cache: PrefixCache::new(budget.cache_bytes),
            jobs: Vec::new(),
            oldest_skipped_rounds: 0,
            work_done: HashMap::new(),
            budget,
            observer: Observer::default(),
            throughput: Arc::default(),
            is_alive: Decoder::is_alive,
            is_dead: false,
        }
    }

    /// Runs rounds until the work is done and the channel has closed, or until the device dies.
    pub fn run(mut self, arrivals: &Receiver<Vec<Job>>) {
        while let Ok(jobs) = arrivals.recv() {
            self.jobs.extend(jobs);
            while !self.jobs.is_empty() {
                self.jobs.extend(arrivals.try_iter().flatten());
                self.round();
                if self.is_dead {
                    // Closing a dead device's cuBLAS handle would panic.
                    return std::mem::forget(self.decoder);
                }
            }
        }
    }

    fn round(&mut self) {
        self.jobs.retain(|job| !job.is_abandoned());
        self.answer_from_cache();
        self.update_tenants();
        let batch = self.choose_batch();
        if batch.is_empty() {
            return;
        }
        let oldest_ran = batch.iter().any(|chunk| chunk.job == 0);
        self.oldest_skipped_rounds = if oldest_ran { 0 } else { self.oldest_skipped_rounds + 1 };
        let branch =
            |chunk: &Chunk| self.jobs[chunk.job].branch(chunk.tokens.clone(), chunk.parent);
        let branches: Vec<_> = batch.iter().map(branch).collect();
        let tokens = batch.iter().map(|chunk| chunk.tokens.len()).sum();
        let start = Instant::now();
        match catch_panic(|| self.decoder.forward_branches(&branches)) {
            Ok(pages) => {
                self.throughput.record(tokens, start.elapsed());
                self.observer
                    .get()
                    .inspect(|notify| notify(Pass { sequences: batch.len(), tokens }));
                for (Chunk { job, tokens, .. }, pages) in batch.into_iter().zip(pages) {
                    let work = self.cost(tokens.start, tokens.end);
                    let job = &mut self.jobs[job];
                    *self.work_done.entry(job.tenant).or_default() += work;
                    job.advance(tokens, pages);
                    job.store_in(&mut self.cache);
                }
                self.finish_done();
            }
            Err(error) => {
                let failed = batch.iter().map(|chunk| chunk.job).collect::<BTreeSet<_>>();
                let failed = failed.into_iter().rev().map(|job| self.jobs.remove(job)).collect();
                self.fail(failed, &error);
            }
        }
    }

    /// Forgets idle tenants. A new tenant starts level with the least served, so idling earns no
    /// credit.
    fn update_tenants(&mut self) {
        let least = self.jobs.iter().filter_map(|job| self.work_done.get(&job.tenant)).min();
        let work_done = |tenant| self.work_done.get(&tenant).or(least).copied().unwrap_or(0);
        self.work_done = self.jobs.iter().map(|job| (job.tenant, work_done(job.tenant))).collect();
    }

    /// A job with nothing left to compute does not wait for a pass.
    fn answer_from_cache(&mut self) {
        for job in &mut self.jobs {
            if job.cached_position(&self.cache) == job.length() {
                job.catch_up(&self.cache);
                job.store_in(&mut self.cache);
            }
        }
        self.finish_done();
    }

    /// Pools the features of all finished jobs at once, and answers them.
    fn finish_done(&mut self) {
        let done: Vec<_> = self.jobs.extract_if(.., |job| job.is_done()).collect();
        let wanted: Vec<_> = done.iter().flat_map(|job| job.spans_to_pool(&self.taps)).collect();
        match catch_panic(|| pooling::pool(&self.decoder, &self.taps, wanted)) {
            Ok(vectors) => {
                let mut vectors = vectors.into_iter();
                let finish = |job: Job| job.finish(&self.taps, &mut vectors, &mut self.cache);
                self.jobs.extend(done.into_iter().filter_map(finish));
            }
            Err(error) => self.fail(done, &error),
        }
    }

    /// Fills a batch in order of priority, within the budget's limits.
    fn choose_batch(&mut self) -> Vec<Chunk> {
        let started = self.jobs.iter().filter(|job| job.position() > 0);
        let started_tokens: usize = started.map(Job::length).sum();
        let mut batch = Vec::<Chunk>::new();
        let mut room = self.budget.batch_tokens;
        for index in self.by_priority() {
            let job = &self.jobs[index];
            let cached = job.cached_position(&self.cache);
            let length = job.length();
            let parent = self.best_parent(job, &batch).filter(|&(_, shared)| shared > cached);
            let start = parent.map_or(cached, |(_, shared)| shared);
            // Another chunk computes all of this job, so the cache will have it next round.
            if start == length {
                continue;
            }
            let end = self.chunk_end(start, length, room);
            // A job that ends this round holds nothing after it.
            let newly_started = if job.position() == 0 && end < length { length } else { 0 };
            // The oldest may always start, or a stream of others could keep it out for good.
            if newly_started > 0
                && index > 0
                && started_tokens + newly_started > self.budget.max_started_tokens()
            {
                continue;
            }
            // Only the first chunk may be part of a job. A later one would delay the short jobs
            // that are in the batch already.
            let attended = end + batch.iter().map(|chunk| chunk.tokens.end).sum::<usize>();
            if (end < length || attended > self.budget.max_attended_tokens()) && !batch.is_empty() {
                break;
            }
            self.jobs[index].catch_up(&self.cache);
            room = room.saturating_sub(self.cost(start, end));
            batch.push(Chunk {
                job: index,
                tokens: start..end,
                parent: parent.map(|(parent, _)| parent),
            });
            if end < length || room == 0 {
                break;
            }
        }
        batch
    }

    /// The chunk that shares the longest prefix with `job`, and the length of that prefix.
    fn best_parent(&self, job: &Job, batch: &[Chunk]) -> Option<(usize, usize)> {
        let shared = |chunk: &Chunk| job.shared_with(&self.jobs[chunk.job], chunk.tokens.end);
        let candidates = batch.iter().filter(|_| self.cache.is_enabled());
        candidates.map(shared).enumerate().max_by_key(|&(_, shared)| shared)
    }

    /// The indexes of the jobs, the most urgent first.
    fn by_priority(&self) -> Vec<usize> {
        let overdue = self.oldest_skipped_rounds >= MAX_SKIPPED_ROUNDS;
        let mut order: Vec<_> = (0..self.jobs.len()).collect();
        order.sort_by_cached_key(|&index| match &self.jobs[index] {
            _ if index == 0 && overdue => (0, 0),
            job => (
                self.work_done[&job.tenant],
                self.cost(job.cached_position(&self.cache), job.length()),
            ),
        });
        order
    }

    /// The furthest page edge whose cost fits in `room`. A chunk always reaches the next edge.
    fn chunk_end(&self, start: usize, length: usize, room: usize) -> usize {
        let mut end = length.min((start + 1).next_multiple_of(PAGE_TOKENS));
        while end < length && self.cost(start, length.min(end + PAGE_TOKENS)) <= room {
            end = length.min(end + PAGE_TOKENS);
        }
        end
    }

    /// The cost of computing `start..end`. A token costs 1, plus its attention to earlier tokens.
    fn cost(&self, start: usize, end: usize) -> usize {
        let attended = (end - start) * (start + end) / 2;
        end - start + attended / self.decoder.config().attention_break_even()
    }

    fn fail(&mut self, jobs: Vec<Job>, error: &Error) {
        if error.is_out_of_memory() {
            self.cache.shrink();
        }
        self.is_dead = !(self.is_alive)(&self.decoder);
        jobs.into_iter().for_each(|job| job.answer(Err(ScoreError::Internal(error.to_string()))));
    }
}

/// Turns a panic into an error. The decoder keeps no state, so a panic spoils only one batch.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let failed = |_| Err(Error::Device("the backbone failed on this batch".into()));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed)
}
