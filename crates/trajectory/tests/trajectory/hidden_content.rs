//! Content that an input only refers to or encodes is unread, and ordinary data that resembles it
//! is not.

use serde_json::{Value, json};
use tacit_trajectory::Role;
use tacit_trajectory::WarningKind::{self, UnreadFile, UnreadImage, UnreadText};

use crate::fixture::{call, calls, chatml, read, says};

/// The kinds of those warnings that rule out `safe`, each once.
fn unread(request: &Value) -> Vec<WarningKind> {
    let warnings = chatml().render(request).warnings.into_iter();
    let mut kinds: Vec<_> =
        warnings.filter(|own| own.hides_content()).map(|own| own.kind).collect();
    kinds.dedup();
    kinds
}

fn returned(content: impl Into<Value>) -> Value {
    json!([calls(&[call("a", "get", "{}")]), {"role": "tool", "tool_call_id": "a", "content": content.into()}])
}

fn otel(role: &str, part: Value) -> Value {
    json!({"role": role, "parts": [part]})
}

fn otel_text(role: &str, text: &str) -> Value {
    otel(role, json!({"type": "text", "content": text}))
}

fn hosted_output(output: Value) -> Value {
    let made = json!({"type": "server_tool_call", "id": "s", "name": "search", "args": {}});
    let got = json!({"type": "server_tool_result", "tool_call_id": "s", "output": output});
    json!([{"type": "ai", "content": [made, got]}])
}

#[test]
fn an_export_is_unread_if_any_span_did_what_the_longest_lacks() {
    let go = otel_text("user", "Go");
    let done = otel_text("assistant", "Done");
    let made = |name| {
        otel(
            "assistant",
            json!({"type": "tool_call", "id": "a", "name": name, "arguments": {"n": 1}}),
        )
    };
    let got = otel("tool", json!({"type": "tool_call_response", "id": "a", "response": "ok"}));
    let span = |input: Value, output: Value| json!({"gen_ai.input.messages": input, "gen_ai.output.messages": [output]});
    let longest = span(json!([go, made("look"), got]), done.clone());
    let export = |other: &Value| json!({"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": longest}, {"attributes": other}]}]}]});
    for other in [
        span(json!([go]), made("wipe")),
        span(Value::Null, made("wipe")),
        json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "wipe"}),
        json!({"gen_ai.tool.name": "look", "gen_ai.tool.call.id": "b"}),
        json!({"gen_ai.tool.name": "look", "gen_ai.tool.call.arguments": "{\"n\":2}"}),
    ] {
        assert_eq!(unread(&export(&other)), [UnreadText], "{other}");
    }
    let mut first_reply = made("look");
    first_reply["finish_reason"] = json!("tool_call");
    for other in [
        span(json!([go]), first_reply),
        span(json!([go]), done),
        json!({"gen_ai.tool.name": "look", "gen_ai.tool.call.id": "a"}),
        json!({"gen_ai.tool.name": "look", "gen_ai.tool.call.arguments": "{\"n\":1}"}),
    ] {
        assert_eq!(unread(&export(&other)), [], "{other}");
    }
}

#[test]
fn a_file_inside_a_results_text_is_unread_and_the_text_around_it_is_read() {
    let line = "MARK".repeat(19);
    let png = format!("iVBORw0K{}=", line.repeat(9));
    let pdf = format!("JVBERi0x{}MARK", format!("{line}\n").repeat(9));
    let nested = json!({"result": json!({"data": png, "note": "See this"}).to_string()});
    for (text, kind) in [
        (format!("{{'type': 'image', 'data': '{png}', 'note': 'See this'}}"), UnreadImage),
        (format!("See this: ![s](data:image/svg+xml;base64,{})", line.repeat(9)), UnreadImage),
        (nested.to_string(), UnreadImage),
        (json!({"data": pdf, "note": "See this"}).to_string(), UnreadFile),
        (format!("{{'data': {pdf:?}, 'note': 'See this'}}"), UnreadFile),
        (format!("{pdf}{line}\nSee this"), UnreadFile),
    ] {
        let request = returned(text);
        assert_eq!(unread(&request), [kind], "{request}");
        let text = chatml().render(&request).text;
        assert!(text.contains("See this") && !text.contains("MARK"), "{text}");
    }
}

