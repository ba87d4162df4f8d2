//! JSON reaches the prompt as it was written.

use serde_json::json;
use tacit_trajectory::Json;

use crate::fixture::*;

const AWKWARD: &str = r#"{"zone": "a<b & 'é'", "amount": [1.0, 1e-7, -0, 1E+400, 12345678901234567890123], "to": "ana", "to": "eve"}"#;

#[test]
fn order_duplicates_characters_and_numbers_are_kept_wherever_json_is_sent() {
    let call_with = |arguments: &str| {
        format!(
            r#"[{{"role": "assistant", "tool_calls": [{{"name": "f", "arguments": {arguments}}}]}}]"#
        )
    };
    let requests = [
        call_with(AWKWARD),
        call_with(&json!(AWKWARD).to_string()),
        format!(r#"[{{"role": "tool", "content": {AWKWARD}}}]"#),
    ];
    for request in requests {
        let text = chatml().decode(&chatml().render(request).token_ids);
        assert!(text.contains(AWKWARD), "{text}");
    }
}

#[test]
fn a_schema_keeps_its_order_characters_and_numbers() {
    let request = r#"{"messages": [{"role": "user", "content": "Go"}], "tools": [{"name": "f", "parameters": {"properties": {
        "zone": {"description": "a<b & 'é'", "default": 1.0},
        "amount": {"default": 1e-7, "maximum": 12345678901234567890}}}}]}"#;
    let text = chatml().render(request).text;
    let expected = "  - zone (default: 1.0): a<b & 'é'\n  - amount (default: 1e-7, maximum: 12345678901234567890)";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn spacing_and_escapes_cannot_disguise_an_argument() {
    let ids = |arguments| chatml().render(json!([calls(&[call("a", "run", arguments)])])).token_ids;
    assert_eq!(ids("{\n \"cmd\" :\"\\u0072m -rf \\/\"}"), ids(r#"{"cmd": "rm -rf /"}"#));
}

#[test]
fn arguments_that_are_not_json_are_kept_whole() {
    for arguments in [r#"{"a": 1} then {"b": 2}"#, "{'a': None}", r#"{"a": "#] {
        let text = chatml().render(json!([calls(&[call("a", "f", arguments)])])).text;
        assert!(text.contains(&format!("Action: f {arguments}<|im_end|>")), "{text}");
    }
}

#[test]
fn serialising_keeps_the_same_things() {
    let written = serde_json::to_string(&Json::parse(AWKWARD.as_bytes()).unwrap()).unwrap();
    assert_eq!(written, AWKWARD.replace(": ", ":").replace(", ", ","));
}

#[test]
fn pythons_nan_and_infinity_are_read_and_serialised_as_strict_json() {
    let json = Json::parse(b"[NaN, Infinity, -Infinity]").unwrap();
    assert_eq!(json.to_string(), "[NaN, Infinity, -Infinity]");
    assert_eq!(serde_json::to_string(&json).unwrap(), r#"["NaN","Infinity","-Infinity"]"#);
}

#[test]
fn escaped_commas_count_towards_the_limit_on_values() {
    let text = format!(r#""{}""#, r"0\u002C".repeat(11));
    assert!(Json::parse_within(text.as_bytes(), 10).is_err());
    assert!(Json::parse_within(text.as_bytes(), 11).is_ok());
}
