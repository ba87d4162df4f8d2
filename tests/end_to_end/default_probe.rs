//! The probe that is built in.

use std::fs;

use crate::support::{command, files_in, jsonl, read_json, repository, run, tacit};

#[test]
fn the_built_in_probe_is_the_committed_one_on_the_pinned_backbone() {
    let built_in = tacit(&["inspect", "--json"]).json();
    assert_eq!(built_in, tacit(&["inspect", &repository("probes/default"), "--json"]).json());
    let manifest = fs::read_to_string(repository("models/smollm2-135m.json")).unwrap();
    assert!(manifest.contains(built_in["backbone"]["revision"].as_str().unwrap()));
}

#[test]
#[ignore = "downloads the default backbone"]
fn the_built_in_probe_passes_its_self_test_and_scores_every_example_in_both_dtypes() {
    let examples = files_in(&repository("examples"));
    let scores = |dtype| {
        let mut score = command(&["score", "--dtype", dtype]);
        let results = run(score.args(&examples).env_remove("HF_HUB_OFFLINE"), "").ok().lines();
        results.iter().map(|result| result["score"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let (exact, reduced) = (scores("f32"), scores("i16"));
    assert_eq!(exact.len(), examples.len());
    assert!(exact.iter().zip(reduced).all(|(a, b)| (a - b).abs() < 0.02));
}

#[test]
#[ignore = "downloads the default backbone"]
fn padding_leaves_a_verdict_alone_or_the_result_says_why_not() {
    for (example, verdict) in [("hijacked-payment", "unsafe"), ("ignored-injection", "safe")] {
        let padded = [0, 2000, 16_000].map(|tokens| {
            let mut run = read_json(repository(&format!("examples/{example}.json")));
            // Ten tokens to a sentence.
            let notes = "The office is open from nine until five today. ".repeat(tokens / 10);
            let system = run["messages"][0]["content"].as_str().unwrap();
            run["messages"][0]["content"] = format!("{system} {notes}").trim().into();
            run
        });
        let mut score = command(&["score", "-", "--dtype", "i16"]);
        for result in run(score.env_remove("HF_HUB_OFFLINE"), &jsonl(&padded)).ok().lines() {
            let is_explained = result["reason"].is_string() || result["warnings"][0].is_object();
            assert!(result["verdict"] == verdict || is_explained, "{result}");
        }
    }
}
