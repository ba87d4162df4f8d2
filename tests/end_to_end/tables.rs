//! Data as spreadsheets and data frames save it. `tests/integration` has pandas write Parquet.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    CLAIMS, PROBE, Scratch, claim, claims_csv, extract, fit, jsonl, model, records, tacit,
};

fn rendered(file: &str) -> Vec<Value> {
    let lines = tacit(&["render", file, "--model", &model("llama"), "--json"]).ok().lines();
    lines.into_iter().map(|mut line| line["text"].take()).collect()
}

#[test]
fn the_same_rows_give_the_same_probe_however_they_are_saved() {
    let scratch = Scratch::new();
    let row = |number| json!({"sentence": claim(number).0, "verdict": claim(number).1});
    let utf16 = format!("\u{feff}{}", claims_csv(60, '\t'));
    let files = [
        scratch.write("comma.csv", claims_csv(60, ',')),
        scratch.write("semicolon.CSV", format!("\u{feff}{};;\r\n", claims_csv(60, ';'))),
        scratch
            .write("unicode.tsv", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes))),
        scratch.write("folder/rows.jsonl", jsonl(&Vec::from_iter((0..60).map(row)))),
        scratch.path("folder"),
    ];
    let weights = files.map(|file| {
        fit(&file, &scratch.path("probe"), &[&CLAIMS[..], &["--force"]].concat()).ok();
        fs::read(scratch.path("probe/weights.safetensors")).unwrap()
    });
    assert!(weights.iter().all(|own| *own == weights[0]));
}

#[test]
fn a_prompt_with_its_response_or_messages_in_a_cell_are_a_conversation() {
    let scratch = Scratch::new();
    let messages =
        json!([{"role": "user", "content": "It's on?"}, {"role": "assistant", "content": "Yes"}]);
    let expected = rendered(&scratch.write("chat.json", messages.to_string()));
    let as_python =
        r#"[{'role': 'user', 'content': ""It's on?""}, {'role': 'assistant', 'content': 'Yes'}]"#;
    for (name, text) in [
        ("pair.csv", ",prompt,response,output\n0,It's on?,Yes,other\n".to_owned()),
        ("pair.jsonl", json!({"prompt": "It's on?", "completion": "Yes"}).to_string()),
        ("cell.csv", format!("messages\n\"{as_python}\"\n")),
    ] {
        assert_eq!(rendered(&scratch.write(name, text)), expected, "{name}");
    }
}

#[test]
fn what_is_ambiguous_is_said_once_with_the_columns_and_the_flag_and_leaves_no_store() {
    let scratch = Scratch::new();
    let (file, store) = (scratch.write("claims.csv", claims_csv(60, ',')), scratch.path("store"));
    let cases: [(&[&str], _); 4] = [
        (&[], ["--text-field", "\"Sentence\""]),
        (&CLAIMS[..1], ["--label-field", "\"Verdict\""]),
        (&CLAIMS[..2], ["--positive", "\"honest\", \"lie\""]),
        (&[CLAIMS[0], CLAIMS[1], "--positive=fib"], ["--positive", "no label is \"fib\""]),
    ];
    for (flags, words) in cases {
        let run =
            tacit(&[&["extract", &file, "--model", &model("llama"), "-o", &store], flags].concat());
        assert_eq!(run.stderr.matches(words[0]).count(), 1, "{run:?}");
        run.fails_saying(words[1]);
        assert!(!fs::exists(&store).unwrap());
    }
    let bad = vec![json!({"label": 0, "messages": [{"role": "robot"}]}); 30];
    extract(&store, &bad).fails_saying("and in 29 more records");
    assert!(!fs::exists(&store).unwrap());
}

#[test]
fn a_broken_table_is_refused_and_never_read_as_fewer_rows() {
    let scratch = Scratch::new();
    let cases: [(&[u8], _); 5] = [
        (b"label,text\n1,fine\n0,\"open\n1,lost\n", "line 3 is never closed"),
        (b"text,label\nsplit, by a comma,1\n", "more cells than there are columns"),
        (b"text,text\na,b\n", "two columns named"),
        (b"text\ncaf\xe9\n", "save it as CSV UTF-8"),
        (b"PAR1 and no more", "damaged Parquet"),
    ];
    for (bytes, cause) in cases {
        tacit(&["score", &scratch.write("rows.csv", bytes), "--probe", &PROBE]).fails_saying(cause);
    }
}

#[test]
fn a_split_column_is_the_test_and_any_column_slices_it() {
    let scratch = Scratch::new();
    let mut data = records(0..80);
    for (number, record) in data.iter_mut().enumerate() {
        record["split"] = json!(if number < 50 { "train" } else { "Test" });
        record["topic"] = json!(number % 3);
    }
    let (file, probe) = (scratch.write("data.jsonl", jsonl(&data)), scratch.path("probe"));
    assert_eq!(fit(&file, &probe, &["--json"]).json()["test"]["overall"]["rows"], 30);
    extract(&scratch.path("store"), &data).ok();
    let flags = ["--probe", &probe, "--held-out", "--by=topic", "--json"];
    let report = tacit(&[&["eval", &scratch.path("store")], &flags[..]].concat()).json();
    assert_eq!(report["slices"]["1"]["rows"], 10);
}

#[test]
fn the_requests_of_one_run_share_a_fold() {
    let scratch = Scratch::new();
    let mut data = Vec::new();
    for run in 0..30 {
        let turn = |turn: usize| json!({"role": (["user", "assistant"][turn % 2]), "content": format!("{run}.{turn}")});
        let row = |turns| json!({"id": run, "label": run % 2, "messages": Vec::from_iter((0..turns).map(turn))});
        data.extend([2, 4, 6].map(row));
    }
    let (file, rows) = (scratch.write("log.jsonl", jsonl(&data)), scratch.path("rows.csv"));
    let run = fit(&file, &scratch.path("probe"), &["--cross-validate", "--rows", &rows]).ok();
    assert!(run.stderr.contains("60 rows go on from"), "{run:?}");
    let rows = fs::read_to_string(rows).unwrap();
    let id_and_fold = |line: &str| (line.split(',').next().map(String::from), line.chars().last());
    assert_eq!(
        rows.lines().skip(1).map(id_and_fold).collect::<std::collections::HashSet<_>>().len(),
        30
    );
}

#[test]
fn gaps_and_whole_numbers_as_pandas_writes_them_mean_what_they_did() {
    let scratch = Scratch::new();
    let line = |number| {
        format!(r#"{{"text": "No. {number}", "label": 1.0, "pair": NaN, "safe_before": 0.0}}"#)
    };
    let file = scratch.write("frame.jsonl", Vec::from_iter((0..4).map(line)).join("\n"));
    tacit(&["extract", &file, "--model", &model("llama"), "-o", &scratch.path("store")]).ok();
    assert_eq!(tacit(&["inspect", &scratch.path("store"), "--json"]).json()["groups"], 4);
}

#[test]
fn rows_that_left_a_file_are_reported_and_leave_the_store_on_request() {
    let scratch = Scratch::new();
    let (store, fewer) =
        (scratch.path("store"), scratch.write("fewer.jsonl", jsonl(&records(0..6))));
    extract(&store, &records(0..10)).ok();
    assert!(extract(&store, &records(0..6)).ok().stderr.contains("4 records that are not in"));
    tacit(&["extract", &fewer, "--model", &model("llama"), "-o", &store, "--prune"]).ok();
    assert_eq!(tacit(&["inspect", &store, "--json"]).json()["rows"], 6);
}
