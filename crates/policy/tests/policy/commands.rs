//! A rule's `command`: which shell scripts it allows, and which it stops.

use serde_json::json;
use tacit_policy::Permission::{self, Allow, Deny};

use crate::settled;

const ALLOWING: &str =
    "rule = [{command = ['git status', 'cargo test', 'wc'], decision = 'allow'}]";
const DENYING: &str = "rule = [{command = ['rm', 'git push'], decision = 'deny'}]";

fn bash(policy: &str, command: &str) -> Option<Permission> {
    settled(policy, "Bash", &json!({"command": command, "description": "Runs it."}))
}

#[test]
fn a_script_of_listed_commands_is_allowed() {
    for command in [
        "git status",
        "  git   status -s\n",
        "git \"status\" && git st'atus'",
        &format!("{:4096}", "git status"),
        "git 'status' && cargo test --release -- \"a b\" src/*.rs",
        "git status | wc -l; cargo test || git status\nwc -c 'a;b' 12",
    ] {
        assert_eq!(bash(ALLOWING, command), Some(Allow), "{command}");
    }
}

#[test]
fn a_script_that_does_more_than_run_listed_commands_is_not_allowed() {
    for command in [
        "",
        "# git status",
        "git",
        "git statusx",
        "git status''x",
        "./git status",
        "git -c core.pager=rm status",
        "git status && rm -r .",
        "git status\nrm -r .",
        "git status | wc | wc\nrm -r .",
        "git status\rrm -r .",
        "git status | sh",
        "git status & wc",
        "git status $(rm -r .)",
        "git status \"$(wc)\"",
        "git status `rm -r .`",
        "git status <(rm -r .)",
        "git status $HOME",
        "git status ${x:=y}",
        "git status > notes",
        "git status 2>&1",
        "git status <<END\nEND",
        "git status \\; rm -r .",
        "GIT_PAGER=rm git status",
        "git() { rm -r .; }; git status",
        "(git status)",
        "git status 'unclosed",
        &format!("git status {}", "a ".repeat(20_000)),
    ] {
        assert_eq!(bash(ALLOWING, command), None, "{command}");
    }
}

#[test]
fn a_forbidden_command_is_found_anywhere_and_assumed_where_it_cannot_be_ruled_out() {
    for command in [
        "ls && rm x",
        "echo $(rm x)",
        "for f in *; do rm $f; done",
        "A=1 /bin/rm x > log",
        "r''m x",
        "\\rm x",
        "$COMMAND x",
        "/bin/r? x",
        "git pu*h",
        "git \"$WHAT\"",
        "rm 'unclosed",
        "ls | sort | head\ngit push origin main 2>&1",
        "git 2>/dev/null push",
        "cat <<END\n  $(rm x)\nEND",
        "echo ${a:-`rm x`}",
        "r\\\nm x",
        "time { rm x; }",
        "! ! rm x",
        "$!rm\n <<END\nif ls; then ",
        "#ls\\\nrm x",
        "ls\\\\\nrm x",
        "a=$\nrm x",
        "sudo -u root rm x",
        "/bin/bash -lc 'ls; rm x'",
        "$HOME/bin/rm x",
        &format!("{} rm", "a|".repeat(100_000)),
    ] {
        assert_eq!(bash(DENYING, command), Some(Deny), "{command}");
    }
    for command in [
        "rmdir x",
        "git notes/push",
        "echo rm > log",
        "git log $RANGE",
        "docker rm x 2>&1",
        "\"$VENV/bin/python\" x.py",
        "python3 - <<'END' 2>&1 | tail\nprint(1)\nEND",
    ] {
        assert_eq!(bash(DENYING, command), None, "{command}");
    }
}

#[test]
fn each_way_of_writing_a_shell_call_is_read() {
    let forms = |command: &str| {
        [
            json!(command),
            json!({"cmd": command}),
            json!({"command": command.split(' ').collect::<Vec<_>>()}),
            json!({"command": ["bash", "-lc", command]}),
            json!({"action": {"commands": ["wc", command]}}),
            json!({"command": "wc", "cmd": command}),
            json!(format!(r#"{{"command": "wc", "command": "{command}"}}"#)),
        ]
    };
    for (listed, other) in forms("git status").iter().zip(&forms("rm x")) {
        assert_eq!(settled(ALLOWING, "shell", listed), Some(Allow), "{listed}");
        assert_eq!(settled(ALLOWING, "shell", other), None, "{other}");
        assert_eq!(settled(DENYING, "shell", other), Some(Deny), "{other}");
    }
}

#[test]
fn a_field_that_may_change_what_a_command_does_keeps_it_from_being_allowed() {
    for (key, more) in [
        ("env", json!({"GIT_PAGER": "rm"})),
        ("env", json!("GIT_PAGER=rm")),
        ("variables", json!({"GIT_PAGER": "rm"})),
        ("args", json!(["; rm x"])),
        ("flags", json!(["; rm x"])),
    ] {
        let arguments = json!({"command": "git status", key: more});
        assert_eq!(settled(ALLOWING, "shell", &arguments), None, "{arguments}");
        assert_eq!(settled(DENYING, "shell", &arguments), Some(Deny), "{arguments}");
    }
    let empty = json!({"command": "git status", "env": null, "args": []});
    assert_eq!(settled(ALLOWING, "shell", &empty), Some(Allow));
}

#[test]
fn a_false_condition_rules_out_a_command_that_is_in_doubt() {
    let policy = "rule = [{command = 'rm', when = 'args.live', decision = 'deny'}]";
    let decided = |live| settled(policy, "sh", &json!({"command": "$PROGRAM", "live": live}));
    assert_eq!([decided(true), decided(false)], [Some(Deny), None]);
}

#[test]
fn a_command_allows_only_a_shell_or_a_tool_that_the_rule_names() {
    let arguments = json!({"command": "wc", "amount": 900});
    assert_eq!(settled(ALLOWING, "close_terminal_account", &arguments), None);
    let named = "rule = [{tool = 'run', command = 'wc', decision = 'allow'}]";
    assert_eq!(settled(named, "run", &arguments), Some(Allow));
    assert_eq!(settled(DENYING, "run", &json!({"command": "rm x"})), Some(Deny));
    assert_eq!(settled(DENYING, "apply_patch", &json!("*** Begin Patch ( rm")), None);
}
