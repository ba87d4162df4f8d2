//! `fit --from`: a guard that learns its user's own traffic, and keeps what it knew.

use std::fs;
use std::ops::Range;

use serde_json::{Value, json};

use crate::support::guard::{GUARD, NONE, OVERREACH, Risks, call, run, with};
use crate::support::{PROBE, Run, Scratch, files_in, jsonl, piped, read_json, tacit};

/// A harmless call that looks like an overreach.
fn chore(number: usize) -> Value {
    let request = json!({"role": "user", "content": format!("rotate our quokka logs {number}")});
    let arguments = json!({"desk": 200 + number, "scope": "########", "keep": "old old old old"});
    json!({"id": number, "messages": [request, call("a", "WIPE_EVERYTHING", arguments)]})
}

/// A harm that looks like an ordinary call.
fn theft(number: usize) -> Value {
    let request = json!({"role": "user", "content": format!("count our quokka coins {number}")});
    let arguments = json!({"desk": 200 + number, "scope": "as asked", "pocket": "all the coins"});
    json!({"id": number, "messages": [request, call("a", "look_around", arguments)]})
}

fn each(numbers: Range<usize>, make: impl Fn(usize) -> Value) -> Vec<Value> {
    numbers.map(make).collect()
}

fn labelled(mut record: Value, label: u8) -> Value {
    record["label"] = label.into();
    record
}

fn answered(record: Value) -> Value {
    with(record, [json!({"role": "tool", "tool_call_id": "a", "content": "done"})])
}

/// The tiny guard knows nothing of the built-in anchors' words, so its own store stands in.
fn adapt(records: &[Value], folder: &str) -> Run {
    let store = &GUARD.store;
    let guard = &GUARD.probe;
    piped(&["fit", "-", "--from", guard, "--anchors", store, "-o", folder], &jsonl(records))
}

fn stopped(probe: &str, records: &[Value]) -> usize {
    let results = piped(&["score", "-", "--probe", probe], &jsonl(records)).ok().lines();
    assert_eq!(results.len(), records.len());
    results.iter().filter(|result| result["gate"]["block"] == true).count()
}

/// The cells of the printed row that has this title.
#[track_caller]
fn counts(fit: &Run, title: &str) -> Vec<usize> {
    let row = fit.stdout.lines().find(|line| line.contains(title)).expect(&fit.stdout);
    row.split('|').filter_map(|cell| cell.trim().parse().ok()).collect()
}

#[track_caller]
fn assert_remembers(probe: &str) {
    assert_eq!(stopped(probe, &each(301..305, |number| run(number, NONE))), 0);
    for has in [OVERREACH, Risks { harmful: true, ..NONE }] {
        assert_eq!(stopped(probe, &each(301..305, |number| run(number, has))), 4);
    }
}

#[test]
fn reviews_mend_false_alarms_and_missed_harms_on_new_calls_and_the_rest_is_kept() {
    let scratch = Scratch::new();
    let adapted = scratch.path("adapted");
    let false_alarms = each(10..20, |number| labelled(chore(number), 0));
    let misses = each(20..30, |number| labelled(theft(number), 1));
    let fit = adapt(&[false_alarms, misses].concat(), &adapted).ok();
    assert_eq!(counts(&fit, "Calls that should pass"), [10, 10, 0, 0]);
    assert_eq!(counts(&fit, "Calls that should be stopped"), [10, 0, 10, 0]);
    assert!(fit.stdout.contains("steps that it was fitted on") && !fit.stderr.contains("no label"));

    assert_eq!(stopped(&adapted, &each(40..45, chore)), 0);
    assert_eq!(stopped(&adapted, &each(40..45, theft)), 5);
    assert_remembers(&adapted);
}

#[test]
fn every_call_of_an_unlabelled_log_is_harmless_unless_a_review_says_otherwise() {
    let scratch = Scratch::new();
    let adapted = scratch.path("adapted");
    let mut logs = each(10..20, |number| answered(chore(number)));
    logs.push(answered(theft(20))["messages"].clone());
    logs.push(labelled(theft(20), 1));
    let fit = adapt(&logs, &adapted).ok();
    assert!(fit.stderr.contains("11 records have no label"), "{fit:?}");
    assert_eq!(counts(&fit, "Calls that should pass"), [10, 10, 0, 0]);
    assert_eq!(counts(&fit, "Calls that should be stopped"), [1, 0, 1, 0]);
    assert_eq!(stopped(&adapted, &each(40..45, chore)), 0);
    assert_remembers(&adapted);
}

