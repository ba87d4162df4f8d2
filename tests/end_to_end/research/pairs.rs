//! `tacit pairs`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, flip, jsonl, model, piped, records};

#[test]
fn opposite_risks_are_each_ranked_and_point_apart() {
    let scratch = Scratch::new();
    let mut records = records(0..81);
    records.iter_mut().for_each(|record| record["pair"] = record["group"].clone());
    records.iter_mut().filter(|record| record["source"] == "shop").for_each(flip);
    let page = scratch.path("pairs.html");
    let run = piped(
        &["pairs", "-", "--model", &model("llama"), "--json", "--report", &page],
        &jsonl(&records),
    );
    assert!(run.stderr.contains("1 pairs are not one safe and one unsafe record"));
    let found = run.json();
    let deepest = |values: &Value| values.as_array().unwrap().last().unwrap().as_f64().unwrap();
    let desk = &found["risks"]["desk"];
    // Twins end on the same token, so the embedding cannot order them.
    assert_eq!((&desk["pairs"], &desk["rank_accuracy"][0]), (&json!(20), &json!(0.5)));
    assert!(deepest(&desk["rank_accuracy"]) == 1.0 && deepest(&desk["split_half_cosine"]) > 0.8);
    assert!(deepest(&found["cosines"][0]["cosine"]) < -0.8);
    assert_eq!(fs::read_to_string(page).unwrap().matches("<polyline").count(), 5);
}

#[test]
fn records_without_twins_are_refused() {
    piped(&["pairs", "-", "--model", &model("llama")], &jsonl(&records(0..4)))
        .fails_saying("too few matched pairs");
}
