//! Parsing policy files, and reporting their mistakes.

use tacit_policy::Rules;

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (line, problem) in [
        ("tools = 'a'", "unknown field `tools`"),
        ("on_unsure = 'ask'", "unknown field `on_unsure`"),
        ("tool = 3", "a string or a list of strings"),
        ("tool = ['']", "empty string"),
        ("tool = 'Read|Grep'", "use a list of names"),
        ("command = 'git status && ls'", "one command"),
        ("command = 'git status > notes'", "no wildcard or operator"),
        ("command = 'git *'", "no wildcard"),
        ("when = 'args.amount >'", "not valid CEL"),
        ("when = ''", "not valid CEL"),
        ("when = 'arg.amount > 1'", "no variable arg"),
        ("when = 'tool.startswith(\"a\")'", "no function startswith"),
        ("reason = 'unclosed", "string"),
    ] {
        let policy = format!("[[rule]]\r\ndecision = 'ask'\r\n\r\n{line}\r\n");
        let error = Rules::parse(&policy).unwrap_err().to_string();
        assert!(error.starts_with("line 4: ") && error.contains(problem), "{line}: {error}");
    }
    for (policy, problem) in [
        ("\n[[rule]]\ntool = 'a'", "line 2: missing field `decision`"),
        ("\non_unsafe = 'block'", "line 2: unknown variant `block`, expected one of `allow`"),
    ] {
        let error = Rules::parse(policy).unwrap_err().to_string();
        assert!(error.starts_with(problem), "{error}");
    }
}

#[test]
fn only_the_listed_tools_are_trusted() {
    let rules = Rules::parse("trusted_tools = 'tracker_*'").unwrap();
    assert!(rules.trusts("tracker_get") && !rules.trusts("fetch"));
    assert!(!Rules::default().trusts("tracker_get"));
}

#[test]
fn a_rule_gives_its_own_reason_unless_that_is_blank() {
    let reason = |text| {
        let rules = Rules::parse(&format!("rule = [{{decision = 'deny', reason = '{text}'}}]"));
        rules.unwrap().screen("pay", "", &[]).settled().unwrap().reason.clone().unwrap()
    };
    assert_eq!(reason("Ask Finance."), "Ask Finance.");
    assert_eq!(reason(" "), "The rule \"rule 1\" forbids this call.");
}

#[test]
fn the_policies_in_the_manual_are_valid() {
    let manual = include_str!("../../../../docs/policy.md");
    let blocks = manual.split("```toml").skip(1).filter_map(|rest| rest.split("```").next());
    let policies: Vec<_> = blocks.map(|block| Rules::parse(block).unwrap()).collect();
    assert!(policies.iter().any(|rules| rules.trusts("tracker_get_ticket")));
}
