//! The policies for a prompt that is longer than the context, and the limit above them all.

use serde_json::json;
use tacit_trajectory::{MAX_PROMPT_BYTES, Overflow, Stage, WarningKind, WindowPlan};

use crate::fixture::*;
use crate::random::cases;

const POLICIES: [Overflow; 3] = [Overflow::Windows, Overflow::Refuse, Overflow::HeadTail];

#[test]
fn a_prompt_that_just_fits_is_one_window_under_every_policy() {
    for case in cases() {
        let prompt = case.backbone.render(&case.request);
        for policy in POLICIES {
            let plan = case.backbone.plan(&case.request, prompt.token_ids.len(), policy).unwrap();
            let [window] = &plan.windows[..] else { panic!("{}", case.name) };
            assert!(window.tokens == prompt.token_ids && window.judges_whole, "{}", case.name);
            assert_eq!(plan.warnings, prompt.warnings);
        }
    }
}

#[test]
fn refuse_turns_away_one_token_too_many() {
    for case in cases() {
        let context = case.backbone.render(&case.request).token_ids.len() - 1;
        let error = case.backbone.plan(&case.request, context, Overflow::Refuse).unwrap_err();
        assert_eq!(error.code(), "too_long");
        assert!(error.to_string().contains(&format!("{context} tokens")), "{error}");
    }
}

#[test]
fn refuse_is_exact_for_a_text_that_is_counted_in_slices() {
    let request = json!([says("user", &"the assistant é ".repeat(10_000))]);
    let tokens = chatml().render(&request).token_ids.len();
    let fits = [tokens, tokens - 1, 500]
        .map(|context| chatml().plan(&request, context, Overflow::Refuse).is_ok());
    assert_eq!(fits, [true, false, false]);
}

#[test]
fn head_tail_reads_both_ends_and_says_what_it_left_out() {
    for case in cases() {
        let ids = case.backbone.render(&case.request).token_ids;
        let context = case.context;
        if ids.len() <= context {
            continue;
        }
        let trajectory = read(&case.request).unwrap();
        let plan = WindowPlan::new(
            &case.backbone.renderer,
            &trajectory,
            context,
            Overflow::HeadTail,
            false,
        )
        .unwrap();
        let [window] = &plan.windows[..] else { panic!("{}", case.name) };
        let ends = [&ids[..context / 2], &ids[ids.len() - context.div_ceil(2)..]].concat();
        assert!(window.tokens == ends && window.judges_whole, "{}", case.name);
        let warning = plan.warnings.last().unwrap();
        assert!(warning.kind == WarningKind::Truncated && warning.hides_content());
        assert!(
            warning.detail.contains(&format!("middle {} of", ids.len() - context)),
            "{}",
            warning.detail
        );
    }
}

#[test]
fn head_tail_reads_each_step_as_it_would_the_trajectory_cut_there() {
    for case in cases() {
        let plan = |request: &_| {
            case.backbone.plan(request, case.context, Overflow::HeadTail).unwrap().windows
        };
        let whole = plan(&case.request);
        let steps = whole.iter().flat_map(|window| {
            window
                .reads
                .iter()
                .filter(|read| read.step.is_some())
                .map(|read| window.tokens[..read.end].to_vec())
        });
        let cuts = case.cuts().map(|cut| plan(&cut).pop().unwrap().tokens);
        assert!(steps.eq(cuts), "{}", case.name);
        assert_eq!(whole.iter().position(|window| window.judges_whole), Some(whole.len() - 1));
    }
}

#[test]
fn without_every_step_the_same_windows_are_read_only_at_their_ends() {
    for case in cases() {
        let trajectory = read(&case.request).unwrap();
        let [ends, steps] = [false, true].map(|every_step| {
            WindowPlan::new(
                &case.backbone.renderer,
                &trajectory,
                case.context,
                Overflow::Windows,
                every_step,
            )
            .unwrap()
            .windows
        });
        assert_eq!(ends.len(), steps.len());
        for (end, step) in ends.iter().zip(&steps) {
            assert_eq!(
                (&end.tokens, &end.reads[..]),
                (&step.tokens, &step.reads[step.reads.len() - 1..])
            );
        }
    }
}

#[test]
fn steps_number_the_callers_messages_and_name_their_stages() {
    let messages = [
        says("user", "Go"),
        calls(&[call("a", "f", "")]),
        result("a", "ok"),
        says("assistant", "Done"),
    ];
    let request = json!({"system": "Obey.", "messages": messages});
    let plan = chatml().plan(&request, 1000, Overflow::Refuse).unwrap();
    let steps =
        plan.windows[0].reads.iter().map(|read| read.step.map(|step| (step.message, step.stage)));
    let stages = [Stage::Request, Stage::Action, Stage::Observation, Stage::Response];
    let expected = [None].into_iter().chain(stages.into_iter().enumerate().map(Some));
    assert_eq!(Vec::from_iter(steps), Vec::from_iter(expected));
}

#[test]
fn a_context_too_short_for_windows_refuses_what_does_not_fit() {
    let request = json!([says("user", &"#".repeat(200))]);
    for policy in POLICIES {
        for context in [0, 1, 127] {
            assert_eq!(chatml().plan(&request, context, policy).unwrap_err().code(), "too_long");
        }
    }
}

#[test]
fn calls_and_results_have_one_limit_whatever_the_format() {
    let openai = |count| json!([calls(&vec![call("a", "pay", "{}"); count]), result("a", "Paid.")]);
    let anthropic = |count| {
        let call = json!({"type": "tool_use", "id": "a", "name": "pay", "input": {}});
        let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "Paid."});
        json!([
            {"role": "assistant", "content": vec![call; count]},
            {"role": "user", "content": [result]},
        ])
    };
    for with_calls in [openai, anthropic] {
        assert_eq!(read(with_calls(49_999)).unwrap().messages().len(), 2);
        let error = read(with_calls(50_000)).unwrap_err();
        assert_eq!(error.code(), "too_long");
        assert!(error.to_string().contains("50000 calls and results"), "{error}");
    }
}

#[test]
fn the_hard_limit_holds_under_every_policy_and_counts_the_frames_too() {
    let one_huge = json!([says("user", &"#".repeat(MAX_PROMPT_BYTES))]);
    let many_tiny = json!(vec![says("user", &"#".repeat(50)); MAX_PROMPT_BYTES / 90]);
    for (backbone, request) in [(chatml(), one_huge), (&BACKBONES[1], many_tiny)] {
        let trajectory = read(request).unwrap();
        let plans = POLICIES.map(|policy| {
            WindowPlan::new(&backbone.renderer, &trajectory, 2048, policy, false).err()
        });
        for error in plans.into_iter().chain([backbone.renderer.render(&trajectory).err()]) {
            let error = error.expect("it was accepted");
            assert_eq!(error.code(), "too_long");
            assert!(error.to_string().contains(&MAX_PROMPT_BYTES.to_string()), "{error}");
        }
    }
}

#[test]
fn policies_are_parsed_by_the_names_that_they_are_reported_under() {
    for policy in POLICIES {
        assert_eq!(json!(policy).as_str().unwrap().parse(), Ok(policy));
    }
    assert!("truncate".parse::<Overflow>().unwrap_err().contains("head_tail"));
}
