//! Pages: the keys, values and hidden states that a forward pass keeps for a run of tokens.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use candle_core::{DType, Error, Result, Tensor};

/// The tokens in a full page. Only the last page of a sequence holds fewer.
pub const PAGE_TOKENS: usize = 32;

/// The keys, values and tapped hidden states of up to [`PAGE_TOKENS`] tokens, on the decoder's
/// device.
///
/// A page never changes, so sequences with a common prefix share its pages without copying.
pub struct Page {
    pub(crate) tokens: usize,
    /// One entry for each layer, or a single one for all layers, as the kernels choose.
    pub(crate) key_values: Vec<KeyValues>,
    /// For each hidden state that is kept whole, its layer and `[tokens, width]` values.
    pub(crate) states: Vec<(usize, Tensor)>,
    /// Under a lazy exit, each token's deepest state, computed when it is first read. Otherwise
    /// empty.
    pub(crate) exits: Vec<OnceLock<Vec<f32>>>,
}

/// Ranges of a sequence's tokens, each to be pooled at one layer.
pub struct Spans<'a> {
    /// All the pages of the sequence, from its first token.
    pub pages: &'a [Arc<Page>],
    /// The hidden state to pool.
    pub layer: usize,
    /// The ranges of positions. None may be empty.
    pub spans: Vec<Range<usize>>,
}

/// Keys and values, in a layout that only the kernels that wrote them understand.
pub(crate) struct KeyValues {
    contents: Box<dyn Any + Send + Sync>,
    bytes: usize,
}

impl KeyValues {
    pub fn new(bytes: usize, contents: impl Any + Send + Sync) -> Self {
        Self { contents: Box::new(contents), bytes }
    }

    /// Returns the contents, or an error if they have another layout than `T`.
    pub fn downcast<T: Any>(&self) -> Result<&T> {
        self.contents.downcast_ref().ok_or_else(foreign_page)
    }
}

impl Page {
    /// A copy of each token's hidden state, or `None` if the page does not keep all of `layer`.
    pub fn states(&self, layer: usize) -> Option<Vec<Vec<f32>>> {
        self.tensor(layer)?.to_dtype(DType::F32).and_then(|states| states.to_vec2()).ok()
    }

    /// The page's size in memory, counting the deepest states that a lazy exit may yet add.
    pub fn bytes(&self) -> usize {
        let key_values: usize = self.key_values.iter().map(|layer| layer.bytes).sum();
        let layers = self.states.len() + usize::from(!self.exits.is_empty());
        key_values + layers * self.states.first().map_or(0, |(_, states)| bytes_of(states))
    }

    /// The keys and values of every layer, for kernels that keep them together in one `T`.
    pub(crate) fn all_layers<T: Any>(&self) -> Result<&T> {
        let [all] = &self.key_values[..] else { return Err(foreign_page()) };
        all.downcast()
    }

    /// The `[tokens, width]` hidden states at `layer`, if the page keeps them.
    pub(crate) fn tensor(&self, layer: usize) -> Option<&Tensor> {
        self.states.iter().find(|(kept, _)| *kept == layer).map(|(_, states)| states)
    }
}

pub(crate) fn bytes_of(tensor: &Tensor) -> usize {
    tensor.elem_count() * tensor.dtype().size_in_bytes()
}

fn foreign_page() -> Error {
    Error::msg("a page of other kernels")
}
