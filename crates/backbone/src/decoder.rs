//! The stack of layers, cut at the deepest hidden state that is read.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use candle_core::Tensor;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::kernels::{Kernels, Sequence};
use crate::layer::Layer;
use crate::rope::Rotation;
use crate::weights::WeightReader;
use crate::{Backend, Checkpoint, Config, Error, PAGE_TOKENS, Page, Result, hardware};

/// New tokens of one sequence, after the full pages already computed for it.
pub struct Segment<'a> {
    pub past: &'a [Arc<Page>],
    pub tokens: &'a [u32],
}

/// Runs of a sequence's tokens, to be averaged at one layer.
pub struct Spans<'a> {
    pub pages: &'a [Arc<Page>],
    pub layer: usize,
    pub spans: Vec<Range<usize>>,
}

/// A frozen backbone. It keeps no state between calls.
///
/// Layer `k` is transformers' `hidden_states[k]`: 0 is the embedding, and only the full model's
/// last has the final norm.
pub struct Decoder {
    config: Config,
    taps: BTreeSet<usize>,
    embedding: Tensor,
    layers: Vec<Layer>,
    final_norm: Option<Tensor>,
    frequencies: Vec<f32>,
    digests: Vec<String>,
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
        let kernels = backend.kernels()?;
        let (device, dtype) = kernels.storage();

        let mut weights = WeightReader::new(checkpoint, device);
        // Only the rows that are looked up are converted, which halves the largest tensor in f32.
        let embedding =
            weights.read("embed_tokens.weight", &[config.vocabulary, config.width], None)?;
        let mut digests = vec![weights.digest_so_far()];
        let (mut layers, mut final_norm) = (Vec::new(), None);
        for index in 0..depth {
            layers.push(threads.install(|| Layer::load(index, &config, &mut weights, &*kernels))?);
            if layers.len() == config.layers {
                final_norm = Some(weights.read("norm.weight", &[config.width], Some(dtype))?);
            }
            digests.push(weights.digest_so_far());
        }
        let frequencies = config.rope.frequencies(config.head_width);
        let taps = taps.clone();
        Ok(Self {
            config,
            taps,
            embedding,
            layers,
            final_norm,
            frequencies,
            digests,
            kernels,
            threads,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// For each hidden state down to the deepest loaded, a digest of all that decides it.
    pub fn digests(&self) -> &[String] {
        &self.digests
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
        hardware::free_bytes(self.kernels.storage().0)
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
        assert!(!segments.is_empty());
        let (mut tokens, mut positions, mut sequences) = (Vec::new(), Vec::new(), Vec::new());
        for &Segment { past, tokens: new } in segments {
            assert!(!new.is_empty() && past.iter().all(|page| page.tokens == PAGE_TOKENS));
            sequences.push(Sequence { first_row: tokens.len(), rows: new.len(), past });
            tokens.extend(new);
            positions.extend((past.len() * PAGE_TOKENS..).take(new.len()));
        }
        let pages = self.threads.install(|| self.run_layers(&tokens, &positions, &sequences))?;
        let mut pages = pages.into_iter();
        Ok(sequences.iter().map(|own| pages.by_ref().take(own.pages().count()).collect()).collect())
    }

    /// The mean state of every span, in order. They are pooled on the device, and copied back at once.
    pub fn means(&self, wanted: &[Spans]) -> Result<Vec<Vec<f32>>> {
        let mut means = Vec::new();
        for &Spans { pages, layer, ref spans } in wanted.iter().filter(|of| !of.spans.is_empty()) {
            let states: Option<Vec<_>> = pages.iter().map(|page| page.tensor(layer)).collect();
            let states = states.ok_or(Error::NoSuchLayer { layer, deepest: self.layers.len() })?;
            means.push(self.kernels.means(&states, spans)?);
        }
        Ok(if means.is_empty() { Vec::new() } else { Tensor::cat(&means, 0)?.to_vec2()? })
    }

    fn run_layers(
        &self,
        tokens: &[u32],
        positions: &[usize],
        sequences: &[Sequence],
    ) -> Result<Vec<Page>> {
        let (kernels, (device, _)) = (&*self.kernels, self.kernels.storage());
        let rotation = Rotation::new(&self.frequencies, positions, device)?;
        let mut attention = kernels.attention(&self.config, self.layers.len(), sequences)?;
        let (mut hidden, mut tapped) = (self.embed(tokens)?, Vec::new());
        for (index, layer) in self.layers.iter().enumerate() {
            tapped.extend(self.taps.contains(&index).then(|| (index, hidden.clone())));
            hidden = layer.forward(kernels, &hidden, &rotation, &mut *attention)?;
        }
        hidden = kernels.expose_overflow(hidden)?;
        if let Some(weight) = &self.final_norm {
            hidden = kernels.rms_norm(&hidden, weight, self.config.norm_epsilon)?;
        }
        tapped.push((self.layers.len(), hidden));

        // Before, or a small page could be given a large buffer; and after, or a failed one be cached.
        hardware::settle(device)?;
        let (mut pages, mut row) = (Vec::new(), 0);
        let sizes = sequences.iter().flat_map(Sequence::pages);
        for ((_, tokens), key_values) in sizes.zip(attention.into_pages()?) {
            // Copied, since a view would keep the whole batch alive.
            let own = |(layer, all): &(_, Tensor)| {
                Ok((*layer, all.narrow(0, row, tokens)?.force_contiguous()?))
            };
            pages.push(Page {
                tokens,
                key_values,
                states: tapped.iter().map(own).collect::<Result<_>>()?,
            });
            row += tokens;
        }
        hardware::settle(device)?;
        Ok(pages)
    }

    fn embed(&self, tokens: &[u32]) -> Result<Tensor> {
        let (size, (device, dtype)) = (self.config.vocabulary, self.kernels.storage());
        if let Some(&token) = tokens.iter().find(|&&token| token as usize >= size) {
            return Err(Error::UnknownToken { token, size });
        }
        Ok(self.embedding.index_select(&Tensor::new(tokens, device)?, 0)?.to_dtype(dtype)?)
    }
}
