//! A rule's `when`, and the order in which rules are tried.

use serde_json::{Value, json};
use tacit_policy::Permission::{self, Allow, Ask, Deny};
use tacit_policy::{Rules, Scores};

use crate::settled;

fn when(condition: &str, decision: &str, arguments: &Value) -> Option<Permission> {
    settled(&format!("[[rule]]\nwhen = '{condition}'\ndecision = '{decision}'"), "pay", arguments)
}

#[test]
fn a_condition_reads_the_tool_and_its_arguments() {
    let arguments = json!({"amount": 500.5, "count": 2, "to": ["Ann@example.com"], "note": null});
    for (condition, holds) in [
        ("args.amount > 500", true),
        ("args.amount > 501", false),
        ("args.count >= 1.5 && args.count == 2", true),
        (r#"tool.matches("^p") && size(findings) == 0"#, true),
        (r#"args.to.all(to, to.lowerAscii().startsWith("ann@"))"#, true),
        ("has(args.cc) && args.cc != null", false),
        ("type(args.to) == list && double(args.count) < 3.0", true),
    ] {
        assert_eq!(when(condition, "ask", &arguments), holds.then_some(Ask), "{condition}");
        assert_eq!(when(condition, "allow", &arguments), holds.then_some(Allow), "{condition}");
    }
}

#[test]
fn a_condition_that_fails_stops_a_call_and_never_allows_one() {
    for (condition, arguments) in [
        ("args.amount < 500", json!({})),
        ("args.amount < 500", json!({"amount": "9"})),
        ("args.amount < 500", json!(r#"{"amount": NaN}"#)),
        ("args.amount < 500", json!(r#"{"amount": 1, "amount": 900}"#)),
        ("!has(args.amount)", json!(r#"{"amount": 900"#)),
        ("args.amount", json!({"amount": 1})),
        ("args.all.all(a, args.all.all(b, a == b))", json!({"all": vec![1; 1000]})),
    ] {
        assert_eq!(when(condition, "allow", &arguments), None, "{arguments}");
        assert_eq!(when(condition, "deny", &arguments), Some(Deny), "{arguments}");
    }
}

#[test]
fn the_first_match_decides_and_only_a_rule_that_may_match_waits_for_scores() {
    let rules = Rules::parse(
        r#"rule = [
            {name = "planted", tool = "get_?rl", when = "risks.planted > 0.3", decision = "deny"},
            {tool = ["get_*", "Grep"], decision = "allow"},
            {name = "doubt", when = "verdict == 'unsure' && score < 0.2", decision = "allow"},
        ]"#,
    )
    .unwrap();
    let screen = |tool| rules.screen(tool, "", &[]);
    assert_eq!(screen("get_time").settled().unwrap().rule, "rule 2");
    assert_eq!([screen("get_url").settled(), screen("grep").settled()], [None, None]);

    let decided = |tool, planted| {
        let risks = [("planted".into(), planted)].into();
        let scores = Scores { risks, score: planted, verdict: "unsure".into() };
        screen(tool).decide(&scores).map(|found| found.rule).unwrap_or_default()
    };
    assert_eq!([decided("get_url", 0.4), decided("get_url", 0.1)], ["planted", "rule 2"]);
    assert_eq!([decided("pay", 0.1), decided("pay", 0.4)], ["doubt", ""]);
}
