//! The forward pass on the fused CUDA kernels: nine launches a layer, and no wait for the device.

use candle_core::Tensor;

use super::{Decoder, PassOutput};
use crate::error::Result;
use crate::kernels::{Attention, DenseOutput, Fused};
use crate::paging::Sequence;

impl Decoder {
    pub(super) fn run_fused<'a>(
        &'a self,
        kernels: &'a Fused,
        mut hidden: Tensor,
        sequences: &[Sequence],
    ) -> Result<PassOutput<'a>> {
        let batch = kernels.batch(&self.config, self.depth(), sequences)?;
        let frequencies = Tensor::new(&self.frequencies[..], hidden.device())?;
        let epsilon = self.config.norm_epsilon;
        // Each layer's output is added to the residual by the next layer's norm.
        let mut update: Option<DenseOutput> = None;
        let mut states = Vec::new();
        for (index, layer) in self.stack.layers.iter().enumerate() {
            let [qkv, output, gate_up, down] = &layer.dense;
            let norms = &layer.norms;
            let [input, normed] =
                kernels.add_norm(&hidden, update.as_ref(), &norms.attention, epsilon)?;
            let qkv = qkv.product(&normed)?;
            batch.rotate(
                index,
                &qkv,
                norms.heads.as_ref(),
                layer.is_rotated.then_some(&frequencies),
            )?;
            let attended = output.product(&batch.attend(index, &qkv.values)?)?;
            let [sum, normed] = kernels.add_norm(&input, Some(&attended), &norms.mlp, epsilon)?;
            hidden = sum;
            update = Some(down.product(&gate_up.apply(&normed, None)?)?);
            states.extend(self.kept_layers.contains(&index).then_some((index, input)));
        }
        if let Some(update) = update {
            hidden = (hidden + update.values)?;
        }
        states.push((self.depth(), self.deepest_state(hidden)?));
        Ok((states, Box::new(batch)))
    }
}
