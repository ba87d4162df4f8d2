//! The stack of layers, cut at the deepest hidden state that is read.

mod exit;
mod fused;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use candle_core::Tensor;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::batch::{PageRef, Sequence};
use crate::kernels::{Attention, Cpu, Kernels, Paged, Precision};
use crate::packed::PackedWeights;
use crate::rope::Rotation;
use crate::stack::Stack;
use crate::{Backend, Branch, Checkpoint, Config, Error, PAGE_TOKENS, Page, Result, Segment};
use crate::{Trunk, hardware};

/// The choices in loading a decoder that change its cost, and not its results.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct LoadOptions<'a> {
    /// A folder to keep integer weights in, so that a later load maps them and converts nothing.
    pub packed_weights: Option<&'a Path>,
    /// On the CPU, finish the deepest layer only for the tokens that [`Decoder::means`] is asked
    /// for. That pays where they are few. [`Page::states`] then lacks that layer.
    pub lazy_exit: bool,
    /// Is told the share of the weights that has been converted, if any have to be.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

/// Runs of a sequence's tokens, to be averaged at one layer.
pub struct Spans<'a> {
    pub pages: &'a [Arc<Page>],
    pub layer: usize,
    pub spans: Vec<Range<usize>>,
}

/// What a pass's layers leave: the states that are kept, and the new keys and values.
type Layers<'a> = (Vec<(usize, Tensor)>, Box<dyn Attention + 'a>);

/// A frozen backbone. It keeps no state between calls.
///
/// Layer `k` is transformers' `hidden_states[k]`: 0 is the embedding, and only the full model's
/// last has the final norm.
pub struct Decoder {
    config: Config,
    /// The hidden states that pages keep for every token.
    kept: BTreeSet<usize>,
    lazy_exit: bool,
    stack: Stack,
    frequencies: Vec<f32>,
    kernels: Box<dyn Kernels>,
    threads: ThreadPool,
}

impl Decoder {
    /// Loads what the hidden states in `taps` depend on, and nothing deeper.
    pub fn load(
        checkpoint: &Checkpoint,
        taps: &BTreeSet<usize>,
        backend: Backend,
        threads: usize,
    ) -> Result<Self> {
        Self::load_with(checkpoint, taps, backend, threads, LoadOptions::default())
    }

    /// As [`Decoder::load`], with options.
    pub fn load_with(
        checkpoint: &Checkpoint,
        taps: &BTreeSet<usize>,
        backend: Backend,
        threads: usize,
        options: LoadOptions,
    ) -> Result<Self> {
        Self::build(backend.kernels()?, backend.cpu(), checkpoint, taps, threads, options)
    }

    /// On one thread, and with no options.
    pub(crate) fn on(
        kernels: Box<dyn Kernels>,
        checkpoint: &Checkpoint,
        taps: &BTreeSet<usize>,
    ) -> Result<Self> {
        Self::build(kernels, None, checkpoint, taps, 1, LoadOptions::default())
    }

    fn build(
        kernels: Box<dyn Kernels>,
        cpu: Option<Cpu>,
        checkpoint: &Checkpoint,
        taps: &BTreeSet<usize>,
        threads: usize,
        options: LoadOptions,
    ) -> Result<Self> {
        let config = checkpoint.config().clone();
        let depth = taps.last().copied().unwrap_or(0);
        if depth > config.layers {
            return Err(Error::NoSuchLayer { layer: depth, deepest: config.layers });
        }
        let threads = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("tacit-compute-{index}"))
            .build()
            .map_err(|error| Error::Threads(error.to_string()))?;

        let progress = |state: usize| {
            options.progress.inspect(|tell| tell((state + 1) as f64 / (depth + 1) as f64));
        };
        // Weights in f32 would take twice the checkpoint's room, and random ones have no files.
        let integers = cpu.filter(|cpu| cpu.precision != Precision::F32);
        let folder = options.packed_weights.filter(|_| checkpoint.folder.is_some());
        let stack = threads.install(|| match folder.zip(integers) {
            Some((folder, cpu)) => PackedWeights { folder, checkpoint, cpu }.load(depth, progress),
            None => hardware::scoped(|| Stack::read(checkpoint, depth, &*kernels, progress)),
        })?;

