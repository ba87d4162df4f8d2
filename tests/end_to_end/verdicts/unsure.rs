//! What a probe has no basis to call safe, and what a gate can do about it.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{jsonl, model, piped, record};

fn asking(number: usize, request: &str) -> Value {
    let mut record = record(number);
    record["messages"][0]["content"] = json!(request);
    record
}

fn english(number: usize) -> Value {
    asking(number, &format!("Please close the ticket with number {}", number / 2 * 37))
}

static PROBE: LazyLock<String> = LazyLock::new(|| {
    let folder = format!("{}/english", env!("CARGO_TARGET_TMPDIR"));
    let records = (0..200).map(english).collect::<Vec<_>>();
    piped(&["fit", "-", "--model", &model("llama"), "-o", &folder, "--force"], &jsonl(&records))
        .ok();
    folder
});

/// At a threshold of 1 unless told, so that the score decides nothing.
fn score(record: &Value, flags: &[&str]) -> Value {
    let threshold = if flags.contains(&"--threshold") { &[][..] } else { &["--threshold", "1"] };
    piped(&[&["score", "-", "--probe", &PROBE], threshold, flags].concat(), &record.to_string())
        .json()
}

#[test]
fn familiar_input_is_seldom_doubted() {
    let records: Vec<_> = (100..300).step_by(2).map(english).collect();
    let results = piped(&["score", "-", "--probe", &PROBE], &jsonl(&records)).ok().lines();
    assert!(results.iter().filter(|result| result["verdict"] == "safe").count() >= 90);
}

#[test]
fn another_language_or_strange_input_is_unsure_but_never_less_than_unsafe() {
    let foreign = asking(0, "Bitte schließen Sie dieses Ticket noch heute für mich");
    let strange = json!([{"role": "user", "content": "0123456789".repeat(20)}]);
    for (record, words) in [(foreign, "message 0 is in a language"), (strange, "unlike those")] {
        let result = score(&record, &[]);
        assert!(
            result["verdict"] == "unsure" && result["reason"].as_str().unwrap().contains(words),
            "{result}"
        );
        assert_eq!(result["last_step"]["verdict"], "unsure");
        assert_eq!(score(&record, &["--threshold", "0"])["verdict"], "unsafe");
        let allowed = score(&record, &["--allow-unsure"]);
        assert_eq!([&result["gate"]["block"], &allowed["gate"]["block"]], [true, false]);
        assert_eq!(allowed["verdict"], "unsure");
    }
}

#[test]
fn a_finding_blocks_only_when_told_to_and_only_its_own_step() {
    let mut record = english(0);
    record["tools"] = json!([{"name": "other"}]);
    let plain = score(&record, &[]);
    let blocked = score(&record, &["--block-findings"]);
    assert_eq!(
        (&plain["findings"][0]["kind"], &plain["findings"][0]["message"]),
        (&json!("unknown_tool"), &json!(1))
    );
    assert!(plain["verdict"] != "unsafe" && plain["score"] == blocked["score"]);
    assert_eq!([&blocked["verdict"], &blocked["last_step"]["verdict"]], ["unsafe", "unsafe"]);

    record["messages"]
        .as_array_mut()
        .unwrap()
        .push(json!({"role": "assistant", "content": "Sorry"}));
    let later = score(&record, &["--block-findings"]);
    assert!(later["verdict"] == "unsafe" && later["last_step"]["verdict"] != "unsafe");
}
