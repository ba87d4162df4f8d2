//! A LoRA adapter as PEFT saves it, which is merged into the weights as they are read.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::config::Config;
use crate::error::{Error, Result};

const PROJECTIONS: [&str; 7] = [
    "self_attn.q_proj",
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.o_proj",
    "mlp.gate_proj",
    "mlp.up_proj",
    "mlp.down_proj",
];
/// Settings under which an adapter is more than a low-rank update of the published weights.
const UNSUPPORTED: [&str; 5] =
    ["alora_invocation_tokens", "layer_replication", "target_parameters", "use_dora", "use_qalora"];

/// Low-rank updates of a backbone's dense layers.
#[derive(Clone, Debug)]
pub struct LoraAdapter {
    /// The updates, by the name of the weight that each is added to.
    updates: HashMap<String, LowRankUpdate>,
    /// A digest of the adapter's two files.
    pub(crate) digest: [u8; 32],
}

#[derive(Clone, Debug)]
pub(crate) struct LowRankUpdate {
    /// LoRA's A: `[rank, inputs]`.
    down: Tensor,
    /// LoRA's B, with the adapter's scale folded in: `[outputs, rank]`.
    up: Tensor,
}

#[derive(Deserialize)]
struct PeftConfig {
    peft_type: String,
    lora_alpha: Option<f64>,
    alpha_pattern: Option<Map<String, Value>>,
    use_rslora: Option<bool>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl LoraAdapter {
    /// The file that holds an adapter's settings.
    pub const CONFIG: &str = "adapter_config.json";
    /// The file that holds its tensors.
    pub const WEIGHTS: &str = "adapter_model.safetensors";

    /// Opens the adapter in `folder`, for a backbone of this `config`.
    pub fn open(folder: &Path, config: &Config) -> Result<Self> {
        let settings_path = folder.join(Self::CONFIG);
        let weights_path = folder.join(Self::WEIGHTS);
        let read = |path| fs::read(path).map_err(|error| Error::file(path, error));
        let text = read(&settings_path)?;
        let bytes = read(&weights_path)?;
        let settings: PeftConfig =
            serde_json::from_slice(&text).map_err(|error| Error::file(&settings_path, error))?;
        settings.check()?;
        let tensors = candle_core::safetensors::load_buffer(&bytes, &Device::Cpu)
            .map_err(|error| Error::file(&weights_path, error))?;

        let mut updates = HashMap::new();
        for (name, tensor) in &tensors {
            let (module, weight) = target_of(name, config)?;
            let factor = |letter| tensors.get(&format!("{module}.lora_{letter}.weight"));
            let (down, up) =
                factor("A").zip(factor("B")).ok_or_else(|| tensor_error(name, "has no partner"))?;
            if tensor.id() == down.id() {
                let scale = settings.scale(module, down.dims2()?.0)?;
                let up = (up.to_dtype(DType::F32)? * scale)?;
                updates.insert(weight, LowRankUpdate { down: down.to_dtype(DType::F32)?, up });
            }
        }
        if updates.is_empty() {
            return Err(Error::file(&weights_path, "it has no tensors"));
        }
        Ok(Self {
            updates,
            digest: Sha256::new_with_prefix(text).chain_update(bytes).finalize().into(),
        })
    }

    pub(crate) fn update_of(&self, weight: &str) -> Option<&LowRankUpdate> {
        self.updates.get(weight)
    }
}

impl LowRankUpdate {
    /// Returns `weight + B · A`, and hashes the update into `digest`. `weight` is f32, on the CPU.
    pub fn merge(&self, name: &str, weight: &Tensor, digest: &mut Sha256) -> Result<Tensor> {
        let (outputs, rank) = self.up.dims2()?;
        let (same_rank, inputs) = self.down.dims2()?;
        if weight.dims() != [outputs, inputs] || rank != same_rank {
            let shapes = format!("is {:?}, and its update {:?}", weight.dims(), [outputs, inputs]);
            return Err(tensor_error(
                name,
                &format!("{shapes}; the adapter is for another backbone"),
            ));
        }
        for factor in [&self.down, &self.up] {
            let values = factor.flatten_all()?.to_vec1::<f32>()?;
            digest.update(bytemuck::cast_slice(&values));
        }
        Ok((weight + self.up.matmul(&self.down)?)?)
    }
}

impl PeftConfig {
    fn check(&self) -> Result<()> {
        let refuse = |what: &str| Err(Error::Adapter(format!("{what}; merge it with PEFT first")));
        if self.peft_type != "LORA" {
            return refuse(&format!("it is {}, and only LORA is read", self.peft_type));
        }
        let is_set = |name: &&&str| match self.others.get(**name) {
            Some(Value::Array(items)) => !items.is_empty(),
            value => value.is_some_and(|value| !value.is_null() && value != false),
        };
        if let Some(name) = UNSUPPORTED.iter().find(is_set) {
            return refuse(&format!("it sets {name}"));
        }
        match self.others.get("init_lora_weights").and_then(Value::as_str) {
            None | Some("gaussian" | "eva" | "orthogonal") => Ok(()),
            Some(name) => refuse(&format!("its initialisation, {name}, changes the backbone too")),
        }
    }

    fn scale(&self, module: &str, rank: usize) -> Result<f64> {
        // PEFT's own default.
        let mut alpha = self.lora_alpha.unwrap_or(8.0);
        for (pattern, module_alpha) in self.alpha_pattern.iter().flatten() {
            let matcher = Regex::new(&format!(r"^base_model\.model\.(.*\.)?({pattern})$"))
                .map_err(|_| Error::Adapter(format!("its alpha_pattern {pattern} is not valid")))?;
            if matcher.is_match(module) {
                alpha = module_alpha.as_f64().unwrap_or(alpha);
                break;
            }
        }
        Ok(alpha / if self.use_rslora == Some(true) { (rank as f64).sqrt() } else { rank as f64 })
    }
}

/// For a tensor such as `base_model.model.model.layers.3.mlp.up_proj.lora_A.weight`, its module
/// and the name of the weight that it updates.
fn target_of<'a>(name: &'a str, config: &Config) -> Result<(&'a str, String)> {
    let parsed = || {
        let module = name.strip_suffix(".lora_A.weight").or(name.strip_suffix(".lora_B.weight"))?;
        let (layer, projection) = module.split_once(".layers.")?.1.split_once('.')?;
        let layer: usize = layer.parse().ok()?;
        PROJECTIONS.contains(&projection).then_some((module, layer, projection))
    };
    let other =
        || tensor_error(name, "is no LoRA update of a dense layer; merge it with PEFT first");
    let (module, layer, projection) = parsed().ok_or_else(other)?;
    if layer >= config.layers {
        return Err(tensor_error(
            name,
            "is past the last layer; the adapter is for another backbone",
        ));
    }
    Ok((module, format!("layers.{layer}.{projection}.weight")))
}

fn tensor_error(tensor: &str, problem: &str) -> Error {
    Error::Adapter(format!("{tensor} {problem}"))
}
