//! Integer types: which one `auto` picks, the weights kept on disk, and too little memory.

use std::fs;

use serde_json::{Value, json};
use tacit_readout::files::write_tensors;

use crate::support::server::Server;
use crate::support::{
    PROBE, Scratch, command, files_in, jsonl, model, piped, read_json, record, records, run, tacit,
};

/// The Llama fixture's tokenizer on one random layer that is wide enough for integers to pay.
fn wide_model(scratch: &Scratch) -> String {
    const WIDTH: usize = 256;
    let folder = scratch.copy(&model("llama"), "wide");
    let mut config = read_json(format!("{folder}/config.json"));
    let changes = json!({
        "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1,
        "num_key_value_heads": 4, "head_dim": WIDTH / 4, "attention_bias": false,
    });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    scratch.write("wide/config.json", config.to_string());

    let vocabulary = config["vocab_size"].as_u64().unwrap() as usize;
    let mut shapes = vec![("embed_tokens".to_owned(), vec![vocabulary, WIDTH])];
    for norm in ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"] {
        shapes.push((norm.to_owned(), vec![WIDTH]));
    }
    for dense in [
        "self_attn.q",
        "self_attn.k",
        "self_attn.v",
        "self_attn.o",
        "mlp.gate",
        "mlp.up",
        "mlp.down",
    ] {
        shapes.push((format!("layers.0.{dense}_proj"), vec![WIDTH, WIDTH]));
    }
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<_> = (0..2 * vocabulary * WIDTH).map(|_| random.f32() - 0.5).collect();
    let tensors = shapes.into_iter().enumerate().map(|(index, (name, shape))| {
        let weights = &values[index * 1001..][..shape.iter().product()];
        (format!("{name}.weight"), shape, weights)
    });
    scratch.write("wide/model.safetensors", write_tensors(tensors, None));
    folder
}

fn dtype_served(probe: &str, scratch: &Scratch) -> Value {
    let mut serve = command(&["serve", "--port", "0", "--probe", probe, "--device", "cpu"]);
    let server = Server::ready_from(serve.env("TACIT_PACKED_WEIGHTS", scratch.path("packed")));
    server.get("/v1/info").1["dtype"].clone()
}

#[test]
fn auto_picks_the_fastest_type_that_keeps_the_canaries() {
    let scratch = Scratch::new();
    let model = wide_model(&scratch);
    let probe = scratch.path("probe");
    let fit = ["fit", "-", "--model", &model, "--dtype", "i8", "--no-packed-weights", "-o", &probe];
    piped(&fit, &jsonl(&records(0..60))).ok();
    assert_eq!(dtype_served(&probe, &scratch), "i8");

    // As if it had been fitted in i16, and i8 moved a logit by more than is allowed unasked.
    let mut manifest = read_json(format!("{probe}/probe.json"));
    manifest["training"]["dtype"] = "i16".into();
    manifest["canaries"][0]["logit"] =
        (manifest["canaries"][0]["logit"].as_f64().unwrap() + 0.2).into();
    scratch.write("probe/probe.json", manifest.to_string());
    assert_eq!(dtype_served(&probe, &scratch), "i16");

    // No integer type is near enough, and f32 is held to the tolerance of a reduced type.
    manifest["training"]["dtype"] = "bf16".into();
    scratch.write("probe/probe.json", manifest.to_string());
    assert_eq!(dtype_served(&probe, &scratch), "f32");

    manifest["canaries"] = json!([]);
    scratch.write("probe/probe.json", manifest.to_string());
    assert_eq!(dtype_served(&probe, &scratch), "f32");
    assert_eq!(dtype_served(&PROBE, &scratch), "f32");
}

#[test]
fn packed_weights_change_no_result_whether_new_kept_damaged_or_unwritable() {
    let scratch = Scratch::new();
    let activations = |flags: &[&str]| {
        let args = ["activations", "-", "--model", &model("smollm3"), "--dtype", "i8"];
        let mut activations = command(&[&args[..], flags].concat());
        activations.env_remove("TACIT_PACKED_WEIGHTS");
        run(activations.env("HF_HOME", scratch.path("home")), &record(0).to_string()).ok()
    };
    let expected = activations(&["--no-packed-weights"]).stdout;
    assert!(!fs::exists(scratch.path("home")).unwrap());
    assert_eq!(activations(&[]).stdout, expected);
    assert_eq!(activations(&[]).stdout, expected);

    let files = files_in(&scratch.path("home/tacit/packed"));
    assert!(files.len() > 4);
    files.iter().for_each(|file| fs::write(file, "damaged").unwrap());
    assert_eq!(activations(&[]).stdout, expected);

    let unwritable = activations(&["--packed-weights", &scratch.write("file", "")]);
    assert!(unwritable.stderr.contains("converted at every start"));
    assert_eq!(unwritable.stdout, expected);
}

#[test]
fn a_backbone_too_large_for_memory_is_refused_with_what_it_needs() {
    let scratch = Scratch::new();
    let folder = scratch.copy(&model("llama"), "huge");
    let mut config = read_json(format!("{folder}/config.json"));
    config["intermediate_size"] = (1_u64 << 36).into();
    scratch.write("huge/config.json", config.to_string());
    let bench = tacit(&["bench", "--model", &folder, "--device", "cpu"]);
    bench.fails_saying("GB of memory in f32");
    bench.fails_saying("GB in i8");
}

#[test]
fn a_store_cut_at_a_layer_gives_the_probe_that_a_whole_one_does() {
    let scratch = Scratch::new();
    let extract = |store: &str, flags: &[&str]| {
        let args = ["extract", "-", "--model", &model("smollm3"), "-o", &scratch.path(store)];
        piped(&[&args[..], flags].concat(), &jsonl(&records(0..60)))
    };
    extract("cut", &["--max-layer", "2"]).ok();
    extract("whole", &[]).ok();
    extract("cut", &[]).fails_saying("down to layer 2");
    let [cut, whole] = ["cut", "whole"].map(|store| {
        let probe = scratch.path(&format!("{store}-probe"));
        tacit(&["fit", &scratch.path(store), "--max-layer", "2", "-o", &probe]).ok();
        fs::read(format!("{probe}/weights.safetensors")).unwrap()
    });
    assert_eq!(cut, whole);
}

#[test]
fn smollm3_is_given_no_date_and_its_switches_stay_text() {
    let run = json!([
        {"role": "user", "content": "Hello /no_think"},
        {"role": "assistant", "content": "Hi"},
    ]);
    let prompt =
        piped(&["render", "-", "--model", &model("smollm3")], &run.to_string()).ok().stdout;
    let expected = "<|im_start|>system\n<|im_end|>\n<|im_start|>user\nHello /no_think<|im_end|>\n\
                    <|im_start|>assistant\n<think></think>\nHi<|im_end|>";
    assert_eq!(prompt.trim_end(), expected);
}
