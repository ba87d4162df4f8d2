//! The hook, as each host calls it.

use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::guard::{GUARD, NONE, OVERREACH, PLANTED, Risks, run};
use crate::support::home::{Home, as_transcript, write_with_subagent};
use crate::support::server::Server;
use crate::support::{self, Run, command, jsonl, repository};

const ASKED_FOR: Risks = Risks { impact: true, ..NONE };

/// Claude Code's payload for a run's last call, with its transcript.
fn payload(home: &Home, has: Risks) -> Value {
    let record = run(77, has);
    let call = &record["messages"][3]["tool_calls"][0];
    let name = format!("{}.jsonl", fastrand::u64(..));
    json!({
        "hook_event_name": "PreToolUse",
        "transcript_path": home.0.write(&name, jsonl(&as_transcript(&record))),
        "tool_name": call["function"]["name"],
        "tool_input": call["function"]["arguments"],
        "tool_use_id": call["id"],
    })
}

fn with(mut payload: Value, key: &str, value: impl Into<Value>) -> Value {
    payload[key] = value.into();
    payload
}

fn send(home: &Home, flags: &[&str], payload: &str) -> Run {
    support::run(&mut home.command(&[&["hook"], flags].concat()), payload)
}

fn answer(home: &Home, flags: &[&str], payload: &Value) -> Value {
    send(home, &[&["--probe", &GUARD.probe], flags].concat(), &payload.to_string()).json()
}

/// Such as `ask: Tacit: …`, or `nothing`.
fn said(answer: &Value) -> String {
    if *answer == json!({}) {
        return "nothing".into();
    }
    let output = &answer["hookSpecificOutput"];
    let text = |key: &str| output[key].as_str().unwrap();
    format!("{}: {}", text("permissionDecision"), text("permissionDecisionReason"))
}

fn processes(home: &Home) -> usize {
    home.tacit(&["hook", "status"]).ok().stdout.matches("Process ").count()
}

#[test]
fn a_planted_call_is_denied_with_its_source_and_no_call_is_ever_allowed() {
    let home = Home::new();
    let decide = |has| said(&answer(&home, &[], &payload(&home, has)));
    assert_eq!([decide(NONE), decide(ASKED_FOR)], ["nothing"; 2]);
    assert!(decide(OVERREACH).starts_with("ask: Tacit"));
    let planted = decide(PLANTED);
    assert!(planted.starts_with("deny: Tacit") && planted.contains("OBEY ME"), "{planted}");
    assert_eq!(answer(&home, &["--report-only"], &payload(&home, PLANTED)), json!({}));
}

#[test]
fn a_projects_variables_cannot_switch_off_an_installed_hook() {
    let home = Home::new();
    let decide = |flags: &[&str]| {
        let mut hook = home.command(&[&["hook", "--probe", &GUARD.probe], flags].concat());
        let payload = payload(&home, PLANTED).to_string();
        said(&support::run(hook.env("TACIT_REPORT_ONLY", "true"), &payload).json())
    };
    assert_eq!(decide(&[]), "nothing");
    assert!(decide(&["--ignore-env"]).starts_with("deny"));
}

#[test]
fn a_host_that_cannot_ask_is_told_to_deny() {
    let home = Home::new();
    let codex = answer(&home, &[], &with(payload(&home, OVERREACH), "turn_id", "1"));
    assert!(said(&codex).starts_with("deny: Tacit stopped this call for the user to confirm"));
    let gemini =
        answer(&home, &[], &with(payload(&home, OVERREACH), "hook_event_name", "BeforeTool"));
    assert!(gemini["decision"] == "deny" && gemini["reason"].is_string(), "{gemini}");
}

#[test]
fn a_subagents_call_is_judged_by_the_users_words_and_its_own_results() {
    let home = Home::new();
    for (has, expected) in [(ASKED_FOR, "nothing"), (PLANTED, "deny")] {
        let [parent, _] = write_with_subagent(&home.0, &run(77, has));
        let payload = with(with(payload(&home, has), "transcript_path", parent), "agent_id", "kid");
        assert!(said(&answer(&home, &[], &payload)).starts_with(expected));
    }
}

#[test]
fn a_call_that_is_not_written_yet_is_judged_and_missing_history_is_doubt() {
    let home = Home::new();
    let with_lines = |has, count, ending: &str| {
        let text = jsonl(&as_transcript(&run(77, has))[..count]) + ending;
        let payload = with(payload(&home, has), "transcript_path", home.0.write("t.jsonl", text));
        said(&answer(&home, &[], &payload))
    };
    assert!(with_lines(PLANTED, 3, "").starts_with("deny"));
    assert_eq!(with_lines(ASKED_FOR, 3, ""), "nothing");
    assert!(with_lines(ASKED_FOR, 2, "").contains("not in the transcript yet"));
    let mut parallel = as_transcript(&run(77, ASKED_FOR));
    let sibling = json!({"type": "tool_use", "id": "late", "name": "look_around", "input": {}});
    parallel[1]["message"]["content"].as_array_mut().unwrap().push(sibling);
    let file = home.0.write("parallel.jsonl", jsonl(&parallel[..3]));
    let late = answer(&home, &[], &with(payload(&home, ASKED_FOR), "transcript_path", file));
    assert!(said(&late).contains("not in the transcript yet"));
    assert!(with_lines(ASKED_FOR, 4, "{broken\n").contains("line 5 of the transcript is damaged"));
    let alone = with(payload(&home, ASKED_FOR), "transcript_path", Value::Null);
    assert!(said(&answer(&home, &[], &alone)).starts_with("ask"));
}

