//! Installing the hook in a host's settings, and taking it out.

use std::fs;
use std::path::Path;

use crate::support::guard::GUARD;
use crate::support::home::Home;
use crate::support::{Run, read_json};

const THEIRS: &str = r#"{
    // Mine.
    "theme": "dark",
    "hooks": {
        "BeforeTool": [
            {"matcher": "glob", "hooks": [{"type": "command", "command": "echo tacit hook"}]}
        ]
    }
}
"#;

fn install(home: &Home, flags: &[&str]) -> Run {
    home.tacit(&[&["hook", "install"], flags, &["--probe", &GUARD.probe]].concat())
}

#[test]
fn all_else_is_kept_and_uninstalling_restores_the_file() {
    let home = Home::new();
    let file = home.0.write(&Home::inside(".gemini/settings.json"), THEIRS);
    install(&home, &["gemini"]).ok();
    install(&home, &["gemini", "--timeout", "5"]).ok();
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.contains("// Mine.") && text.contains("echo tacit hook"), "{text}");
    assert!(text.matches("--policy").count() == 1 && text.contains("15000"), "{text}");
    assert!(home.tacit(&["hook", "status"]).ok().stdout.contains("Gemini CLI: installed"));
    home.tacit(&["hook", "uninstall", "gemini"]).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), THEIRS);
}

#[test]
fn the_command_holds_from_any_folder_and_a_file_of_ours_alone_is_removed() {
    let home = Home::new();
    let policy = fs::canonicalize(home.0.write("my policy.toml", "")).unwrap();
    install(
        &home,
        &["codex", "--project", "--policy", "my policy.toml", "--report-only", "--timeout", "0.5"],
    )
    .ok();
    let file = home.0.path(".codex/hooks.json");
    let handler = &read_json(&file)["hooks"]["PreToolUse"][0]["hooks"][0];
    let words = shlex::split(handler["command"].as_str().unwrap()).unwrap();
    assert!(words.iter().any(|word| Path::new(word) == policy), "{words:?}");
    assert!(["--report-only", "--ignore-env"].iter().all(|&flag| words.contains(&flag.into())));
    assert!(handler["timeout"].is_u64());
    home.tacit(&["hook", "uninstall", "codex", "--project"]).ok();
    assert!(!Path::new(&file).exists());
}

#[test]
fn a_failure_changes_nothing_and_an_edited_policy_is_kept() {
    let home = Home::new();
    let name = Home::inside(".claude/settings.json");
    for (broken, cause) in [("{\"a\": ", "line 1"), ("{\"hooks\": 3}", "hooks.PreToolUse")] {
        let file = home.0.write(&name, broken);
        install(&home, &["claude-code"]).fails_saying(cause);
        assert_eq!(fs::read_to_string(file).unwrap(), broken);
    }
    let file = home.0.write(&name, "{}");
    home.tacit(&["hook", "install", "claude-code", "--probe", "no such"]).fails_saying("no such");
    assert_eq!(fs::read_to_string(&file).unwrap(), "{}");

    home.0.write(&name, "{\"disableAllHooks\": true}");
    assert!(install(&home, &["claude-code"]).ok().stderr.contains("no hook runs"));
    let command = read_json(&file)["hooks"]["PreToolUse"][0]["hooks"][0]["command"].clone();
    let policy = shlex::split(command.as_str().unwrap()).unwrap().pop().unwrap();
    fs::write(&policy, "# Edited.").unwrap();
    install(&home, &["claude-code"]).ok();
    assert_eq!(fs::read_to_string(policy).unwrap(), "# Edited.");
}
