//! Rotary position embeddings (RoPE): their settings, and their tables, which are always f32.

use std::f32::consts::TAU;

use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rope {
    theta: f64,
    scaling: Option<Llama3Scaling>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Llama3Scaling {
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

/// Cosines and sines for each row of a batch: `[rows, head_width / 2]`.
pub(crate) struct Rotation {
    pub cos: Tensor,
    pub sin: Tensor,
}

impl Rope {
    pub fn from_config(config: &Value, default_theta: f64) -> Result<Self> {
        // As in transformers 5, the older key wins where a config has both.
        let parameters = match &config["rope_scaling"] {
            Value::Null => &config["rope_parameters"],
            scaling => scaling,
        };
        let setting = |key: &str| parameters[key].as_f64().or(config[key].as_f64());
        if setting("partial_rotary_factor").is_some_and(|share| share != 1.0) {
            return Err(Error::Unsupported("partial_rotary_factor is not 1".into()));
        }
        let scaling = match parameters["rope_type"].as_str().or(parameters["type"].as_str()) {
            None | Some("default") => None,
            Some("llama3") => Some(
                Llama3Scaling::deserialize(parameters)
                    .map_err(|error| Error::Config(format!("llama3 rope scaling: {error}")))?,
            ),
            Some(other) => {
                return Err(Error::Unsupported(format!(
                    "the rope type is \"{other}\"; only \"default\" and \"llama3\" are supported"
                )));
            }
        };
        Ok(Self { theta: setting("rope_theta").unwrap_or(default_theta), scaling })
    }

    pub fn fingerprint(&self) -> String {
        let scaling = self.scaling.iter().flat_map(|scaling| {
            [
                scaling.factor,
                scaling.low_freq_factor,
                scaling.high_freq_factor,
                scaling.original_max_position_embeddings,
            ]
        });
        let settings = std::iter::once(self.theta as f32).chain(scaling);
        settings.map(|value| hex::encode(value.to_be_bytes())).collect()
    }

    /// Each pair's angle per position. It is rounded at the same points as in transformers, because
    /// any difference grows with the position.
    pub fn frequencies(&self, head_width: usize) -> Vec<f32> {
        (0..head_width / 2)
            .map(|pair| {
                let exponent = (2 * pair) as f32 / head_width as f32;
                let frequency = 1.0 / self.theta.powf(exponent.into()) as f32;
                self.scaling.as_ref().map_or(frequency, |scaling| scaling.apply(frequency))
            })
            .collect()
    }
}

impl Llama3Scaling {
    fn apply(&self, frequency: f32) -> f32 {
        let turns_in_context = self.original_max_position_embeddings / (TAU / frequency);
        let kept = (turns_in_context - self.low_freq_factor)
            / (self.high_freq_factor - self.low_freq_factor);
        let kept = kept.clamp(0.0, 1.0);
        (1.0 - kept) * frequency / self.factor + kept * frequency
    }
}

impl Rotation {
    pub fn new(frequencies: &[f32], positions: &[usize], device: &Device) -> Result<Self> {
        let (sin, cos): (Vec<f32>, Vec<f32>) = positions
            .iter()
            .flat_map(|&position| {
                frequencies.iter().map(move |frequency| (position as f32 * frequency).sin_cos())
            })
            .unzip();
        let shape = (positions.len(), frequencies.len());
        Ok(Self {
            cos: Tensor::from_vec(cos, shape, device)?,
            sin: Tensor::from_vec(sin, shape, device)?,
        })
    }
}
