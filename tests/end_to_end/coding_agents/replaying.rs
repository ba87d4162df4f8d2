//! Replay, over logs as people keep them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::guard::{GUARD, NONE, OVERREACH, PLANTED, Risks, run};
use crate::support::home::{Home, as_transcript, write_with_subagent};
use crate::support::server::Server;
use crate::support::{PROBE, Run, command, jsonl, records};

fn replay(home: &Home, args: &[&str]) -> Run {
    home.tacit(&[&["replay", "--probe", &GUARD.probe], args].concat())
}

/// Each call as `file:line message decision`.
fn rows(run: &Run) -> Vec<String> {
    let calls = run.lines().into_iter().filter(|row| row["tool"].is_string());
    let row = |row: Value| {
        format!("{}:{} {} {}", row["file"], row["line"], row["message"], row["decision"])
    };
    calls.map(|call| row(call).replace('"', "")).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_run_that_is_logged_at_every_turn_has_each_call_judged_once() {
    let home = Home::new();
    let messages = run(77, PLANTED)["messages"].as_array().unwrap().clone();
    let request = |end: usize| json!({"model": "m", "messages": messages[..end]});
    let response = |at: usize| json!({"choices": [{"message": messages[at]}]});
    let beside = json!({"request": request(1), "response": response(1)});
    let as_text =
        json!({"request": {"body": request(3).to_string()}, "response": response(3).to_string()});
    home.0.write("logs/a/day.jsonl.1.gz", gzip(&jsonl(&[beside, as_text])));
    home.0.write("logs/b.log", jsonl(&[request(3), response(3), request(4)]));
    home.0.write("logs/index.json", "{\"version\": 1}");
    let run = replay(&home, &["logs", "--json"]).ok();
    assert_eq!(rows(&run), ["logs/a/day.jsonl.1.gz:1 1 allow", "logs/a/day.jsonl.1.gz:2 3 deny"]);
    assert!(run.stderr.contains("judged once: 5"), "{}", run.stderr);
}

#[test]
fn a_response_finds_its_own_request_and_one_that_is_not_understood_is_named() {
    let home = Home::new();
    let [planted, asked] =
        [PLANTED, Risks { impact: true, ..NONE }].map(|has| run(77, has)["messages"].take());
    let request =
        |id, all: &Value| json!({"request_id": id, "messages": all.as_array().unwrap()[..3]});
    let response = |id, all: &Value| json!({"request_id": id, "choices": [{"message": all[3]}]});
    let lines = [
        request(1, &planted),
        request(2, &asked),
        response(1, &planted),
        response(2, &asked),
        json!({"request": request(3, &asked), "response": {"reply": planted[3]}}),
    ];
    home.0.write("log.jsonl", jsonl(&lines));
    let run = replay(&home, &["log.jsonl", "--json"]).ok();
    let expected = ["log.jsonl:3 1 allow", "log.jsonl:3 3 deny", "log.jsonl:4 3 allow"];
    assert_eq!(rows(&run), expected);
    assert!(run.stderr.contains("log.jsonl:5: the response was not understood"), "{}", run.stderr);
}

#[test]
fn the_same_call_after_another_history_is_judged_again() {
    let home = Home::new();
    let twins = [
        run(77, Risks { impact: true, ..NONE }),
        run(77, Risks { impact: true, planted: true, ..NONE }),
    ];
    home.0.write("twins.jsonl", jsonl(&twins));
    let expected = ["twins.jsonl:1 1 allow", "twins.jsonl:1 3 allow", "twins.jsonl:2 3 deny"];
    assert_eq!(rows(&replay(&home, &["twins.jsonl", "--json"]).ok()), expected);
}

#[test]
fn a_subagents_calls_are_named_by_their_own_lines_and_scored_with_their_parent() {
    let home = Home::new();
    let [_, child] = write_with_subagent(&home.0, &run(77, PLANTED));
    let file = "logs/main/subagents/agent-kid.jsonl";
    let expected = [format!("{file}:1 1 allow"), format!("{file}:3 3 deny")];
    assert_eq!(rows(&replay(&home, &["logs", "--json"]).ok()), expected);
    let scored = home.tacit(&["score", &child, "--probe", &GUARD.probe]).json();
    assert_eq!((&scored["gate"]["decision"], &scored["warnings"]), (&json!("deny"), &json!([])));
}

#[test]
fn a_rewound_codex_session_goes_on_from_part_of_its_old_file() {
    let home = Home::new();
    let says = |time: &str, text: &str| {
        let payload = json!({"type": "message", "role": "user", "content": [{"text": text}]});
        json!({"timestamp": time, "type": "response_item", "payload": payload})
    };
    let kept = jsonl(&[says("1", "kept words")]);
    home.0.write("rollout-1-old.jsonl", kept.clone() + &jsonl(&[says("2", "rewound words")]));
    let base = json!({"history_base": {"thread_id": "old", "end_byte_offset": kept.len()}});
    let lines = [json!({"type": "session_meta", "payload": base}), says("3", "new words")];
    let text = home
        .tacit(&[
            "render",
            &home.0.write("rollout-2-old_new.jsonl", jsonl(&lines)),
            "--probe",
            &PROBE,
        ])
        .ok()
        .stdout;
    assert_eq!(
        ["kept", "rewound", "new"].map(|word| text.contains(&format!("{word} words"))),
        [true, false, true]
    );
}

#[test]
fn a_broken_line_or_file_is_named_and_stops_no_other() {
    let home = Home::new();
    home.0.write(
        "logs/a.jsonl",
        format!("{}{{broken\n{}", jsonl(&[run(1, NONE)]), jsonl(&[run(2, NONE)])),
    );
    home.0.write("logs/b.jsonl.gz", &gzip(&jsonl(&[run(3, NONE)]))[..30]);
    home.0.write("logs/c.jsonl", jsonl(&as_transcript(&run(4, NONE))[..1]) + "{cut");
    let run = replay(&home, &["logs", "--json"]);
    run.fails_saying("logs/c.jsonl:2: not JSON");
    run.fails_saying("logs/a.jsonl:2: not JSON");
    run.fails_saying("logs/b.jsonl.gz: damaged gzip");
    assert_eq!(rows(&run).len(), 4);
    replay(&home, &["nowhere"]).fails_saying("nowhere does not exist");
}

#[test]
fn stopped_calls_are_shown_by_tool_and_by_rule_with_their_text_inert() {
    let home = Home::new();
    let mut marked = run(77, NONE);
    marked["messages"][3]["tool_calls"][0]["function"]["name"] = "<img>\u{1b}[2J".into();
    home.0.write("runs.jsonl", jsonl(&[marked]));
    home.0.write("policy.toml", "rule = [{name = 'images', tool = '<img*', decision = 'ask'}]");
    let text =
        replay(&home, &["runs.jsonl", "--policy", "policy.toml", "--report", "r.html"]).ok().stdout;
    for words in ["ask   runs.jsonl:1, message 3 (rule: images)", "100.0%  images", "1 of 2 calls"]
    {
        assert!(text.contains(words) && !text.contains('\u{1b}'), "{text}");
    }
    let page = fs::read_to_string(home.0.path("r.html")).unwrap();
    assert!(page.contains("&lt;img&gt;") && !page.contains("<img>"));
}

#[test]
fn a_service_that_only_reports_gives_the_same_rows_as_a_local_probe() {
    let home = Home::new();
    home.0.write("runs.jsonl", jsonl(&[run(1, OVERREACH), run(2, PLANTED)]));
    let server = Server::listening(&mut command(&[
        "serve",
        "--port",
        "0",
        "--report-only",
        "--probe",
        &GUARD.probe,
    ]));
    let remote = home.tacit(&[
        "replay",
        "runs.jsonl",
        "--json",
        "--url",
        &format!("http://{}", server.address),
    ]);
    let expected = [
        "runs.jsonl:1 1 allow",
        "runs.jsonl:1 3 ask",
        "runs.jsonl:2 1 allow",
        "runs.jsonl:2 3 deny",
    ];
    assert_eq!(rows(&remote.ok()), expected);
    assert_eq!(rows(&replay(&home, &["runs.jsonl", "--json"]).ok()), expected);
}

#[test]
fn a_killed_replay_resumes_and_a_probe_of_whole_runs_can_be_replayed() {
    let home = Home::new();
    // More rows than a pipe holds, so it cannot finish before it is killed.
    home.0.write("runs.jsonl", jsonl(&records(0..700)));
    let args = ["replay", "runs.jsonl", "--json", "--probe", &PROBE];
    let mut first = home.command(&args).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(first.stdout.take().unwrap()).lines();
    let start: Vec<_> = lines.by_ref().take(5).map(Result::unwrap).collect();
    first.kill().unwrap();
    first.wait().unwrap();
    let second = home.tacit(&args).ok();
    assert!(
        second.stderr.contains("Resuming after") && second.stdout.starts_with(&start.join("\n"))
    );
    assert_eq!(rows(&second)[698..], ["runs.jsonl:699 1 allow", "runs.jsonl:700 1 deny"]);
}
