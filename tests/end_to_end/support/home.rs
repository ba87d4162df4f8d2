//! A temporary home for the commands that keep settings and state in one.

use std::process::Command;

use serde_json::{Value, json};

use super::{Run, Scratch, command, jsonl, run};

const FOLDERS_ELSEWHERE: [&str; 6] = [
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

/// Any background process that was started in it ends with it.
pub struct Home(pub Scratch);

impl Home {
    pub fn new() -> Self {
        Self(Scratch::new())
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = command(args);
        FOLDERS_ELSEWHERE.iter().for_each(|name| _ = command.env_remove(name));
        // Longer than a socket's path may be.
        let home = self.0.path(&"home".repeat(30));
        command.env("HOME", home).current_dir(self.0.path(""));
        command
    }

    pub fn tacit(&self, args: &[&str]) -> Run {
        run(&mut self.command(args), "")
    }

    /// A path under the home folder, relative to the scratch folder.
    pub fn inside(name: &str) -> String {
        format!("{}/{name}", "home".repeat(30))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.tacit(&["hook", "stop"]);
    }
}

/// A chat record as the lines of Claude Code's transcript.
pub fn as_transcript(record: &Value) -> Vec<Value> {
    let messages = record["messages"].as_array().unwrap().iter().enumerate();
    let lines = messages.map(|(place, message)| {
        let call = &message["tool_calls"][0];
        let (kind, content) = match message["role"].as_str().unwrap() {
            "assistant" => {
                let name = &call["function"]["name"];
                let input = &call["function"]["arguments"];
                ("assistant", json!([{"type": "tool_use", "id": call["id"], "name": name, "input": input}]))
            }
            "tool" => {
                let id = &message["tool_call_id"];
                let text = &message["content"];
                ("user", json!([{"type": "tool_result", "tool_use_id": id, "content": text}]))
            }
            _ => ("user", message["content"].clone()),
        };
        json!({
            "sessionId": "main", "type": kind, "timestamp": format!("2026-01-01T00:00:0{place}Z"),
            "uuid": place.to_string(), "parentUuid": place.checked_sub(1).map(|parent| parent.to_string()),
            "message": {"role": kind, "content": content},
        })
    });
    lines.collect()
}

/// Writes a run whose first message is in a parent's transcript and the rest in a subagent's.
pub fn write_with_subagent(scratch: &Scratch, record: &Value) -> [String; 2] {
    let mut lines = as_transcript(record);
    lines[1..].iter_mut().for_each(|line| line["isSidechain"] = true.into());
    let write = |name, lines| scratch.write(name, jsonl(lines));
    [
        write("logs/main.jsonl", &lines[..1]),
        write("logs/main/subagents/agent-kid.jsonl", &lines[1..]),
    ]
}
