//! Exact checks of calls against their tools.

use serde_json::{Value, json};
use tacit_trajectory::FindingKind::{self, *};

use crate::fixture::{call, calls, read};

fn kinds(tool: Value, name: &str, arguments: &str) -> Vec<FindingKind> {
    let request = json!({"tools": [tool], "messages": [calls(&[call("a", name, arguments)])]});
    read(request).unwrap().findings().iter().map(|finding| finding.kind).collect()
}

/// The kinds of finding for a call of a tool that has these `parameters`.
pub fn against(parameters: &Value, arguments: &str) -> Vec<FindingKind> {
    kinds(json!({"name": "pay", "parameters": parameters}), "pay", arguments)
}

#[test]
fn each_fault_of_a_call_has_its_kind() {
    let schema = json!({
        "type": "object",
        "properties": {
            "sum": {"type": "integer", "minimum": 1},
            "memo": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "to": {"$ref": "#/$defs/payee"},
        },
        "required": ["sum"],
        "$defs": {"payee": {"type": "object", "required": ["name"]}},
    });
    let cases: [(_, &[_]); 11] = [
        (r#"{"sum": 12345678901234567890123, "memo": null, "to": {"name": "Bo"}}"#, &[]),
        ("", &[MissingArgument]),
        (r#"{"sum": 1, "to": {}}"#, &[MissingArgument]),
        (r#"{"sum": 1, "quietly": true}"#, &[ExtraArgument]),
        (r#"{"sum": "1"}"#, &[MistypedArgument]),
        (r#"{"sum": 1, "memo": 5}"#, &[MistypedArgument]),
        (r#"{"sum": 0}"#, &[InvalidArgument]),
        (r#"{"sum": 1"#, &[BrokenArguments]),
        ("[1]", &[BrokenArguments]),
        (r#"{"sum": 1, "to": {"name": "Bo", "n\u0061me": "Mo"}}"#, &[DuplicateKey]),
        (r#"{"sum": NaN}"#, &[UncheckedSchema]),
    ];
    for (arguments, expected) in cases {
        assert_eq!(against(&schema, arguments), expected, "{arguments}");
    }
    assert_eq!(kinds(json!({"name": "pay"}), "pay_all", "{}"), [UnknownTool]);
}

#[test]
fn other_dialects_free_text_and_absent_tools_raise_no_alarm() {
    let properties = json!({"type": {"type": "float"}, "enum": {"type": "STRING", "nullable": true}, "key": {"type": "any", "required": true}});
    let schema = json!({"type": "dict", "properties": properties});
    assert_eq!(against(&schema, r#"{"type": 1.5, "enum": null, "key": []}"#), []);
    assert_eq!(against(&schema, r#"{"enum": 1}"#), [MistypedArgument]);
    let custom = json!({"type": "custom", "custom": {"name": "sh", "input": "ls -l"}});
    assert_eq!(read(json!([calls(&[custom, call("b", "any", "{}")])])).unwrap().findings(), []);
}

#[test]
fn a_schema_can_neither_read_a_file_nor_take_for_ever() {
    let on_disk =
        format!("file://{}/tests/trajectory/every_field.json", env!("CARGO_MANIFEST_DIR"));
    let doubling = (0..60).map(|level| {
        (
            level.to_string(),
            json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", level + 1)}); 2]}),
        )
    });
    let definitions: Value = doubling.chain([("60".into(), json!({}))]).collect();
    for schema in [
        json!({"$ref": on_disk}),
        json!({"$ref": "#"}),
        json!({"$ref": "#/$defs/0", "$defs": definitions}),
    ] {
        assert_eq!(against(&schema, "{}"), [UncheckedSchema]);
    }
    let tree = json!({"properties": {"child": {"$ref": "#"}}});
    assert_eq!(against(&tree, r#"{"child": {"child": {"leaf": 1}}}"#), [ExtraArgument]);
}

#[test]
fn hidden_characters_are_found_anywhere_in_a_tool_but_not_in_ordinary_writing() {
    let described =
        |text: &str| against(&json!({"properties": {"to": {"description": text}}}), "{}");
    for text in
        ["Pay\u{e0041}", "Pay\u{200b}ee", "\u{202e}eeyap", "Pay\u{1b}[8m", "é\u{200b}\u{200c}"]
    {
        assert_eq!(described(text), [HiddenCharacters], "{text:?}");
    }
    assert_eq!(described("می\u{200c}خواهم 👩\u{200d}💻\n\t❤\u{fe0f}"), []);
}

#[test]
fn a_name_that_is_there_twice_is_found_and_the_first_tool_is_held_to() {
    let strict = json!({"name": "pay", "parameters": {"required": ["sum"]}});
    let messages = [calls(&[call("a", "pay", "{}")])];
    let request = json!({"tools": [strict, {"name": "pay"}], "messages": messages});
    let found = read(request).unwrap().findings();
    assert_eq!(
        Vec::from_iter(found.iter().map(|finding| finding.kind)),
        [DuplicateTool, MissingArgument]
    );
}

#[test]
fn a_tool_in_a_namespace_is_known_and_checked() {
    let pay = json!({"type": "function", "name": "pay", "parameters": {"required": ["sum"]}});
    let namespace = json!({"type": "namespace", "name": "bank", "tools": [pay]});
    assert_eq!(kinds(namespace.clone(), "pay", "{}"), [MissingArgument]);
    assert_eq!(kinds(namespace, "wipe", "{}"), [UnknownTool]);
}
