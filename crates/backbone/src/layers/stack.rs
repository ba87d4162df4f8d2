//! A decoder's weights, from the embedding down to the deepest layer that is read.

use candle_core::{DType, Device, Tensor};

use super::layer::{Layer, LayerWeights};
use super::section_file::Section;
use crate::checkpoint::{Checkpoint, Config, WeightReader};
use crate::error::Result;
use crate::kernels::Kernels;

pub(crate) struct Stack {
    pub embedding: Embedding,
    pub layers: Vec<Layer>,
    pub final_norm: Option<Tensor>,
    /// For each hidden state, a digest of the config and the weights that it depends on.
    pub digests: Vec<String>,
}

/// The `[vocabulary, width]` table. It keeps its saved type, and only the rows in use are
/// converted.
pub(crate) enum Embedding {
    Loaded(Tensor),
    /// Only the rows that are looked up take memory.
    Mapped {
        rows: Section,
        dtype: DType,
        width: usize,
    },
}

/// The weights between one hidden state and the next, as the checkpoint has them.
pub(crate) enum StateWeights {
    Embedding(Tensor),
    /// The full model's last layer comes with the final norm.
    Layer(Box<LayerWeights>, Option<Tensor>),
}

impl StateWeights {
    /// Reads the weights that produce hidden state `state`. The reader must have read those of all
    /// earlier states, since its digest is cumulative.
    pub fn read(
        state: usize,
        config: &Config,
        weights: &mut WeightReader,
        kernels: &dyn Kernels,
    ) -> Result<Self> {
        let Some(index) = state.checked_sub(1) else {
            let shape = [config.vocabulary, config.width];
            return Ok(Self::Embedding(weights.read("embed_tokens.weight", &shape, None)?));
        };
        let layer = LayerWeights::read(index, config, weights, kernels)?;
        let norm = || weights.read("norm.weight", &[config.width], Some(kernels.storage().1));
        Ok(Self::Layer(Box::new(layer), (state == config.layers).then(norm).transpose()?))
    }
}

impl Stack {
    /// Converts the checkpoint into memory, and calls `progress` with each hidden state reached.
    pub fn read(
        checkpoint: &Checkpoint,
        depth: usize,
        kernels: &dyn Kernels,
        progress: impl Fn(usize),
    ) -> Result<Self> {
        let config = checkpoint.config();
        let mut weights = WeightReader::new(checkpoint, kernels.storage().0);
        let mut embedding = None;
        let mut final_norm = None;
        let mut layers = Vec::new();
        let mut digests = Vec::new();
        for state in 0..=depth {
            match StateWeights::read(state, config, &mut weights, kernels)? {
                StateWeights::Embedding(table) => embedding = Some(Embedding::Loaded(table)),
                StateWeights::Layer(layer, norm) => {
                    layers.push(layer.prepare(layers.len(), config, kernels)?);
                    final_norm = norm;
                }
            }
            digests.push(weights.digest_so_far());
            progress(state);
        }
        Ok(Self { embedding: embedding.expect("state 0 was read"), layers, final_norm, digests })
    }
}

impl Embedding {
    /// The rows of `tokens`, which must all be in the vocabulary.
    pub fn look_up(&self, tokens: &[u32], device: &Device) -> Result<Tensor> {
        Ok(match self {
            Self::Loaded(table) => table.index_select(&Tensor::new(tokens, device)?, 0)?,
            Self::Mapped { rows, dtype, width } => {
                let row_bytes = width * dtype.size_in_bytes();
                let row = |&token: &u32| &rows.as_ref()[token as usize * row_bytes..][..row_bytes];
                let bytes = tokens.iter().map(row).collect::<Vec<_>>().concat();
                Tensor::from_raw_buffer(&bytes, *dtype, &[tokens.len(), *width], device)?
            }
        })
    }
}
