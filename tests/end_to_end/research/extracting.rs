//! `tacit extract`, and the stores that it writes.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{
    Scratch, evaluate, extract, files_in, flip, jsonl, model, piped, records, tacit,
};

#[test]
fn a_store_resumes_takes_new_rows_and_is_relabelled_without_redoing_any() {
    let scratch = Scratch::new();
    let store = scratch.path("store");
    let shards = scratch.path("store/shards");
    extract(&store, &records(100..110)).ok();
    let first = files_in(&shards);
    extract(&store, &records(100..120)).ok();
    let second = files_in(&shards).into_iter().filter(|shard| !first.contains(shard));

    // As if the process had been killed before it wrote those shards.
    second.for_each(|shard| fs::remove_file(shard).unwrap());
    evaluate(&store, &[]).fails_saying("10 of its 20 records have no features yet");
    extract(&store, &records(100..120)).ok();
    assert_eq!(evaluate(&store, &[]).json()["overall"]["accuracy"], 1.0);

    let mut relabelled = records(100..105);
    relabelled.iter_mut().for_each(flip);
    assert!(extract(&store, &relabelled).ok().stderr.contains("; 0 tokens"));
    assert_eq!(evaluate(&store, &[]).json()["overall"]["accuracy"], 0.75);

    relabelled[0]["messages"][0]["content"] = json!("Corrected");
    assert!(extract(&store, &relabelled).ok().stderr.contains("1 records have the source and id"));
}

#[test]
fn a_store_refuses_another_backbone_a_second_writer_and_damage() {
    let scratch = Scratch::new();
    let store = scratch.path("store");
    extract(&store, &records(0..4)).ok();
    let other =
        piped(&["extract", "-", "--model", &model("qwen3"), "-o", &store], &jsonl(&records(0..4)));
    other.fails_saying("differs in its weights");

    let lock = File::open(scratch.path("store/.lock")).unwrap();
    lock.lock().unwrap();
    extract(&store, &records(0..4)).fails_saying("another extraction");

    let shard = &files_in(&scratch.path("store/shards"))[0];
    File::options().write(true).open(shard).unwrap().set_len(2000).unwrap();
    evaluate(&store, &[]).fails_saying("it is damaged");
}

#[test]
fn a_record_without_a_usable_label_is_named_and_the_rest_are_kept() {
    let scratch = Scratch::new();
    let mut records = records(100..104);
    records[1]["label"] = json!("maybe");
    extract(&scratch.path("store"), &records).fails_saying("line 2: label is neither class");
    assert_eq!(evaluate(&scratch.path("store"), &[]).json()["overall"]["rows"], 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named_and_loses_nothing() {
    let scratch = Scratch::new();
    let store = scratch.path("store");
    extract(&store, &records(100..110)).ok();
    std::os::unix::fs::symlink("/dev/full", scratch.path("store/.partial")).unwrap();
    extract(&store, &records(100..120)).fails_saying("No space left");
    assert_eq!(evaluate(&store, &[]).json()["overall"]["rows"], 10);
    extract(&store, &records(100..120)).ok();
    assert_eq!(evaluate(&store, &[]).json()["overall"]["rows"], 20);
}

#[test]
fn shares_counted_from_zero_or_from_one_add_up_to_the_whole() {
    let scratch = Scratch::new();
    let data = jsonl(&records(0..60));
    let share = |share: &str, family| {
        let store = scratch.path(&format!("{family}-{}", &share[..1]));
        piped(&["extract", "-", "--model", &model(family), "--shard", share, "-o", &store], &data)
            .ok();
        store
    };
    let stores = ["0/3", "1/3", "2/3", "3/3"].map(|name| share(name, "llama"));
    let rows = |report: Value| report["overall"]["rows"].as_u64().unwrap();
    let sizes = stores.each_ref().map(|store| rows(evaluate(store, &[]).json()));
    assert!(sizes[..3].iter().sum::<u64>() == 60 && sizes[0] == sizes[3] && !sizes.contains(&0));
    let all = stores.each_ref().map(String::as_str);
    assert_eq!(rows(evaluate(all[0], &all[1..]).json()), 60);
    tacit(&[&["fit", "-o", &scratch.path("probe")], &all[1..]].concat()).ok();
    fs::remove_file(format!("{}/records.jsonl", all[2])).unwrap();
    evaluate(all[0], &all[1..]).fails_saying("stopped before any record");
    evaluate(all[0], &["--model", &model("qwen3")]).fails_saying("does not match --model");
    evaluate(all[0], &[&share("1/3", "qwen3")]).fails_saying("differs in its weights");
    assert_eq!(tacit(&["extract", "-", "--shard", "4/3", "-o", all[0]]).status, 2);
}

#[test]
fn the_runs_before_a_question_are_those_of_a_store_without_one() {
    let scratch = Scratch::new();
    let [asked, before] = ["asked", "before"].map(|name| scratch.path(name));
    let flags = ["--no-steps", "--question", "-o", &asked, "--before-question", &before];
    let data = records(100..110);
    piped(&[&["extract", "-", "--model", &model("llama")], &flags[..]].concat(), &jsonl(&data))
        .ok();
    let file = scratch.write("data.jsonl", jsonl(&data));
    let accuracy = |data: &str| evaluate(data, &[]).json()["overall"]["accuracy"].clone();
    assert_eq!([accuracy(&before), accuracy(&file)], [1.0, 1.0]);
    evaluate(&asked, &[]).fails_saying("differs in its rendering");
}
