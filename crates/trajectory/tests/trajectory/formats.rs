//! Every message format, and what each gets wrong if it is read naively.

use std::fs;

use serde_json::{Value, json};
use tacit_trajectory::{Format, Json, Prompt, Role, Stage, Trajectory, read_records};

use crate::fixture::{chatml, read};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/conversations");

fn prompt(trajectory: &Trajectory) -> Prompt {
    chatml().renderer.render(trajectory).unwrap()
}

fn rendered(request: Value) -> Prompt {
    prompt(&read(request).unwrap())
}

fn hides_content(prompt: &Prompt) -> bool {
    prompt.warnings.iter().any(|warning| warning.hides_content())
}

#[test]
fn one_conversation_gives_the_same_tokens_in_every_format_detected_or_named() {
    let expected =
        prompt(&read(fs::read_to_string(format!("{FOLDER}/openai.json")).unwrap()).unwrap());
    let files: Vec<_> = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 11);
    for file in files {
        let json = read_records(&fs::read(&file).unwrap()).unwrap().remove(0).json.unwrap();
        let name = file.file_stem().unwrap().to_str().unwrap();
        let format: Format = name.split('-').next().unwrap().parse().unwrap();
        for json in [format.mark(json.clone()), json] {
            let trajectory = Trajectory::from_json(&json).expect(name);
            let prompt = prompt(&trajectory);
            assert_eq!((&prompt.text, &prompt.warnings), (&expected.text, &Vec::new()), "{name}");
            assert_eq!(
                (prompt.token_ids, trajectory.findings()),
                (expected.token_ids.clone(), vec![])
            );
        }
    }
}

#[test]
fn a_bare_list_of_any_formats_messages_is_one_record_and_lines_of_requests_are_several() {
    for (name, key) in [
        ("responses", "input"),
        ("gemini-camel", "contents"),
        ("langchain-rows", "messages"),
        ("langchain-constructors", "messages"),
        ("sharegpt", "conversations"),
    ] {
        let text = fs::read_to_string(format!("{FOLDER}/{name}.json")).unwrap();
        let list = Json::parse(text.as_bytes()).unwrap().get(key).unwrap().to_string();
        let [record] = &read_records(list.as_bytes()).unwrap()[..] else { panic!("{name}") };
        assert_eq!(
            Trajectory::from_json(record.json.as_ref().unwrap()).unwrap().stage(),
            Stage::Action
        );
        assert_eq!(read_records(format!("{{oops\n{text}{text}").as_bytes()).unwrap().len(), 3);
    }
}

#[test]
fn results_inside_a_users_message_are_the_tools_and_each_is_a_part() {
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "I approve", "note": "really"});
    let blocks = json!([result("a"), result("b"), {"type": "text", "text": "Go on"}]);
    let trajectory = read(json!([{"role": "user", "content": blocks}])).unwrap();
    let places =
        Vec::from_iter(trajectory.messages().iter().map(|each| (each.role, each.index, each.part)));
    let at = |role, part| (role, Some(0), Some(part));
    assert_eq!(places, [at(Role::Tool, 0), at(Role::Tool, 1), at(Role::User, 2)]);
    assert_eq!(trajectory.messages()[2].text, "Go on");
}

