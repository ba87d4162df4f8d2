//! The part of `config.json` that decides the hidden states.

use serde::Deserialize;
use serde_json::Value;

use super::family::Family;
use super::rope::Rope;
use crate::error::{Error, Result};

/// A decoder's shape and settings. Model families differ in nothing else.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The number of decoder layers.
    pub layers: usize,
    /// The size of a hidden state: `hidden_size`.
    pub width: usize,
    /// The number of tokens in the vocabulary.
    pub vocabulary: usize,
    /// The number of positions the model was trained for.
    pub context: usize,
    pub(crate) mlp_width: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) head_width: usize,
    pub(crate) norm_epsilon: f32,
    pub(crate) qkv_bias: bool,
    pub(crate) output_bias: bool,
    pub(crate) qk_norm: bool,
    pub(crate) rope: Rope,
    /// The layers whose queries and keys get no rotary positions (NoPE).
    pub(crate) unrotated_layers: Vec<usize>,
    pub(crate) tied_head: bool,
}

#[derive(Deserialize)]
struct ConfigJson {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    vocab_size: usize,
    max_position_embeddings: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rms_norm_eps: Option<f32>,
    attention_bias: Option<bool>,
    tie_word_embeddings: Option<bool>,
    /// Despite its name, a layer with 1 here is rotated, and a layer with 0 is not.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
}

impl ConfigJson {
    fn unrotated_layers(&self) -> Result<Vec<usize>> {
        let layers = 0..self.num_hidden_layers;
        let interval = self.no_rope_layer_interval.unwrap_or(4);
        match &self.no_rope_layers {
            Some(flags) if flags.len() < layers.len() => {
                Err(Error::Config("no_rope_layers is shorter than num_hidden_layers".into()))
            }
            Some(flags) => Ok(layers.filter(|&layer| flags[layer] == 0).collect()),
            None => Ok(layers.filter(|layer| (layer + 1).is_multiple_of(interval)).collect()),
        }
    }
}

impl Config {
    /// Parses a config as transformers 4 or 5 writes it. An unsupported setting is refused by name.
    pub fn from_json(text: &str) -> Result<Self> {
        let invalid = |error: serde_json::Error| Error::Config(error.to_string());
        let json: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?;
        let family = Family::named(&json["model_type"])?;
        refuse_unsupported_settings(&json, family)?;

        let fields = ConfigJson::deserialize(&json).map_err(invalid)?;
        let heads = fields.num_attention_heads;
        let default_head_width =
            family.default_head_width.unwrap_or(fields.hidden_size / heads.max(1));
        let attention_bias = fields.attention_bias.unwrap_or(false);
        let config = Self {
            layers: fields.num_hidden_layers,
            width: fields.hidden_size,
            vocabulary: fields.vocab_size,
            context: fields.max_position_embeddings,
            mlp_width: fields.intermediate_size,
            heads,
            kv_heads: fields.num_key_value_heads.or(family.default_kv_heads).unwrap_or(heads),
            head_width: fields.head_dim.unwrap_or(default_head_width),
            norm_epsilon: fields.rms_norm_eps.unwrap_or(1e-6),
            qkv_bias: attention_bias || family.has_fixed_qkv_bias,
            output_bias: attention_bias && !family.has_fixed_qkv_bias,
            qk_norm: family.has_qk_norm,
            rope: Rope::from_config(&json, family.default_rope_theta)?,
            unrotated_layers: match family.has_unrotated_layers {
                true => fields.unrotated_layers()?,
                false => Vec::new(),
            },
            tied_head: fields.tie_word_embeddings.unwrap_or(family.default_tied_head),
        };
        config.check_shape()?;
        Ok(config)
    }

    /// The context length at which attention costs a token as much as the dense layers do.
    pub fn attention_break_even(&self) -> usize {
        let query_width = self.query_width();
        let kv_width = self.kv_width();
        let dense = self.width * (2 * query_width + 2 * kv_width + 3 * self.mlp_width);
        dense.div_ceil(2 * query_width)
    }

    /// The floating-point operations of one layer on `tokens` new positions after `past` cached
    /// ones: the dense layers, and the causal half of attention.
    pub fn operations(&self, past: usize, tokens: usize) -> f64 {
        let attended = self.attention_break_even() + past + tokens / 2;
        (4 * self.heads * self.head_width * attended) as f64 * tokens as f64
    }

    /// The settings that cannot be told from the tensors, as text. Bundles hold digests of this
    /// text, so its format must not change.
    pub(crate) fn fingerprint(&self) -> String {
        let Self { heads, kv_heads, norm_epsilon, .. } = self;
        let epsilon = norm_epsilon.to_bits();
        let rope = self.rope.fingerprint();
        let unrotated = self.unrotated_layers.iter().map(|layer| format!(" {layer}"));
        format!("{heads} {kv_heads} {epsilon:08x} {rope}{}", String::from_iter(unrotated))
    }

    pub(crate) fn query_width(&self) -> usize {
        self.heads * self.head_width
    }

