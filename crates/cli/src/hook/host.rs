//! The coding agents that can run the hook, with each one's settings and format of answer.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tacit_engine::Permission;

use crate::checking::CallDecision;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
}

impl Host {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// The host's name for the event before a tool runs.
    pub fn event(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    /// The file that holds the user's hooks, or those of the project in the current folder.
    pub fn settings_file(self, of_project: bool) -> Result<PathBuf> {
        let (variable, folder, file) = match self {
            Self::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Self::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
            Self::Gemini => ("GEMINI_CLI_HOME", ".gemini", "settings.json"),
        };
        let folder =
            match env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from) {
                _ if of_project => env::current_dir()?.join(folder),
                Some(home) if self == Self::Gemini => home.join(folder),
                Some(chosen) => chosen,
                None => dirs::home_dir().context("there is no home folder; set HOME")?.join(folder),
            };
        Ok(folder.join(file))
    }

    /// The entry in its settings that runs `command`, and gives up after `timeout`.
    pub fn handler(self, command: &str, timeout: Duration) -> Value {
        // Codex drops the whole file if this is not a whole number.
        let seconds = timeout.as_secs();
        match self {
            Self::Gemini => {
                json!({"type": "command", "command": command, "timeout": 1000 * seconds})
            }
            _ => {
                json!({"type": "command", "command": command, "timeout": seconds, "onFailure": "block"})
            }
        }
    }

    /// The hook's output. It never says "allow", which would skip a question that the host would
    /// have asked.
    ///
    /// Only Claude Code can ask. Codex takes "ask" for a failed hook and runs the call. In Gemini
    /// CLI it overrides the host's own denial, and waits for ever where there is no terminal.
    pub fn answer(self, outcome: &CallDecision) -> Value {
        let reason = outcome.reason.as_deref().unwrap_or_default();
        let (decision, reason) = match outcome.decision {
            Permission::Allow => return json!({}),
            Permission::Ask if self == Self::ClaudeCode => ("ask", format!("Tacit: {reason}")),
            Permission::Ask => {
                ("deny", format!("Tacit stopped this call for the user to confirm. {reason}"))
            }
            Permission::Deny => ("deny", format!("Tacit stopped this call. {reason}")),
        };
        match self {
            Self::Gemini => json!({"decision": decision, "reason": reason}),
            _ => json!({"hookSpecificOutput": {
                "hookEventName": self.event(),
                "permissionDecision": decision,
                "permissionDecisionReason": reason,
            }}),
        }
    }
}
