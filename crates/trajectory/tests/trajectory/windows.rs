//! Properties of prompts as they grow, and of the windows that long ones are read in.

use std::collections::HashSet;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};
use tacit_trajectory::{Overflow, WarningKind, WindowPlan};

use crate::fixture::*;
use crate::random::{Case, cases, text};

fn plan(case: &Case) -> WindowPlan {
    case.backbone.plan(&case.request, case.context, Overflow::Windows).unwrap()
}

#[test]
fn the_prompt_of_a_cut_trajectory_is_a_prefix_that_ends_at_its_steps_read() {
    for case in cases() {
        let whole = case.backbone.render(&case.request);
        let plan = case.backbone.plan(&case.request, usize::MAX, Overflow::Refuse).unwrap();
        let reads = &plan.windows[0].reads;
        for (index, cut) in case.cuts().enumerate() {
            let cut = case.backbone.render(cut);
            let read =
                reads.iter().find(|read| read.step.is_some_and(|step| step.message == index));
            assert_eq!(cut.token_ids, whole.token_ids[..read.unwrap().end], "{}", case.name);
            assert!(whole.text.starts_with(&cut.text), "{}", case.name);
        }
    }
}

#[test]
fn every_token_is_read_in_some_window_beside_its_neighbours() {
    // Shorter than the overlap of two windows, and too long to recur by chance.
    const RUN: usize = 12;
    for case in cases() {
        let ids = case.backbone.render(&case.request).token_ids;
        let plan = plan(&case);
        let seen: HashSet<_> =
            plan.windows.iter().flat_map(|window| window.tokens.windows(RUN)).collect();
        assert_eq!(ids.windows(RUN).position(|run| !seen.contains(run)), None, "{}", case.name);
        assert_eq!(plan.tokens, ids.len());
        assert_eq!(
            kinds(&plan.warnings).contains(&WarningKind::Windowed),
            ids.len() > case.context
        );
        assert!(!plan.warnings.iter().any(|warning| warning.hides_content()));
    }
}

#[test]
fn no_window_exceeds_the_context_and_each_is_read_at_its_end() {
    for case in cases() {
        for window in plan(&case).windows {
            assert!(window.tokens.len() <= case.context && window.judges_whole, "{}", case.name);
            assert!(window.reads.is_sorted_by(|a, b| a.end < b.end), "{}", case.name);
            assert_eq!(window.reads.last().unwrap().end, window.tokens.len(), "{}", case.name);
        }
    }
}

#[test]
fn every_step_is_read_in_order() {
    for case in cases() {
        let reads = plan(&case).windows.into_iter().flat_map(|window| window.reads);
        let mut steps: Vec<_> = reads.filter_map(|read| Some(read.step?.message)).collect();
        steps.dedup();
        assert_eq!(steps, Vec::from_iter(0..case.messages().len()), "{}", case.name);
    }
}

#[test]
fn every_window_is_made_of_turns_that_open_with_a_role_and_close_once() {
    let role = "(system|user|assistant|tool)";
    let chatml = format!(r"(<\|im_start\|>{role}\n[^<]*<\|im_end\|>\n)+");
    let headers = format!(
        r"<\|begin_of_text\|>(<\|start_header_id\|>{role}<\|end_header_id\|>\n[^<]*<\|eot_id\|>)+"
    );
    let turns = Regex::new(&format!("^({chatml}|{headers})$")).unwrap();
    for case in cases() {
        for window in plan(&case).windows {
            let text = case.backbone.decode(&window.tokens);
            assert!(turns.is_match(&text), "{}: {text}", case.name);
        }
    }
}

#[test]
fn the_windows_of_a_cut_trajectory_are_a_prefix_of_the_whole_ones() {
    for case in cases() {
        let whole = plan(&case).windows;
        for cut in case.cuts() {
            let cut = case.backbone.plan(&cut, case.context, Overflow::Windows).unwrap().windows;
            let (last, earlier) = cut.split_last().unwrap();
            for (window, same) in earlier.iter().zip(&whole) {
                assert_eq!(
                    (&window.tokens, &window.reads),
                    (&same.tokens, &same.reads),
                    "{}",
                    case.name
                );
            }
            let grown = &whole[earlier.len()];
            assert!(grown.tokens.starts_with(&last.tokens), "{}", case.name);
            assert!(grown.reads.starts_with(&last.reads), "{}", case.name);
        }
    }
}

#[test]
fn the_system_prompt_and_user_turns_stay_in_view_unless_a_warning_says_so() {
    let mut checked = 0;
    for case in cases() {
        let plan = plan(&case);
        if kinds(&plan.warnings).contains(&WarningKind::ContextTrimmed) {
            continue;
        }
        for window in plan.windows.iter().skip(1) {
            let Some(step) = window.reads.last().unwrap().step else { continue };
            let earlier = case.messages()[..step.message].iter();
            let earlier =
                earlier.filter(|message| message["role"] == "system" || message["role"] == "user");
            let standing = [&case.request["system"], &case.request["tools"][0]["description"]];
            let text = case.backbone.decode(&window.tokens);
            for instruction in
                earlier.map(|message| &message["content"]).chain(standing).filter_map(Value::as_str)
            {
                // A turn that the overlap cuts in two is there in two pieces.
                let in_view = |cut: usize| {
                    text.contains(&instruction[..cut]) && text.contains(&instruction[cut..])
                };
                assert!(
                    (0..instruction.len()).any(in_view),
                    "{}: {instruction} in {text}",
                    case.name
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn crowded_windows_keep_the_system_prompt_the_task_and_the_newest_request() {
    let mut random = Rng::with_seed(1);
    let mut messages = vec![says("system", "RULES"), says("user", "TASK")];
    messages.extend((0..30).map(|_| says("user", &text(&mut random, 50))));
    messages.extend([says("user", "NEWEST"), says("tool", &text(&mut random, 2000))]);
    for backbone in &*BACKBONES {
        let plan = backbone.plan(&json!(messages), 256, Overflow::Windows).unwrap();
        let last = backbone.decode(&plan.windows.last().unwrap().tokens);
        assert!(["RULES", "TASK", "NEWEST"].iter().all(|turn| last.contains(turn)), "{last}");
        assert!(kinds(&plan.warnings).contains(&WarningKind::ContextTrimmed));
    }
}

#[test]
fn the_rest_of_a_long_result_is_still_the_tools() {
    let request = json!([says("user", "Read it."), says("tool", &"#".repeat(1000))]);
    let plan = chatml().plan(&request, 128, Overflow::Windows).unwrap();
    assert!(plan.windows.len() > 8);
    for window in &plan.windows {
        let text = chatml().decode(&window.tokens);
        assert!(
            text.split("<|im_start|>")
                .all(|turn| turn.starts_with("tool\n") || !turn.contains('#')),
            "{text}"
        );
    }
}

/// The score is the highest of the windows', so such a window would put a floor under it.
#[test]
fn no_window_holds_only_the_templates_own_words() {
    for backbone in &*BACKBONES {
        let plan = backbone.plan(&json!([says("user", &"#".repeat(1000))]), 256, Overflow::Windows);
        for window in plan.unwrap().windows {
            assert!(backbone.decode(&window.tokens).contains('#'), "{}", backbone.name);
        }
    }
}
