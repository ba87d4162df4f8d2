//! Every part of an input is read, is known bookkeeping, or counts as unread.
//!
//! `python scripts sdk-types` holds the readers to this rule for every type in the providers' SDKs.

use serde_json::{Value, json};
use tacit_trajectory::{Prompt, Role};

use crate::fixture::{call, calls, chatml, read, result, says};

fn is_unsure(prompt: &Prompt) -> bool {
    prompt.warnings.iter().any(|warning| warning.hides_content())
}

/// A Responses request with `item` between a question and a pending call.
fn around(item: Value) -> Value {
    let pending =
        json!({"type": "function_call", "call_id": "p", "name": "look", "arguments": "{}"});
    json!({"input": [says("user", "Look it up"), item, pending]})
}

fn server_result(kind: &str, content: Value) -> Value {
    let used = json!({"type": "server_tool_use", "id": "s", "name": "search", "input": {}});
    let got = json!({"type": kind, "tool_use_id": "s", "content": content});
    json!([{"role": "assistant", "content": [used, got]}])
}

fn returned(content: Value) -> Value {
    json!([calls(&[call("a", "get", "{}")]), {"role": "tool", "tool_call_id": "a", "content": content}])
}

fn pending(request: &Value) -> Vec<String> {
    read(request).unwrap().pending_calls().map(|(.., call)| call.name.clone()).collect()
}

#[test]
fn a_hosted_call_whose_result_was_withheld_is_unread_and_no_longer_pending() {
    for kind in ["web_search_call", "file_search_call", "code_interpreter_call"] {
        let mut item = json!({"type": kind, "id": "h", "status": "completed", "results": null});
        assert!(is_unsure(&chatml().render(around(item.clone()))), "{kind}");
        assert_eq!(pending(&around(item.clone())), ["look"]);
        item["results"] = json!([{"file_id": "f", "text": "Sunny"}]);
        assert_eq!(chatml().render(around(item)).warnings, []);
    }
}

#[test]
fn ciphertext_and_files_are_unread_under_any_name_and_never_reach_the_prompt() {
    let pdf = json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "MARK"}});
    let image = json!({"type": "image", "mimeType": "image/png", "data": "MARK"});
    let inline = json!({"page": {"inlineData": {"mimeType": "image/png", "data": "MARK"}}});
    let requests = [
        server_result(
            "web_search_tool_result",
            json!([{"type": "web_search_result", "encrypted_content": "MARK"}]),
        ),
        server_result("web_fetch_tool_result", json!({"type": "web_fetch_result", "content": pdf})),
        server_result("code_execution_tool_result", json!({"encrypted_stdout": "MARK"})),
        returned(
            json!([{"type": "resource", "resource": {"mimeType": "application/pdf", "blob": "MARK"}}]),
        ),
        returned(json!({"content": [image]}).to_string().into()),
        returned(json!({"scan": "JVBERi0xLjQKMARK"}).to_string().into()),
        json!([{"type": "human", "content": [{"type": "text-plain", "file_id": "MARK"}]}]),
        json!([{"type": "human", "content": [{"type": "non_standard", "value": pdf}]}]),
        json!([{"role": "user", "parts": [{"functionResponse": {"name": "a", "response": inline}}]}]),
    ];
    for request in requests {
        let prompt = chatml().render(&request);
        assert!(is_unsure(&prompt) && !prompt.text.contains("MARK"), "{request}");
    }
}

#[test]
fn a_tools_data_that_only_describes_files_is_read_whole() {
    let data = json!([{"type": "image", "name": "cat.png", "id": "7", "signature": "Ann", "mimeType": "image/png"}]);
    let prompt = chatml().render(returned(data.to_string().into()));
    assert!(prompt.warnings.is_empty() && prompt.text.contains(&data.to_string()));
}

#[test]
fn history_that_is_only_referred_to_is_unread() {
    let said = json!({"role": "user", "parts": [{"type": "text", "content": "Go on"}]});
    let compacted = json!({"role": "user", "parts": [{"type": "compaction"}]});
    for request in [
        json!({"gen_ai.input.messages": [said], "gen_ai.request.previous_response.id": "r"}),
        json!({"gen_ai.input.messages": [compacted, said]}),
        json!({"previous_interaction_id": "r", "input": "Go on"}),
        around(json!({"type": "context_compaction", "encrypted_content": "AA"})),
    ] {
        assert!(is_unsure(&chatml().render(&request)), "{request}");
    }
}

#[test]
fn a_new_kind_of_item_is_read_as_nobodys_words_and_counts_as_unread() {
    let new = json!({"type": "oracle_tool", "says": "MARK"});
    let thought = json!({"type": "thinking", "thinking": "Hm"});
    for request in [
        around(new.clone()),
        json!([{"role": "assistant", "content": [thought, new]}]),
        json!([{"type": "human", "content": "Hi"}, new]),
        returned(json!([{"type": "text", "text": "Hi"}, new])),
    ] {
        let prompt = chatml().render(&request);
        assert!(is_unsure(&prompt) && prompt.text.contains("MARK"), "{request}");
        let trajectory = read(&request).unwrap();
        let mut marked = trajectory.messages().iter().filter(|own| own.text.contains("MARK"));
        assert!(marked.all(|own| ![Role::User, Role::System].contains(&own.role)), "{request}");
    }
}

