//! Reads single rows of the LM head, which turn a final hidden state into those tokens' logits.

use candle_core::{DType, Device};

use super::folder::Checkpoint;
use super::reader::WeightReader;
use crate::error::Result;

impl Checkpoint {
    /// The file that holds the LM head.
    pub fn head_file(&self) -> Option<&str> {
        self.file_holding(self.head_name())
    }

    /// The LM head's row for each of `tokens`: its dot product with the final state is the logit.
    pub fn head_rows(&self, tokens: &[u32]) -> Result<Vec<Vec<f32>>> {
        let shape = [self.config().vocabulary, self.config().width];
        let head = WeightReader::new(self, &Device::Cpu).read(self.head_name(), &shape, None)?;
        let row = |&token: &u32| Ok(head.get(token as usize)?.to_dtype(DType::F32)?.to_vec1()?);
        tokens.iter().map(row).collect()
    }

    fn head_name(&self) -> &'static str {
        if self.config().tied_head { "embed_tokens.weight" } else { "lm_head.weight" }
    }
}
