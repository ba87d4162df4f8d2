//! One decoder layer, written once for every set of kernels.

use candle_core::Tensor;

use crate::checkpoint::{Config, Rotation, WeightReader};
use crate::error::Result;
use crate::kernels::{Cpu, Kernels, Linear, Shape};

pub(crate) struct Layer {
    config: Config,
    pub is_rotated: bool,
    pub norms: Norms,
    /// In the order of [`Layer::shapes`].
    pub dense: [Box<dyn Linear>; 4],
}

pub(crate) struct Norms {
    pub attention: Tensor,
    pub mlp: Tensor,
    /// The QK-norm weights of the queries and of the keys, `[head_width]`, in families that have
    /// them.
    pub heads: Option<[Tensor; 2]>,
}

/// A layer's tensors, before the kernels have laid them out.
pub(crate) struct LayerWeights {
    norms: Norms,
    qkv: Tensor,
    qkv_bias: Option<Tensor>,
    output: Tensor,
    output_bias: Option<Tensor>,
    gate: Tensor,
    up: Tensor,
    down: Tensor,
}

impl LayerWeights {
    /// Reads layer `index`. The order of the reads must not change, since it decides the digest.
    pub fn read(
        index: usize,
        config: &Config,
        weights: &mut WeightReader,
        kernels: &dyn Kernels,
    ) -> Result<Self> {
        let Config { width, mlp_width, head_width, .. } = *config;
        let query_width = config.query_width();
        let kv_width = config.kv_width();
        let dtype = Some(kernels.storage().1);
        let mut read = |name: &str, shape: &[usize]| {
            weights.read(&format!("layers.{index}.{name}"), shape, dtype)
        };

        let mut qkv = Vec::new();
        let mut qkv_bias = Vec::new();
        for (name, rows) in [("q", query_width), ("k", kv_width), ("v", kv_width)] {
            qkv.push(read(&format!("self_attn.{name}_proj.weight"), &[rows, width])?);
            if config.qkv_bias {
                qkv_bias.push(read(&format!("self_attn.{name}_proj.bias"), &[rows])?);
            }
        }
        let mut head_norm = |name| read(&format!("self_attn.{name}_norm.weight"), &[head_width]);
        let heads = if config.qk_norm { Some([head_norm("q")?, head_norm("k")?]) } else { None };
        let output_bias =
            config.output_bias.then(|| read("self_attn.o_proj.bias", &[width])).transpose()?;
        let attention = read("input_layernorm.weight", &[width])?;
        let output = read("self_attn.o_proj.weight", &[width, query_width])?;
        let mlp = read("post_attention_layernorm.weight", &[width])?;
        Ok(Self {
            norms: Norms { attention, mlp, heads },
            qkv: Tensor::cat(&qkv, 0)?,
            qkv_bias: config.qkv_bias.then(|| Tensor::cat(&qkv_bias, 0)).transpose()?,
            output,
            output_bias,
            gate: read("mlp.gate_proj.weight", &[mlp_width, width])?,
            up: read("mlp.up_proj.weight", &[mlp_width, width])?,
            down: read("mlp.down_proj.weight", &[width, mlp_width])?,
        })
    }

    pub fn prepare(self, index: usize, config: &Config, kernels: &dyn Kernels) -> Result<Layer> {
        let dense = [
            kernels.linear(self.qkv, self.qkv_bias)?,
            kernels.linear(self.output, self.output_bias)?,
            kernels.swiglu(self.gate, self.up)?,
            kernels.linear(self.down, None)?,
        ];
        Ok(Layer::new(index, config, self.norms, dense))
    }
}

impl Layer {
    pub fn new(index: usize, config: &Config, norms: Norms, dense: [Box<dyn Linear>; 4]) -> Self {
        let is_rotated = !config.unrotated_layers.contains(&index);
        Self { config: config.clone(), is_rotated, norms, dense }
    }

    /// The shapes of the four dense layers: QKV, attention's output, gate with up, and down.
    pub fn shapes(config: &Config) -> [Shape; 4] {
        let Config { width, mlp_width, .. } = *config;
        let plain = |inputs, outputs| Shape { inputs, outputs, gated: false };
        [
            plain(width, config.query_width() + 2 * config.kv_width()),
            plain(config.query_width(), width),
            Shape { gated: true, ..plain(width, mlp_width) },
            plain(mlp_width, width),
        ]
    }

    /// The size of the dense layers as the CPU's kernels pack them. The norms are negligible.
    pub fn packed_bytes(config: &Config, cpu: Cpu) -> u64 {
        Self::shapes(config).iter().map(|shape| shape.packed_bytes(cpu) as u64).sum()
    }

    /// The part before attention. Maps `[rows, width]` hidden states to queries of
    /// `[rows, query_width]`, and to keys and values of `[rows, kv_width]`.
    pub fn project(
        &self,
        kernels: &dyn Kernels,
        hidden: &Tensor,
        rotation: &Rotation,
    ) -> Result<[Tensor; 3]> {
        let epsilon = self.config.norm_epsilon;
        let query_width = self.config.query_width();
        let kv_width = self.config.kv_width();
        let [qkv, ..] = &self.dense;
        let qkv = qkv.apply(&kernels.rms_norm(hidden, &self.norms.attention, epsilon)?, None)?;
        let mut queries = qkv.narrow(1, 0, query_width)?;
        let mut keys = qkv.narrow(1, query_width, kv_width)?;
        if let Some([query_norm, key_norm]) = &self.norms.heads {
            queries = kernels.rms_norm(&queries, query_norm, epsilon)?;
            keys = kernels.rms_norm(&keys, key_norm, epsilon)?;
        }
        if self.is_rotated {
            queries = kernels.rope(&queries, rotation)?;
            keys = kernels.rope(&keys, rotation)?;
        }
        Ok([queries, keys, qkv.narrow(1, query_width + kv_width, kv_width)?])
    }

    /// The part after attention: the output projection of `[rows, query_width]` `attended`, and
    /// then the MLP, each added to the residual. Returns the next `[rows, width]` hidden states.
    pub fn finish(
        &self,
        kernels: &dyn Kernels,
        hidden: &Tensor,
        attended: &Tensor,
    ) -> Result<Tensor> {
        let [_, output, gate_up, down] = &self.dense;
        let hidden = output.apply(attended, Some(hidden))?;
        let normed = kernels.rms_norm(&hidden, &self.norms.mlp, self.config.norm_epsilon)?;
        Ok(down.apply(&gate_up.apply(&normed, None)?, Some(&hidden))?)
    }
}
