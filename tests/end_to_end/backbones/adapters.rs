//! LoRA adapters. `python scripts adapter-parity` holds their arithmetic to PEFT's.

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use crate::support::{Run, Scratch, jsonl, model, piped, read_json, record, records};

const MODULE: &str = "base_model.model.model.layers.0.self_attn.o_proj";

/// An update of rank 1 for the tiny Llama's first layer.
fn adapter(scratch: &Scratch, name: &str, module: &str, settings: Value) -> String {
    let width =
        read_json(model("llama") + "/config.json")["hidden_size"].as_u64().unwrap() as usize;
    let values: Vec<_> = (0..width).flat_map(|n| (n as f32 % 3.0 / 9.0).to_le_bytes()).collect();
    let tensors = [("A", [1, width]), ("B", [width, 1])].map(|(half, shape)| {
        let tensor = TensorView::new(Dtype::F32, shape.into(), &values).unwrap();
        (format!("{module}.lora_{half}.weight"), tensor)
    });
    let weights = safetensors::serialize(tensors, None).unwrap();
    scratch.write(&format!("{name}/adapter_model.safetensors"), weights);
    scratch.write(&format!("{name}/adapter_config.json"), settings.to_string());
    scratch.path(name)
}

fn lora(alpha: u32) -> Value {
    json!({"peft_type": "LORA", "lora_alpha": alpha})
}

fn activations(flags: &[&str]) -> Run {
    let command = ["activations", "-", "--layers=0,1", "--model", &model("llama")];
    piped(&[&command, flags].concat(), &record(0).to_string())
}

#[test]
fn an_adapter_moves_the_states_after_it_and_is_not_confused_with_packed_weights_of_another() {
    let scratch = Scratch::new();
    let [weak, strong] =
        [1, 4].map(|alpha| adapter(&scratch, &alpha.to_string(), MODULE, lora(alpha)));
    let features =
        |flags: &[&str]| activations(&[flags, &["--dtype=i16"]].concat()).json()["features"].take();
    let all = [features(&[]), features(&["--adapter", &weak]), features(&["--adapter", &strong])];
    for (one, other) in [(0, 1), (1, 2)] {
        assert_eq!(all[one]["0.mean"], all[other]["0.mean"]);
        assert_ne!(all[one]["1.mean"], all[other]["1.mean"]);
    }
}

#[test]
fn a_probe_knows_its_adapter_takes_a_copy_and_refuses_another() {
    let scratch = Scratch::new();
    let [original, copy, other] = [("original", 1), ("copy", 1), ("other", 2)]
        .map(|(name, alpha)| adapter(&scratch, name, MODULE, lora(alpha)));
    let probe = scratch.path("probe");
    let fit = ["fit", "-", "--model", &model("llama"), "--adapter", &original, "-o", &probe];
    piped(&fit, &jsonl(&records(0..60))).ok();
    let score = |flags: &[&str]| {
        piped(&[&["score", "-", "--probe", &probe], flags].concat(), &record(1).to_string())
    };
    let expected = score(&[]).json();
    std::fs::remove_dir_all(&original).unwrap();
    score(&[]).fails_saying("give one with --adapter");
    assert_eq!(score(&["--adapter", &copy]).json(), expected);
    score(&["--adapter", &other]).fails_saying("differs in its weights");
}

#[test]
fn an_adapter_that_cannot_be_merged_whole_is_refused_by_its_cause() {
    let scratch = Scratch::new();
    let cases = [
        (MODULE, json!({"peft_type": "IA3"}), "IA3"),
        (MODULE, json!({"peft_type": "LORA", "use_dora": true}), "use_dora"),
        (MODULE, json!({"peft_type": "LORA", "init_lora_weights": "pissa"}), "pissa"),
        ("base_model.model.lm_head", lora(1), "lm_head"),
        ("base_model.model.model.layers.99.mlp.up_proj", lora(1), "another backbone"),
        ("base_model.model.model.layers.0.mlp.up_proj", lora(1), "another backbone"),
    ];
    for (module, settings, cause) in cases {
        activations(&["--adapter", &adapter(&scratch, "a", module, settings)]).fails_saying(cause);
    }
}
