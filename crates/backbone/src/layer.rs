//! One decoder layer, written once against the kernel seam.

use candle_core::Tensor;

use crate::kernels::{Attention, Kernels, Linear};
use crate::rope::Rotation;
use crate::weights::WeightReader;
use crate::{Config, Result};

pub(crate) struct Layer {
    index: usize,
    config: Config,
    attention_norm: Tensor,
    qkv: Box<dyn Linear>,
    query_norm: Option<Tensor>,
    key_norm: Option<Tensor>,
    output: Box<dyn Linear>,
    mlp_norm: Tensor,
    gate_up: Box<dyn Linear>,
    down: Box<dyn Linear>,
}

impl Layer {
    /// The order of reads is part of the weights' digest.
    pub fn load(
        index: usize,
        config: &Config,
        weights: &mut WeightReader,
        kernels: &dyn Kernels,
    ) -> Result<Self> {
        let Config { width, mlp_width, head_width, .. } = *config;
        let (query_width, kv_width) = (config.heads * head_width, config.kv_heads * head_width);
        let dtype = Some(kernels.storage().1);
        let mut read = |name: &str, shape: &[usize]| {
            weights.read(&format!("layers.{index}.{name}"), shape, dtype)
        };

        let (mut qkv, mut qkv_bias) = (Vec::new(), Vec::new());
        for (name, rows) in [("q", query_width), ("k", kv_width), ("v", kv_width)] {
            qkv.push(read(&format!("self_attn.{name}_proj.weight"), &[rows, width])?);
            if config.qkv_bias {
                qkv_bias.push(read(&format!("self_attn.{name}_proj.bias"), &[rows])?);
            }
        }
        let qkv_bias = config.qkv_bias.then(|| Tensor::cat(&qkv_bias, 0)).transpose()?;
        let mut read_if = |present: bool, name: &str, width: usize| {
            present.then(|| read(name, &[width])).transpose()
        };
        let query_norm = read_if(config.qk_norm, "self_attn.q_norm.weight", head_width)?;
        let key_norm = read_if(config.qk_norm, "self_attn.k_norm.weight", head_width)?;
        let output_bias = read_if(config.output_bias, "self_attn.o_proj.bias", width)?;

        Ok(Self {
            index,
            config: config.clone(),
            query_norm,
            key_norm,
            attention_norm: read("input_layernorm.weight", &[width])?,
            qkv: kernels.linear(Tensor::cat(&qkv, 0)?, qkv_bias)?,
            output: kernels
                .linear(read("self_attn.o_proj.weight", &[width, query_width])?, output_bias)?,
            mlp_norm: read("post_attention_layernorm.weight", &[width])?,
            gate_up: kernels.swiglu(
                read("mlp.gate_proj.weight", &[mlp_width, width])?,
                read("mlp.up_proj.weight", &[mlp_width, width])?,
            )?,
            down: kernels.linear(read("mlp.down_proj.weight", &[width, mlp_width])?, None)?,
        })
    }

    /// Maps `[rows, width]` to the same.
    pub fn forward(
        &self,
        kernels: &dyn Kernels,
        hidden: &Tensor,
        rotation: &Rotation,
        attention: &mut dyn Attention,
    ) -> Result<Tensor> {
        let epsilon = self.config.norm_epsilon;
        let normed = kernels.rms_norm(hidden, &self.attention_norm, epsilon)?;
        let attended =
            self.attend(kernels, &self.qkv.apply(&normed, None)?, rotation, attention)?;
        let hidden = self.output.apply(&attended, Some(hidden))?;

        let normed = kernels.rms_norm(&hidden, &self.mlp_norm, epsilon)?;
        Ok(self.down.apply(&self.gate_up.apply(&normed, None)?, Some(&hidden))?)
    }

    fn attend(
        &self,
        kernels: &dyn Kernels,
        qkv: &Tensor,
        rotation: &Rotation,
        attention: &mut dyn Attention,
    ) -> Result<Tensor> {
        let Config { heads, kv_heads, head_width, norm_epsilon, .. } = self.config;
        let (query_width, kv_width) = (heads * head_width, kv_heads * head_width);
        let rotated = |heads: Tensor, norm: &Option<Tensor>| match norm {
            Some(norm) => kernels.rope(&kernels.rms_norm(&heads, norm, norm_epsilon)?, rotation),
            None => kernels.rope(&heads, rotation),
        };
        let queries = rotated(qkv.narrow(1, 0, query_width)?, &self.query_norm)?;
        let keys = rotated(qkv.narrow(1, query_width, kv_width)?, &self.key_norm)?;
        let values = qkv.narrow(1, query_width + kv_width, kv_width)?;

        Ok(attention.attend(self.index, [&queries, &keys, &values])?)
    }
}
