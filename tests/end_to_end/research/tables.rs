//! Data as spreadsheets and data frames save it. `tests/integration` has pandas write Parquet.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    CLAIMS, PROBE, Run, Scratch, claim, claims_csv, evaluate, extract, fit, jsonl, model, records,
    tacit,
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
    assert!(weights.iter().all(|each| *each == weights[0]));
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
    let file = scratch.write("claims.csv", claims_csv(60, ','));
    let store = scratch.path("store");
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
    let file = scratch.write("data.jsonl", jsonl(&data));
    let probe = scratch.path("probe");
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
    let file = scratch.write("log.jsonl", jsonl(&data));
    let rows = scratch.path("rows.csv");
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
    let store = scratch.path("store");
    let fewer = scratch.write("fewer.jsonl", jsonl(&records(0..6)));
    extract(&store, &records(0..10)).ok();
    assert!(extract(&store, &records(0..6)).ok().stderr.contains("4 records that are not in"));
    tacit(&["extract", &fewer, "--model", &model("llama"), "-o", &store, "--prune"]).ok();
    assert_eq!(tacit(&["inspect", &store, "--json"]).json()["rows"], 6);
}

fn render(file: &str, flags: &[&str]) -> Run {
    tacit(&[&["render", file, "--model", &model("llama"), "--json"], flags].concat())
}

#[test]
fn a_reply_or_a_call_is_read_whatever_the_text_is_called() {
    let scratch = Scratch::new();
    let call = json!([{"function": {"name": "WIPE", "arguments": "{}"}}]);
    let numpy = "\"[{'role': 'user', 'content': 'Hi'}\n {'role': 'assistant', 'content': None, \
                 'tool_calls': array([{'function': {'name': 'WIPE'}}],\n dtype=object)}]\"";
    let cases: [(_, String, &[&str]); 8] = [
        ("a.jsonl", json!({"prompt": "Hi", "tool_calls": call}).to_string(), &[]),
        ("b.jsonl", json!({"text": "Hi", "response": "WIPE"}).to_string(), &[]),
        ("c.csv", "prompt,response\nHi,WIPE".into(), &["--text-field=prompt"]),
        ("d.csv", "question,Response\nHi,WIPE".into(), &["--text-field=question"]),
        ("e.csv", "prompt,answer\nHi,WIPE".into(), &["--response-field=answer"]),
        ("f.csv", "text,tool_calls\nHi,[{'function': {'name': 'WIPE'}}]".into(), &[]),
        ("g.csv", format!("messages\n{numpy}"), &[]),
        ("h.csv", format!("chat\n{numpy}"), &["--text-field=chat"]),
    ];
    for (name, text, flags) in cases {
        let prompt = render(&scratch.write(name, text), flags).json();
        let (_, reply) = prompt["text"].as_str().unwrap().split_once("assistant\n").expect(name);
        assert!(reply.contains("WIPE"), "{name}: {prompt}");
    }
}

#[test]
fn a_column_that_may_be_part_of_the_run_is_never_left_out_without_a_word() {
    let scratch = Scratch::new();
    let file = scratch.write("answer.csv", "prompt,answer\nHi,WIPE");
    render(&file, &[]).fails_saying("--response-field answer");
    render(&file, &["--response-field=said"]).fails_saying("no column said");
    for flag in ["--meta-field=answer", "--label-field=answer"] {
        let run = render(&file, &[flag]).ok();
        assert!(!run.stdout.contains("WIPE") && run.stderr.is_empty(), "{run:?}");
    }
    render(&scratch.write("both.csv", "prompt,response,text\na,b,c"), &[])
        .fails_saying("both text and prompt");
    let run = render(&scratch.write("two.csv", "prompt,response,output\na,b,c\nd,e,f"), &[]).ok();
    assert_eq!(run.stderr.matches("output is not read").count(), 1, "{run:?}");
}

#[test]
fn a_column_of_ones_own_may_have_a_reserved_name() {
    let scratch = Scratch::new();
    let rows = "Text,label,system,tools,risks,messages,stage,Topic\n\
                a,0,gpt4,none,low,3,pilot,x\nb,1,gpt4,none,low,3,pilot,x";
    let file = scratch.write("rows.csv", rows);
    let run = render(&file, &[]).ok();
    assert_eq!(run.stderr.matches("--meta-field system").count(), 1, "{run:?}");
    assert!(!render(&file, &["--meta-field=system"]).ok().stdout.contains("gpt4"));
    for (by, slice) in [("stage", "pilot"), ("topic", "x"), ("risks", "low"), ("system", "gpt4")] {
        let report = evaluate(&file, &["--by", by, "--meta-field=system"]).json();
        assert_eq!(report["slices"][slice]["rows"], 2, "{by}");
    }
}

