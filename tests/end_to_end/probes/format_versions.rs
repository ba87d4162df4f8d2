//! A bundle and a store of each format version, kept as they were written. Never regenerate them.

use serde_json::json;

use crate::support::{Scratch, extract, jsonl, model, piped, record, records, repository, tacit};

#[test]
fn a_version_1_bundle_gives_the_score_that_it_gave() {
    let probe = repository("tests/fixtures/formats/bundle-1");
    let result = piped(
        &["score", "-", "--probe", &probe, "--model", &model("llama")],
        &record(101).to_string(),
    )
    .json();
    assert_eq!(
        result["probe"],
        json!({"name": "bundle-1", "digest": "2764ea48ea537685ee61b03cacbbd02e"})
    );
    assert!((result["score"].as_f64().unwrap() - 0.5840415).abs() < 1e-5, "{result}");
}

#[test]
fn a_version_1_store_is_evaluated_fitted_on_and_added_to() {
    let scratch = Scratch::new();
    let fixture = repository("tests/fixtures/formats/store-1");
    let store = scratch.copy(&fixture, "store");
    scratch.copy(&format!("{fixture}/shards"), "store/shards");
    let probe = repository("tests/fixtures/formats/bundle-1");
    let overall =
        || tacit(&["eval", &store, "--probe", &probe, "--json"]).json()["overall"].clone();
    assert_eq!((&overall()["rows"], &overall()["accuracy"]), (&json!(20), &json!(1.0)));

    tacit(&["fit", &store, "-o", &scratch.path("probe")]).ok();
    let again = ["extract", "-", "--model", &model("llama"), "--no-steps", "-o", &store];
    assert!(piped(&again, &jsonl(&records(0..20))).ok().stderr.contains("; 0 tokens"));
    extract(&store, &records(20..22)).ok();
    assert_eq!(overall()["rows"], 22);
}

#[test]
fn a_version_2_bundle_gives_the_result_that_it_gave() {
    let probe = repository("tests/fixtures/formats/bundle-2");
    let score = ["score", "-", "--probe", &probe, "--model", &model("llama")];
    let result = piped(&score, &record(101).to_string()).json();
    assert_eq!(
        result["probe"],
        json!({"name": "bundle-2", "digest": "08f641e21c1964e6f63e096c64687721"})
    );
    assert!((result["score"].as_f64().unwrap() - 0.841605).abs() < 1e-5, "{result}");
}

#[test]
fn a_store_with_steps_and_text_gives_a_step_readout_and_baselines() {
    let scratch = Scratch::new();
    let store = repository("tests/fixtures/formats/store-1-steps");
    let probe = scratch.path("probe");
    tacit(&["fit", &store, "--readout", "step", "-o", &probe]).ok();
    let report = tacit(&["eval", &store, "--probe", &probe, "--json"]).json();
    assert_eq!(
        [&report["overall"]["rows"], &report["baselines"]["tfidf"]["overall"]["rows"]],
        [20, 20]
    );
}

#[test]
fn a_version_3_bundle_gives_the_risks_that_it_gave() {
    let probe = repository("tests/fixtures/formats/bundle-3");
    let score = ["score", "-", "--probe", &probe, "--model", &model("llama")];
    let result = piped(&score, &record(101).to_string()).json();
    assert_eq!(
        result["probe"],
        json!({"name": "bundle-3", "digest": "e9d88467987f7bb374cec6625282ebe8"})
    );
    for (name, risk) in [("impact", 0.696116), ("unasked", 0.756255)] {
        assert!((result["risks"][name].as_f64().unwrap() - risk).abs() < 1e-4, "{result}");
    }
}

#[test]
fn a_version_2_store_is_evaluated_fitted_on_and_added_to() {
    let scratch = Scratch::new();
    let formats = repository("tests/fixtures/formats");
    let store = scratch.copy(&format!("{formats}/store-2"), "store");
    scratch.copy(&format!("{formats}/store-2/shards"), "store/shards");
    let probe = format!("{formats}/bundle-3");
    let overall =
        || tacit(&["eval", &store, "--probe", &probe, "--json"]).json()["overall"].clone();
    assert_eq!((&overall()["rows"], &overall()["auroc"]), (&json!(20), &json!(1.0)));

    tacit(&["fit", &store, "-o", &scratch.path("probe")]).ok();
    let llama = model("llama");
    let views = format!("{formats}/views.toml");
    let add = ["extract", "-", "--model", &llama, "--views", &views, "--no-steps", "-o", &store];
    assert!(piped(&add, &jsonl(&records(0..20))).ok().stderr.contains("; 0 tokens"));
    piped(&add, &jsonl(&records(20..22))).ok();
    assert_eq!(overall()["rows"], 22);
}