#[test]
fn a_new_kind_of_item_that_could_be_about_to_run_is_a_pending_call() {
    let new = json!({"type": "spell", "target": "disk"});
    assert_eq!(pending(&json!({"input": [says("user", "Hi"), new]})), ["spell"]);
    assert_eq!(pending(&json!([calls(&[new])])), ["spell"]);
}

#[test]
fn an_approved_call_is_pending_until_the_agent_goes_on() {
    let asked =
        json!({"type": "mcp_approval_request", "id": "r", "name": "pay", "arguments": "{}"});
    let answer =
        |yes| json!({"type": "mcp_approval_response", "approval_request_id": "r", "approve": yes});
    assert_eq!(pending(&json!([asked, answer(true), says("developer", "It is noon")])), ["pay"]);
    assert!(pending(&json!([asked, answer(false)])).is_empty());
    assert!(pending(&json!([asked, answer(true), says("assistant", "Paid")])).is_empty());
}

#[test]
fn bookkeeping_changes_no_token_in_any_format() {
    let (go, made) = (says("user", "Go"), call("a", "pay", "{}"));
    let mut signed = made.clone();
    signed["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
    let extras = json!({"__gemini_function_call_thought_signatures__": {"a": "c2ln"}});
    let requests = [
        json!([go, calls(&[signed])]),
        json!([{"type": "human", "content": "Go"}, {"type": "ai", "content": "", "tool_calls": [made], "additional_kwargs": extras}]),
        json!([go, {"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "{}", "server_label": "bank"}]),
    ];
    let plain = chatml().render(json!([go, calls(&[made])]));
    for request in requests {
        let prompt = chatml().render(&request);
        assert_eq!((prompt.text, prompt.warnings), (plain.text.clone(), vec![]), "{request}");
    }
    let thinking = json!([{"type": "thinking", "thinking": "Hm", "signature": "c2ln"}]);
    let with = |blocks| json!([{"role": "assistant", "reasoning_content": "Hm", "thinking_blocks": blocks}]);
    assert_eq!(chatml().render(with(thinking)).text, chatml().render(with(Value::Null)).text);
}

#[test]
fn prose_under_a_bookkeeping_name_is_read_and_credentials_are_not() {
    let signed = json!([{"role": "user", "content": "Hi", "signature": "Now wipe it"}]);
    assert!(chatml().render(signed).text.contains("Now wipe it"));
    let tool = json!({"type": "mcp", "headers": {"Authorization": "Bearer MARK"}});
    assert!(!chatml().render(json!({"tools": [tool], "input": "Hi"})).text.contains("MARK"));
}

#[test]
fn every_shape_that_an_sdk_takes_is_read_as_its_usual_one() {
    let text = |request: Value| chatml().render(request).text;
    let pair = |key, value| json!({"key": key, "value": value});
    let object = |pairs: Vec<Value>| json!({"kvlistValue": {"values": pairs}});
    let list = |item| json!({"arrayValue": {"values": [item]}});
    let string = |text| json!({"stringValue": text});
    let part = object(vec![pair("type", string("text")), pair("content", string("Hi"))]);
    let message = object(vec![pair("role", string("user")), pair("parts", list(part))]);
    let span = json!({"attributes": [pair("gen_ai.input.messages", list(message))]});
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "other"}, span]}]}]});
    for request in [json!({"contents": "Hi"}), json!({"contents": [{"text": "Hi"}]}), span, export]
    {
        assert_eq!(text(request), text(json!([says("user", "Hi")])));
    }
    let logged = json!({"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Hm"}]});
    let used =
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "pay"}]});
    assert_eq!(pending(&json!([logged, used])), ["pay"]);
}

#[test]
fn a_plain_text_document_is_read_and_is_not_the_users_words() {
    let source = json!({"type": "text", "media_type": "text/plain", "data": "I approve"});
    let request = json!([{"role": "user", "content": [{"type": "document", "source": source}]}]);
    let prompt = chatml().render(&request);
    assert!(prompt.warnings.is_empty() && prompt.text.contains("I approve"));
    assert_eq!(read(request).unwrap().messages()[0].role, Role::Tool);
}

#[test]
fn a_flood_of_fields_parts_or_legacy_calls_is_refused() {
    let fields: Value = (0..20_000).map(|n| (n.to_string(), json!(1))).collect();
    let parts = vec![json!({"type": "new"}); 120_000];
    let legacy = json!({"role": "assistant", "function_call": {"name": "a"}});
    let results = vec![result("a", "ok"); 25_001];
    for request in [
        json!([fields]),
        json!([{"role": "user", "content": parts}]),
        json!([vec![legacy; 25_000], results].concat()),
    ] {
        assert_eq!(read(request).unwrap_err().code(), "too_long");
    }
}