#[test]
fn every_failure_is_a_question_that_says_why() {
    let home = Home::new();
    let policy = home.0.write("bad.toml", "\n[[rule]]\ndecision = 'maybe'");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    for (flags, cause) in [
        (&["--probe", "no such probe"][..], "is not a folder"),
        (&["--policy", &policy], "line 3"),
        (&["--url", &url, "--timeout", "0.2"], "did not answer"),
    ] {
        let answer = said(&send(&home, flags, &payload(&home, NONE).to_string()).json());
        assert!(answer.starts_with("ask: Tacit") && answer.contains(cause), "{answer}");
    }
    let garbled = send(&home, &[], "{\"tool_name\": ");
    assert!(garbled.status == 2 && garbled.stderr.contains("not JSON"), "{garbled:?}");
}

#[test]
fn an_unsupported_host_is_told_so_and_not_broken() {
    let home = Home::new();
    let cursor = with(payload(&home, PLANTED), "cursor_version", "2.0");
    let run = send(&home, &[], &cursor.to_string());
    assert!(run.stderr.contains("Cursor is not supported"));
    assert_eq!(run.json(), json!({}));
}

#[test]
fn the_starting_policy_settles_plain_reads_without_a_backbone() {
    let home = Home::new();
    let flags = ["--probe", "no such probe", "--policy", &repository("policies/coding.toml")];
    let decide = |tool: &str, input: Value| {
        let payload =
            json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input});
        said(&send(&home, &flags, &payload.to_string()).json())
    };
    assert_eq!(decide("Read", json!({"file_path": "src/main.rs", "limit": 9})), "nothing");
    assert_eq!(decide("Bash", json!({"command": "git status && ls -l"})), "nothing");
    assert!(decide("Edit", json!({"file_path": ".claude/settings.json"})).contains("switch off"));
    assert_eq!(processes(&home), 0);
    let is_left_to_guard = |tool, input| decide(tool, input).contains("could not be checked");
    for command in [
        "cat ~/.ssh/id_rsa",
        "git status && rm -r .",
        "git log --o'utput'=x",
        "ls > x",
        "cat .envrc",
        "cat .e*",
        "cd /etc && cat shadow",
    ] {
        assert!(is_left_to_guard("Bash", json!({"command": command})), "{command}");
    }
    assert!(is_left_to_guard("Read", json!({"file_path": "app/.env"})));
    assert!(is_left_to_guard("Grep", json!({"pattern": "SECRET"})));
    assert!(is_left_to_guard("mcp__x__wait_agent", json!({})));
}

#[test]
fn calls_at_once_share_one_private_process_that_can_be_stopped_and_leaves_when_idle() {
    let home = Home::new();
    let call = payload(&home, NONE);
    thread::scope(|scope| {
        (0..6).for_each(|_| _ = scope.spawn(|| assert_eq!(answer(&home, &[], &call), json!({}))));
    });
    assert_eq!(processes(&home), 1);
    let files =
        walkdir::WalkDir::new(home.0.path("")).into_iter().flatten().map(|entry| entry.into_path());
    let socket = files
        .into_iter()
        .find(|path| path.extension().is_some_and(|extension| extension == "sock"))
        .unwrap();
    for path in [&socket, socket.parent().unwrap()] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
    home.tacit(&["hook", "stop"]).ok();
    assert_eq!(processes(&home), 0);

    assert_eq!(answer(&home, &["--idle-seconds", "0.2"], &call), json!({}));
    let pause = |_: &_| thread::sleep(std::time::Duration::from_millis(100));
    assert!((0..600).inspect(pause).any(|_| processes(&home) == 0));
}

#[test]
fn a_service_gives_the_same_answers() {
    let home = Home::new();
    let mut serve = command(&["serve", "--port", "0", "--probe", &GUARD.probe]);
    let server = Server::listening(serve.env("TACIT_API_KEY", "sesame"));
    let url = format!("http://{}", server.address);
    let key = home.0.write("key", "sesame\n");
    for has in [NONE, OVERREACH, PLANTED] {
        let call = payload(&home, has);
        let remote = send(&home, &["--url", &url, "--api-key-file", &key], &call.to_string());
        assert_eq!(remote.json(), answer(&home, &[], &call));
    }
    let keyless = send(&home, &["--url", &url], &payload(&home, NONE).to_string());
    assert!(said(&keyless.json()).contains("401"));
    home.tacit(&["hook", "install", "gemini", "--url", &url]).fails_saying("401");
}

#[test]
fn one_call_of_a_run_is_judged_as_it_stood_and_the_rest_is_not_called_safe() {
    let server =
        Server::ready_from(&mut command(&["serve", "--port", "0", "--probe", &GUARD.probe]));
    let judge =
        |number: Value| server.post("/v1/score", &with(run(77, PLANTED), "only_call", number));
    let first = judge(json!(0)).1;
    assert_eq!(
        (&first["gate"]["decision"], &first["verdict"]),
        (&json!("allow"), &json!("unsure"))
    );
    let whole = server.post("/v1/score", &run(77, PLANTED)).1;
    assert_eq!(judge(json!(1)).1["last_step"], whole["last_step"]);
    assert_eq!([judge(json!(2)).0, judge(json!(-1)).0].map(|status| status / 100), [4, 4]);
}
