//! One pass's pages, and the tables through which the kernels reach every token of its sequences.

use std::f32::consts::LOG2_E;

use candle_core::{DType, Result, Tensor};

use super::gpu::Gpu;
use super::launches::{ATTENTION_THREADS, Attend, Rotate, Row};
use super::tiles;
use crate::checkpoint::Config;
use crate::kernels::interface::{Attention, DenseOutput};
use crate::paging::{KeyValues, PageRef, Sequence, bytes_of};

/// A page's keys and values. A branch that starts inside a page points to its trunk's first tokens,
/// and does not copy them.
#[derive(Default)]
pub(crate) struct ScatteredPage {
    /// For each token, where its keys and values begin. Those of all layers follow one another.
    pub(super) addresses: Vec<u64>,
    /// What those point into, each with the first of the page's tokens that it holds.
    pub(super) storage: Vec<(usize, Tensor)>,
}

impl ScatteredPage {
    /// The size of all the buffers that this page keeps alive, though a trunk's page may count some
    /// too.
    pub fn bytes(&self) -> usize {
        self.storage.iter().map(|(_, tensor)| bytes_of(tensor)).sum()
    }

    fn prefix(&self, tokens: usize) -> Self {
        let storage = self.storage.iter().filter(|(first, _)| *first < tokens).cloned().collect();
        Self { addresses: self.addresses[..tokens].to_vec(), storage }
    }

    fn resolve<'a>(page: PageRef<'a>, new: &'a [Self]) -> Result<&'a Self> {
        match page {
            PageRef::New(index) => Ok(&new[index]),
            PageRef::Cached(page) => page.all_layers(),
        }
    }
}

pub(crate) struct Batch<'a> {
    gpu: &'a dyn Gpu,
    config: &'a Config,
    pages: Vec<ScatteredPage>,
    tokens: Tensor,
    rows: Tensor,
    tiles: Tensor,
    tile_count: usize,
    partials: Tensor,
    arrivals: Tensor,
}

impl<'a> Batch<'a> {
    /// Makes all the pass's copies to the device, so that its layers need none.
    pub(super) fn new(
        gpu: &'a dyn Gpu,
        config: &'a Config,
        depth: usize,
        sequences: &[Sequence],
    ) -> Result<Self> {
        let token_width = 2 * depth.max(1) * config.kv_width();
        let mut pages = Vec::new();
        let mut tokens = Vec::new();
        let mut rows = Vec::new();
        for sequence in sequences {
            for new in sequence.new_pages() {
                let mut page = match new.carried {
                    Some((trunk, count)) => ScatteredPage::resolve(trunk, &pages)?.prefix(count),
                    None => ScatteredPage::default(),
                };
                let buffer = gpu.allocate((new.rows.len(), token_width), DType::BF16)?;
                let addresses =
                    (gpu.address(&buffer)?..).step_by(token_width * DType::BF16.size_in_bytes());
                page.storage.push((page.addresses.len(), buffer));
                page.addresses.extend(addresses.take(new.rows.len()));
                pages.push(page);
            }
            let first_token = tokens.len();
            for page in sequence.pages() {
                tokens.extend(&ScatteredPage::resolve(page, &pages)?.addresses);
            }
            assert_eq!(tokens.len(), first_token + sequence.end());
            let row = |position| Row {
                position: position as u32,
                token: (first_token + position) as u32,
            };
            rows.extend((sequence.start..sequence.end()).map(row));
        }
        let (tiles, slots) = tiles::plan(config, sequences);
        let blocks = slots.max(1) * config.kv_heads;
        let threads = ATTENTION_THREADS as usize;
        // A thread has half of a head's width, and a largest score and a weight for its two
        // queries.
        let fields = Attend::padded(config.head_width) / 2 + 4;
        Ok(Self {
            gpu,
            config,
            pages,
            tokens: gpu.upload::<u64>(&tokens)?,
            rows: gpu.upload(&rows)?,
            tiles: gpu.upload(&tiles)?,
            tile_count: tiles.len(),
            partials: gpu.allocate((blocks, fields * threads), DType::F32)?,
            arrivals: Tensor::zeros((blocks, threads / 32), DType::U32, gpu.device())?,
        })
    }

    /// Applies the bias, QK-norm and RoPE to `[rows, query_width + 2 * kv_width]` `qkv`. The
    /// queries change in place, and the keys and values are written to the new pages.
    pub fn rotate(
        &self,
        layer: usize,
        qkv: &DenseOutput,
        norms: Option<&[Tensor; 2]>,
        frequencies: Option<&Tensor>,
    ) -> Result<()> {
        let Self { gpu, config, .. } = *self;
        let arguments = Rotate {
            qkv: gpu.address(&qkv.values)?,
            bias: gpu.address_or_null(qkv.bias)?,
            query_norm: gpu.address_or_null(norms.map(|[query, _]| query))?,
            key_norm: gpu.address_or_null(norms.map(|[_, key]| key))?,
            frequencies: gpu.address_or_null(frequencies)?,
            rows: gpu.address(&self.rows)?,
            tokens: gpu.address(&self.tokens)?,
            layer_offset: self.offset_of(layer),
            heads: config.heads as u32,
            kv_heads: config.kv_heads as u32,
            head_width: config.head_width as u32,
            epsilon: config.norm_epsilon,
            padding: 0,
        };
        arguments.launch(gpu, qkv.values.dim(0)?)
    }

    fn offset_of(&self, layer: usize) -> u32 {
        (2 * layer * self.config.kv_width()) as u32
    }
}

impl Attention for Batch<'_> {
    fn write(&mut self, layer: usize, [keys, values]: [&Tensor; 2]) -> Result<()> {
        let queries =
            Tensor::zeros((keys.dim(0)?, self.config.query_width()), keys.dtype(), keys.device())?;
        let values = Tensor::cat(&[&queries, keys, values], 1)?.contiguous()?;
        self.rotate(layer, &DenseOutput { values, bias: None }, None, None)
    }

    /// The queries may be the first columns of wider rows.
    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor> {
        let Self { gpu, config, .. } = *self;
        let output = gpu.allocate((queries.dim(0)?, config.query_width()), DType::BF16)?;
        let arguments = Attend {
            queries: gpu.address(queries)?,
            output: gpu.address(&output)?,
            tokens: gpu.address(&self.tokens)?,
            tiles: gpu.address(&self.tiles)?,
            partials: gpu.address(&self.partials)?,
            arrivals: gpu.address(&self.arrivals)?,
            query_stride: queries.stride()[0] as u32,
            layer_offset: self.offset_of(layer),
            kv_heads: config.kv_heads as u32,
            group: (config.heads / config.kv_heads) as u32,
            head_width: config.head_width as u32,
            scale: LOG2_E / (config.head_width as f32).sqrt(),
        };
        arguments.launch(gpu, self.tile_count)?;
        Ok(output)
    }

    fn into_pages(self: Box<Self>) -> Result<Vec<Vec<KeyValues>>> {
        Ok(self.pages.into_iter().map(|page| vec![KeyValues::new(page.bytes(), page)]).collect())
    }
}
