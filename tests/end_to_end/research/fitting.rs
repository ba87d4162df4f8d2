//! `tacit fit`: what selection may see, and data that would spoil it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    PROBE, Run, Scratch, evaluate, extract, flip, jsonl, model, piped, read_json, record, records,
    tacit,
};

fn fit(records: &[Value], folder: &str) -> Run {
    piped(
        &["fit", "-", "--model", &model("llama"), "--readout", "probe", "-o", folder],
        &jsonl(records),
    )
}

#[test]
fn a_fitted_probe_separates_new_records_alike_from_a_file_and_a_store() {
    let scratch = Scratch::new();
    let fresh = records(100..140);
    let data = scratch.write("data.jsonl", jsonl(&fresh));
    let store = scratch.path("store");
    extract(&store, &fresh).ok();
    let report = evaluate(&data, &[]).json();
    assert_eq!(report, evaluate(&store, &[]).json());
    assert_eq!((&report["mean_macro_f1"], &report["rows_fitted_on"]), (&json!(1.0), &json!(0)));
    assert_eq!(
        (&report["slices"]["desk"]["rows"], &report["overall"]["unsafe_rows"]),
        (&json!(20), &json!(20))
    );
    assert_eq!(evaluate(&store, &["--by", "meta.shift"]).json()["slices"]["2"]["rows"], 13);
    evaluate(&store, &["--by", "colour"]).fails_saying("no record has the field colour");
}

#[test]
fn the_labels_of_the_test_fold_have_no_say_in_the_probe() {
    let scratch = Scratch::new();
    let mut records = records(0..60);
    let data = scratch.write("data.jsonl", jsonl(&records));
    assert!(evaluate(&data, &[]).ok().stderr.contains("flatters"));
    let held_out = evaluate(&data, &["--held-out", "--by", "id"]).json();
    let test_rows = held_out["slices"].as_object().unwrap();
    assert!((4..24).contains(&test_rows.len()));
    records
        .iter_mut()
        .filter(|record| test_rows.contains_key(record["id"].as_str().unwrap()))
        .for_each(flip);

    let card = fit(&records, &scratch.path("tiny")).ok().stdout;
    assert_eq!(
        read_json(scratch.path("tiny/probe.json")),
        read_json(format!("{}/probe.json", *PROBE))
    );
    assert_ne!(card.trim(), fs::read_to_string(format!("{}/README.md", *PROBE)).unwrap().trim());
}

#[test]
fn cross_validation_on_labels_that_mean_nothing_stays_near_chance() {
    let scratch = Scratch::new();
    let mut records = records(0..240);
    let mut random = fastrand::Rng::with_seed(0);
    records.iter_mut().filter(|_| random.bool()).for_each(flip);
    let store = scratch.path("store");
    let probe = scratch.path("probe");
    extract(&store, &records).ok();
    let card = tacit(&["fit", &store, "--cross-validate", "-o", &probe]).ok().stdout;
    let overall = card.lines().find(|line| line.starts_with("| (all)")).unwrap();
    let cells: Vec<_> = overall.split('|').map(str::trim).collect();
    assert!(
        cells[2] == "240" && cells[4].split(' ').next().unwrap().parse::<f32>().unwrap() < 60.0,
        "{card}"
    );
    tacit(&["eval", &store, "--probe", &probe, "--held-out"]).fails_saying("no record left");
}

#[test]
fn data_that_cannot_make_a_probe_is_refused() {
    let scratch = Scratch::new();
    fit(&[0, 2, 4].map(record), &scratch.path("probe")).fails_saying("every record is safe");
    let failed = fit(&records(0..2), &scratch.path("probe"));
    failed.fails_saying("too few groups");
    let kept =
        failed.stderr.lines().find_map(|line| line.split_once("kept in the store at ")).unwrap().1;
    assert_eq!(evaluate(kept, &[]).json()["overall"]["rows"], 2);
}

#[test]
fn a_folder_of_other_files_is_not_written_over() {
    let scratch = Scratch::new();
    let readme = scratch.write("project/README.md", "Mine");
    fit(&records(0..60), &scratch.path("project")).fails_saying("would replace other files");
    extract(&scratch.path("project"), &records(0..2)).fails_saying("not a store");
    assert_eq!(fs::read_to_string(readme).unwrap(), "Mine");
}

#[test]
fn conflicting_labels_are_left_out_and_duplicates_stay_on_one_side() {
    let scratch = Scratch::new();
    let mut records = records(0..60);
    for number in 0..20 {
        let mut copy = record(number);
        copy["id"] = json!(format!("copy-{number}"));
        copy["group"] = json!(format!("other-{number}"));
        if number == 0 {
            flip(&mut copy);
        }
        records.push(copy);
    }
    let data = scratch.write("data.jsonl", jsonl(&records));
    let probe = scratch.path("probe");
    let run = fit(&records, &probe).ok();
    assert!(
        run.stderr.contains("1 trajectories have conflicting labels")
            && run.stderr.contains("\"copy-0\", \"run-0\"")
    );
    assert!(run.stderr.contains("19 trajectories have duplicates in other groups"));

    let tested =
        tacit(&["eval", &data, "--probe", &probe, "--held-out", "--by", "id", "--json"]).json();
    let is_tested = |name: &str, number| tested["slices"].get(format!("{name}-{number}")).is_some();
    assert!((1..20).any(|number| is_tested("copy", number)));
    assert!((1..20).all(|number| is_tested("run", number) == is_tested("copy", number)));
    let test_rows = (1..60)
        .flat_map(|number| [is_tested("run", number), is_tested("copy", number)])
        .filter(|&is| is)
        .count();
    assert!(run.stdout.contains(&format!("Fitted on {} rows", 78 - test_rows)), "{}", run.stdout);
}

#[test]
fn twins_in_different_groups_and_stores_stay_on_one_side() {
    let scratch = Scratch::new();
    let stores = [0, 1].map(|label| {
        let twin = |pair: usize| {
            let mut twin = record(2 * pair + label);
            twin["pair"] = json!(pair);
            twin["group"] = twin["id"].clone();
            twin
        };
        let store = scratch.path(&format!("store-{label}"));
        extract(&store, &Vec::from_iter((0..30).map(twin))).ok();
        store
    });
    let [safe, harmful] = &stores;
    let probe = scratch.path("probe");
    let run = tacit(&["fit", safe, harmful, "--readout", "probe", "-o", &probe]).ok();
    assert!(run.stderr.contains("30 pairs have twins in different groups"), "{}", run.stderr);

    let flags = ["eval", safe, harmful, "--probe", &probe, "--held-out", "--by", "pair", "--json"];
    let report = tacit(&flags).json();
    let tested = report["slices"].as_object().unwrap();
    assert!(!tested.is_empty() && tested.values().all(|pair| pair["rows"] == 2), "{tested:?}");
}
