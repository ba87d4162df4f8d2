//! Results as files and from stores. `tests/integration` has NumPy read and write the arrays.

use std::fs;

use serde_json::json;

use crate::support::{
    PROBE, Scratch, evaluate, extract, files_in, fit, flip, jsonl, model, records, tacit,
};

#[test]
fn one_command_gives_a_probe_its_report_its_rows_and_its_plots() {
    let scratch = Scratch::new();
    let mut data = records(0..80);
    data.iter_mut().step_by(7).for_each(flip);
    let file = scratch.write("data.jsonl", jsonl(&data));
    let [page, rows, plots] = ["page.html", "rows.csv", "plots"].map(|name| scratch.path(name));
    let flags =
        ["--cross-validate", "--report", &page, "--rows", &rows, "--plots", &plots, "--json"];
    let found = fit(&file, &scratch.path("probe"), &flags).json();
    assert!(found["test"]["mistakes"][0]["excerpt"].is_string());
    assert!(fs::read_to_string(page).unwrap().contains("<span title="));
    let rows = fs::read_to_string(rows).unwrap();
    assert!(rows.starts_with("id,source,label,score,verdict,fold\n") && rows.lines().count() == 81);
    assert_eq!(files_in(&plots).len(), 8);
    assert!(fs::read_to_string(format!("{plots}/roc.svg")).unwrap().starts_with("<svg xmlns="));
    let layers = fs::read_to_string(format!("{plots}/layers.csv")).unwrap();
    assert!(layers.starts_with("line,Layer,AUROC,95% low,95% high\n") && !layers.contains(",,"));
    assert!(fs::read_to_string(format!("{plots}/layers.svg")).unwrap().contains("interval"));
    let card = fs::read_to_string(scratch.path("probe/README.md")).unwrap();
    assert!(card.starts_with("---\nlibrary_name: tacit\n"), "{card}");
}

#[test]
fn nothing_is_replaced_without_force() {
    let scratch = Scratch::new();
    let data = scratch.write("data.jsonl", jsonl(&records(0..60)));
    let probe = scratch.copy(&PROBE, "probe");
    let kept = ["probe/README.md", "rows.csv", "page.html", "plots/roc.svg"]
        .map(|name| scratch.write(name, "mine"));
    fit(&data, &probe, &[]).fails_saying("pass --force");
    for flags in [["--rows", &kept[1]], ["--report", &kept[2]], ["--plots", &scratch.path("plots")]]
    {
        evaluate(&data, &flags).fails_saying("pass --force");
    }
    assert!(kept.iter().all(|file| fs::read(file).unwrap() == b"mine"));
    evaluate(&data, &["--rows", &kept[1], "--force"]).ok();
    assert!(fs::read_to_string(&kept[1]).unwrap().starts_with("id,"));
}

#[test]
fn several_probes_are_compared_on_the_same_rows() {
    let scratch = Scratch::new();
    let mut flipped = records(0..60);
    flipped.iter_mut().for_each(flip);
    fit(&scratch.write("flipped.jsonl", jsonl(&flipped)), &scratch.path("contrary"), &[]).ok();
    let data = scratch.write("data.jsonl", jsonl(&records(100..120)));
    let report = evaluate(&data, &["--probe", &scratch.path("contrary")]).json();
    let lead = &report["other_probes"]["contrary"]["mean_lead"];
    assert!(lead["macro_f1"] == 1.0 && lead["mcnemar_p"].as_f64().unwrap() < 1e-5, "{lead}");
    let table = tacit(&["eval", &data, "--probe", &PROBE, "--probe", &scratch.path("contrary")]);
    assert!(table.ok().stdout.contains(" <0.001 |"));
}

#[test]
fn a_store_is_scored_as_its_records_are() {
    let scratch = Scratch::new();
    let store = scratch.path("store");
    let data = records(100..106);
    extract(&store, &data).ok();
    let [stored, read] = [store, scratch.write("data.jsonl", jsonl(&data))]
        .map(|path| tacit(&["score", &path, "--probe", &PROBE]).ok().lines());
    assert_eq!(stored.len(), 6);
    for (stored, read) in stored.iter().zip(read) {
        assert_eq!((&stored["id"], &stored["verdict"]), (&read["id"], &read["verdict"]));
        assert!((stored["score"].as_f64().unwrap() - read["score"].as_f64().unwrap()).abs() < 1e-3);
    }
}

#[test]
fn two_records_cannot_share_another_guards_one_score() {
    let scratch = Scratch::new();
    let mut data = records(100..102);
    data.iter_mut().for_each(|record| record["id"] = json!("twice"));
    let theirs = scratch.write("theirs.csv", "id,score\ntwice,0.9\n");
    evaluate(&scratch.write("data.jsonl", jsonl(&data)), &["--against", &theirs])
        .fails_saying("id twice");
}

/// One column of a file that `--rows` wrote.
fn column(file: &str, index: usize) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    text.lines().skip(1).map(|line| line.split(',').nth(index).unwrap().into()).collect()
}

#[test]
fn rows_with_no_id_are_numbered_and_written_in_order_with_the_folds_of_the_fit() {
    let scratch = Scratch::new();
    let line = |number: usize| {
        format!("Job {}{},{}\n", number / 2, ["", "\n\nDone"][number % 2], number / 2 % 2)
    };
    let quoted = |number| format!("\"{}", line(number).replace(',', "\","));
    let file = scratch
        .write("data.csv", format!("text,label\n{}", String::from_iter((0..80).map(quoted))));
    let [probe, all, held_out] = ["probe", "all.csv", "held.csv"].map(|name| scratch.path(name));
    fit(&file, &probe, &["--layers=1", "--cross-validate", "--rows", &all]).ok();
    assert_eq!(column(&all, 0), Vec::from_iter((0..80).map(|number| number.to_string())));

    fit(&file, &probe, &["--layers=1", "--force"]).ok();
    tacit(&["eval", &file, "--probe", &probe, "--held-out", "--rows", &held_out]).ok();
    let folds = column(&held_out, 5);
    assert!(!folds.is_empty() && folds.iter().all(|fold| fold == "0"), "{folds:?}");
}

#[test]
fn row_numbers_are_unique_across_files_and_a_moved_row_is_not_stored_twice() {
    let scratch = Scratch::new();
    let first = scratch.write("first.csv", "text,label\na,0\nb,1");
    let second = scratch.write("second.csv", "text,label\nc,0\nb,1\na,0");
    let results = tacit(&["score", &first, &second, "--probe", &PROBE]).ok().lines();
    assert_eq!(results[2]["id"], format!("{second}:0"));
    let store = scratch.path("store");
    for file in [first, second] {
        let run = tacit(&["extract", &file, "--model", &model("llama"), "-o", &store]).ok();
        assert!(!run.stderr.contains("warning"), "{run:?}");
    }
    let results = tacit(&["score", &store, "--probe", &PROBE]).ok().lines();
    assert_eq!(Vec::from_iter(results.iter().map(|result| &result["id"])), [0, 1, 2]);
}
