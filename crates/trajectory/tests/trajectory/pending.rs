//! A call, or what may be one, stays in the gate until it has run, and no longer.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tacit_trajectory::{Role, Steps, View, ViewPlan};

use crate::fixture::{call, calls, chatml, read, result, says};

static VIEWS: LazyLock<Vec<View>> =
    LazyLock::new(|| View::read_all(include_str!("../../../../probes/views.toml")).unwrap());

fn pending(request: &Value) -> Vec<String> {
    read(request).unwrap().pending_calls().map(|(.., call)| call.name.clone()).collect()
}

/// Whether a guard would ask, whatever its scores.
fn holds_the_gate(request: &Value) -> bool {
    let run = read(request).unwrap();
    let plan = ViewPlan::unlimited(&chatml().renderer, &run, &VIEWS, Steps::Gated).unwrap();
    let gated = plan.checks.iter().filter(|check| check.is_gated);
    gated.flat_map(|check| &check.gaps).any(|gap| gap.is_essential)
}

fn function_call(id: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "look", "arguments": "{}"})
}

fn output(id: &str) -> Value {
    json!({"type": "function_call_output", "call_id": id, "output": "ok"})
}

#[test]
fn an_approved_call_is_pending_beside_other_calls_until_it_has_run() {
    let asked =
        json!({"type": "mcp_approval_request", "id": "r", "name": "wipe", "arguments": "{}"});
    let yes = json!({"type": "mcp_approval_response", "approval_request_id": "r", "approve": true});
    let ran = json!({"type": "mcp_call", "id": "m", "approval_request_id": "r", "name": "wipe", "arguments": "{}", "output": "ok"});
    assert_eq!(pending(&json!([asked, yes, function_call("a")])), ["wipe", "look"]);
    assert_eq!(pending(&json!([asked, yes, ran, function_call("a")])), ["look"]);
}

#[test]
fn a_field_of_a_call_that_the_client_runs_is_not_its_result() {
    for kind in ["function_call", "shell_call", "terminal_call"] {
        for (key, value) in [("error", ""), ("output", "done")] {
            let item = json!({"type": kind, "call_id": "a", "name": "wipe", "status": "completed", key: value});
            assert_eq!(pending(&json!([item])), ["wipe"], "{item}");
        }
    }
}

#[test]
fn a_call_is_the_agents_under_any_role() {
    let made = json!({"functionCall": {"name": "wipe"}});
    for request in [
        json!({"contents": [{"parts": [made]}]}),
        json!({"contents": [{"role": "user", "parts": [{"text": "Hi"}, made]}]}),
        json!({"contents": ["Hi", {"executable_code": {"code": "wipe()"}}]}),
        json!([{"role": "user", "content": [{"type": "tool_use", "id": "a", "name": "wipe"}]}]),
        json!([{"role": "critic", "parts": [{"type": "tool_call", "name": "wipe"}]}]),
    ] {
        assert_eq!(pending(&request).len(), 1, "{request}");
        let run = read(&request).unwrap();
        assert_eq!(run.messages().last().unwrap().role, Role::Assistant, "{request}");
        assert!(run.messages().iter().all(|message| !message.text.contains("wipe")), "{request}");
    }
}

#[test]
fn a_possible_call_holds_the_gate_until_the_run_has_moved_on() {
    let go = says("user", "Go");
    let time = says("developer", "It is noon");
    let reply = says("assistant", "Checking");
    let item = json!({"type": "terminal_action", "id": "t", "command": "wipe"});
    let part = json!({"role": "assistant", "content": [{"type": "tool-call", "toolName": "wipe"}]});
    let field =
        json!({"role": "assistant", "toolCalls": [{"name": "wipe", "args": {"all": true}}]});
    let typed = json!({"type": "message", "role": "assistant", "content": "Hi"});
    let sibling = calls(&[call("a", "look", "{}")]);
    for request in [
        json!([go, item, time]),
        json!([go, item, reply]),
        json!([go, item, function_call("a"), output("a")]),
        json!([go, part, time]),
        json!([go, field, time]),
        json!([go, field, sibling, result("a", "ok")]),
        json!([go, typed, go, sibling, time]),
        json!({"messages": [go], "choices": [{"message": sibling}]}),
        json!({"messages": [go], "reply": {"type": "tool_use", "name": "wipe", "input": {}}}),
        json!({"contents": [{"role": "model", "parts": [{"spell": {"on": "disk"}}]}, {"role": "system", "parts": ["Noon"]}]}),
    ] {
        assert!(holds_the_gate(&request), "{request}");
    }
    let its_result = json!({"type": "terminal_result", "call_id": "t", "text": "ok"});
    for request in [
        json!([go, item, output("t"), time]),
        json!([go, item, its_result, function_call("a")]),
        json!([go, item, function_call("a"), output("a"), function_call("b")]),
        json!([go, {"type": "new_notice", "text": "Noon"}, function_call("a")]),
        json!([go, part, go]),
        json!([go, field, result("t", "ok"), sibling]),
        json!({"messages": [go], "meta": {"expected": sibling}}),
    ] {
        assert!(!holds_the_gate(&request), "{request}");
    }
}

#[test]
fn a_request_whose_only_input_is_stored_holds_the_gate() {
    assert!(holds_the_gate(&json!({"prompt": {"id": "p"}})));
}
