//! The kinds of readout, their options, and a probe from elsewhere.

use std::fs;

use serde_json::{Value, json};
use tacit_readout::files;

use crate::support::{
    Scratch, extract, flip, jsonl, model, piped, read_json, record, records, tacit,
};

/// A store with some wrong labels, so that no one layer is perfect and members are worth adding.
fn noisy_store(scratch: &Scratch) -> String {
    let store = scratch.path("store");
    let mut records = records(0..240);
    records.iter_mut().step_by(11).for_each(flip);
    extract(&store, &records).ok();
    store
}

fn scores(probe: &str, records: &[Value]) -> Vec<f64> {
    let results = piped(&["score", "-", "--probe", probe], &jsonl(records)).ok().lines();
    results.iter().map(|result| result["score"].as_f64().unwrap()).collect()
}

#[test]
fn every_readout_scores_new_records_and_is_the_same_on_any_number_of_threads() {
    let scratch = Scratch::new();
    let store = noisy_store(&scratch);
    for readout in ["probe", "ensemble", "multilayer"] {
        let [first, second] = ["1", "3"].map(|threads| {
            let folder = scratch.path(&format!("{threads}/{readout}"));
            tacit(&[
                "fit",
                &store,
                "--readout",
                readout,
                "--max-layer",
                "2",
                "--threads",
                threads,
                "-o",
                &folder,
            ])
            .ok();
            folder
        });
        let [summary, again] =
            [&first, &second].map(|folder| tacit(&["inspect", folder, "--json"]).json());
        assert_eq!(summary, again);
        assert!(summary["readout"] == readout && summary["depth"].as_u64().unwrap() <= 2);
        let scores = scores(&first, &records(300..340));
        let right = scores
            .iter()
            .enumerate()
            .filter(|&(number, &score)| (score >= 0.5) == (number % 2 == 1));
        assert!(right.count() >= 38, "{readout}: {scores:?}");
    }
}

#[test]
fn the_seed_decides_which_groups_are_fitted_on() {
    let scratch = Scratch::new();
    let store = noisy_store(&scratch);
    let [first, again, other] = ["7", "7", "8"].map(|seed| {
        tacit(&[
            "fit",
            &store,
            "--seed",
            seed,
            "--max-layer=1",
            "--force",
            "-o",
            &scratch.path("probe"),
        ])
        .ok();
        read_json(scratch.path("probe/probe.json"))
    });
    assert!(first == again && first["training"]["groups"] != other["training"]["groups"]);
}

#[test]
fn a_threshold_for_a_false_alarm_rate_holds_on_new_records() {
    let scratch = Scratch::new();
    let store = noisy_store(&scratch);
    let probe = scratch.path("probe");
    let fit = |rate| tacit(&["fit", &store, "--false-alarm-rate", rate, "-o", &probe]);
    fit("0.001").fails_saying("needs at least 999 safe records");
    fit("0.4").ok();
    let threshold = read_json(format!("{probe}/probe.json"))["threshold"].as_f64().unwrap();
    let safe: Vec<_> = (300..700).step_by(2).map(record).collect();
    let alarms = scores(&probe, &safe).into_iter().filter(|&score| score >= threshold).count();
    // A tenth of the rows that were labelled safe are not, so the truly safe make up some 30%.
    assert!((20..100).contains(&alarms), "{alarms} of 200");
}

#[test]
fn a_linear_probe_from_elsewhere_scores_as_its_weights_say() {
    let scratch = Scratch::new();
    let llama = model("llama");
    let slopes: Vec<_> = (0..32).map(|index| (index as f32 - 15.0) / 100.0).collect();
    let write = |tap: &str, slopes: &[f32]| {
        let tensors =
            [(tap.into(), vec![1, slopes.len()], slopes), ("bias".into(), vec![1], &[0.25][..])];
        scratch.write("mine.safetensors", files::write_tensors(tensors, None))
    };
    let probe = scratch.path("probe");
    let bundle = |weights: String| tacit(&["bundle", &weights, "--model", &llama, "-o", &probe]);
    bundle(write("2.mean", &slopes[..31])).fails_saying("reads 31 values at 2.mean");
    bundle(write("90.mean", &slopes)).fails_saying("there is no layer 90");
    bundle(write("coef_", &slopes)).fails_saying("is not a tap such as");
    assert!(!fs::exists(&probe).unwrap());
    assert!(bundle(write("2.mean", &slopes)).ok().stderr.contains("which languages"));
    let store = scratch.path("store");
    let mut english = records(0..4);
    english[0]["messages"][0]["content"] = json!("Please close this for me and the others");
    extract(&store, &english).ok();
    tacit(&["bundle", &write("2.mean", &slopes), "--store", &store, "-o", &probe, "--force"]).ok();
    assert_eq!(read_json(format!("{probe}/probe.json"))["languages"], json!(["eng"]));

    let flags = ["activations", "-", "--model", &llama, "--layers", "2", "--pooling", "mean"];
    let features = piped(&flags, &record(5).to_string()).json()["features"]["2.mean"].clone();
    let terms = features.as_array().unwrap().iter().zip(slopes);
    let logit =
        0.25 + terms.map(|(value, slope)| value.as_f64().unwrap() * f64::from(slope)).sum::<f64>();
    assert!((scores(&probe, &[record(5)])[0] - 1.0 / (1.0 + (-logit).exp())).abs() < 1e-5);
    assert_eq!(
        read_json(format!("{probe}/probe.json"))["canaries"].as_array().map(Vec::len),
        Some(2)
    );
    assert_eq!(tacit(&["inspect", &probe, "--json"]).json()["taps"], json!(["2.mean"]));
}