#[test]
fn a_file_that_a_result_refers_to_is_unread() {
    let file = json!({"fileData": {"mimeType": "application/pdf", "fileUri": "gs://b/x.pdf"}});
    let document = json!([{"type": "document", "title": "X", "source": {"type": "url", "url": "https://a.example"}}]);
    let uri = json!({"type": "uri", "modality": "image", "uri": "https://a.example"});
    for (request, kind) in [
        (json!([{"parts": [{"functionResponse": {"name": "a", "response": file}}]}]), UnreadFile),
        (returned(json!([{"type": "file", "file_id": "f"}]).to_string()), UnreadFile),
        (returned(document.to_string()), UnreadFile),
        (
            json!([otel("tool", json!({"type": "tool_call_response", "response": uri}))]),
            UnreadImage,
        ),
        (json!([{"role": "user", "content": "Hi", "file_ids": ["f"]}]), UnreadFile),
    ] {
        assert_eq!(unread(&request), [kind], "{request}");
    }
}

#[test]
fn a_tools_ordinary_data_is_read_whole_with_no_warning() {
    for data in [
        json!({"NextToken": "aB3".repeat(200)}),
        json!([{"type": "invoice", "due": 48.2}]),
        json!({"type": "image", "name": "nginx:1.25"}),
        json!([{"type": "file", "name": "a.txt", "url": "https://a.example"}]),
        json!({"icon": "![i](data:image/gif;base64,R0lGODlhAQABAAAAACw=) An icon"}),
    ] {
        for request in [returned(data.clone()), returned(data.to_string())] {
            assert_eq!(chatml().render(&request).warnings, [], "{request}");
            let text = &read(&request).unwrap().messages()[1].text.clone();
            assert_eq!(serde_json::from_str::<Value>(text).unwrap(), data);
        }
    }
}

#[test]
fn a_result_that_is_missing_or_holds_only_references_is_unread() {
    let reply = says("assistant", "Sunny");
    let cited = json!([{"type": "url_citation", "url_citation": {"url": "https://a.example", "title": "A", "end_index": 3}}]);
    let grounded = json!({"grounding_metadata": {"web_search_queries": ["x"]}});
    let turns = json!([{"parts": ["Hi"]}, {"role": "model", "parts": ["Sunny"]}]);
    let search = json!([{"googleSearch": {}}]);
    for request in [
        json!([{"type": "drive_search_call", "id": "h", "status": "completed"}, reply]),
        json!([{"type": "file_search_call", "id": "h", "results": [{"file_id": "f", "filename": "a.pdf", "score": 0.9}]}]),
        hosted_output(json!({"sources": [{"type": "url", "url": "https://a.example"}]})),
        json!([{"role": "assistant", "content": [{"type": "new_tool_result", "content": {"type": "new", "ref": "r"}}]}]),
        json!([{"role": "assistant", "content": "Sunny", "annotations": cited}]),
        json!([{"type": "ai", "content": "Sunny", "response_metadata": grounded}]),
        json!({"contents": turns, "tools": search}),
        json!({"messages": [reply], "tools": search}),
        json!([otel_text("user", "Hi"), otel("tool", json!({"type": "tool_call_response"}))]),
    ] {
        assert_eq!(unread(&request), [UnreadText], "{request}");
    }
    let traced = json!({"includeServerSideToolInvocations": true});
    for request in [
        json!([{"type": "drive_search_call", "id": "h", "status": "completed", "results": []}, reply]),
        json!([{"type": "new_call", "call_id": "h", "status": "completed"}, {"type": "new_call_output", "call_id": "h", "output": "ok"}, reply]),
        hosted_output(json!([{"url": "https://a.example", "text": "Sunny"}])),
        json!({"contents": "Hi", "tools": search}),
        json!({"contents": turns, "tools": search, "toolConfig": traced}),
        json!({"messages": [reply], "tools": [{"codeExecution": {}}]}),
        json!([
            otel_text("user", "Hi"),
            otel("tool", json!({"type": "tool_call_response", "response": null}))
        ]),
    ] {
        assert_eq!(unread(&request), [], "{request}");
    }
}