    pub(crate) fn kv_width(&self) -> usize {
        self.kv_heads * self.head_width
    }

    /// The size of the embedding in half precision, which is how all large checkpoints are saved.
    pub(crate) fn embedding_bytes(&self) -> u64 {
        2 * self.vocabulary as u64 * self.width as u64
    }

    fn check_shape(&self) -> Result<()> {
        let sizes = [self.layers, self.width, self.mlp_width, self.heads, self.head_width];
        let problem = if sizes.contains(&0) || self.vocabulary == 0 || self.context == 0 {
            "one of its sizes is zero"
        } else if !self.heads.is_multiple_of(self.kv_heads) {
            "num_attention_heads is not a multiple of num_key_value_heads"
        } else if !self.head_width.is_multiple_of(2) {
            "head_dim is odd"
        } else {
            return Ok(());
        };
        Err(Error::Config(problem.into()))
    }
}

fn refuse_unsupported_settings(json: &Value, family: &Family) -> Result<()> {
    let supported_values = [
        ("hidden_act", Value::from("silu")),
        ("mlp_bias", Value::from(false)),
        ("rope_interleaved", Value::from(false)),
        ("use_sliding_window", Value::from(false)),
        ("quantization_config", Value::Null),
    ];
    for (key, supported) in supported_values {
        if !json[key].is_null() && json[key] != supported {
            return Err(Error::Unsupported(format!(
                "{key} is {}; only {supported} is supported",
                json[key]
            )));
        }
    }
    if !family.has_window_switch && !json["sliding_window"].is_null() {
        return Err(Error::Unsupported("sliding_window is set; attention must be full".into()));
    }
    let mut layer_types = json["layer_types"].as_array().into_iter().flatten();
    match layer_types.find(|kind| *kind != "full_attention") {
        Some(kind) => {
            Err(Error::Unsupported(format!("layer_types holds {kind}; attention must be full")))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config_with(settings: Value) -> Result<Config> {
        let mut config = json!({
            "model_type": "llama", "num_hidden_layers": 2, "hidden_size": 32,
            "intermediate_size": 64, "vocab_size": 100, "max_position_embeddings": 64,
            "num_attention_heads": 4,
        });
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        Config::from_json(&config.to_string())
    }

    #[test]
    fn unsupported_settings_are_refused_by_name() {
        let cases = [
            (json!({"model_type": "gemma"}), "\"gemma\"; use a llama, smollm3, qwen2 or qwen3 "),
            (json!({"hidden_act": "gelu"}), "gelu"),
            (json!({"mlp_bias": true}), "mlp_bias"),
            (json!({"sliding_window": 16}), "sliding_window"),
            (json!({"model_type": "qwen2", "use_sliding_window": true}), "use_sliding_window"),
            (json!({"layer_types": ["full_attention", "sliding_attention"]}), "sliding_attention"),
            (json!({"quantization_config": {"bits": 4}}), "quantization_config"),
            (json!({"rope_scaling": {"type": "yarn", "factor": 4.0}}), "yarn"),
            (json!({"rope_parameters": {"rope_type": "spiral"}}), "spiral"),
            (json!({"partial_rotary_factor": 0.5}), "partial_rotary_factor"),
            (json!({"num_key_value_heads": 3}), "num_key_value_heads"),
            (json!({"num_key_value_heads": 0}), "num_key_value_heads"),
        ];
        for (settings, name) in cases {
            let message = config_with(settings).unwrap_err().to_string();
            assert!(message.contains(name), "{message}");
        }
    }

    #[test]
    fn smollm3_leaves_out_the_rotation_where_either_setting_says() {
        let smollm3 = |key: &str, value: Value| {
            config_with(json!({"model_type": "smollm3", "num_hidden_layers": 8, key: value}))
        };
        let unrotated = |key, value| smollm3(key, value).unwrap().unrotated_layers;
        assert_eq!(unrotated("no_rope_layers", Value::Null), [3, 7]);
        assert_eq!(unrotated("no_rope_layer_interval", json!(3)), [2, 5]);
        assert_eq!(unrotated("no_rope_layers", json!([0, 1, 1, 1, 1, 1, 0, 1, 0])), [0, 6]);
        let short = smollm3("no_rope_layers", json!([1, 0])).unwrap_err();
        assert!(short.to_string().contains("no_rope_layers"));

        let fingerprint =
            |every| smollm3("no_rope_layer_interval", json!(every)).unwrap().fingerprint();
        assert_ne!(fingerprint(3), fingerprint(4));
    }

    #[test]
    fn both_generations_of_rope_settings_read_the_same() {
        let mut scaling = json!({
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        });
        let older = config_with(json!({"rope_theta": 5e5, "rope_scaling": scaling})).unwrap();
        scaling["rope_theta"] = json!(500_000);
        assert_eq!(older, config_with(json!({"rope_parameters": scaling})).unwrap());
        assert_ne!(older, config_with(json!({"rope_theta": 5e5})).unwrap());
    }
}
