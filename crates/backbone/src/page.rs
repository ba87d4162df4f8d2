use candle_core::{DType, Tensor};

use crate::kernels::KeyValues;

/// The tokens in a full page. Only the last page of a sequence holds fewer.
pub const PAGE_TOKENS: usize = 32;

/// All that a pass leaves behind for a short run of tokens. It stays on the decoder's device.
///
/// A page never changes, so sequences with a common prefix share its pages without copying.
pub struct Page {
    pub(crate) tokens: usize,
    pub(crate) key_values: Vec<KeyValues>,
    /// For each hidden state that is read, its layer and `[tokens, width]` values.
    pub(crate) states: Vec<(usize, Tensor)>,
}

impl Page {
    /// A copy of each token's hidden state, or `None` if the decoder was not loaded to read `layer`.
    pub fn states(&self, layer: usize) -> Option<Vec<Vec<f32>>> {
        self.tensor(layer)?.to_dtype(DType::F32).and_then(|states| states.to_vec2()).ok()
    }

    pub fn bytes(&self) -> usize {
        let key_values: usize = self.key_values.iter().map(KeyValues::bytes).sum();
        key_values + self.states.iter().map(|(_, states)| bytes_of(states)).sum::<usize>()
    }

    pub(crate) fn tensor(&self, layer: usize) -> Option<&Tensor> {
        self.states.iter().find(|(kept, _)| *kept == layer).map(|(_, states)| states)
    }
}

pub(crate) fn bytes_of(tensor: &Tensor) -> usize {
    tensor.elem_count() * tensor.dtype().size_in_bytes()
}
