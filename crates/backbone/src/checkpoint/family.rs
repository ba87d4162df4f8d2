//! The supported model families, and the ways in which they differ.

use serde_json::Value;

use crate::error::{Error, Result};

/// What a `model_type` implies beyond the settings in `config.json`, as in transformers' config
/// class for that type.
pub(super) struct Family {
    model_type: &'static str,
    /// The default of `head_dim`. With `None`, the heads share `hidden_size` equally.
    pub default_head_width: Option<usize>,
    /// The default of `num_key_value_heads`. With `None`, it equals the number of query heads.
    pub default_kv_heads: Option<usize>,
    /// The default of `rope_theta`.
    pub default_rope_theta: f64,
    /// The default of `tie_word_embeddings`.
    pub default_tied_head: bool,
    /// Queries, keys and values have a bias and the output has none, whatever `attention_bias` is.
    pub has_fixed_qkv_bias: bool,
    /// Each head's queries and keys pass through an RMS norm.
    pub has_qk_norm: bool,
    /// Some layers have no rotary positions (NoPE).
    pub has_unrotated_layers: bool,
    /// `sliding_window` takes effect only if `use_sliding_window` is true.
    pub has_window_switch: bool,
}

const LLAMA: Family = Family {
    model_type: "llama",
    default_head_width: None,
    default_kv_heads: None,
    default_rope_theta: 1e4,
    default_tied_head: false,
    has_fixed_qkv_bias: false,
    has_qk_norm: false,
    has_unrotated_layers: false,
    has_window_switch: false,
};

const FAMILIES: &[Family] = &[
    LLAMA,
    Family {
        model_type: "smollm3",
        default_kv_heads: Some(4),
        default_rope_theta: 2e6,
        default_tied_head: true,
        has_unrotated_layers: true,
        has_window_switch: true,
        ..LLAMA
    },
    Family { model_type: "qwen2", has_fixed_qkv_bias: true, has_window_switch: true, ..LLAMA },
    Family {
        model_type: "qwen3",
        default_head_width: Some(128),
        has_qk_norm: true,
        has_window_switch: true,
        ..LLAMA
    },
];

impl Family {
    /// Finds the family of a config's `model_type`, or lists those that are supported.
    pub fn named(model_type: &Value) -> Result<&'static Self> {
        FAMILIES.iter().find(|family| model_type == family.model_type).ok_or_else(|| {
            let names: Vec<_> = FAMILIES.iter().map(|family| family.model_type).collect();
            let (last, others) = names.split_last().expect("there are families");
            Error::Unsupported(format!(
                "model_type is {model_type}; use a {} or {last} checkpoint",
                others.join(", ")
            ))
        })
    }
}