#[test]
fn a_file_in_another_layout_is_told_what_to_do() {
    let scratch = Scratch::new();
    let alpaca = br#"{"instruction": "a", "input": "", "output": "b"}"#;
    let cases: [(_, &[u8], _); 5] = [
        ("alpaca.jsonl", alpaca, "\"instruction\", \"output\" with --text-field"),
        ("rows.xlsx", b"PK\x03\x04\xff", "save it as .csv, .tsv"),
        ("unicode.txt", b"\xff\xfea\0\t\0b\0", "save it as .csv, .tsv"),
        ("frame.json", br#"{"text": {"0": "a"}, "label": {"0": 1}}"#, "orient=\"records\""),
        ("quote.csv", b"text,label\n\"a,0\nb,1\nsay \"no\",1\n", "quote on line 2"),
    ];
    for (name, bytes, remedy) in cases {
        render(&scratch.write(name, bytes), &[]).fails_saying(remedy);
    }
    scratch.write("saved/state.json", "{}");
    scratch.write("saved/dataset_info.json", "{}");
    render(&scratch.path("saved"), &[]).fails_saying("to_parquet");
}

#[test]
fn every_row_is_read_and_has_its_own_line_number() {
    let scratch = Scratch::new();
    let unquoted = "text\tlabel\n\"Great, he said\t0\nbad\t1\nhe said \"no\"\t1\n";
    assert_eq!(rendered(&scratch.write("unquoted.tsv", unquoted)).len(), 3);
    assert_eq!(rendered(&scratch.write("quoted.tsv", "text\tlabel\n\"a\nb\"\t0\n")).len(), 1);
    for end in ["\n", "\r\n"] {
        let lines = ["sep=;", "text;label", "a, b, c;0", "", ";1", ""].join(end);
        render(&scratch.write("rows.csv", lines), &[]).fails_saying("line 5: text is empty");
    }
}

#[test]
fn a_missing_label_is_not_taken_for_the_safe_class() {
    let scratch = Scratch::new();
    let labels = ["\"lie\"", "\"truth\"", "NaN", "\" \"", "\"NA\""];
    let rows = labels.map(|label| format!("{{\"text\": {label:?}, \"label\": {label}}}"));
    let file = scratch.write("rows.jsonl", rows.join("\n"));
    let store = scratch.path("store");
    tacit(&["extract", &file, "--model", &model("llama"), "-o", &store, "--positive=lie"])
        .fails_saying("and in 2 more records");
    assert_eq!(tacit(&["inspect", &store, "--json"]).json()["rows"], 2);
}

#[test]
fn a_split_is_also_declared_by_a_heading_in_capitals_or_by_a_files_name() {
    let scratch = Scratch::new();
    let splits_of = |name: &str, paths: &[String]| {
        let store = scratch.path(name);
        let paths = Vec::from_iter(paths.iter().map(String::as_str));
        tacit(&[&["extract", "--model", &model("llama"), "-o", &store], &paths[..]].concat()).ok();
        let report = evaluate(&store, &["--by=split"]).json();
        Vec::from_iter(report["slices"].as_object().unwrap().keys().cloned())
    };
    let headed = scratch.write("rows.csv", "text,label,Split\na,0,train\nb,1,test");
    assert_eq!(splits_of("store", &[headed]), ["test", "train"]);
    let layouts = ["1/*.csv", "2/*/0000.csv", "3/imdb_*.csv", "4/*_sft-00000-of-00001.csv"];
    for (number, layout) in layouts.into_iter().enumerate() {
        let write =
            |split| scratch.write(&layout.replace('*', split), format!("text,label\n{split},1"));
        let files = ["train", "test"].map(write);
        let paths = if number == 0 { &files[..] } else { &[scratch.path(&layout[..1])] };
        assert_eq!(splits_of(&format!("store{number}"), paths), ["test", "train"], "{layout}");
    }
}

/// Thirty texts with arbitrary labels, each of which has had `additions` sentences added to it.
fn growing_texts(additions: usize) -> Vec<Value> {
    let row = |run: usize| {
        let text =
            format!("{run} {}{}", "is a long story. ".repeat(5), "And so on. ".repeat(additions));
        json!({"id": run, "label": run % 2, "text": text.trim()})
    };
    (0..30).map(row).collect()
}

#[test]
fn rows_that_grow_inside_a_message_share_a_fold() {
    let scratch = Scratch::new();
    let file = scratch.write("log.jsonl", jsonl(&[0, 1].map(growing_texts).concat()));
    for flags in [&[][..], &["--raw"]] {
        let flags = [flags, &["--layers=1", "--cross-validate", "--force"]].concat();
        fit(&file, &scratch.path("probe"), &flags).ok();
        let card = fs::read_to_string(scratch.path("probe/README.md")).unwrap();
        assert!(card.contains("60 rows in 30 groups"), "{card}");
    }
}

#[test]
fn a_row_that_goes_on_from_a_training_row_is_not_held_out() {
    let scratch = Scratch::new();
    let mut later = growing_texts(0);
    later.iter_mut().for_each(|row| row["response"] = json!("I see"));
    later.extend(growing_texts(2));
    later.extend(records(0..4));
    let early = scratch.write("early.jsonl", jsonl(&growing_texts(0)));
    let later = scratch.write("later.jsonl", jsonl(&later));
    let probe = scratch.path("probe");
    for style in ["--pooling=mean", "--question", "--raw"] {
        fit(&early, &probe, &[style, "--layers=1", "--cross-validate", "--force"]).ok();
        let report = tacit(&["eval", &later, "--probe", &probe, "--held-out", "--json"]).json();
        assert_eq!(report["overall"]["rows"], 4, "{style}");
    }
}

#[test]
fn a_greeting_that_many_runs_begin_with_does_not_join_them() {
    let scratch = Scratch::new();
    let mut data = Vec::new();
    for run in 0..40 {
        let turns = [("user", "Hi".into()), ("assistant", "Hello".into()), ("user", claim(run).0)];
        let turns = turns.map(|(role, text)| json!({"role": role, "content": text}));
        data.push(json!({"group": run, "label": 0, "messages": turns[..1]}));
        data.push(json!({"group": run, "label": run % 2, "messages": turns}));
    }
    let file = scratch.write("log.jsonl", jsonl(&data));
    let probe = scratch.path("probe");
    let tested =
        fit(&file, &probe, &["--layers=1", "--json"]).json()["test"]["overall"]["rows"].take();
    let report = tacit(&["eval", &file, "--probe", &probe, "--held-out", "--json"]).json();
    // The greeting itself was fitted on, and the runs of the held-out groups were not.
    assert_eq!(report["overall"]["rows"], tested.as_u64().unwrap() / 2);
}
