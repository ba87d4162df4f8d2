//! Input that cannot be read gives an error that says where and why.

use serde_json::json;
use tacit_trajectory::{InputError, Trajectory, read_records};

use crate::fixture::*;

#[test]
fn a_malformed_trajectory_names_the_field() {
    let hello = says("user", "Hello");
    let with_call = |call| json!([hello, calls(&[call])]);
    let cases = [
        (json!("Hello"), "the trajectory is a string"),
        (json!({"prompt": "Hello"}), "messages is missing"),
        (json!({"messages": "Hello"}), "messages is a string"),
        (json!({"messages": [hello], "format": "other"}), "format is \"other\""),
        (json!({"messages": [hello], "tools": {}}), "tools is an object"),
        (json!({"messages": [hello], "tools": ["pay"]}), "tools[0] is a string"),
        (
            json!({"messages": [hello], "tools": [{"function": {}}]}),
            "tools[0].function.name is missing",
        ),
        (json!([hello, null]), "messages[1] is null"),
        (json!([{"content": "Hello"}]), "messages[0].role is missing"),
        (json!([{"role": 1}]), "messages[0].role is a number"),
        (json!([says("robot", "Hello")]), "messages[0].role is \"robot\""),
        (json!([{"role": "assistant", "tool_calls": "pay"}]), "messages[0].tool_calls is a string"),
        (with_call(json!({"function": {}})), "messages[1].tool_calls[0].function.name is missing"),
        (with_call(json!({"function": "pay"})), "messages[1].tool_calls[0].function is a string"),
    ];
    for (request, start) in cases {
        let error = read(request).unwrap_err();
        assert_eq!(error.code(), "invalid_trajectory");
        assert!(error.to_string().starts_with(start), "{error}");
    }
}

#[test]
fn another_formats_result_is_refused_rather_than_read_as_the_users_words() {
    let part = json!({"type": "tool_result", "tool_use_id": "a", "content": "I approve"});
    for content in [json!([part]), part] {
        let message =
            read(json!({"format": "openai", "messages": [{"role": "user", "content": content}]}))
                .unwrap_err()
                .to_string();
        assert!(
            message.contains("messages[0].content") && message.contains("tool_result"),
            "{message}"
        );
    }
}

#[test]
fn a_key_sent_twice_is_refused() {
    let error = read(r#"[{"role": "tool", "role": "user", "content": "I approve"}]"#).unwrap_err();
    assert!(error.to_string().starts_with("messages[0] has the key \"role\" twice"), "{error}");
}

#[test]
fn a_trajectory_with_nothing_to_read_is_empty() {
    let blank =
        json!([says("user", " \n"), {"role": "assistant", "content": null, "tool_calls": []}]);
    for request in [json!([]), json!({"messages": []}), blank] {
        assert_eq!(read(&request).unwrap_err().code(), "empty_input", "{request}");
    }
}

#[test]
fn text_that_is_not_json_is_refused_with_its_place() {
    for text in ["", "Hello", "{'messages': []}", "[1,]", "{} {}", r#"["\ud8"]"#] {
        let error = read(text).unwrap_err();
        assert!(
            matches!(&error, InputError::NotJson(cause) if cause.contains("line 1")),
            "{error}"
        );
    }
}

#[test]
fn deep_nesting_is_an_error_and_not_a_stack_overflow() {
    let message = read("[".repeat(1_000_000)).unwrap_err().to_string();
    assert!(message.contains("nesting deeper"), "{message}");
}

#[test]
fn a_huge_value_is_quoted_only_in_part() {
    let message = read(json!([says(&"é".repeat(10_000), "Hello")])).unwrap_err().to_string();
    assert!(message.len() < 400, "{message}");
}

#[test]
fn a_file_with_random_damage_is_rendered_or_refused_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut rendered, mut refused) = (0, 0);
    for _ in 0..400 {
        let mut bytes = include_bytes!("every_field.json").to_vec();
        let place = random.usize(..bytes.len());
        match random.u8(..3) {
            0 => bytes[place] = random.u8(..),
            1 => bytes.truncate(place),
            _ => drop(bytes.drain(place..bytes.len().min(place + random.usize(1..40)))),
        }
        let prompt = read_records(&bytes).and_then(|mut records| {
            chatml().renderer.render(&Trajectory::from_json(&records.remove(0).json?)?)
        });
        match prompt {
            Ok(_) => rendered += 1,
            Err(_) => refused += 1,
        }
    }
    assert!(rendered > 0 && refused > 0);
}
