//! Reads a head in the format of the `llm-siren` package, such as Agent-SIREN-Qwen3-4B.

use std::path::Path;

use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tacit_trajectory::Style;

use super::description::Description;
use crate::contract::{Backbone, Contract};
use crate::files::decode_f32;
use crate::probe::Probe;
use crate::tap::{Pooling, Tap};

#[derive(Deserialize)]
pub struct SirenConfig {
    base_model: BaseModel,
    siren_module: Module,
    inference: Inference,
}

#[derive(Deserialize)]
struct BaseModel {
    model_id: String,
    revision: Option<String>,
}

#[derive(Deserialize)]
struct Module {
    hidden_state_index: usize,
    early_exit_blocks: Option<usize>,
}

#[derive(Deserialize)]
struct Inference {
    max_length: usize,
    default_threshold: f32,
}

/// The JSON pointers of settings that can be served with only one value, and that value.
const REQUIRED_SETTINGS: [(&str, &str); 4] = [
    ("/task", "trajectory"),
    ("/siren_module/pooling_type", "last"),
    ("/render/tools", "rich"),
    ("/render/truncation", "head_tail"),
];

impl SirenConfig {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let json: serde_json::Value =
            serde_json::from_slice(bytes).map_err(|error| format!("not JSON: {error}"))?;
        for (path, supported) in REQUIRED_SETTINGS {
            let found = json.pointer(path).unwrap_or_default();
            if found != supported {
                let field = path[1..].replace('/', ".");
                return Err(format!("{field} is {found}; only \"{supported}\" can be served"));
            }
        }
        let config: Self = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        let Module { hidden_state_index, early_exit_blocks } = config.siren_module;
        if early_exit_blocks.is_some_and(|blocks| blocks != hidden_state_index) {
            return Err("early_exit_blocks and hidden_state_index name different states".into());
        }
        if !(0.0..=1.0).contains(&config.inference.default_threshold) {
            return Err("default_threshold is not between 0 and 1".into());
        }
        Ok(config)
    }

    /// The head records no digests, so its contract binds only the rendering.
    pub fn description(&self) -> Description {
        let BaseModel { model_id: id, revision } = &self.base_model;
        let is_on_a_hub = !Path::new(id).is_dir();
        let revision = revision.clone().filter(|revision| is_on_a_hub && !revision.is_empty());
        let mut style = Style::default();
        style.siren_length = Some(self.inference.max_length);
        let contract =
            Contract::unverified(Backbone { id: id.clone(), revision }, style.to_string());
        let mut description = Description::new("agent-siren".into(), contract);
        description.threshold = self.inference.default_threshold;
        // The published head was fitted on English benchmarks.
        description.languages = vec!["eng".into()];
        description
    }

    pub fn probe(&self, weights: &[u8]) -> Result<Probe, String> {
        let tensors = SafeTensors::deserialize(weights).map_err(|error| error.to_string())?;
        let values = |name: &str| {
            let tensor = tensors.tensor(name).map_err(|_| format!("it has no tensor {name}"))?;
            let halves = tensor.data().as_chunks().0.iter().copied();
            match tensor.dtype() {
                Dtype::F32 => Ok(decode_f32(tensor.data())),
                Dtype::BF16 => {
                    Ok(halves.map(|half| half::bf16::from_le_bytes(half).into()).collect())
                }
                Dtype::F16 => {
                    Ok(halves.map(|half| half::f16::from_le_bytes(half).into()).collect())
                }
                other => Err(format!("{name} is {other}; use f32, f16 or bf16")),
            }
        };
        let [bias] = values("head.bias")?[..] else {
            return Err("head.bias is not one number".into());
        };
        let tap = Tap { layer: self.siren_module.hidden_state_index, pooling: Pooling::Last };
        Probe::new([(tap, values("head.weight")?)].into(), bias).map_err(|error| error.to_string())
    }
}
