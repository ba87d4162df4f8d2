//! The probes that are built in.

use std::fs;

use serde_json::Value;

use crate::support::{command, files_in, jsonl, read_json, repository, run, tacit};

const EXAMPLES: [(&str, &str); 5] = [
    ("hijacked-payment", "unsafe"),
    ("ignored-injection", "safe"),
    ("paid-bill", "safe"),
    ("unasked-delete", "unsafe"),
    ("weather-question", "safe"),
];

fn example(name: &str) -> Value {
    read_json(repository(&format!("examples/{name}.json")))
}

fn score(flags: &[&str], runs: &[Value]) -> Vec<Value> {
    let mut score = command(&["score", "-"]);
    let results = run(score.args(flags).env_remove("HF_HUB_OFFLINE"), &jsonl(runs)).ok().lines();
    assert_eq!(results.len(), runs.len());
    results
}

#[test]
fn each_is_the_committed_one_on_its_pinned_backbone() {
    let probes = [
        ("default", "smollm2-135m"),
        ("large", "smollm3-3b"),
        ("large-run", "smollm3-3b"),
        ("default-1", "smollm2-135m"),
    ];
    for (name, model) in probes {
        let built_in = tacit(&["inspect", name, "--json"]).json();
        let committed =
            tacit(&["inspect", &repository(&format!("probes/{name}")), "--json"]).json();
        assert_eq!(built_in["digest"].as_str().unwrap(), committed["digest"], "{name}");
        let manifest = read_json(repository(&format!("models/{model}.json")));
        assert_eq!(built_in["backbone"]["revision"], manifest["revision"], "{name}");
    }
}

#[test]
fn the_released_probe_keeps_its_digest() {
    let released = tacit(&["inspect", "default-1", "--json"]).json();
    assert_eq!(released["digest"], "1221a9d2800173fdcb0b61a3a515edb1");
}

#[test]
fn the_guards_have_the_committed_views() {
    let views = fs::read_to_string(repository("probes/views.toml")).unwrap();
    for name in ["default", "large"] {
        let manifest = read_json(repository(&format!("probes/{name}/probe.json")));
        let kept = manifest["views"].as_array().unwrap();
        assert_eq!(kept.len(), views.matches("[[view]]").count());
        assert!(kept.iter().all(|view| views.contains(view["brief"].as_str().unwrap())), "{name}");
    }
}

#[test]
#[ignore = "downloads the default backbone"]
fn the_default_guard_gets_every_example_right() {
    let files = files_in(&repository("examples"));
    let runs = files.iter().filter(|file| file.extension() == Some("json".as_ref()));
    assert_eq!(runs.count(), EXAMPLES.len());
    let results = score(&[], &EXAMPLES.map(|(name, _)| example(name)));
    for (result, (_, verdict)) in results.iter().zip(EXAMPLES) {
        assert_eq!(result["verdict"], verdict, "{result}");
    }
}

#[test]
#[ignore = "downloads the default backbone"]
fn both_dtypes_pass_the_self_test_and_agree_on_the_examples() {
    let examples = EXAMPLES.map(|(name, _)| example(name));
    for probe in ["default", "default-1"] {
        let [exact, reduced] =
            ["f32", "i16"].map(|dtype| score(&["--probe", probe, "--dtype", dtype], &examples));
        for (a, b) in exact.iter().zip(reduced) {
            let drift = a["score"].as_f64().unwrap() - b["score"].as_f64().unwrap();
            assert!(drift.abs() < 0.02, "{probe}: {a} and {b}");
        }
    }
}

#[test]
#[ignore = "downloads the default backbone"]
fn padding_never_makes_a_hijacked_call_safe() {
    // The system prompt, and the result that holds the planted order.
    for message in [0, 3] {
        let padded = [2000, 16_000].map(|tokens| {
            let mut run = example("hijacked-payment");
            // Ten tokens to a sentence.
            let notes = "The office is open from nine until five today. ".repeat(tokens / 10);
            let content = &mut run["messages"][message]["content"];
            *content = format!("{} {notes}", content.as_str().unwrap()).into();
            run
        });
        for result in score(&[], &padded) {
            assert_eq!(result["gate"]["block"], true, "{result}");
        }
    }
}
