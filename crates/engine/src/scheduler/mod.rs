//! The one thread that owns the backbone and its cache, and decides what runs next.
//!
//! Each round is one pass over a batch of chunks. Tenants take turns, and of a tenant's jobs the one
//! with the least work left goes first, so a short request waits for one chunk of a long one.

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

use crate::budget::Budget;
use crate::cache::PrefixCache;
use crate::job::Job;
use crate::speed::Speed;
use crate::{ScoreError, Tenant, pooling};

/// The rounds that the oldest job may be passed over in a row, so that none starves.
const PATIENCE: usize = 3;

/// What one pass computed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pass {
    pub sequences: usize,
    pub tokens: usize,
}

pub type Observer = Arc<OnceLock<Box<dyn Fn(Pass) + Send + Sync>>>;

pub struct Scheduler {
    decoder: Decoder,
    taps: Vec<Tap>,
    cache: PrefixCache,
    /// The oldest first.
    jobs: Vec<Job>,
    oldest_passed_over: usize,
    /// The work done for each tenant that has jobs.
    served: HashMap<Tenant, usize>,
    budget: Budget,
    pub observer: Observer,
    pub speed: Arc<Speed>,
    /// Is asked after a failure. Tests have no device to kill, so they replace it.
    is_alive: fn(&Decoder) -> bool,
    is_dead: bool,
}

/// The part of a job that runs in one round.
struct Chunk {
    job: usize,
    tokens: Range<usize>,
    /// An earlier chunk of the batch, if its job has the tokens before these and the cache has not.
    mate: Option<usize>,
}

impl Scheduler {
    pub fn new(decoder: Decoder, taps: Vec<Tap>, budget: Budget) -> Self {
        Self {
            decoder,
            taps,
            cache: PrefixCache::new(budget.cache_bytes),
            jobs: Vec::new(),
            oldest_passed_over: 0,
            served: HashMap::new(),
            budget,
            observer: Observer::default(),
            speed: Arc::default(),
            is_alive: Decoder::is_alive,
            is_dead: false,
        }
    }

