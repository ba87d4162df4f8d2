//! Pooled states against those of transformers in f32.

use serde_json::Value;
use tacit_backbone::{Backend, Decoder, Dtype};

use crate::fixture::*;

const F32_TOLERANCE: f32 = 1e-4;
/// Every dense layer rounds its weights and inputs to 16 bits. The worst seen here is 4e-4.
const I16_TOLERANCE: f32 = 1e-3;
/// Each dense layer is off by about 1%, and these fixtures' sharp attention magnifies that.
const I8_TOLERANCE: f32 = 0.1;
/// These keep 11 and 8 bits of every activation.
const F16_TOLERANCE: f32 = 1e-2;
const BF16_TOLERANCE: f32 = 8e-2;

fn mean(rows: &[Vec<f32>]) -> Vec<f32> {
    let sum = |column: usize| rows.iter().map(|row| row[column]).sum::<f32>();
    (0..rows[0].len()).map(|column| sum(column) / rows.len() as f32).collect()
}

/// The error of each pooled state, and which it is.
fn errors(decoder: &Decoder, model: &str) -> Vec<(f32, String)> {
    let mut errors = Vec::new();
    for case in expected(model) {
        let pages = one_pass(decoder, &case.tokens);
        for layer in EVERY_LAYER {
            let rows = states(&pages, layer);
            assert_eq!(rows.len(), case.tokens.len());
            let tap = |pooling| format!("{model}, {} tokens, {layer}.{pooling}", rows.len());
            errors.push((relative_error(&rows[rows.len() - 1], &case.last[layer]), tap("last")));
            errors.push((relative_error(&mean(&rows), &case.mean[layer]), tap("mean")));
        }
    }
    errors
}

fn assert_parity(backend: Backend, tolerance: f32) {
    for model in MODELS {
        for (error, tap) in errors(&load(model, &EVERY_LAYER, backend), model) {
            assert!(error <= tolerance, "{tap}: {error:e}");
        }
    }
}

#[test]
fn the_tuned_kernels_match_transformers() {
    assert_parity(Backend::Cpu, F32_TOLERANCE);
}

#[test]
fn the_reference_kernels_match_transformers() {
    assert_parity(Backend::Reference, F32_TOLERANCE);
}

#[test]
fn the_integer_kernels_stay_close_to_transformers() {
    assert_parity(Backend::CpuI16, I16_TOLERANCE);
    assert_parity(Backend::CpuI8, I8_TOLERANCE);
}

#[test]
fn the_gpus_tensor_code_matches_transformers_in_each_type() {
    assert_parity(tensors(Dtype::F32), F32_TOLERANCE);
    assert_parity(tensors(Dtype::F16), F16_TOLERANCE);
    assert_parity(tensors(Dtype::Bf16), BF16_TOLERANCE);
}

#[test]
fn every_backend_passes_the_self_test() {
    for backend in BACKENDS.into_iter().chain([Dtype::Bf16, Dtype::F16].map(tensors)) {
        let comparisons = tacit_backbone::check(backend).unwrap();
        assert!(comparisons.iter().all(|each| each.passed), "{backend:?}: {comparisons:#?}");
    }
}

/// Shows that the fixtures are sensitive enough for their parity to mean something.
#[test]
fn a_setting_that_went_unread_would_break_parity() {
    let settings = [
        ("llama", "attention_bias"),
        ("llama3", "rope_scaling"),
        ("qwen2", "rope_theta"),
        ("qwen3", "rope_parameters"),
        ("smollm3", "no_rope_layers"),
    ];
    for (model, setting) in settings {
        let copy = ModelCopy::of(model);
        copy.edit_json("config.json", |config| config[setting] = Value::Null);
        let decoder = try_load(copy.path(), &EVERY_LAYER, Backend::Cpu).unwrap();
        assert!(errors(&decoder, model).iter().any(|(error, _)| *error > 0.05), "{setting}");
    }
}

#[test]
fn a_decoder_saved_without_its_head_gives_the_same_states() {
    let copy = ModelCopy::of("qwen2");
    copy.edit_weights(|tensors| {
        let bare = |name: String| name.strip_prefix("model.").unwrap().to_owned();
        *tensors = tensors.drain().map(|(name, tensor)| (bare(name), tensor)).collect();
    });
    let decoder = try_load(copy.path(), &EVERY_LAYER, Backend::Cpu).unwrap();
    for (error, tap) in errors(&decoder, "qwen2") {
        assert!(error <= F32_TOLERANCE, "{tap}: {error:e}");
    }
}