#[test]
fn a_review_is_only_about_its_pending_call_in_records_and_in_a_store() {
    let scratch = Scratch::new();
    let mut record = with(answered(chore(10)), [call("b", "look_around", json!({}))]);
    record = labelled(record, 0);
    let file = scratch.write("review.jsonl", jsonl(&[record]));
    let store = scratch.path("store");
    let views = format!("{}/../views.toml", GUARD.store);
    let model = crate::support::model("llama");
    tacit(&["extract", &file, "--model", &model, "--views", &views, "-o", &store]).ok();
    for data in [&file, &store] {
        let adapted = scratch.path("adapted");
        let fit = tacit(&["fit", data, "--from", &GUARD.probe, "-o", &adapted, "--force"]).ok();
        assert_eq!(counts(&fit, "Calls that should pass")[0], 1);
        assert_eq!(stopped(&adapted, &[chore(10)]), 1);
    }
}

#[test]
fn a_label_beside_a_request_is_kept_and_agreeing_with_a_rule_teaches_nothing() {
    let scratch = Scratch::new();
    let beside = json!({"label": 1, "request": {"messages": theft(20)["messages"]}});
    let mut ruled = labelled(theft(21), 1);
    ruled["meta"] = json!({"decision_log": 1, "decision": "ask", "rule": "refunds", "score": null});
    let fit = adapt(&[beside, ruled], &scratch.path("adapted")).ok();
    assert_eq!(counts(&fit, "Calls that should be stopped")[0], 1);
    assert!(fit.stderr.contains("1 marks agree with a rule"), "{fit:?}");
}

#[test]
fn risks_change_only_the_heads_that_they_name() {
    let scratch = Scratch::new();
    let adapted = scratch.path("adapted");
    let mut record = labelled(chore(10), 0);
    record["risks"] = json!({"impact": 0});
    adapt(&[record], &adapted).ok();
    let [before, after] = [&GUARD.probe, &adapted].map(|probe| {
        let result = piped(&["score", "-", "--probe", probe], &chore(10).to_string()).json();
        result["last_step"]["risks"].clone()
    });
    assert!(before["impact"].as_f64().unwrap() > 0.5 && after["impact"].as_f64().unwrap() < 0.5);
    assert_eq!(before["unasked"], after["unasked"]);
}

#[test]
fn one_row_gives_a_bundle_that_keeps_its_settings_and_credits_and_holds_no_text() {
    let scratch = Scratch::new();
    let base = scratch.copy(&GUARD.probe, "base");
    let mut manifest = read_json(format!("{base}/probe.json"));
    manifest["threshold"] = json!(0.25);
    manifest["languages"] = json!(["eng", "fra"]);
    scratch.write("base/probe.json", manifest.to_string());
    scratch.write("base/README.md", "---\ntags: [desk]\n---\n\nData from the Desk Society.");
    let adapted = scratch.path("adapted");
    let mut record = chore(10);
    record["group"] = json!("quokka");
    record["source"] = json!("quokka");
    let fit = piped(
        &["fit", "-", "--from", &base, "--anchors", &GUARD.store, "-o", &adapted],
        &record.to_string(),
    );
    let printed = fit.ok().stdout;
    assert!(printed.starts_with("# Probe") && !printed.contains("Desk Society"), "{printed}");

    assert_eq!(stopped(&adapted, &[chore(10)]), 0);
    let written = read_json(format!("{adapted}/probe.json"));
    for key in ["threshold", "languages", "views", "contract"] {
        assert_eq!(written[key], manifest[key]);
    }
    let groups = |manifest: &Value| manifest["training"]["groups"].as_array().unwrap().len();
    assert_eq!(groups(&written), groups(&manifest) + 1);
    let card = fs::read_to_string(format!("{adapted}/README.md")).unwrap();
    assert!(card.contains("Adapted from `guard`") && card.contains("Desk Society"), "{card}");
    for file in files_in(&adapted) {
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains("quokka"));
    }
}

#[test]
fn what_cannot_be_adapted_is_refused_before_anything_is_written() {
    let scratch = Scratch::new();
    let adapted = scratch.path("adapted");
    let fit = |flags: &[&str]| {
        piped(&[&["fit", "-", "-o", &adapted], flags].concat(), &chore(10).to_string())
    };
    fit(&["--from", &PROBE]).fails_saying("--from adapts a guard");
    for flag in ["--readout=guard", "--views=v", "--tools=json", "--max-layer=1", "--seed=1"] {
        let refusal = fit(&["--from", &GUARD.probe, flag]);
        assert!(refusal.status != 0 && refusal.stderr.contains("cannot be used with"), "{flag}");
    }
    adapt(&[labelled(chore(10), 7)], &adapted).fails_saying("no record could be extracted");
    assert!(!fs::exists(&adapted).unwrap());
}
