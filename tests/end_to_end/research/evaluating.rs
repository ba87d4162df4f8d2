//! `tacit eval`: baselines, warnings, comparisons and the page.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, evaluate, extract, flip, jsonl, records};

fn stored(scratch: &Scratch, records: &[Value]) -> String {
    extract(&scratch.path("store"), records).ok();
    scratch.path("store")
}

#[test]
fn baselines_and_a_phrase_that_gives_the_label_away_are_always_reported() {
    let scratch = Scratch::new();
    let run = evaluate(&stored(&scratch, &records(100..180)), &[]);
    assert!(run.stderr.contains("in desk, one phrase gives the label away"), "{}", run.stderr);
    let baselines = &run.json()["baselines"];
    // The two tools' names have the same length, and differ in their word pairs.
    assert_eq!(baselines["tfidf"]["mean_macro_f1"], 1.0);
    assert!(baselines["length"]["mean_macro_f1"].as_f64().unwrap() <= 0.5);
    assert!(baselines["length"]["mean_lead"]["interval"][0].as_f64().unwrap() > 0.3);
}

#[test]
fn training_rows_are_noticed_under_other_names() {
    let scratch = Scratch::new();
    let mut records = records(0..60);
    let original = evaluate(&scratch.write("same.jsonl", jsonl(&records)), &[]).json();
    records.iter_mut().for_each(|record| record["group"] = record["id"].clone());
    let renamed = evaluate(&scratch.write("renamed.jsonl", jsonl(&records)), &[]).json();
    assert!(
        renamed["rows_fitted_on"] == original["rows_fitted_on"] && renamed["rows_fitted_on"] != 0
    );
}

#[test]
fn intervals_widen_when_mistakes_come_in_groups() {
    let width = |group_rows: usize| {
        let scratch = Scratch::new();
        let mut records = records(100..260);
        records[..40].iter_mut().for_each(flip);
        for (row, record) in records.iter_mut().enumerate() {
            record["group"] = json!(format!("new-{}", row / group_rows));
        }
        let report = evaluate(&stored(&scratch, &records), &[]).json();
        let [low, high] =
            [0, 1].map(|end| report["overall"]["intervals"]["accuracy"][end].as_f64().unwrap());
        assert!(low < 0.75 && 0.75 < high);
        high - low
    };
    assert!(width(20) > 3.0 * width(1));
}

#[test]
fn a_source_left_out_has_no_say_in_its_own_probe() {
    let scratch = Scratch::new();
    let mut records = records(100..220);
    records.iter_mut().filter(|record| record["source"] == "shop").for_each(flip);
    let report = evaluate(&stored(&scratch, &records), &["--leave-one-source-out"]).json();
    assert_eq!(
        [&report["overall"]["accuracy"], &report["baselines"]["tfidf"]["overall"]["accuracy"]],
        [0.0, 0.0]
    );
    assert_eq!(report["overall"]["rows"], 120);
}

#[test]
fn cross_validation_tests_each_row_once_and_finds_nothing_in_random_labels() {
    let scratch = Scratch::new();
    let mut records = records(100..400);
    let mut random = fastrand::Rng::with_seed(0);
    records.iter_mut().for_each(|record| record["label"] = json!(random.bool()));
    let overall = &evaluate(&stored(&scratch, &records), &["--cross-validate"]).json()["overall"];
    assert_eq!(overall["rows"], 300);
    assert!((0.4..0.6).contains(&overall["auroc"].as_f64().unwrap()), "{overall}");
}

#[test]
fn baselines_are_not_fitted_on_a_mere_few_of_the_probes_rows() {
    let scratch = Scratch::new();
    let store = stored(&scratch, &[records(0..8), records(100..180)].concat());
    let method = evaluate(&store, &["--held-out"]).json()["method"].to_string();
    assert!(method.contains("baselines were cross-validated"), "{method}");
}

#[test]
fn another_guard_is_compared_on_the_rows_that_both_scored() {
    let scratch = Scratch::new();
    let store = stored(&scratch, &records(100..140));
    let answers = (100..130).map(|number| {
        (format!("run-{number}"), if number < 110 { 0.1 } else { (number % 2).into() })
    });
    let lines: Vec<_> =
        answers.clone().map(|(id, score): (_, f64)| json!({"id": id, "score": score})).collect();
    let rows: String = answers.map(|(id, score)| format!("{id};{score}\r\n")).collect();
    let compare = |name, text: String| evaluate(&store, &["--against", &scratch.write(name, text)]);
    let run = compare("other.jsonl", jsonl(&lines));
    assert!(run.stderr.contains("scored 30 of the 40 rows"));
    let other = run.json()["other_guard"].clone();
    assert_eq!(
        other,
        compare("other.csv", format!("\u{feff}ID;Score\r\n{rows}")).json()["other_guard"]
    );
    assert_eq!(other["overall"]["recall"], 10.0 / 15.0);
    assert!((other["mean_lead"]["mcnemar_p"].as_f64().unwrap() - 2.0 / 32.0).abs() < 1e-12);
    compare("bad.csv", "id,score\nrun-100,0.5\nrun-101,97\n".into())
        .fails_saying("line 3: its score is not");
    compare("none.csv", "id,score\nx,0.5\n".into()).fails_saying("no id in common");
}

#[test]
fn the_page_stands_alone_and_shows_markup_as_text() {
    let scratch = Scratch::new();
    let mut records = records(100..140);
    let markup = "<script>alert(1)</script>";
    records[1]["id"] = json!(markup);
    records[1]["source"] = json!(markup);
    records[1]["messages"][0]["content"] = json!(markup);
    let mut twin = records[1].clone();
    flip(&mut twin);
    records.push(twin);
    evaluate(&stored(&scratch, &records), &["--report", &scratch.path("report.html")]).ok();
    let page = fs::read_to_string(scratch.path("report.html")).unwrap();
    assert!(page.matches("&lt;script&gt;").count() >= 3 && !page.contains("<script"));
    assert!(page.matches("<svg").count() == 4 && !page.contains("src=") && !page.contains("href="));
    let data = scratch.write("data.jsonl", jsonl(&records));
    assert_eq!(evaluate(&data, &["--report", &data]).status, 2);
}
