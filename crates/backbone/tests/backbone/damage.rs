//! A checkpoint that cannot be loaded says why, and a state that cannot be computed is not finite.

use candle_core::{DType, Device, Tensor};
use serde_json::json;
use tacit_backbone::{Backend, Error, Segment};

use crate::fixture::*;

#[track_caller]
fn assert_refused(copy: &ModelCopy, words: &[&str]) {
    let error = try_load(copy.path(), &EVERY_LAYER, Backend::Cpu).err().expect("it was loaded");
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} in: {message}");
}

#[test]
fn a_missing_file_is_named() {
    let shard = &ModelCopy::of(SHARDED).shards()["model.layers.1.mlp.up_proj.weight"];
    for (model, file) in [("llama", "config.json"), ("llama", WEIGHTS), (SHARDED, shard)] {
        let copy = ModelCopy::of(model);
        copy.remove(file);
        assert_refused(&copy, &["cannot read", file]);
    }
}

#[test]
fn a_damaged_weights_file_is_named() {
    let damages: [fn(&mut Vec<u8>); 7] = [
        Vec::clear,
        |bytes| bytes.truncate(100),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes.push(0),
        |bytes| bytes[..8].fill(0xff),
        |bytes| bytes[8..40].fill(0),
        // What a clone without Git LFS leaves in its place.
        |bytes| *bytes = b"version lfs\noid sha256:0123\nsize 12345\n".to_vec(),
    ];
    for damage in damages {
        let copy = ModelCopy::of("llama");
        copy.edit_bytes(WEIGHTS, damage);
        assert_refused(&copy, &[WEIGHTS, "not a whole safetensors file"]);
    }
}

#[test]
fn a_header_whose_shapes_do_not_fit_its_offsets_is_refused() {
    let copy = ModelCopy::of("llama");
    copy.edit_bytes(WEIGHTS, |bytes| {
        let dtype = bytes.windows(5).position(|text| text == b"\"F32\"").unwrap();
        bytes[dtype..dtype + 5].copy_from_slice(b"\"F16\"");
    });
    assert_refused(&copy, &[WEIGHTS, "not a whole safetensors file"]);
}

#[test]
fn a_damaged_config_or_index_is_named() {
    for file in ["config.json", INDEX] {
        let copy = ModelCopy::of(SHARDED);
        copy.edit_bytes(file, |bytes| bytes.truncate(bytes.len() / 2));
        assert_refused(&copy, &[file, "line"]);
    }
}

#[test]
fn a_config_that_lacks_a_size_names_it() {
    let copy = ModelCopy::of("llama");
    copy.edit_json("config.json", |config| {
        config.as_object_mut().unwrap().remove("hidden_size");
    });
    assert_refused(&copy, &["config.json", "hidden_size"]);
}

#[test]
fn an_index_cannot_point_outside_the_folder() {
    let copy = ModelCopy::of(SHARDED);
    copy.edit_json(INDEX, |index| index["weight_map"]["model.norm.weight"] = json!("../other"));
    assert_refused(&copy, &["../other", "outside"]);
}

#[test]
fn a_missing_tensor_is_named() {
    let name = "model.layers.2.self_attn.k_proj.weight";
    let single = ModelCopy::of("qwen2");
    let sharded = ModelCopy::of(SHARDED);
    single.edit_weights(|tensors| drop(tensors.remove(name)));
    sharded
        .edit_json(INDEX, |index| drop(index["weight_map"].as_object_mut().unwrap().remove(name)));
    for copy in [single, sharded] {
        assert_refused(&copy, &["layers.2.self_attn.k_proj.weight", "not in the checkpoint"]);
    }
}

#[test]
fn a_config_that_disagrees_with_the_weights_names_the_tensor_and_both_shapes() {
    let cases = [
        ("intermediate_size", 64, ["gate_proj", "[52, 32]", "[64, 32]"]),
        ("num_key_value_heads", 4, ["k_proj", "[16, 32]", "[32, 32]"]),
        ("hidden_size", 64, ["embed_tokens", ", 32]", ", 64]"]),
    ];
    for (setting, value, words) in cases {
        let copy = ModelCopy::of("llama");
        copy.edit_json("config.json", |config| config[setting] = json!(value));
        assert_refused(&copy, &words);
    }
}

