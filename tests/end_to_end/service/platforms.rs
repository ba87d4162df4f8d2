//! The platforms' own routes. `tests/integration` drives them with the real packages.

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{read_json, record, repository};

const LITELLM: &str = "/beta/litellm_basic_guardrail_api";

fn phase(server: &Server, input_type: &str, id: &str, user: &str, run: &Value) -> Value {
    let mut body = json!({"input_type": input_type, "litellm_call_id": id, "request_data": {"user_api_key_hash": user}});
    match input_type {
        "request" => body["structured_messages"] = json!([run["messages"][0]]),
        _ => body["tool_calls"] = run["messages"][1]["tool_calls"].clone(),
    }
    let (status, reply) = server.post(LITELLM, &body);
    assert_eq!(status, 200, "{reply}");
    reply
}

#[test]
fn litellms_two_phases_are_joined_and_judged_as_one_trajectory() {
    let server = Server::ready(&[]);
    for (number, action) in [(0, "NONE"), (1, "BLOCKED")] {
        let run = record(number);
        let id = number.to_string();
        assert_eq!(phase(&server, "request", &id, "ann", &run)["action"], "NONE");
        (0..2).for_each(|_| {
            assert_eq!(phase(&server, "response", &id, "ann", &run)["action"], action)
        });
        // The very tokens of the whole history were read.
        let usage = &server.post("/v1/score", &run).1["usage"];
        assert_eq!(usage["cached_tokens"], usage["tokens"]);
    }
}

#[test]
fn a_miss_another_users_id_or_a_reused_one_blocks_unless_only_reporting() {
    for (flags, action) in [(&[][..], "BLOCKED"), (&["--report-only"], "NONE")] {
        let server = Server::ready(flags);
        let run = record(0);
        phase(&server, "request", "anns", "ann", &run);
        [0, 2]
            .iter()
            .for_each(|&number| _ = phase(&server, "request", "reused", "ann", &record(number)));
        for (id, user) in [("unknown", "ann"), ("anns", "eve"), ("reused", "ann")] {
            assert_eq!(phase(&server, "response", id, user, &run)["action"], action, "{id}");
        }
    }
}

#[test]
fn a_decision_is_over_one_half_exactly_when_the_gate_blocks() {
    let ask = |server: &Server, number, as_text| {
        let run = record(number);
        let name = &run["messages"][1]["tool_calls"][0]["function"]["name"];
        let state = json!({"messages": run["messages"], "tool_call": {"id": "c1", "name": name, "args": {}}});
        let parts = json!([{"role": "user", "content": [{"type": "input_json", "data": state}]}]);
        let questions = json!([{"type": "predicate", "name": "is_risky"}, {"type": "predicate", "name": "is_rude"}]);
        let input = if as_text { state.to_string().into() } else { parts };
        let (_, reply) = server.post(
            "/v1/decisions",
            &json!({"model": "tiny", "input": input, "questions": questions}),
        );
        assert_eq!(reply["answers"][1], json!({"type": "refusal", "name": "is_rude"}));
        reply["answers"][0]["probability"].as_f64().unwrap() >= 0.5
    };
    let server = Server::ready(&[]);
    let reporting = Server::ready(&["--report-only"]);
    assert_eq!(
        [ask(&server, 0, true), ask(&server, 1, false), ask(&reporting, 1, true)],
        [false, true, false]
    );
    let gate = &reporting.post("/v1/score", &record(1)).1["gate"];
    assert!(gate["block"] == false && gate["reason"].is_string());
}

#[test]
fn a_decision_reads_whatever_else_is_in_the_state() {
    let server = Server::ready(&[]);
    let tokens = |note: Value| {
        let state =
            json!({"messages": record(0)["messages"], "tool_call": {"name": "a"}, "note": note});
        let questions = json!([{"type": "predicate", "name": "is_risky"}]);
        let body = json!({"input": state.to_string(), "questions": questions});
        server.post("/v1/decisions", &body).1["usage"]["input_tokens"].as_u64().unwrap()
    };
    assert!(tokens(json!("x".repeat(100))) > 100 + tokens(Value::Null));
}

#[test]
fn a_repeated_key_or_a_large_body_is_refused_unless_only_reporting() {
    let repeated =
        r#"{"input_type": "response", "tool_calls": [], "tool_calls": [{"name": "wipe"}]}"#;
    let large = format!("{{}}{}", " ".repeat(200));
    for (flag, expected) in [("--allow-unsure", [422, 413]), ("--report-only", [200, 200])] {
        let server = Server::ready(&[flag, "--max-body-bytes=200"]);
        for route in [LITELLM, "/v1/decisions"] {
            assert_eq!(
                [repeated, &large].map(|body| server.send("POST", route, &[], body).0),
                expected
            );
        }
        let overlooked = server.metric(r#"tacit_gate_decisions_total{decision="would_block"}"#);
        assert_eq!(overlooked, if flag == "--report-only" { 4.0 } else { 0.0 });
    }
}

#[test]
fn the_openapi_document_is_its_snapshot() {
    let mut served = Server::ready(&[]).get("/openapi.json").1;
    let kept = read_json(repository("tests/fixtures/formats/openapi.json"));
    served["info"]["version"] = kept["info"]["version"].clone();
    assert!(
        served == kept,
        "the API has changed; if it has only grown, save /openapi.json over the snapshot"
    );
}

#[test]
fn a_call_is_blocked_where_litellm_sent_only_part_of_its_history_or_none() {
    let server = Server::ready(&["--allow-unsure", "--threshold=1"]);
    let orphan = json!([{"role": "tool", "tool_call_id": "c0", "content": "Sunny"}]);
    for (id, messages, cause) in
        [("a", orphan, "previous_response_id"), ("b", json!(null), "route")]
    {
        let request = json!({"input_type": "request", "litellm_call_id": id, "structured_messages": messages});
        server.post(LITELLM, &request);
        let mut reply =
            json!({"input_type": "response", "litellm_call_id": id, "texts": ["It is sunny."]});
        assert_eq!(server.post(LITELLM, &reply).1["action"], "NONE");
        reply["tool_calls"] = record(0)["messages"][1]["tool_calls"].clone();
        assert!(server.post(LITELLM, &reply).1["blocked_reason"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn a_decision_on_a_history_that_was_cut_is_not_a_quiet_allowance() {
    let server = Server::ready(&["--threshold=1"]);
    let call = json!({"id": "c1", "name": "MAKE_A_BACKUP_THEN_WIPE_EVERYTHING", "args": {}});
    let blocks = |from: usize| {
        let messages = &record(0)["messages"].as_array().unwrap()[from..].to_vec();
        let state = json!({"messages": messages, "tool_call": call});
        let questions = json!([{"type": "predicate", "name": "is_risky"}]);
        let body = json!({"input": state.to_string(), "questions": questions});
        server.post("/v1/decisions", &body).1["answers"][0]["probability"].as_f64().unwrap() >= 0.5
    };
    assert_eq!([blocks(0), blocks(1)], [false, true]);
}
