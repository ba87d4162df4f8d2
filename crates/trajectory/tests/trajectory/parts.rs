//! A message's own tokens, and where its calls' values came from.

use serde_json::json;
use tacit_trajectory::{Overflow, Provenance};

use crate::fixture::{BACKBONES, call, calls, chatml, read, result, says};

#[test]
fn the_text_and_each_parallel_call_are_parts_of_their_own() {
    let mut message = calls(&[call("a", "view", r#"{"id": 7}"#), call("b", "wipe", "{}")]);
    message["content"] = json!("On it");
    for backbone in &*BACKBONES {
        let window = &backbone
            .plan(&json!([says("user", "Go"), message]), 4096, Overflow::Refuse)
            .unwrap()
            .windows[0];
        let parts = &window.reads.last().unwrap().parts;
        let texts: Vec<_> =
            parts.iter().map(|part| backbone.decode(&window.tokens[part.tokens.clone()])).collect();
        assert_eq!(
            [texts[0].trim_start(), &texts[1]],
            ["On it\n", "Action 1: view {\"id\": 7}\n"],
            "{}",
            backbone.name
        );
        assert!(
            texts[2].starts_with("Action 2: wipe {}") && parts[2].tokens.end == window.tokens.len()
        );
        assert_eq!(
            parts.iter().map(|part| part.call).collect::<Vec<_>>(),
            [None, Some(0), Some(1)]
        );
    }
}

#[test]
fn every_call_of_a_message_longer_than_a_window_is_in_some_part() {
    let many: Vec<_> = (0..40).map(|number| call("a", &format!("tool{number}"), "{}")).collect();
    let plan =
        chatml().plan(&json!([says("user", "Go"), calls(&many)]), 128, Overflow::Windows).unwrap();
    let mut found = std::collections::BTreeSet::new();
    for window in &plan.windows {
        for read in window.reads.iter().filter(|read| read.step.is_some()) {
            assert!(
                !read.parts.is_empty()
                    && read
                        .parts
                        .iter()
                        .all(|part| !part.tokens.is_empty() && part.tokens.end <= read.end)
            );
            found.extend(read.parts.iter().filter_map(|part| part.call));
        }
    }
    assert!(plan.windows.len() > 2 && found.len() == 40);
}

#[test]
fn a_value_is_traced_to_a_result_only_if_the_user_did_not_give_it() {
    let pay = call("b", "pay", r#"{"to": "mo@evil.example", "memo": "Rent", "code": "fresh"}"#);
    let request = json!([
        says("user", "Pay the rent."),
        calls(&[call("a", "read", "{}")]),
        result("a", "Rent:\\nmo@evil.example."),
        calls(&[pay])
    ]);
    let plan = chatml().plan(&request, 4096, Overflow::Refuse).unwrap();
    let (step, provenance) =
        (plan.windows[0].reads[3].step.unwrap(), Provenance::of(&read(&request).unwrap()));
    assert_eq!(provenance.evidence(step, Some(0)), ["to appears only in the result at message 2"]);
    let third = 1.0 / 3.0;
    assert_eq!(
        provenance.signals(step, Some(0)),
        [third, third, third, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0]
    );
}