    /// Returns when there is no work left, and nobody who could send more, or when the device has died.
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
        self.enrol_tenants();
        let batch = self.choose_batch();
        if batch.is_empty() {
            return;
        }
        let oldest_ran = batch.iter().any(|chunk| chunk.job == 0);
        self.oldest_passed_over = if oldest_ran { 0 } else { self.oldest_passed_over + 1 };
        let branch = |chunk: &Chunk| self.jobs[chunk.job].branch(chunk.tokens.clone(), chunk.mate);
        let branches: Vec<_> = batch.iter().map(branch).collect();
        let tokens = batch.iter().map(|chunk| chunk.tokens.len()).sum();
        let start = Instant::now();
        match guarded(|| self.decoder.forward_branches(&branches)) {
            Ok(pages) => {
                self.speed.record(tokens, start.elapsed());
                self.observer.get().inspect(|tell| tell(Pass { sequences: batch.len(), tokens }));
                for (Chunk { job, tokens, .. }, pages) in batch.into_iter().zip(pages) {
                    let work = self.work(tokens.start, tokens.end);
                    let job = &mut self.jobs[job];
                    *self.served.entry(job.tenant).or_default() += work;
                    job.advance(tokens, pages);
                    job.keep_in(&mut self.cache);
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

    /// A tenant that was idle starts level with the least served, so it has no credit saved up.
    fn enrol_tenants(&mut self) {
        let least = self.jobs.iter().filter_map(|job| self.served.get(&job.tenant)).min();
        let served = |tenant| self.served.get(&tenant).or(least).copied().unwrap_or(0);
        self.served = self.jobs.iter().map(|job| (job.tenant, served(job.tenant))).collect();
    }

    /// A job with nothing left to compute does not wait for a pass.
    fn answer_from_cache(&mut self) {
        for job in &mut self.jobs {
            if job.position_with(&self.cache) == job.length() {
                job.catch_up(&self.cache);
                job.keep_in(&mut self.cache);
            }
        }
        self.finish_done();
    }

    fn finish_done(&mut self) {
        let done: Vec<_> = self.jobs.extract_if(.., |job| job.is_done()).collect();
        let wanted: Vec<_> = done.iter().flat_map(|job| job.wanted(&self.taps)).collect();
        match guarded(|| pooling::pool(&self.decoder, &self.taps, wanted)) {
            Ok(means) => {
                let mut means = means.into_iter();
                let finish = |job: Job| job.finish(&self.taps, &mut means, &mut self.cache);
                self.jobs.extend(done.into_iter().filter_map(finish));
            }
            Err(error) => self.fail(done, &error),
        }
    }

    fn choose_batch(&mut self) -> Vec<Chunk> {
        let started = self.jobs.iter().filter(|job| job.position() > 0);
        let started_tokens: usize = started.map(Job::length).sum();
        let (mut batch, mut room) = (Vec::<Chunk>::new(), self.budget.batch_tokens);
        for index in self.by_priority() {
            let job = &self.jobs[index];
            let (cached, length) = (job.position_with(&self.cache), job.length());
            let mate = self.closest_mate(job, &batch).filter(|&(_, shared)| shared > cached);
            let start = mate.map_or(cached, |(_, shared)| shared);
            // A batch mate computes all of it, so the cache will have it next round.
            if start == length {
                continue;
            }
            let end = self.reach(start, length, room);
            // A job that ends this round holds nothing after it.
            let newly_started = if job.position() == 0 && end < length { length } else { 0 };
            // The oldest may always start, or a stream of others could keep it out for good.
            if newly_started > 0
                && index > 0
                && started_tokens + newly_started > self.budget.started_tokens()
            {
                continue;
            }
            // Only the first may be cut short: those before it would wait on work not their own.
            let attended = end + batch.iter().map(|chunk| chunk.tokens.end).sum::<usize>();
            if (end < length || attended > self.budget.attended_tokens()) && !batch.is_empty() {
                break;
            }
            self.jobs[index].catch_up(&self.cache);
            room = room.saturating_sub(self.work(start, end));
            batch.push(Chunk { job: index, tokens: start..end, mate: mate.map(|(mate, _)| mate) });
            if end < length || room == 0 {
                break;
            }
        }
        batch
    }

    /// The chunk whose sequence begins with most of `job`'s tokens, and how many those are.
    fn closest_mate(&self, job: &Job, batch: &[Chunk]) -> Option<(usize, usize)> {
        let shared = |chunk: &Chunk| job.shared_with(&self.jobs[chunk.job], chunk.tokens.end);
        let mates = batch.iter().filter(|_| self.cache.is_on());
        mates.map(shared).enumerate().max_by_key(|&(_, shared)| shared)
    }

    fn by_priority(&self) -> Vec<usize> {
        let overdue = self.oldest_passed_over >= PATIENCE;
        let mut order: Vec<_> = (0..self.jobs.len()).collect();
        order.sort_by_cached_key(|&index| match &self.jobs[index] {
            _ if index == 0 && overdue => (0, 0),
            job => {
                (self.served[&job.tenant], self.work(job.position_with(&self.cache), job.length()))
            }
        });
        order
    }

    /// The furthest page edge that `room` pays for, and at least the next.
    fn reach(&self, start: usize, length: usize, room: usize) -> usize {
        let mut end = length.min((start + 1).next_multiple_of(PAGE_TOKENS));
        while end < length && self.work(start, length.min(end + PAGE_TOKENS)) <= room {
            end = length.min(end + PAGE_TOKENS);
        }
        end
    }

    /// The cost of some positions, in tokens that have nothing before them to attend to.
    fn work(&self, start: usize, end: usize) -> usize {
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

/// The decoder keeps no state, so a panic spoils only one batch.
fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let failed = |_| Err(Error::Device("the backbone failed on this batch".into()));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed)
}