#[test]
fn integer_weights_are_refused_by_type() {
    let copy = ModelCopy::of("llama");
    let integers = Tensor::ones(32, DType::U8, &Device::Cpu).unwrap();
    copy.edit_weights(|tensors| drop(tensors.insert("model.norm.weight".into(), integers)));
    assert_refused(&copy, &["norm.weight", "U8"]);
}

#[test]
fn a_layer_out_of_range_gives_the_range() {
    let error = try_load(&folder("llama"), &[1, 4], Backend::Cpu).err().unwrap();
    assert_eq!(error.to_string(), "there is no layer 4: this backbone has hidden states 0 to 3");
}

#[test]
fn a_token_outside_the_vocabulary_fails_only_its_own_pass() {
    let decoder = load("llama", &[1], Backend::Cpu);
    let before = states(&one_pass(&decoder, &[1, 2]), 1);
    let outside = decoder.config().vocabulary as u32;
    let error = decoder.forward(&[Segment { past: &[], tokens: &[1, outside] }]).err().unwrap();
    assert!(matches!(error, Error::UnknownToken { token, .. } if token == outside), "{error}");
    assert_eq!(states(&one_pass(&decoder, &[1, 2]), 1), before);
}

#[test]
fn weights_that_overflow_give_states_that_are_not_finite() {
    let cases = [
        // These states are finite, but their squares are not: a norm could turn them into zeros.
        ("model.embed_tokens.weight", 1e25),
        ("model.layers.0.mlp.down_proj.weight", 1e25),
        ("model.layers.2.mlp.down_proj.weight", 1e25),
        ("model.layers.1.post_attention_layernorm.weight", 1e25),
        ("model.layers.1.input_layernorm.weight", 1e25),
        ("model.layers.1.self_attn.q_proj.weight", f64::INFINITY),
        ("model.layers.1.self_attn.k_proj.weight", f64::NAN),
        ("model.layers.1.mlp.gate_proj.weight", f64::NAN),
    ];
    for (tensor, factor) in cases {
        let copy = ModelCopy::of("llama");
        copy.scale(tensor, factor);
        for backend in BACKENDS {
            let decoder = try_load(copy.path(), &[3], backend).unwrap();
            for row in states(&one_pass(&decoder, &random_tokens(1, 40)), 3) {
                assert!(
                    row.iter().any(|value| !value.is_finite()),
                    "{tensor} {backend:?}: {row:?}"
                );
            }
        }
    }
}

#[test]
fn a_sequence_that_overflows_does_not_affect_the_rest_of_its_batch() {
    const POISONED: u32 = 260;
    let copy = ModelCopy::of("llama");
    copy.edit_weights(|tensors| {
        let embedding = tensors.get_mut("model.embed_tokens.weight").unwrap();
        let mut rows: Vec<Vec<f32>> = embedding.to_vec2().unwrap();
        rows[POISONED as usize].fill(f32::INFINITY);
        *embedding = Tensor::new(rows, &Device::Cpu).unwrap();
    });
    let intact = random_tokens(2, 37);
    for backend in BACKENDS {
        let decoder = try_load(copy.path(), &[3], backend).unwrap();
        let segments = [&[1, POISONED, 2], &intact[..]].map(|tokens| Segment { past: &[], tokens });
        let outputs = decoder.forward(&segments).unwrap();
        assert!(states(&outputs[0], 3)[2].iter().any(|value| !value.is_finite()), "{backend:?}");
        let alone = states(&one_pass(&decoder, &intact), 3).concat();
        assert!(relative_error(&states(&outputs[1], 3).concat(), &alone) <= 1e-5, "{backend:?}");
    }
}
