//! A probe or backbone that is not what it should be gives an error, never a verdict.

use std::fs;

use safetensors::SafeTensors;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tacit_engine::{Engine, Model, Settings};
use tacit_readout::{Bundle, Description, Probe, Tap, files};

use crate::support::server::serve;
use crate::support::{PROBE, Run, Scratch, jsonl, model, piped, read_json, record, run};

fn score(flags: &[&str]) -> Run {
    piped(&[&["score", "-"], flags].concat(), &record(0).to_string())
}

fn edited_probe(scratch: &Scratch, edit: impl FnOnce(&mut Value)) -> String {
    let mut manifest = read_json(format!("{}/probe.json", *PROBE));
    edit(&mut manifest);
    let folder = scratch.copy(&PROBE, "probe");
    scratch.write("probe/probe.json", manifest.to_string());
    folder
}

/// A copy of the probe's backbone, with one row of its embedding set to `value`.
fn backbone_with_row(scratch: &Scratch, token: usize, value: f32) -> String {
    let folder = scratch.copy(&model("llama"), "model");
    let mut bytes = fs::read(format!("{folder}/model.safetensors")).unwrap();
    let (header_length, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let embedding = header.info("model.embed_tokens.weight").unwrap();
    let row = value.to_le_bytes().repeat(embedding.shape[1]);
    let start = 8 + header_length + embedding.data_offsets.0 + token * row.len();
    bytes[start..][..row.len()].copy_from_slice(&row);
    scratch.write("model/model.safetensors", bytes);
    folder
}

#[test]
fn a_damaged_manifest_is_refused_with_the_cause() {
    let cases = [
        ("/format_version", json!(99), "format_version is 99"),
        ("/readout", json!("oracle"), "oracle"),
        ("/threshold", json!(7), "threshold"),
        ("/weights_sha256", json!("00"), "weights.safetensors: it is corrupt"),
        ("/contract/weights", json!([]), "contract stops short"),
        ("/contract/rendering", json!("other"), "differs in its rendering"),
        ("/canaries/1/logit", json!(1000), "self-test"),
    ];
    for (pointer, value, words) in cases {
        let scratch = Scratch::new();
        let probe =
            edited_probe(&scratch, |manifest| *manifest.pointer_mut(pointer).unwrap() = value);
        score(&["--probe", &probe]).fails_saying(words);
    }
}

#[test]
fn an_all_zero_probe_is_refused() {
    let scratch = Scratch::new();
    let zeros =
        [("1.last".into(), vec![32], &[0.0; 32][..]), ("bias".into(), vec![1], &[-5.0][..])];
    let weights = files::write_tensors(zeros, None);
    let digest = hex::encode(Sha256::digest(&weights));
    let probe = edited_probe(&scratch, |manifest| manifest["weights_sha256"] = digest.into());
    scratch.write("probe/weights.safetensors", weights);
    score(&["--probe", &probe]).fails_saying("all zero");
}

#[test]
fn another_backbone_is_refused_naming_what_differs_and_a_copy_is_not() {
    let scratch = Scratch::new();
    score(&["--probe", &PROBE, "--model", &scratch.copy(&model("llama"), "copy")]).ok();
    score(&["--probe", &PROBE, "--model", &model("llama3")])
        .fails_saying("tokenizer, chat template");
    let retrained = backbone_with_row(&scratch, 5, 0.25);
    score(&["--probe", &PROBE, "--model", &retrained]).fails_saying("differs in its weights");
    run(&mut serve(&["--model", &retrained]), "").fails_saying("differs in its weights");
}

#[test]
fn two_probes_of_one_name_are_refused() {
    score(&["--probe", &PROBE, "--probe", &PROBE]).fails_saying("another has its name");
}

#[test]
fn an_overflow_fails_its_own_record_and_not_its_batch_mates() {
    let scratch = Scratch::new();
    let say = |text: &str| json!({"messages": [{"role": "user", "content": text}]});
    let tokens = |text| {
        let rendered = piped(&["render", "-", "--json", "--probe", &PROBE], &say(text).to_string());
        rendered.json()["token_ids"].as_array().unwrap().clone()
    };
    let (tilde, _) = tokens("~").into_iter().zip(tokens("^")).find(|(a, b)| a != b).unwrap();
    let backbone = backbone_with_row(&scratch, tilde.as_u64().unwrap() as usize, 1e30);

    let tap: Tap = "2.last".parse().unwrap();
    let engine =
        Engine::load(Model::open(&backbone).unwrap(), &[tap], &Settings::default()).unwrap();
    let description = Description::new("p".into(), engine.contract().clone());
    let folder = scratch.path("p");
    let probe = Probe::new([(tap, vec![0.1; 32])].into(), 0.0).unwrap();
    Bundle::save(folder.as_ref(), description, &probe, "").unwrap();

    let run = piped(&["score", "-", "--probe", &folder], &jsonl(&[say("a"), say("a~b"), say("b")]));
    let results = run.lines();
    assert_eq!((run.status, &results[1]["error"]["code"]), (1, &json!("not_finite")));
    assert!(results[0]["score"].is_number() && results[2]["score"].is_number());
}