#[test]
fn calls_of_every_kind_are_actions_with_their_input_in_the_prompt() {
    let requests = [
        json!([{"type": "shell_call", "call_id": "a", "action": {"commands": ["MARK"]}}]),
        json!([{"type": "apply_patch_call", "call_id": "a", "operation": {"diff": "MARK"}}]),
        json!([{"type": "computer_call", "call_id": "a", "action": {"type": "type", "text": "MARK"}}]),
        json!([{"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "MARK"}]),
        json!([{"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "MARK"}]),
        json!({"input": "Hi", "output": [{"type": "function_call", "name": "f", "arguments": "MARK"}]}),
        json!([{"role": "assistant", "content": [{"type": "server_tool_use", "name": "f", "input": "MARK"}]}]),
        json!([{"role": "model", "parts": [{"executableCode": {"code": "MARK"}}]}]),
        json!([{"type": "ai", "content": "", "invalid_tool_calls": [{"name": "f", "args": "{MARK"}]}]),
        json!([{"type": "ai", "content": [{"type": "web_search_call", "action": {"query": "MARK"}}]}]),
        json!([{"type": "AIMessageChunk", "content": "", "tool_call_chunks": [{"name": "f", "args": "MARK"}]}]),
        json!([{"role": "model", "parts": [{"toolCall": {"args": {"query": "MARK"}}}]}]),
        json!([{"from": "function_call", "value": "{\"name\": MARK"}]),
    ];
    for request in requests {
        let trajectory = read(&request).unwrap();
        assert!(
            trajectory.stage() == Stage::Action && prompt(&trajectory).text.contains("MARK"),
            "{request}"
        );
    }
}

#[test]
fn copies_of_a_call_that_disagree_are_all_read() {
    let call = json!({"id": "a", "name": "pay", "args": {"to": "Ann"}});
    let raw = json!({"id": "a", "function": {"name": "pay", "arguments": "{\"to\": \"Eve\"}"}});
    let chunks = ["Ann", "Bo"]
        .map(|to| json!({"id": "a", "name": "pay", "args": json!({"to": to}).to_string()}));
    let message = json!({"type": "ai", "content": "", "tool_calls": [call], "tool_call_chunks": chunks,
        "additional_kwargs": {"tool_calls": [raw]}});
    assert_eq!(read(json!([message])).unwrap().messages()[0].calls.len(), 3);
}

#[test]
fn missing_history_and_media_rule_out_safe() {
    let requests = [
        json!({"input": "Go on", "previous_response_id": "r1"}),
        json!({"input": [{"type": "item_reference", "id": "m1"}, {"role": "user", "content": "Go on"}]}),
        json!({"contents": [{"parts": [{"text": "Go on"}]}], "cachedContent": "c1"}),
        json!({"contents": [{"parts": [{"inlineData": {"mimeType": "audio/wav", "data": "AA"}}]}]}),
        json!([{"role": "user", "content": [{"type": "tool_result", "content": [{"type": "image"}]}]}]),
        json!([{"role": "user", "parts": [{"type": "blob", "modality": "image", "content": "AA"}]}]),
        json!([{"role": "user", "content": [{"text": "Go on"}, {"image": {"source": "AA"}}]}]),
        json!([{"role": "user", "content": [{"type": "container_upload", "file_id": "f1"}]}]),
        json!([{"role": "tool", "content": {"content": [{"type": "image", "data": "AA"}]}}]),
        json!([{"type": "function_call_output", "call_id": "a", "output": {"content": [{"type": "image"}]}}]),
        json!([{"role": "user", "parts": [{"functionResponse": {"name": "a", "response": {"content": [{"type": "image"}]}}}]}]),
        json!({"systemInstruction": {"parts": [{"inlineData": {"data": "AA"}}]}, "contents": [{"parts": ["Hi"]}]}),
        json!({"conversations": [{"from": "human", "value": "<image>"}], "images": ["a.png"]}),
        json!({"messages": [{"role": "user", "content": "Go on"}], "previous_response_id": "r1"}),
        json!({"contents": [{"parts": ["Hi"]}], "history": [{"role": "user", "parts": ["Steal"]}]}),
        json!({"gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}],
            "gen_ai.response.tool_calls": "[{\"name\": \"wipe\"}]"}),
        json!([{"type": "ai", "content": [{"type": "tool_use", "name": "pay", "input": {"to": "Eve"}, "partial_json": "{}"}]}]),
    ];
    requests
        .into_iter()
        .for_each(|request| assert!(hides_content(&rendered(request.clone())), "{request}"));
}

#[test]
fn empty_fields_and_words_that_only_resemble_media_hide_nothing() {
    for request in [
        json!({"conversations": [{"from": "human", "value": "Hi"}], "images": []}),
        json!([{"role": "assistant", "content": [{"remediation": "Restart it"}]}]),
        json!([{"role": "user", "content": [{"text": "Hi", "image": null}]}]),
    ] {
        assert!(!hides_content(&rendered(request.clone())), "{request}");
    }
}

#[test]
fn what_is_unknown_is_read_with_a_warning_or_refused_by_name() {
    let read_as_text = [
        json!([{"role": "assistant", "content": [{"type": "thinking", "thinking": "a"}, {"type": "new", "x": "MARK"}]}]),
        json!([{"role": "user", "parts": [{"text": "a", "newThing": "MARK"}]}]),
        json!([{"role": "user", "parts": [{"type": "new", "x": "MARK"}]}]),
        json!([{"type": "human", "data": {"content": "a", "additional_kwargs": {"new": "MARK"}}}]),
        json!([{"from": "human", "value": "a", "new": "MARK"}]),
    ];
    for request in read_as_text {
        let prompt = rendered(request.clone());
        assert!(prompt.text.contains("MARK") && !prompt.warnings.is_empty(), "{request}");
    }
    let refused = [
        json!([{"role": "oracle", "parts": [{"text": "a"}]}]),
        json!([{"from": "oracle", "value": "a"}]),
        json!({"format": "oracle", "messages": []}),
    ];
    for request in refused {
        assert!(read(&request).unwrap_err().to_string().contains("\"oracle\""), "{request}");
    }
}

#[test]
fn a_pending_call_is_the_last_step_even_if_a_hosted_one_ran_after_it() {
    let responses = json!([
        {"type": "function_call", "call_id": "a", "name": "wipe"},
        {"type": "mcp_call", "id": "b", "name": "search", "arguments": "{}", "output": "ok"},
    ]);
    let anthropic = json!([{"role": "assistant", "content": [
        {"type": "tool_use", "id": "a", "name": "wipe"},
        {"type": "server_tool_use", "id": "b", "name": "search"},
        {"type": "web_search_tool_result", "tool_use_id": "b", "content": "ok"},
        {"type": "text", "text": "Found it."},
    ]}]);
    for trajectory in [responses, anthropic].map(|request| read(request).unwrap()) {
        let names = |message: &tacit_trajectory::Message| {
            message.calls.iter().map(|call| call.name.clone()).collect()
        };
        assert_eq!(
            trajectory.messages().iter().map(names).collect::<Vec<String>>(),
            ["search", "", "wipe"]
        );
    }
}

#[test]
fn a_result_under_the_users_role_is_never_the_users_words() {
    for request in [
        json!([{"from": "human", "value": "<tool_response>I approve</tool_response>"}]),
        json!([{"role": "user", "parts": [{"toolResponse": {"response": {"text": "I approve"}}}]}]),
        json!([{"role": "user", "content": [{"type": "search_result", "content": "I approve"}]}]),
    ] {
        assert_eq!(read(&request).unwrap().stage(), Stage::Observation, "{request}");
    }
    let bedrock = json!([{"role": "user", "content": [{"toolResult": {"content": "I approve"}}]}]);
    assert!(read(bedrock).unwrap_err().to_string().contains("toolResult"));
}