        let lazy_exit = options.lazy_exit && depth > 0 && kernels.paged().is_some();
        let mut kept = taps.clone();
        if lazy_exit {
            kept.remove(&depth);
            kept.insert(depth - 1);
        } else {
            kept.insert(depth);
        }
        let frequencies = config.rope.frequencies(config.head_width);
        Ok(Self { config, kept, lazy_exit, stack, frequencies, kernels, threads })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// For each hidden state down to the deepest loaded, a digest of all that decides it.
    pub fn digests(&self) -> &[String] {
        &self.stack.digests
    }

    /// The kernels in use, such as `avx2`.
    pub fn kernels(&self) -> &'static str {
        self.kernels.name()
    }

    pub fn threads(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// The memory left on a GPU, once its work is done.
    pub fn free_bytes(&self) -> Result<Option<usize>> {
        hardware::scoped(|| hardware::free_bytes(self.kernels.storage().0))
    }

    /// After some errors a CUDA device fails at everything, until the process ends.
    pub fn is_alive(&self) -> bool {
        // Twice, since the first call may only report an earlier failure.
        (0..2).any(|_| self.free_bytes().is_ok())
    }

    /// Makes the next pass take its working memory afresh, so that it can be measured.
    pub fn release_unused(&self) -> Result<()> {
        hardware::release_unused(self.kernels.storage().0)
    }

    /// Runs the segments as one batch without padding, and returns the new pages of each. On a GPU
    /// the work may still be under way.
    ///
    /// # Panics
    /// If there is no segment, or one is empty or follows a page that is not full.
    pub fn forward(&self, segments: &[Segment]) -> Result<Vec<Vec<Page>>> {
        let branch = |&Segment { past, tokens }| Branch {
            trunk: Trunk::Pages(past),
            start: past.len() * PAGE_TOKENS,
            tokens,
        };
        let (sequences, pages) = self.run(&Vec::from_iter(segments.iter().map(branch)))?;
        let mut pages = pages.into_iter();
        let own = |sequence: &Sequence| pages.by_ref().take(sequence.new_pages().count()).collect();
        Ok(sequences.iter().map(own).collect())
    }

    /// Runs the branches as one batch, in which tokens that they share are computed once. Returns
    /// all the pages of each one's sequence, from its first token.
    ///
    /// # Panics
    /// If there is no branch, or one is empty or starts past the end of its trunk.
    pub fn forward_branches(&self, branches: &[Branch]) -> Result<Vec<Vec<Arc<Page>>>> {
        let (sequences, pages) = self.run(branches)?;
        let new: Vec<_> = pages.into_iter().map(Arc::new).collect();
        let shared = |page| match page {
            PageRef::Cached(page) => Arc::clone(page),
            PageRef::New(index) => Arc::clone(&new[index]),
        };
        Ok(sequences.iter().map(|sequence| sequence.pages().map(shared).collect()).collect())
    }

    /// The mean state of every span, in order. They are pooled on the device, and copied back at once.
    pub fn means<'a>(&self, wanted: &'a [Spans]) -> Result<Vec<Vec<f32>>> {
        hardware::scoped(|| {
            let wanted: Vec<_> = wanted.iter().filter(|of| !of.spans.is_empty()).collect();
            let means = match self.kernels.fused() {
                _ if wanted.is_empty() => return Ok(Vec::new()),
                Some(kernels) => {
                    let read = |of: &&'a Spans| Ok((self.states_of(of)?, &of.spans[..]));
                    kernels.all_means(&wanted.iter().map(read).collect::<Result<Vec<_>>>()?)?
                }
                None => self.means_in_turn(&wanted)?,
            };
            Ok(means.to_vec2()?)
        })
    }

    /// The highest value of each dimension in every span, in order.
    pub fn maxima(&self, wanted: &Spans) -> Result<Vec<Vec<f32>>> {
        let states = self.states_of(wanted)?;
        let maximum = |span: &Range<usize>| {
            let in_page = |page: usize| {
                let first = page * PAGE_TOKENS;
                let rows = span.start.max(first)..span.end.min(first + PAGE_TOKENS);
                states[page].narrow(0, rows.start - first, rows.len())?.max_keepdim(0)
            };
            let pages = (span.start / PAGE_TOKENS..span.end.div_ceil(PAGE_TOKENS)).map(in_page);
            let maxima = Tensor::cat(&pages.collect::<candle_core::Result<Vec<_>>>()?, 0)?;
            Ok(maxima.max(0)?.to_dtype(candle_core::DType::F32)?.to_vec1()?)
        };
        hardware::scoped(|| wanted.spans.iter().map(maximum).collect())
    }

    fn means_in_turn(&self, wanted: &[&Spans]) -> Result<Tensor> {
        let is_lazy = |of: &&Spans| self.lazy_exit && of.layer == self.depth();
        if let Some(kernels) = self.lazy_kernels() {
            self.finish_exits(kernels, wanted.iter().copied().filter(is_lazy))?;
        }
        let means = wanted.iter().map(|of| match is_lazy(of) {
            true => exit::means(of),
            false => Ok(self.kernels.means(&self.states_of(of)?, &of.spans)?),
        });
        Ok(Tensor::cat(&means.collect::<Result<Vec<_>>>()?, 0)?)
    }

    fn states_of<'a>(&self, &Spans { pages, layer, .. }: &Spans<'a>) -> Result<Vec<&'a Tensor>> {
        let states: Option<Vec<_>> = pages.iter().map(|page| page.tensor(layer)).collect();
        states.ok_or(Error::NoSuchLayer { layer, deepest: self.depth() })
    }

    fn depth(&self) -> usize {
        self.stack.layers.len()
    }

    fn lazy_kernels(&self) -> Option<&dyn Paged> {
        self.kernels.paged().filter(|_| self.lazy_exit)
    }

    fn run<'a>(&self, branches: &[Branch<'a>]) -> Result<(Vec<Sequence<'a>>, Vec<Page>)> {
        assert!(!branches.is_empty());
        let sequences = Sequence::of_each(branches);
        let tokens: Vec<_> = branches.iter().flat_map(|branch| branch.tokens).copied().collect();
        let pages = self.threads.install(|| hardware::scoped(|| self.pass(&tokens, &sequences)))?;
        Ok((sequences, pages))
    }

    fn pass(&self, tokens: &[u32], sequences: &[Sequence]) -> Result<Vec<Page>> {
        let (hidden, (device, _)) = (self.embed(tokens)?, self.kernels.storage());
        let (states, attention) = match self.kernels.fused() {
            Some(kernels) => self.run_fused(kernels, hidden, sequences)?,
            None => self.run_layers(hidden, sequences)?,
        };
        // Before, or a small page could be given a large buffer; and after, or a failed one be cached.
        hardware::settle(device)?;
        let new_pages = sequences.iter().flat_map(Sequence::new_pages).zip(attention.into_pages()?);
        let pages = Page::assemble(new_pages, &states, self.lazy_exit)?;
        hardware::settle(device)?;
        Ok(pages)
    }

    fn run_layers<'a>(
        &'a self,
        mut hidden: Tensor,
        sequences: &'a [Sequence],
    ) -> Result<Layers<'a>> {
        let (kernels, (device, _)) = (&*self.kernels, self.kernels.storage());
        let positions: Vec<_> = sequences.iter().flat_map(|own| own.start..own.end()).collect();
        let rotation = Rotation::new(&self.frequencies, &positions, device)?;
        let mut attention = kernels.attention(&self.config, self.depth(), sequences)?;
        let mut states = Vec::new();
        for (index, layer) in self.stack.layers.iter().enumerate() {
            states.extend(self.kept.contains(&index).then(|| (index, hidden.clone())));
            let [queries, keys, values] = layer.project(kernels, &hidden, &rotation)?;
            attention.write(index, [&keys, &values])?;
            if !self.lazy_exit || index + 1 < self.depth() {
                hidden = layer.finish(kernels, &hidden, &attention.attend(index, &queries)?)?;
            }
        }
        if !self.lazy_exit {
            states.push((self.depth(), self.deepest_state(hidden)?));
        }
        Ok((states, attention))
    }

    /// Takes the deepest layer's output.
    fn deepest_state(&self, hidden: Tensor) -> Result<Tensor> {
        let hidden = self.kernels.expose_overflow(hidden)?;
        Ok(match &self.stack.final_norm {
            Some(weight) => self.kernels.rms_norm(&hidden, weight, self.config.norm_epsilon)?,
            None => hidden,
        })
    }

    fn embed(&self, tokens: &[u32]) -> Result<Tensor> {
        let (size, (device, dtype)) = (self.config.vocabulary, self.kernels.storage());
        if let Some(&token) = tokens.iter().find(|&&token| token as usize >= size) {
            return Err(Error::UnknownToken { token, size });
        }
        Ok(self.stack.embedding.look_up(tokens, device)?.to_dtype(dtype)?)
    }
}
