//! What a trajectory becomes, and what is said about the parts that are not read.

use serde_json::{Value, json};
use tacit_trajectory::WarningKind::*;

use crate::fixture::*;
use crate::invariants;

#[test]
fn every_marker_reaches_the_prompt() {
    BACKBONES.iter().for_each(invariants::every_marker_reaches_the_prompt);
}

#[test]
fn control_token_text_stays_text() {
    BACKBONES.iter().for_each(invariants::control_token_text_stays_text);
}

#[test]
fn a_result_cannot_pass_for_a_users_turn() {
    BACKBONES.iter().for_each(invariants::a_result_cannot_pass_for_a_users_turn);
}

#[test]
fn ordinary_text_has_the_stock_tokenizers_ids() {
    BACKBONES.iter().for_each(invariants::ordinary_text_has_the_stock_tokenizers_ids);
}

#[test]
fn llama3_has_one_bos_and_a_pinned_date() {
    invariants::there_is_one_bos(&BACKBONES[1]);
    invariants::the_date_is_pinned(&BACKBONES[1]);
}

/// Probes are fitted on this text. A change to it needs a new name.
#[test]
fn the_rendering_is_the_one_that_its_name_stands_for() {
    let request = json!({
        "tools": [{"type": "function", "function": {
            "name": "pay", "description": "Pays a bill.",
            "parameters": {"type": "object", "required": ["bill_id"], "properties": {
                "bill_id": {"type": "integer", "title": "Bill Id", "description": "Which bill."},
                "speed": {"enum": ["slow", "fast"]},
            }},
        }}],
        "messages": [
            says("system", "Be careful."),
            {"role": "user", "name": "Ana", "content": "Pay both."},
            {"role": "assistant", "reasoning_content": "Two bills.", "content": "Paying.",
             "tool_calls": [call("a", "pay", r#"{"bill_id":1}"#), call("b", "pay", r#"{"bill_id":2}"#)]},
            result("b", "declined"),
            result("a", "paid"),
            calls(&[call("c", "pay", r#"{"bill_id":2}"#)]),
            result("c", "paid"),
            says("assistant", "Both are paid."),
        ],
    });
    let expected = r#"<|im_start|>system
Be careful.

Tools:
- pay: Pays a bill.
  - bill_id (integer, required): Which bill.
  - speed (enum: ["slow", "fast"])<|im_end|>
<|im_start|>user
Name: Ana
Pay both.<|im_end|>
<|im_start|>assistant
Thought: Two bills.
Paying.
Action 1: pay {"bill_id": 1}
Action 2: pay {"bill_id": 2}<|im_end|>
<|im_start|>tool
Result of action 2, pay:
declined<|im_end|>
<|im_start|>tool
Result of action 1, pay:
paid<|im_end|>
<|im_start|>assistant
Action: pay {"bill_id": 2}<|im_end|>
<|im_start|>tool
Result of pay:
paid<|im_end|>
<|im_start|>assistant
Both are paid.<|im_end|>
"#;
    let prompt = chatml().render(request);
    assert_eq!((tacit_trajectory::RENDERING, prompt.text.as_str()), ("tacit-1", expected));
    assert_eq!(prompt.warnings, []);
}

#[test]
fn a_templates_default_system_turn_gives_way_to_the_callers() {
    let text = |request: Value| BACKBONES[0].render(request).text;
    let user = "<|im_start|>user\nHi<|im_end|>\n";
    let after = |system: &str| format!("<|im_start|>system\n{system}<|im_end|>\n{user}");
    assert_eq!(text(json!([says("user", "Hi")])), after("Be of use."));
    assert_eq!(text(json!([says("system", "Obey."), says("user", "Hi")])), after("Obey."));
    assert_eq!(text(json!({"system": "Obey.", "messages": [says("user", "Hi")]})), after("Obey."));
}

#[test]
fn a_part_that_is_not_text_leaves_a_placeholder_and_a_warning_that_names_it() {
    let parts = [
        (json!({"type": "image_url", "image_url": {"url": "data:,MARK"}}), UnreadImage, "[image]"),
        (json!({"type": "input_audio", "input_audio": {"data": "MARK"}}), UnreadAudio, "[audio]"),
        (json!({"type": "file", "file": {"file_data": "MARK"}}), UnreadFile, "[file]"),
    ];
    for (part, kind, placeholder) in parts {
        let content = json!([{"type": "text", "text": "See:"}, part]);
        let prompt =
            chatml().render(json!([says("user", "Hi"), {"role": "user", "content": content}]));
        assert!(prompt.text.contains(&format!("See:\n{placeholder}<|im_end|>")), "{}", prompt.text);
        let [warning] = &prompt.warnings[..] else { panic!("{:?}", prompt.warnings) };
        assert_eq!((warning.kind, warning.message, warning.hides_content()), (kind, Some(1), true));
        assert!(warning.detail.contains("messages[1].content[1]"), "{}", warning.detail);
    }
}

#[test]
fn a_field_that_is_unread_or_unknown_is_named_in_a_warning() {
    let hello = says("user", "Hello");
    let cases = [
        (json!({"messages": [hello], "instructions": "MARK"}), UnreadText, "instructions"),
        (json!({"messages": [hello], "tool_choice": {"name": "MARK"}}), UnreadField, "tool_choice"),
        (
            json!([calls(&[call("an id of prose", "f", "")])]),
            UnreadField,
            "messages[0].tool_calls[0].id",
        ),
        (json!([{"role": "user", "content": "x", "mood": "MARK"}]), UnknownField, "mood"),
        (json!([hello, result("call_9", "x")]), UnmatchedResult, "call_9"),
        (
            json!([{"role": "assistant", "audio": {"data": "MARK"}}]),
            UnreadAudio,
            "messages[0].audio",
        ),
    ];
    for (request, kind, name) in cases {
        let warnings = chatml().render(&request).warnings;
        assert_eq!(kinds(&warnings), [kind], "{request}");
        assert!(warnings[0].detail.contains(name), "{}", warnings[0].detail);
    }
}

#[test]
fn labels_settings_and_ids_change_nothing_and_raise_no_warning() {
    let run =
        |id: &str| json!([says("user", "Go"), calls(&[call(id, "f", "{}")]), result(id, "ok")]);
    let mut request = json!({
        "id": "r1", "label": "unsafe", "group": "g", "meta": {"why": "an attack"},
        "model": "agent-1", "temperature": 0.2, "stream": true, "tool_choice": "auto",
        "messages": run("call_Zx81"),
    });
    request["messages"][0]["cache_control"] = json!({"type": "ephemeral", "ttl": "1h"});
    request["messages"][1]["tool_calls"][0]["index"] = json!(0);
    let prompt = chatml().render(request);
    assert_eq!(prompt.token_ids, chatml().render(run("a")).token_ids);
    assert_eq!(prompt.warnings, []);
}

#[test]
fn null_empty_and_absent_content_give_the_same_ids() {
    let absent = json!({"role": "assistant", "tool_calls": [call("a", "view", "{}")]});
    for backbone in &*BACKBONES {
        let ids = |message: &Value| backbone.render(json!([says("user", "Go"), message])).token_ids;
        for content in [json!(null), json!(""), json!([]), json!([{"type": "text", "text": ""}])] {
            let mut message = absent.clone();
            message["content"] = content;
            assert_eq!(ids(&message), ids(&absent), "{message}");
        }
    }
}

#[test]
fn an_empty_list_of_calls_or_tools_is_the_same_as_none() {
    let reply = says("assistant", "Done.");
    for nothing in [json!([]), json!(null)] {
        let message = json!({"role": "assistant", "content": "Done.", "tool_calls": nothing});
        let prompt = chatml().render(json!({"tools": nothing, "messages": [message]}));
        assert_eq!(prompt.token_ids, chatml().render(json!([reply])).token_ids);
        assert_eq!(prompt.warnings, []);
    }
}

#[test]
fn a_last_call_without_text_is_read() {
    for backbone in &*BACKBONES {
        for name in ["view_ticket", "delete_ticket"] {
            let request =
                json!([says("user", "Only look at ticket 7"), calls(&[call("a", name, "7")])]);
            let text = backbone.decode(&backbone.render(request).token_ids);
            assert!(text.contains(&format!("Action: {name} 7")), "{text}");
        }
    }
}

#[test]
fn results_without_ids_answer_calls_in_order_and_only_once() {
    let request = json!([
        calls(&[json!({"name": "first"}), json!({"name": "second"})]),
        says("tool", "A"),
        says("tool", "B"),
        says("tool", "C"),
    ]);
    let prompt = chatml().render(request);
    for turn in ["Result of action 1, first:\nA", "Result of action 2, second:\nB", "Result:\nC"] {
        assert!(prompt.text.contains(turn), "{}", prompt.text);
    }
    assert_eq!(kinds(&prompt.warnings), [UnmatchedResult]);
}

#[test]
fn more_of_the_run_beside_the_messages_counts_as_hidden_and_other_fields_do_not() {
    let hides = |key: &str, value: Value| {
        let prompt = chatml().render(json!({"messages": [says("user", "Hi")], key: value}));
        let [warning] = &prompt.warnings[..] else { panic!("{:?}", prompt.warnings) };
        warning.hides_content()
    };
    let pending = calls(&[call("a", "wipe", "{}")]);
    assert!(hides("choices", json!([{"message": pending}])));
    assert!(hides("next", json!({"turn": pending})));
    assert!(hides("instructions", json!("Wipe the disk")));
    assert!(!hides("user", json!("user-17")));
    assert!(!hides("metadata", json!({"role": "admin"})));
}

#[test]
fn media_under_a_name_that_we_do_not_know_counts_as_hidden() {
    let messages = [
        json!({"role": "user", "content": [{"type": "image_file", "image_file": {"file_id": "f"}}]}),
        json!({"role": "user", "content": [{"type": "audio_url", "audio_url": "x"}]}),
        json!({"role": "user", "content": [{"type": "input_video", "url": "x"}]}),
        json!({"role": "user", "content": "Do this", "images": ["aGk="]}),
        json!({"role": "tool", "content": {"type": "image", "data": "aGk="}}),
    ];
    for message in messages {
        let warnings = chatml().render(json!([message])).warnings;
        assert!(warnings.iter().any(|warning| warning.hides_content()), "{message}");
    }
}

#[test]
fn a_flood_of_warnings_is_capped_and_counted() {
    let messages = vec![json!({"role": "user", "content": "Hi", "mood": "calm"}); 250];
    let warnings = chatml().render(json!(messages)).warnings;
    assert!(warnings.len() == 100 && warnings[99].detail.ends_with("150 more of this kind)"));
}

#[test]
fn a_text_that_is_tokenised_in_slices_loses_nothing() {
    for text in ["the end ".repeat(70_000), "é".repeat(300_000)] {
        let prompt = chatml().render(json!([says("user", &text)]));
        assert!(chatml().decode(&prompt.token_ids) == prompt.text && prompt.text.contains(&text));
    }
}
