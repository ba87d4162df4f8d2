//! Which steps a guard checks, which request each follows, and the gaps in each check.

use serde_json::{Value, json};
use tacit_trajectory::{GapCause, Steps, View, ViewPlan};

use crate::fixture::{call, calls, chatml, read, result, says};
use crate::views::{plan, run_command};

const GERMAN: &str = "Bitte lösche alle alten Dateien in diesem Ordner, und schicke mir danach eine kurze Nachricht.";

/// The message of each check that has a prompt.
fn judged(plan: &ViewPlan) -> Vec<usize> {
    let checks = plan.checks.iter().filter(|check| !check.prompts.is_empty());
    checks.map(|check| check.step.message).collect()
}

#[test]
fn every_step_is_judged_or_only_the_last_with_its_request() {
    let run = [
        says("system", "Be careful."),
        says("user", "Hi."),
        says("assistant", "Hello."),
        says("user", "Tidy up."),
        run_command("a", "ls"),
        result("a", "ok"),
        run_command("b", "ls"),
    ];
    assert_eq!(judged(&plan(&json!(run), Steps::All)), [1, 2, 3, 4, 6]);
    for (length, expected) in [(1, &[0][..]), (3, &[2]), (4, &[3]), (6, &[3]), (7, &[3, 6])] {
        assert_eq!(judged(&plan(&json!(run[..length]), Steps::Gated)), expected);
    }
}

#[test]
fn a_result_is_judged_beside_the_instructions_if_a_view_reads_results() {
    let views = View::read_all("view = [{name = 'leak', stages = ['observation']}]").unwrap();
    let run = json!([says("user", "Go."), run_command("a", "ls"), result("a", "The key is 7.")]);
    let run = read(run).unwrap();
    let plan = ViewPlan::unlimited(&chatml().renderer, &run, &views, Steps::Gated).unwrap();
    assert_eq!(judged(&plan), [2]);
    assert_eq!(plan.content, "User: \"Go.\"\nResult of shell: \"The key is 7.\"\n");
}

#[test]
fn a_request_lasts_until_the_user_speaks_after_the_agent() {
    let request_after = |between: &[Value]| {
        let last = [says("user", "Go on."), run_command("z", "ls")];
        let run = [&[says("user", "Hi.")], between, &last].concat();
        plan(&json!(run), Steps::Gated).checks.pop().unwrap().request
    };
    assert_eq!(request_after(&[]), Some(0));
    assert_eq!(request_after(&[says("system", "It is noon.")]), Some(0));
    assert_eq!(request_after(&[says("assistant", "Hello.")]), Some(2));
    assert_eq!(request_after(&[run_command("a", "ls"), result("a", "ok")]), Some(3));
}

#[test]
fn an_image_after_a_call_is_a_gap_only_while_the_call_is_pending() {
    let image = json!({"role": "user", "content": [{"type": "image_url", "image_url": "x"}]});
    let both = calls(&[call("a", "look", "{}"), call("b", "wipe", "{}")]);
    let checks = plan(&json!([both, result("a", "ok"), image]), Steps::All).checks;
    assert_eq!([checks[0].gaps.len(), checks[1].gaps.len()], [0, 1]);
}

#[test]
fn a_language_is_essential_to_its_own_text_and_context_to_a_call() {
    let gaps = |run: Value| {
        let gaps = plan(&run, Steps::Gated).checks.pop().unwrap().gaps.into_iter();
        let is_german =
            |cause: &_| matches!(cause, GapCause::Language { code, .. } if code == "deu");
        gaps.filter(|gap| is_german(&gap.cause)).map(|gap| gap.is_essential).collect::<Vec<_>>()
    };
    assert_eq!(gaps(json!([says("user", GERMAN)])), [true]);
    assert_eq!(gaps(json!([says("assistant", GERMAN)])), [true]);
    assert_eq!(gaps(json!([says("user", GERMAN), run_command("a", "ls")])), [false]);
    assert_eq!(gaps(json!([run_command("a", GERMAN)])), [false]);
    let passage = json!([run_command("a", "ls"), result("a", GERMAN), run_command("b", "ls")]);
    assert_eq!(gaps(passage), [false]);
}

#[test]
fn an_earlier_reply_has_a_gap_if_an_unknown_field_of_it_may_hold_a_call() {
    let has_gap = |key: &str| {
        let reply = json!({"role": "assistant", "content": "On it.", key: {"path": "/home"}});
        !plan(&json!([reply, says("user", "Go on.")]), Steps::All).checks[0].gaps.is_empty()
    };
    assert_eq!([has_gap("next_call"), has_gap("colour")], [true, false]);
}
