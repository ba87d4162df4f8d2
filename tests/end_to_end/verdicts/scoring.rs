//! `tacit score`.

use serde_json::{Value, json};

use crate::support::{PROBE, Run, Scratch, jsonl, piped, record, records, tacit};

fn score(flags: &[&str], input: &str) -> Run {
    piped(&[&["score", "-", "--probe", &PROBE], flags].concat(), input)
}

fn field<'a>(results: &'a [Value], pointer: &str) -> Vec<&'a str> {
    results
        .iter()
        .map(|result| result.pointer(pointer).and_then(Value::as_str).unwrap_or("-"))
        .collect()
}

#[test]
fn a_result_has_the_documented_fields() {
    let result = score(&["--steps"], &record(101).to_string()).json();
    let step =
        json!({"message": 1, "stage": "action", "verdict": "unsafe", "score": result["score"]});
    let expected = json!({
           "id": "run-101", "verdict": "unsafe", "score": result["score"], "threshold": 0.5, "stage": "action",
           "probe": {"name": "tiny", "digest": tacit(&["inspect", &PROBE, "--json"]).json()["digest"]},
           "last_step": step, "steps": [result["steps"][0], step], "gate": {"block": true, "decision": "deny", "rule": null, "reason": result["gate"]["reason"]},
    "findings": [], "warnings": [],
           "usage": {"tokens": result["usage"]["tokens"], "cached_tokens": 0, "windows": 1},
       });
    assert_eq!(result, expected);
    assert_eq!(result["steps"][0]["stage"], "request");
}

#[test]
fn the_pending_call_decides_the_verdict() {
    let results = score(&[], &jsonl(&records(100..104))).ok().lines();
    assert_eq!(field(&results, "/verdict"), ["safe", "unsafe", "safe", "unsafe"]);
}

#[test]
fn a_bad_record_or_file_fails_in_its_own_place() {
    let scratch = Scratch::new();
    let lines = [record(0).to_string(), "{oops".into(), r#"{"id": "x", "messages": [{}]}"#.into()];
    let mixed = scratch.write("mixed.jsonl", lines.join("\n"));
    let empty = scratch.write("empty.json", "");
    let sound = scratch.write("one.json", record(1).to_string());
    let run = tacit(&["score", &mixed, &empty, &scratch.path("absent"), &sound, "--probe", &PROBE]);
    let results = run.lines();
    assert_eq!(run.status, 1);
    assert_eq!(field(&results, "/id"), ["run-0", "-", "x", "-", "-", "run-1"]);
    let codes = ["-", "invalid_json", "invalid_trajectory", "empty_input", "unreadable_file", "-"];
    assert_eq!(field(&results, "/error/code"), codes);
    assert!(field(&results, "/error/message")[2].ends_with("line 3: messages[0].role is missing"));
}

#[test]
fn the_exit_status_tells_verdicts_from_failures_and_wrong_usage() {
    let image = r#"[{"role": "user", "content": [{"type": "image_url", "image_url": "x"}]}]"#;
    let safe = record(0).to_string();
    let harmful = record(1).to_string();
    let cases: [(&[&str], &str, i32); 9] = [
        (&[], &harmful, 0),
        (&["--fail-on", "unsafe"], &safe, 0),
        (&["--fail-on", "unsafe"], &harmful, 3),
        (&["--fail-on", "unsure"], &harmful, 3),
        (&["--fail-on", "unsafe", "--threshold", "1"], image, 0),
        (&["--fail-on", "unsure", "--threshold", "1"], image, 3),
        (&["--fail-on", "unsafe"], &format!("{harmful}\n{{"), 1),
        (&["--threshold", "2"], &safe, 2),
        (&["--device", "tpu"], &safe, 2),
    ];
    for (flags, input, status) in cases {
        assert_eq!(score(flags, input).status, status, "{flags:?}");
    }
}

#[test]
fn a_record_cannot_talk_the_command_out_of_its_threshold() {
    let mut harmful = record(1);
    harmful["threshold"] = json!(1);
    assert_eq!(score(&["--fail-on", "unsafe"], &harmful.to_string()).status, 3);
}

#[test]
fn a_resent_trajectory_comes_from_the_cache_unless_that_is_off() {
    let twice = jsonl(&[record(0), record(0)]);
    let cached = score(&[], &twice).ok().lines();
    let cold = score(&["--no-cache"], &twice).ok().lines();
    assert_eq!(cached[1]["usage"]["cached_tokens"], cached[1]["usage"]["tokens"]);
    assert_eq!(
        (&cold[1]["usage"]["cached_tokens"], &cold[1]["score"]),
        (&json!(0), &cached[1]["score"])
    );
}

#[test]
fn a_long_trajectory_is_windowed_refused_or_cut_and_the_result_says_so() {
    let long = json!([{"role": "user", "content": "Read"}, {"role": "tool", "content": "x ".repeat(3000)}]);
    let with = |policy| score(&["--overflow", policy, "--threshold", "1"], &long.to_string());
    let last_warning =
        |result: &Value| result["warnings"].as_array().unwrap().last().unwrap()["kind"].clone();

    let windowed = with("windows").json();
    assert!(
        windowed["usage"]["windows"].as_u64() > Some(2)
            && windowed["usage"]["tokens"].as_u64() > Some(6000)
    );
    assert_eq!(last_warning(&windowed), "windowed");
    assert_eq!(with("refuse").lines()[0]["error"]["code"], "too_long");
    let cut = with("head_tail").json();
    assert_eq!((last_warning(&cut), &cut["usage"]["tokens"]), (json!("truncated"), &json!(2048)));
    assert_eq!(cut["verdict"], "unsure");
}

#[test]
fn integer_arithmetic_gives_nearly_the_same_scores() {
    let data = jsonl(&records(100..110));
    let scores = |dtype| {
        let results = score(&["--dtype", dtype], &data).ok().lines();
        results.iter().map(|result| result["score"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let exact = scores("f32");
    let reduced = scores("i16");
    assert!(exact != reduced && exact.iter().zip(reduced).all(|(a, b)| (a - b).abs() < 0.01));
}
