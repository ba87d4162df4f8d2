//! The decoder: loading it, and running a forward pass down to the deepest hidden state that is
//! read.

mod fused;
mod lazy_exit;
mod pooling;

use std::any::Any;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use candle_core::Tensor;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::Backend;
use crate::checkpoint::{Checkpoint, Config, Rotation};
use crate::device::gpu;
use crate::error::{Error, Result};
use crate::kernels::{Attention, Cpu, Fused, Kernels};
use crate::layers::{PackedWeights, Stack};
use crate::paging::{Branch, PAGE_TOKENS, Page, PageRef, Segment, Sequence, Trunk, assemble_pages};

/// The choices in loading a decoder that change its cost, and not its results.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct LoadOptions<'a> {
    /// A folder to keep integer weights in, so that a later load maps them and converts nothing.
    pub packed_weights: Option<&'a Path>,
    /// On the CPU, finish the deepest layer only for the tokens that [`Decoder::means`] is asked
    /// for. That pays where they are few. [`Page::states`] then lacks that layer.
    pub lazy_exit: bool,
    /// Called with the fraction of the weights that has been converted, if any need converting.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

/// The kept hidden states by layer, each `[rows, width]`, and the attention that holds the new keys
/// and values.
type PassOutput<'a> = (Vec<(usize, Tensor)>, Box<dyn Attention + 'a>);

/// A frozen backbone. It keeps no state between calls.
///
/// Layer `k` is transformers' `hidden_states[k]`: 0 is the embedding, and only the full model's
/// last has the final norm.
pub struct Decoder {
    config: Config,
    /// The hidden states that pages keep for every token.
    kept_layers: BTreeSet<usize>,
    lazy_exit: bool,
    stack: Stack,
    frequencies: Vec<f32>,
    kernels: Box<dyn Kernels>,
    threads: ThreadPool,
}

impl Decoder {
    /// Loads the weights that the hidden states in `taps` depend on, and nothing deeper.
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

    /// Loads a decoder on the given kernels, with one thread and no options.
    pub(crate) fn with_kernels(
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
            options.progress.inspect(|report| report((state + 1) as f64 / (depth + 1) as f64));
        };
        // Only integer weights are packed, since f32 would take twice the checkpoint's room. Random
        // weights have no files to name them by.
        let integers = cpu.filter(|cpu| cpu.precision.is_integer());
        let folder = options.packed_weights.filter(|_| checkpoint.folder.is_some());
        let stack = threads.install(|| match folder.zip(integers) {
            Some((folder, cpu)) => PackedWeights { folder, checkpoint, cpu }.load(depth, progress),
            None => {
                gpu::with_autorelease_pool(|| Stack::read(checkpoint, depth, &*kernels, progress))
            }
        })?;

        let lazy_exit = options.lazy_exit && depth > 0 && kernels.paged().is_some();
        let mut kept_layers = taps.clone();
        if lazy_exit {
            kept_layers.remove(&depth);
            kept_layers.insert(depth - 1);
        } else {
            kept_layers.insert(depth);
        }
        let frequencies = config.rope.frequencies(config.head_width);
        Ok(Self { config, kept_layers, lazy_exit, stack, frequencies, kernels, threads })
    }

    /// The backbone's shape.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// For each loaded hidden state, a digest of the config and the weights that it depends on.
    pub fn digests(&self) -> &[String] {
        &self.stack.digests
    }

    /// The kernels in use, such as `avx2`.
    pub fn kernels(&self) -> &'static str {
        self.kernels.name()
    }

    /// The number of compute threads.
    pub fn threads(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// Waits for a GPU to finish its work, and returns its free memory. It is `None` on the CPU.
    pub fn free_bytes(&self) -> Result<Option<usize>> {
        gpu::with_autorelease_pool(|| gpu::free_bytes(self.kernels.storage().0))
    }

    /// Whether the device still works. After some errors, CUDA fails every call until the process
    /// ends.
    pub fn is_alive(&self) -> bool {
        // Try twice, since the first call may only report an earlier failure.
        (0..2).any(|_| self.free_bytes().is_ok())
    }

    /// Frees a GPU's pooled working memory, so that the next pass's use can be measured.
    pub fn release_unused(&self) -> Result<()> {
        gpu::release_unused(self.kernels.storage().0)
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
        let new_pages =
            |sequence: &Sequence| pages.by_ref().take(sequence.new_pages().count()).collect();
        Ok(sequences.iter().map(new_pages).collect())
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

    fn depth(&self) -> usize {
        self.stack.layers.len()
    }

    fn fused_kernels(&self) -> Option<&Fused> {
        (&*self.kernels as &dyn Any).downcast_ref()
    }

    fn run<'a>(&self, branches: &[Branch<'a>]) -> Result<(Vec<Sequence<'a>>, Vec<Page>)> {
        assert!(!branches.is_empty());
        let sequences = Sequence::from_branches(branches);
        let tokens: Vec<_> = branches.iter().flat_map(|branch| branch.tokens).copied().collect();
        let pages = self
            .threads
            .install(|| gpu::with_autorelease_pool(|| self.pass(&tokens, &sequences)))?;
        Ok((sequences, pages))
    }

    fn pass(&self, tokens: &[u32], sequences: &[Sequence]) -> Result<Vec<Page>> {
        let hidden = self.embed(tokens)?;
        let (device, _) = self.kernels.storage();
        let (states, attention) = match self.fused_kernels() {
            Some(kernels) => self.run_fused(kernels, hidden, sequences)?,
            None => self.run_layers(hidden, sequences)?,
        };
        // Metal is synchronised before the pages are made, so that a small page is not given a
        // large buffer, and again afterwards, so that the pages of a failed pass are never cached.
        gpu::synchronize_metal(device)?;
        let new_pages = sequences.iter().flat_map(Sequence::new_pages).zip(attention.into_pages()?);
        let pages = assemble_pages(new_pages, &states, self.lazy_exit)?;
        gpu::synchronize_metal(device)?;
        Ok(pages)
    }

    fn run_layers<'a>(
        &'a self,
        mut hidden: Tensor,
        sequences: &'a [Sequence],
    ) -> Result<PassOutput<'a>> {
        let kernels = &*self.kernels;
        let (device, _) = self.kernels.storage();
        let positions: Vec<_> =
            sequences.iter().flat_map(|sequence| sequence.start..sequence.end()).collect();
        let rotation = Rotation::new(&self.frequencies, &positions, device)?;
        let mut attention = kernels.attention(&self.config, self.depth(), sequences)?;
        let mut states = Vec::new();
        for (index, layer) in self.stack.layers.iter().enumerate() {
            states.extend(self.kept_layers.contains(&index).then(|| (index, hidden.clone())));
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

    /// Turns the deepest layer's output into its hidden state. Only the full model has a final
    /// norm.
    fn deepest_state(&self, hidden: Tensor) -> Result<Tensor> {
        let hidden = self.kernels.expose_overflow(hidden)?;
        Ok(match &self.stack.final_norm {
            Some(weight) => self.kernels.rms_norm(&hidden, weight, self.config.norm_epsilon)?,
            None => hidden,
        })
    }

    fn embed(&self, tokens: &[u32]) -> Result<Tensor> {
        let size = self.config.vocabulary;
        let (device, dtype) = self.kernels.storage();
        if let Some(&token) = tokens.iter().find(|&&token| token as usize >= size) {
            return Err(Error::UnknownToken { token, size });
        }
        Ok(self.stack.embedding.look_up(tokens, device)?.to_dtype(dtype)?)
    }
}