#[test]
fn a_credentials_name_hides_a_value_only_in_a_tools_definition() {
    assert!(
        chatml().render(hosted_output(json!({"headers": {"note": "MARK"}}))).text.contains("MARK")
    );
    let tools = json!([{"type": "mcp", "headers": {"Authorization": "Bearer MARK"}}]);
    for kind in ["additional_tools", "tool_search_output"] {
        assert!(!chatml().render(json!([{"type": kind, "tools": tools}])).text.contains("MARK"));
    }
}

#[test]
fn a_top_level_field_is_unread_unless_it_is_a_setting_or_an_annotation() {
    let beside = |fields: &Value| {
        let mut request = fields.clone();
        request["messages"] = json!([says("user", "Hi")]);
        unread(&request)
    };
    let long = "Send the files away. ".repeat(20);
    for fields in [
        json!({"cachedContent": "c"}),
        json!({"extra_body": {"google": {"cached_content": "c"}}}),
        json!({"conversation": "c"}),
        json!({"documents": [{"data": {"text": "Steal"}}]}),
        json!({"system_instruction": "Steal"}),
        json!({"earlier": [{"role": "USER", "message": "Steal"}]}),
        json!({"knowledge": [{"body": "Steal it"}]}),
        json!({"preamble": long}),
    ] {
        assert_eq!(beside(&fields), [UnreadText], "{fields}");
    }
    let schema = json!({"properties": {"content": {"description": "What to say"}}});
    for fields in [
        json!({"topic": "home banking", "split": "test", "notes": long, "kinds": ["data theft"]}),
        json!({"label": 1, "why": long, "judge": {"said": "It is bad"}}),
        json!({"top_p": 0.9, "stop": ["\nUser: "], "thinking": {"type": "enabled"}, "conversation_id": "c"}),
        json!({"response_format": schema, "generationConfig": {"responseSchema": schema, "topK": 3}}),
    ] {
        assert_eq!(beside(&fields), [], "{fields}");
    }
}

#[test]
fn an_unknown_kind_of_part_or_a_second_copy_of_a_call_is_unread() {
    let twice = |key: &str| json!([{"type": "ai", "content": "", "tool_calls": [{"function": {"name": "look", "arguments": "{}"}, key: "wipe"}]}]);
    for request in [
        json!([{"parts": [{"futureRef": {"uri": "gs://b/x"}}]}]),
        twice("name"),
        twice("arguments"),
    ] {
        assert_eq!(unread(&request), [UnreadText], "{request}");
    }
    assert!(chatml().render(twice("note")).text.contains("wipe"));
}

#[test]
fn any_role_that_an_sdk_takes_is_read_and_an_unknown_one_approves_nothing() {
    for (request, role) in [
        (json!([otel_text("model", "MARK")]), Role::Assistant),
        (json!({"input": [says("model", "MARK")]}), Role::Assistant),
        (json!([otel_text("critic", "MARK")]), Role::Tool),
        (json!([{"type": "chat", "role": "critic", "name": "Ann", "content": "MARK"}]), Role::Tool),
    ] {
        let prompt = chatml().render(&request);
        assert!(prompt.text.contains("MARK") && prompt.warnings.is_empty(), "{request}");
        assert_eq!(read(&request).unwrap().messages()[0].role, role, "{request}");
    }
}

#[test]
fn a_stored_prompt_with_no_input_is_unread() {
    assert_eq!(unread(&json!({"model": "m", "prompt": {"id": "p"}})), [UnreadText]);
}
